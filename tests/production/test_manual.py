import re
from pathlib import Path

from app.service.metrics import Metrics
from app.settings import Settings

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def test_when_a_setting_exists_then_the_manual_has_a_row_for_it():
    listed = set(re.findall(r"^\| `AFTERCAST_(\w+)`", MANUAL, re.MULTILINE))
    assert listed == {name.upper() for name in Settings.model_fields} | {"PORT"}


def test_when_a_metric_exists_then_the_manual_has_a_row_for_it():
    listed = set(re.findall(r"^\| `(aftercast_\w+?)(?:_total)?`", MANUAL, re.MULTILINE))
    names = {metric.name for metric in Metrics().registry.collect()}
    assert listed == {name for name in names if name.startswith("aftercast_")}
