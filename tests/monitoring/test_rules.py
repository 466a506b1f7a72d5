import numpy as np
import pytest

from app.errors import InvalidInput
from app.service.spec import parse_spec
from tests.scenes import ask, create, send, stepped, wave

RULES = [
    {"match": {"__name__": "*_percent", "env": "prod"}, "thresholds": {"above": [90]}},
    {"match": {"__name__": "*_percent"}, "bounds": {"upper": 100}, "thresholds": {"above": [99]}},
]


def test_when_rules_match_then_each_setting_comes_from_the_first_that_states_it(service):
    create(service, profile="cloud", rules=RULES, thresholds={"below": [1]})
    ids = ['cpu_percent{env="prod"}', 'cpu_percent{env="test"}', 'heap_bytes{env="prod"}']
    send(service, *(stepped(id, np.minimum(98 + 20 * wave(31), 100)) for id in ids))
    forecasts = ask(service, *ids, quantiles=[0.99])
    thresholds = [[(t["direction"], t["value"]) for t in f["thresholds"]] for f in forecasts]
    assert thresholds == [[("above", 90)], [("above", 99)], [("below", 1)]]
    prod, test, heap = (f["quantiles"]["0.99"].max() for f in forecasts)
    assert prod == test == 100 < heap


@pytest.mark.parametrize(
    ("match", "id", "matches"),
    [
        ({"__name__": "web/*"}, "web/cpu", True),
        ({"mode": ""}, 'cpu{host="a"}', True),
        ({"mode": "?*"}, 'cpu{host="a"}', False),
        ({"path": '*"b\n'}, 'up{path="a\\"b\\n"}', True),
        ({"__name__": "cpu"}, "cpu2", False),
        ({"__name__": "(a+)+$"}, "aaa", False),
        ({"__name__": "*a" * 99 + "b"}, "a" * 2000, False),
    ],
)
def test_when_a_pattern_is_given_then_it_is_a_glob_over_the_whole_label(match, id, matches):
    spec = parse_spec({"step": 60, "rules": [{"match": match, "kind": "counter"}]})
    assert spec.is_counter(id, otherwise=False) == matches


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"schedule": {"leads": ["7m"]}}, "schedule.leads"),
        ({"schedule": {"leads": ["1d"]}}, "within the horizon"),
        ({"schedule": {"every": "1m"}}, "schedule.every"),
        ({"anomaly": {"lead": "1m"}}, "anomaly.lead"),
        ({"rules": [{"match": {}}] * 65}, "rules"),
        ({"rules": [{"match": {"a": "*" * 201}}]}, "match"),
    ],
)
def test_when_a_setting_cannot_work_then_it_is_named(settings, named):
    with pytest.raises(InvalidInput, match=named):
        parse_spec({"step": "5m"} | settings)


@pytest.mark.parametrize(
    ("step", "leads", "anomaly_steps"),
    [("10s", [640], 64), ("1m", [900, 3600], 30), ("1h", [3600, 14_400, 86_400], 1)],
)
def test_when_no_lead_is_stated_then_usual_ones_that_fit_are_taken(step, leads, anomaly_steps):
    spec = parse_spec({"step": step, "schedule": {}})
    assert (spec.leads, spec.anomaly_steps) == (leads, anomaly_steps)
