import numpy as np
import pytest

from app.correction.periods import best_lag, lag_errors
from app.correction.quantiles import MEDIAN
from app.correction.tile import Tile, tile
from app.correction.windows import Frame
from tests.correction.published import load_benchmark
from tests.memory.windows import ask

NAN = np.nan


def test_when_the_horizon_passes_a_period_then_the_last_whole_one_repeats():
    assert tile(np.arange(8.0), 3, 7).tolist() == [5, 6, 7, 5, 6, 7, 5]


def test_when_the_last_period_has_a_gap_then_an_earlier_one_fills_it():
    history = np.array([1, NAN, 3, 4, NAN, NAN, NAN])
    np.testing.assert_equal(tile(history, 3, 3), [NAN, 3, 4])


def test_when_lags_are_compared_then_gaps_are_left_out():
    errors = lag_errors(np.array([0, 1, NAN, 4, 8, 9]))
    assert errors[1:4] == pytest.approx([(1 + 16 + 1) / 3, (9 + 25) / 2, (16 + 49) / 2])


def test_when_a_weekly_shape_rides_on_a_daily_one_then_the_best_lag_is_the_week():
    hours = np.arange(24 * 7 * 6)
    values = np.sin(2 * np.pi * hours / 24) + 0.5 * (hours // 24 % 7 >= 5)
    queries = ask(Frame(3600, 12, 48), [values])
    assert best_lag(values, 48) == 168
    assert Tile().correct(queries, None).reasons == ["repeats the last 168 steps"]
    assert Tile(best_lag=False).correct(queries, None).reasons == ["repeats the last 24 steps"]


@pytest.mark.parametrize("period", [2, 3, 96, 288])
@pytest.mark.parametrize("method", [Tile(), Tile(best_lag=False)])
def test_when_a_noisy_wave_has_gaps_then_all_quantiles_move_onto_its_tile(method, period):
    random = np.random.default_rng(0)
    wave = np.cos(2 * np.pi * np.arange(5048) / period)
    history = wave[:5000] + random.normal(0, 0.05, 5000)
    history[random.random(5000) < 0.1] = NAN
    queries = ask(Frame(300, 12, 48), [history])
    quantiles = method.correct(queries, None).quantiles
    assert ((quantiles[0, MEDIAN] - wave[5000:]) ** 2).mean() < 0.01
    np.testing.assert_allclose(np.diff(quantiles, axis=1), np.diff(queries.frozen, axis=1))


@pytest.mark.parametrize("history", [[1.0], [1.0, 2.0, 1.0], [4.0] * 500])
def test_when_the_record_is_short_or_flat_then_the_forecast_stays_frozen(history):
    queries = ask(Frame(300, 12, 48), [history])
    correction = Tile().correct(queries, None)
    assert not correction.applied[0]
    assert (correction.quantiles == queries.frozen).all()


@pytest.mark.parametrize(
    ("name", "lag", "published"),
    [
        ("ETTh1", 24, [0.513, 0.434, 0.651, 0.501]),
        ("ETTh2", 24, [0.391, 0.380, 0.532, 0.466]),
        ("ETTm1", 96, [0.427, 0.388, 0.500, 0.427]),
        ("ETTm2", 96, [0.264, 0.301, 0.377, 0.371]),
        ("Weather", 144, [0.318, 0.289, 0.383, 0.331]),
        ("Traffic", 168, [0.519, 0.300, 0.542, 0.306]),
    ],
)
def test_when_run_on_the_papers_sets_then_tables_a2_and_a3_are_met(
    public_data, name, lag, published
):
    """`published` holds the MSE and MAE at horizon 96, then at 336."""
    values, _, test_start = load_benchmark(public_data, name)
    # Tiling row numbers tells which rows to copy. The paper's never lie before its first window.
    rows = np.arange(values.shape[1], dtype=float).clip(min=test_start - 12)
    table = values.T.astype(np.float32, order="C")
    scores = []
    for horizon in (96, 336):
        totals = np.zeros(2)
        origins = range(test_start, len(rows) - horizon + 1)
        for origin in origins:
            copied = tile(rows[origin - lag : origin], lag, horizon).astype(int)
            error = np.abs(table[copied] - table[origin : origin + horizon])
            totals += np.vdot(error, error), error.sum()
        scores += list(totals / (len(origins) * horizon * len(values)))
    assert scores == pytest.approx(published, abs=6e-4)
