"""The blend as it is served: what it must keep, whatever its weights."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from app.correction.blend import kernels, mixture
from app.correction.blend.evidence import EXPERTS, gather
from app.correction.blend.method import Blend, propose
from app.correction.blend.record import AUTOREGRESSIONS, without_jumps
from app.correction.quantiles import LEVELS, MEDIAN
from app.correction.windows import Frame
from app.memory.memory import Memory
from tests.memory.windows import ask, cut, remember, walks
from workers.training.blend import prior

FRAME = Frame(step=3600, context=64, horizon=16)


@pytest.fixture(scope="module")
def examples():
    return cut(FRAME, walks(0, 2, 300), stride=7)


@pytest.fixture(scope="module")
def blend():
    return Blend(prior(), 0.9, (1.1,) * len(LEVELS))


def expert_medians(history, name, frame=FRAME, **moment):
    queries = ask(frame, [history], **moment)
    evidence = gather(queries)
    return queries.frozen[0, MEDIAN] + evidence.unit * evidence.samples[0, EXPERTS.index(name), 2]


def test_when_the_frozen_band_moves_by_a_hair_then_the_same_analogues_are_chosen():
    history = np.rint(np.random.default_rng(0).normal(size=3000).cumsum() / 2)
    queries = ask(FRAME, [history])
    hairs = np.random.default_rng(1).uniform(-1e-6, 1e-6, 8)
    samples = [gather(replace(queries, frozen=queries.frozen * (1 + h))).samples for h in hairs]
    assert np.ptp(samples, axis=0).max() < 0.01


def test_when_a_record_is_short_for_the_lead_then_only_the_outer_bands_widen():
    queries = ask(FRAME, [walks(0, 1, 300)[0]])
    evidence = gather(queries)
    usual, short = (
        propose(prior(), queries, replace(evidence, slots=np.array([slots]))).quantiles[0]
        for slots in (10**9, 8)
    )
    ratios = (short[-1] - short[0]) / (usual[-1] - usual[0])
    assert ratios[[3, 7, 15]] == pytest.approx([1.2, 1.4, 1.4])
    np.testing.assert_array_equal(short[4:-4], usual[4:-4])


def test_when_a_wild_expert_has_little_weight_then_the_median_stays():
    points = np.array([[1e4, 1e4, 3, 1, 2, 2]], np.float32)
    means, _ = mixture.pool(points, np.array([[0.05, 0.4, 0.55]], np.float32))
    # In order: 1 up to a weight of 0.2, then 2 up to 0.75, 3 up to 0.95, and the wild one.
    np.testing.assert_allclose(means[0], [1, 1, 1.5, 2, 2, 2, 2, 2, 3, 3, 1e4], atol=0.01)


def test_when_weight_moves_between_experts_then_the_gradient_tells_the_change():
    random = np.random.default_rng(0)
    points = random.normal(size=(1, 20)).astype(np.float32)
    shares = np.array([[0.13, 0.21, 0.29, 0.37]], np.float32)
    slopes = random.normal(size=(1, len(mixture.EDGES))).astype(np.float32)
    move = np.array([1, 0, -1, 0], np.float32) / 2000
    before, cuts = mixture.pool(points, shares)
    after, _ = mixture.pool(points, shares + move)
    told = mixture.pool_gradient(points, cuts, slopes, 4) @ move
    np.testing.assert_allclose(told, ((after - before) * slopes).sum(), rtol=0.01)


def test_when_samples_have_gaps_then_their_quantiles_skip_them():
    samples = np.random.default_rng(0).normal(size=(9, 6)).astype(np.float32)
    samples[:4, 1] = samples[1:, 2] = np.nan
    expected = np.nanquantile(samples, kernels.SAMPLE_LEVELS, axis=0)
    samples[:, 3] = expected[:, 3] = np.nan
    quantiles = np.empty((5, 6), np.float32)
    kernels.summarize(samples, quantiles)
    np.testing.assert_allclose(quantiles, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("last_days", 24),
        ("many_days", 24),
        ("like_days", 24),
        ("daily_autoregression", 24),
        ("short_cycle", 3),
        ("long_cycle", 77),
        ("same_detail", 77),
    ],
)
def test_when_a_record_repeats_then_the_expert_for_its_period_continues_it(name, period):
    pattern = np.sort(np.random.default_rng(0).normal(size=period))
    values = np.resize(pattern, 1016)
    np.testing.assert_allclose(expert_medians(values[:1000], name), values[1000:], atol=1e-4)


@pytest.mark.parametrize(("day", "level"), [(21, 9), (23, 1), (24, 1), (25, 9)])
def test_when_weekends_are_quiet_then_kindred_days_are_of_the_same_kind(day, level):
    is_weekend = (np.arange(24 * day) // 24 + 3) % 7 >= 5
    queries = ask(FRAME, [np.where(is_weekend, 1.0, 9.0)], origins=day * 86_400)
    evidence = gather(queries)
    medians = evidence.unit * evidence.samples[0, EXPERTS.index("kindred_days"), 2]
    np.testing.assert_allclose(queries.frozen[0, MEDIAN] + medians, level, atol=1e-4)


@pytest.mark.parametrize("name", ["last_days", "many_days", "like_days", "daily_autoregression"])
@pytest.mark.parametrize("hours_later", [0, 2, 23, 30, 200, 500])
@pytest.mark.parametrize("change", ["2026-03-29T01:00Z", "2026-10-25T01:00Z"])
def test_when_the_clock_has_changed_then_the_days_experts_keep_to_it(change, hours_later, name):
    origin = int(datetime.fromisoformat(change).timestamp()) + 3600 * hours_later
    times = origin + 3600 * np.arange(-1000, 16)
    hours = np.array([datetime.fromtimestamp(t, ZoneInfo("Europe/Berlin")).hour for t in times])
    values = np.where(hours >= 8, hours, 0.0)
    medians = expert_medians(values[:1000], name, origins=origin, timezone="Europe/Berlin")
    np.testing.assert_allclose(medians, values[1000:], atol=1e-3)


@pytest.mark.parametrize("length", [8, 13, 600])
@pytest.mark.parametrize("slots_later", [0, 1, 7, 12])
@pytest.mark.parametrize("change", ["2026-03-29T01:00Z", "2026-10-25T01:00Z"])
def test_when_the_clock_has_only_just_changed_then_any_record_is_read(change, slots_later, length):
    origin = int(datetime.fromisoformat(change).timestamp()) + 300 * slots_later
    history = walks(0, 1, length)
    queries = ask(Frame(300, 64, 16), history, origins=origin, timezone="Europe/Berlin")
    assert np.isfinite(gather(queries).samples).all()


def test_when_a_disk_fills_between_clean_ups_then_an_expert_continues_the_line():
    values = np.arange(1016) % 211 * 0.25
    medians = expert_medians(values[:1000], "joined_state")
    np.testing.assert_allclose(medians, values[1000:], atol=1e-3)


def test_when_a_record_climbs_then_its_earlier_changes_carry_on_from_the_last_value():
    values = np.arange(1516) * 0.25
    np.testing.assert_allclose(expert_medians(values[:1500], "changes"), values[1500:], atol=1e-3)


def swaying(length):
    """A smooth series of unit shocks, and the best forecast of the value after it."""
    values = lfilter([1], [1, -1.8, 0.82], np.random.default_rng(0).normal(size=length))
    return values, 1.8 * values[-1] - 0.82 * values[-2]


@pytest.mark.parametrize("trouble", [None, 40, np.nan])
def test_when_a_record_is_smooth_then_momentum_finds_its_next_step_past_spikes_and_gaps(trouble):
    values, best = swaying(2000)
    if trouble is not None:
        values[100:1900:150] += trouble
    assert expert_medians(values, "momentum")[0] == pytest.approx(best, abs=0.5)


def test_when_a_record_has_just_run_away_then_momentum_stays_finite():
    values = np.append(np.zeros(20), 1.5 ** np.arange(40))
    frame = Frame(step=3600, context=64, horizon=1024)
    assert np.isfinite(expert_medians(values, "momentum", frame)).all()


def test_when_no_two_readings_are_neighbours_then_momentum_repeats_the_backbone():
    values = np.where(np.arange(601) % 3, np.nan, swaying(601)[0])
    assert expert_medians(values, "momentum").tolist() == expert_medians(values, "frozen").tolist()


def test_when_a_query_shares_a_batch_then_its_answer_is_the_same(blend, examples):
    memory = remember(examples)
    together = blend.correct(examples.queries, memory)
    for row in (0, 17, len(examples) - 1):
        alone = blend.correct(examples.queries.take(np.array([row])), memory)
        np.testing.assert_array_equal(alone.quantiles[0], together.quantiles[row])


@pytest.mark.parametrize(("scale", "level"), [(1e-12, 0), (1e20, 0), (1, 1e9), (3, -500)])
def test_when_a_series_is_shifted_and_scaled_then_so_is_its_forecast(blend, examples, scale, level):
    queries = examples.queries
    histories = [level + scale * history for history in queries.histories]
    moved = replace(queries, histories=histories, frozen=level + scale * queries.frozen)
    plain = blend.correct(queries, Memory(FRAME)).quantiles
    assert np.abs(plain - queries.frozen).max() > 0.5
    answer = blend.correct(moved, Memory(FRAME)).quantiles
    np.testing.assert_allclose((answer - level) / scale, plain, atol=0.01)


def test_when_a_record_is_flat_or_tiny_then_the_frozen_forecast_is_kept(blend, examples):
    queries = ask(FRAME, [np.full(500, 7.0), [1.0, 2.0, 4.0]])
    correction = blend.correct(queries, remember(examples))
    assert not correction.applied.any()
    np.testing.assert_array_equal(correction.quantiles, queries.frozen)


@given(
    seed=st.integers(0, 99),
    step=st.sampled_from([1, 60, 420, 86_400, 604_800]),
    context=st.sampled_from([1, 12, 512]),
    horizon=st.sampled_from([1, 5, 300]),
    length=st.one_of(st.integers(1, 40), st.integers(41, 5000)),
    missing=st.sampled_from([0, 0.3, 0.97]),
    spike=st.sampled_from([0, 1e15]),
)
def test_when_a_record_is_awkward_then_quantiles_are_finite_sorted_and_bounded(
    blend, seed, step, context, horizon, length, missing, spike
):
    random, frame = np.random.default_rng(seed), Frame(step, context, horizon)
    history = np.abs(walks(seed, 1, length)[0] - 50)
    history[random.integers(length)] += spike
    history[:-1][random.random(length - 1) < missing] = np.nan
    quantiles = blend.correct(ask(frame, [history], bounds=(0, np.inf)), Memory(frame)).quantiles
    assert quantiles.shape == (1, len(LEVELS), horizon)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=1) >= 0).all()
    assert quantiles.min() >= 0


def test_when_a_blend_is_saved_and_loaded_then_it_answers_the_same(blend, examples):
    files, memory = blend.to_files(), remember(examples)
    assert all(name.startswith("blend") for name in files)
    np.testing.assert_array_equal(
        Blend.from_files(files).correct(examples.queries, memory).quantiles,
        blend.correct(examples.queries, memory).quantiles,
    )


def test_when_a_series_rests_at_one_value_then_the_outer_bands_hold_that_value():
    history = np.where(np.arange(2000) % 500 < 40, 0.9, 0.3)
    queries = ask(FRAME, [history[:1560]])
    queries.frozen[:] = 0.3001 + (queries.frozen - 0.3) / 1e6
    quantiles = Blend(prior()).correct(queries, Memory(FRAME)).quantiles[0]
    assert (quantiles[1] < 0.3).all()
    assert (quantiles[-2] > 0.3).all()


@pytest.mark.parametrize(
    ("place", "size", "widest"), [(100, 2**32, 4), (100, 1e7, 4), (slice(300), 5e4, 100)]
)
def test_when_the_older_record_dwarfs_today_then_the_bands_stay_narrow(blend, place, size, widest):
    history = np.random.default_rng(1).normal(50, 1, 1000)
    history[place] = size
    away = np.abs(blend.correct(ask(FRAME, [history]), Memory(FRAME)).quantiles[0] - 50)
    assert away[2:-2].max() < 3
    assert away.max() < widest


def test_when_a_daily_job_dwarfs_the_context_then_only_its_steps_are_moved(blend):
    frame, noise = Frame(300, 64, 16), np.random.default_rng(0).normal(100, 1, 4048)
    values = noise + 1e9 * (np.arange(4048) % 288 // 4 == 2)
    medians = blend.correct(ask(frame, [values[:4032]]), Memory(frame)).quantiles[0, MEDIAN]
    assert (medians[9:11] > 1e6).all()
    assert np.abs(np.delete(medians, range(8, 12)) - 100).max() < 2


GLUCOSE = Frame(step=300, context=512, horizon=12)


def smooth_days(days):
    noise = lfilter([1], [1, -1.8, 0.81], np.random.default_rng(0).normal(size=288 * days))
    return 140 + 40 * np.sin(np.arange(288 * days) * 2 * np.pi / 288) + noise / 2


def test_when_a_reading_follows_a_gap_then_the_change_across_it_is_not_one_steps_jump():
    history = smooth_days(7)
    history[-25:-1], history[-1] = np.nan, history[-26] + 120
    medians = expert_medians(history, "momentum", GLUCOSE)
    assert medians[0] == pytest.approx(history[-1] + 120 / 25, abs=3)


@pytest.mark.parametrize("before", [0, 100])
def test_when_little_is_left_from_before_an_absence_then_the_series_counts_as_new(before):
    earlier, since = np.split(smooth_days(1)[: before + 48], [-48])
    evidence = gather(ask(GLUCOSE, [np.r_[earlier, np.full(4000, np.nan), since], since]))
    np.testing.assert_array_equal(*evidence.samples)
    np.testing.assert_array_equal(*evidence.window)


@pytest.mark.parametrize("days_away", [2, 5, 14])
@pytest.mark.parametrize("day", ["2025-04-05", "2025-04-07", "2025-06-21", "2025-06-23"])
def test_when_a_series_is_back_after_days_then_weekdays_and_the_clock_still_hold(day, days_away):
    origin = pd.Timestamp(f"{day} 06:00", tz="Europe/Berlin")
    times = pd.date_range(origin - pd.Timedelta(days=22), periods=288 * 22 + 48, freq="5min")
    hours = (times.hour + times.minute / 60).to_numpy()
    values = 100 + 50 * np.exp(-(((hours - 8) / 0.3) ** 2)) * (times.day_of_week < 5)
    history, truth = values[:-48].copy(), values[-48:]
    history[-48 - 288 * days_away : -48] = np.nan
    moment = {"origins": int(origin.timestamp()), "timezone": "Europe/Berlin"}
    medians = expert_medians(history, "kindred_days", Frame(300, 512, 48), **moment)
    assert medians == pytest.approx(truth, abs=1)


@pytest.mark.parametrize("expert", AUTOREGRESSIONS)
def test_when_a_smooth_series_rebounds_from_a_dip_then_the_rebound_is_no_trend(expert):
    steady = smooth_days(7)
    dipped = steady.copy()
    dipped[-3:-1] -= 80
    before, after = (expert_medians(each, expert, GLUCOSE) for each in (steady, dipped))
    assert after[:6] == pytest.approx(before[:6], abs=15)


def test_when_a_fall_gathers_speed_then_it_is_no_jump():
    falling = smooth_days(7).astype(np.float32)
    usual = np.quantile(np.abs(np.diff(falling)), 0.99)
    falling[-4:] = falling[-5] - usual * np.cumsum([1, 2, 4, 6])
    np.testing.assert_array_equal(without_jumps(falling, falling), falling)


@pytest.mark.parametrize("missing", [0, 0.6])
def test_when_a_rough_series_has_a_spike_then_it_is_left_to_revert(missing):
    random = np.random.default_rng(0)
    noise = random.normal(size=1000).astype(np.float32)
    noise[random.random(1000) < missing] = np.nan
    noise[-2:] = 0, 50
    filled, detail = np.empty((2, 1000), np.float32)
    kernels.fill_gaps(noise, filled, detail)
    np.testing.assert_array_equal(without_jumps(noise, filled), filled)
