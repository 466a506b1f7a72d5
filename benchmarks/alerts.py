"""Replay a quiet week, a deploy and an outage against the example alert rules.

Recorded server metrics go through the real schedule and scrape under a simulated clock, and
promtool evaluates the rules on those scrapes.

    python -m benchmarks.alerts DATA_FOLDER --name cloud/asd
"""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple
from unittest import mock

import numpy as np
import orjson
import typer
import yaml

from app.arrays import Floats, Ints
from app.formats.durations import parse_duration
from app.service import calibrating, catalog, exposition, observe, schedule, settle
from app.service.segments import Segment
from app.service.spec import parse_spec
from app.settings import load_settings
from benchmarks.data import load_set
from workers.backtest.replay import private_service
from workers.fit import fit

RULES = Path(__file__).parents[1] / "deploy/prometheus/rules.yml"
NAME, START, STEP = "replay", 1_700_006_400, 300
HOUR, DAY = 12, 288  # in steps, as all times below
HISTORY = 14 * DAY
DEPLOY, OUTAGE = 7 * DAY, 8 * DAY
RECOVERY = OUTAGE + 2 * HOUR
# Long enough to show whether the same time on the next day raises an echo.
END = RECOVERY + DAY + 2 * HOUR
PERIODS = {"quiet week": (0, DEPLOY), "deploy day": (DEPLOY, OUTAGE), "recovery": (RECOVERY, END)}
# What people write without a forecast.
Z_SCORE = {
    "alert": "ZScore",
    "expr": "abs(aftercast_observed - avg_over_time(aftercast_observed[1d]))"
    " > 3 * stddev_over_time(aftercast_observed[1d])",
    "for": "15m",
}

Scrapes = dict[str, dict[str, str]]  # a line's name and labels -> step -> its value


class Alert(NamedTuple):
    rule: str
    series: int
    first: int
    last: int


def staged(folder: Path, name: str, count: int, skip: int) -> Floats:
    """[series, HISTORY + END], with the deploy and the outage written in."""
    recorded = load_set(folder, name)
    if recorded[0].step != STEP:
        raise typer.BadParameter("the replay needs a set with a five-minute step")
    whole = [s.values[: HISTORY + END] for s in recorded if len(s.values) >= HISTORY + END]
    usable = [values for values in whole if np.isnan(values).mean() < 0.05 < np.nanmean(values > 0)]
    records = np.random.default_rng(0).permutation(np.array(usable))[skip : skip + count]
    live = records[:, HISTORY:]
    # A restart: a step with no scrape, a step of start-up load, and 15% more from then on.
    live[:, DEPLOY + HOUR] = np.nan
    live[:, DEPLOY + HOUR + 1] *= 2
    live[:, DEPLOY + HOUR + 1 :] *= 1.15
    live[:, OUTAGE:RECOVERY] = 0
    return records


def thresholds_for(records: Floats) -> Floats:
    return np.nanquantile(records[:, :HISTORY], 0.99, axis=1)


def replay(records: Floats, min_deviation: float) -> Scrapes:
    rules = [
        {"match": {"__name__": f"m{i}"}, "thresholds": {"above": [value]}}
        for i, value in enumerate(thresholds_for(records).tolist())
    ]
    settings = {"schedule": {}, "rules": rules, "anomaly": {"min_deviation": min_deviation}}
    spec = parse_spec(settings | {"step": STEP, "profile": "cloud"})
    scrapes: Scrapes = defaultdict(dict)
    with private_service(load_settings()) as service:

        def send(first: int, stop: int) -> None:
            start = START + first * STEP
            segments = [Segment(f"m{i}", r[first:stop], start) for i, r in enumerate(records)]
            observe.add_readings(service, NAME, segments)

        catalog.put_collection(service, NAME, spec)
        send(0, HISTORY)
        print("corrector:", fit(service, NAME, lambda _: None)["corrector"]["method"], flush=True)
        for step in range(END):
            now = START + (HISTORY + step + 1) * STEP + 20
            with mock.patch("time.time", lambda now=now: now):
                send(HISTORY + step, HISTORY + step + 1)
                while settle.settle(service, NAME):
                    pass
                if step % HOUR == 0:
                    calibrating.calibrate(service, NAME)
                sum(schedule.run(service, NAME))
                text = exposition.scrape(service, NAME, utf8_names=True)
            for line, value in re.findall(r"^(\w+\{.*\}) (\S+)$", text, re.MULTILINE):
                scrapes[line][str(step)] = value
    return scrapes


def evaluate(scrapes: Scrapes, rules: Path) -> list[Alert]:
    """promtool has no report of its own, so it is told to expect no alert, and says what it got."""
    groups = yaml.safe_load(rules.read_text())["groups"] + [{"name": "z", "rules": [Z_SCORE]}]
    expressions = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    minutes = STEP // 60

    def scraped_each_minute(values: dict[str, str]) -> str:
        spelled = (values.get(str(step)) for step in range(END))
        return " ".join(
            f"{value}x{minutes - 1}" if value else f"stale _x{minutes - 1}" for value in spelled
        )

    inputs = [
        {"series": line, "values": scraped_each_minute(values)}
        for line, values in scrapes.items()
        if line.partition("{")[0] in expressions
    ]
    firing = 'count by (alertname, metric) (ALERTS{alertstate="firing"})'
    looks = [{"expr": firing, "eval_time": f"{step * minutes}m"} for step in range(END)]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": looks}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.yml").write_bytes(orjson.dumps({"groups": groups}))
        Path(folder, "test.yml").write_bytes(
            orjson.dumps({"rule_files": ["rules.yml"], "tests": [test]})
        )
        command = ["promtool", "test", "rules", "test.yml"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    found = re.findall(r"time: (\S+),\s+exp: nil\s+got: (.*)", done.stderr)
    if done.returncode and not found:
        raise RuntimeError(done.stderr[-2000:])
    steps = defaultdict(list)
    for moment, got in found:
        for rule, series in re.findall(r'alertname="(\w+)"(?:, metric="m(\d+)")?', got):
            steps[rule, int(series or -1)].append(
                0 if moment == "0s" else parse_duration(moment) // STEP
            )
    return [Alert(*key, *run) for key, fired in steps.items() for run in _runs(np.array(fired))]


def _runs(steps: Ints) -> Iterator[tuple[int, int]]:
    for run in np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1):
        yield int(run[0]), int(run[-1])


def report(records: Floats, alerts: list[Alert]) -> None:
    print(f"{len(records)} series")
    for rule in ("AftercastAnomaly", "ZScore"):
        own = [alert for alert in alerts if alert.rule == rule]
        false = {name: sum(a <= each.first < b for each in own) for name, (a, b) in PERIODS.items()}
        caught = {each.series: each.first for each in own[::-1] if OUTAGE <= each.first < RECOVERY}
        # A step's reading is scraped once the step is over.
        delays = [(first - OUTAGE + 1) * STEP / 60 for first in caught.values()]
        delay = f", after {np.median(delays):.0f} minutes at the median" if delays else ""
        print(f"{rule}: false alerts {false}; the outage was caught on {len(caught)} series{delay}")

    over = records[:, HISTORY:] > thresholds_for(records)[:, None]
    warnings = [alert for alert in alerts if alert.rule == "AftercastThresholdAhead"]
    for name, (first, stop) in PERIODS.items():
        own = [each for each in warnings if first <= each.first < stop]
        wrong = sum(not over[each.series, each.first + 1 :][:HOUR].any() for each in own)
        early = sum(not over[each.series, : each.first + 1][-HOUR:].any() for each in own)
        print(
            f"AftercastThresholdAhead, {name}: {len(own)} alerts, {wrong} with no crossing in the "
            f"next hour, {early} with none in the hour before"
        )
    print("False alerts on the service itself:", sum(alert.series < 0 for alert in alerts))


def main(
    folder: Path,
    name: str = "cloud/asd",
    series: Annotated[int, typer.Option(max=64)] = 12,
    skip: Annotated[int, typer.Option(help="Series to pass over, to tune on others.")] = 0,
    min_deviation: float = 0.0,
    rules: Path = RULES,
    keep: Annotated[Path | None, typer.Option(help="Keeps the scrapes for other rules.")] = None,
) -> None:
    records = staged(folder, name, series, skip)
    if keep and keep.exists():
        scrapes = orjson.loads(keep.read_bytes())
    else:
        scrapes = replay(records, min_deviation)
    if keep:
        keep.write_bytes(orjson.dumps(scrapes))
    report(records, evaluate(scrapes, rules))


if __name__ == "__main__":
    typer.run(main)
