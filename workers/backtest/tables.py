"""A summary as tables of text, which the terminal and the report both show."""

from dataclasses import dataclass
from typing import Any

from app.correction.error_grids import ZONES
from app.formats.glucose import MG_DL, factor
from workers.backtest.outcome import YOURS
from workers.backtest.verdict import LOSSES

Summary = dict[str, Any]

SIDES = {"served": "Aftercast", "auto": "Aftercast"}
RANGES = {"below_70": "When low", "above_180": "When high"}


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]


def number(value: float | None, style: str = ".4g") -> str:
    return "" if value is None else format(value, style)


def _error(value: float | None) -> str:
    return number(value, ",.0f" if 1000 <= (value or 0) < 1e7 else ".4g")


def gain_text(found: dict[str, Any]) -> str:
    text = number(found["gain"], "+z.1%")
    low, high = found["gain_interval"] or (0, 0)
    return f"{text} ({100 * low:+z.1f} to {100 * high:+z.1f})" if high - low > 5e-4 else text


def gains(summary: Summary) -> Table:
    compared = summary["comparisons"]
    kinds = [kind for kind in LOSSES if any(kind in own for own in compared.values())]
    return Table(
        "Aftercast's gain, the share of error saved (95% interval)",
        ["Over", *(LOSSES[kind] for kind in kinds)],
        [
            [name, *(gain_text(own[kind]) if kind in own else "" for kind in kinds)]
            for name, own in compared.items()
        ],
    )


def _method_gain(own: dict[str, Any]) -> str:
    return "never applied" if own.get("corrected") == 0 else gain_text(own)


def methods(summary: Summary) -> Table:
    every = summary["methods"] | ({YOURS: summary["against"]} if summary["against"] else {})
    return Table(
        f"Every method. Aftercast serves auto, which chose {summary['auto']} before the test",
        ["Method", "Gain over frozen", "MAE", "MSE", "CRPS", "Scaled", "80% band", "98% band"],
        [
            [
                name,
                "" if name in ("frozen", YOURS) else _method_gain(own),
                *(_error(own.get(loss)) for loss in ("mae", "mse", "crps", "scaled_crps")),
                *(number(own.get(band), ".1%") for band in ("coverage80", "coverage98")),
            ]
            for name, own in every.items()
        ],
    )


def glucose_errors(summary: Summary) -> Table:
    unit = summary["settings"]["unit"]

    def size(error: float | None) -> str:
        return number(error and error * factor(MG_DL, unit), "z.1f" if unit == MG_DL else "z.2f")

    return Table(
        f"Glucose RMSE in {unit}. Low is under {_level(70, unit)}, high over {_level(180, unit)}",
        ["Forecast", "Minutes", "RMSE", *RANGES.values(), "Bias", "Clarke A", "D or E"],
        [
            [
                SIDES.get(name, name),
                minutes,
                size(own["rmse"]),
                *(size(own["by_range"][name]["rmse"]) for name in RANGES),
                size(own["bias"]),
                number(own["clarke"]["A"], ".1%"),
                number(own["clarke"]["D"] + own["clarke"]["E"], ".1%"),
            ]
            for minutes, sides in summary["glucose"]["leads"].items()
            for name, own in sides.items()
            if own["readings"]
        ],
    )


def glucose_zones(summary: Summary, grid: str, minutes: int) -> Table:
    return Table(
        f"{grid.title()} zones, {minutes} minutes ahead",
        ["Forecast", *ZONES],
        [
            [SIDES.get(name, name), *(number(own[grid][zone], ".1%") for zone in ZONES)]
            for name, own in summary["glucose"]["leads"][str(minutes)].items()
        ],
    )


def glucose_lows(summary: Summary) -> Table:
    unit, lows = summary["settings"]["unit"], summary["glucose"]["lows"] or {}
    return Table(
        f"Warnings of a low (under {_level(70, unit)} {unit}) within the hour",
        ["Forecast", "Which", "Lows", "Caught", "False alarms", "Caught at 5% false", "Brier"],
        [
            [
                SIDES.get(name, name),
                group,
                f"{own['lows']:,}",
                number(own["recall"], ".0%"),
                f"{own['false_alarms']:,}",
                number(own["recall_at_false_alarm_rate"]["0.05"], ".0%"),
                number(own["brier"], ".4f"),
            ]
            for group, sides in lows.items()
            for name, own in sides.items()
            if group == "all" or lows["all"][name]["lows"]
        ],
    )


def _level(mg_dl: float, unit: str) -> str:
    return f"{round(mg_dl * factor(MG_DL, unit), 1):g}"
