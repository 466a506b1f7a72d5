import numpy as np
import pytest

from app.correction.quantiles import LEVELS
from app.correction.scoring import mark
from app.service import gains, jobs, overview
from tests.dashboard.stages import fitted, play, same_wave
from tests.scenes import HORIZON, create, send, stepped, wave
from workers.backfill import backfill

on_both = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def test_when_one_series_is_helped_and_one_hurt_then_each_gain_is_its_forecasts_own(service):
    fitted(service, "steady", "stopped")
    futures = {"steady": same_wave(12), "stopped": np.full(12 * HORIZON, 130.0)}
    served = play(service, futures, quantiles=LEVELS)

    def loss(place, name, side):
        curves = np.array([list(side(each[place])["quantiles"].values()) for each in served])
        return mark(curves, futures[name].reshape(-1, HORIZON)).crps.sum()

    found = gains.gains(service, "c")
    [helped], [hurt] = found["series"]["helped_most"], found["series"]["hurt_most"]
    for place, (name, entry) in enumerate(zip(futures, (helped, hurt), strict=True)):
        gain = 1 - loss(place, name, dict) / loss(place, name, lambda each: each["frozen"])
        assert entry == {"id": name, "forecasts": 12, "gain": pytest.approx(gain, rel=1e-3)}
    assert sum(period["forecasts"] for period in found["periods"]) == found["forecasts"] == 24
    assert gains.gains(service, "c", "steady")["gain"]["crps"] == pytest.approx(helped["gain"])


def test_when_few_horizons_have_been_corrected_then_there_is_no_interval(service):
    fitted(service, "a", "b")
    play(service, dict.fromkeys("ab", same_wave(gains.FEWEST_SPANS // 2)))
    assert gains.gains(service, "c", "a")["interval"] is None
    found = gains.gains(service, "c")
    assert 0 < found["interval"][0] < found["gain"]["crps"] < found["interval"][1]


@on_both
def test_when_a_series_has_been_served_then_its_forecasts_are_listed_newest_first(service, client):
    fitted(service, "a", "b", timezone="Asia/Tokyo")
    served = play(service, {"a": same_wave(3)})
    listed = client.get("/v1/collections/c/forecasts", params={"series": "a", "limit": 2}).json()
    fields = ("forecast_id", "start", "method")
    assert listed["forecasts"] == [{name: each[name] for name in fields} for each in served[:0:-1]]
    assert listed["timezone"] == "Asia/Tokyo"
    assert client.get("/v1/collections/c/forecasts?series=b").json()["forecasts"] == []


@on_both
def test_when_series_are_many_then_the_map_samples_them_and_counts_them_all(service, monkeypatch):
    monkeypatch.setattr(overview, "MOST_MAPPED", 2)
    create(service, memory_cap=8)
    send(service, *(stepped(name, wave(300, period=50)) for name in "abcd"))
    send(service, stepped("flat", np.ones(300)))
    jobs.request_fit(service, "c")
    with service.reading("c") as (_, collection):
        stages = []
    watch = lambda _: stages.append(overview.learning(service, "c")["backfilling"])  # noqa: E731
    backfill(service, "c", collection.serving, watch)
    assert (stages[0], stages[-1]) == (True, False)
    found = overview.regimes(service, "c")
    counts = {each["verdict"]: each["series"] for each in found["verdicts"]}
    assert counts == {"starved": 4, "flat": 1}
    assert [(each["id"], each["period"]) for each in found["series"]] == [("a", 50), ("c", 50)]


def test_when_files_are_asked_for_then_only_the_dashboards_own_are_served(client):
    policy = client.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy
    assert client.get("/dashboard/main.js").headers["content-type"].startswith("text/javascript")
    for name in ("absent.js", "..%2Faccess.py", "index.html"):
        assert client.get(f"/dashboard/{name}").status_code == 404
