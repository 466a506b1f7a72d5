"""A backtest as one HTML page that loads nothing else."""

from typing import Any, SupportsInt

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.formats.calendars import is_calendar_step, spelled
from app.formats.durations import format_duration
from app.timeline import to_datetime
from workers.backtest import plots, tables
from workers.backtest.advice import counted
from workers.backtest.comparisons import deciding_losses
from workers.backtest.outcome import Backtest
from workers.backtest.tables import Summary, Table
from workers.backtest.verdict import LOSSES, OTHERS

SERIES_AT_EACH_END = 5
GRID_MINUTES = 60


def render(result: Backtest, summary: Summary) -> str:
    environment = Environment(
        loader=PackageLoader("workers.backtest"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "duration": format_duration,
        "percent": "{:.0%}".format,
    }
    with plots.styled():
        return environment.get_template("report.html").render(
            summary=summary,
            spec=result.spec,
            other=OTHERS[result.reference],
            loss=LOSSES[summary["verdict"]["loss"]],
            first=_moment(result, result.starts.min()),
            last=_moment(result, result.starts.max()),
            gains=tables.gains(summary),
            methods=tables.methods(summary),
            by_series=_by_series(result),
            gains_plot=plots.gains(summary["comparisons"]),
            lead_plot=plots.errors_by_lead(result),
            calibration_plot=plots.calibration(result),
            examples=_examples(result),
            glucose=summary["glucose"] and _glucose(result, summary),
        )


def _moment(result: Backtest, seconds: SupportsInt) -> str:
    if is_calendar_step(result.spec.step):
        return spelled(int(seconds), result.spec.step, result.spec.timezone)
    return f"{to_datetime(int(seconds)):%Y-%m-%d %H:%M} UTC"


def _examples(result: Backtest) -> list[dict[str, str]]:
    """Chosen by rank, so that the page cannot flatter."""
    # Constant series are left out of the gains, and so are shown only if there is no other.
    rows = np.flatnonzero((result.scales > 0) | result.is_constant)
    own, other = (np.nan_to_num(losses[rows]) for losses in deciding_losses(result))
    if (own == other).all():
        order, titles = own.argsort(), ("Median error", "Smallest error", "Largest error")
    else:
        order, titles = (own - other).argsort(), ("Median gain", "Best", "Worst")
    chosen: dict[int, str] = {}
    for row, title in zip(rows[order[[len(order) // 2, 0, -1]]].tolist(), titles, strict=True):
        chosen.setdefault(row, title)
    return [
        {
            "title": title,
            "series": result.series[row],
            "start": _moment(result, result.starts[row]),
            "plot": plots.window(result, row),
        }
        for row, title in chosen.items()
    ]


def _by_series(result: Backtest) -> dict[str, Any] | None:
    # As objects, since an array of text would pad every id to the longest.
    names, member, counts = np.unique(
        np.array(result.series, object), return_inverse=True, return_counts=True
    )
    own, other = (np.bincount(member, losses) for losses in deciding_losses(result))
    judged = np.flatnonzero(other > 0)
    if len(judged) < 2 or (own == other)[judged].all():
        return None
    gains = 1 - own[judged] / other[judged]
    order = np.argsort(-gains, kind="stable")
    is_cut = len(order) > 2 * SERIES_AT_EACH_END
    shown = np.r_[order[:SERIES_AT_EACH_END], order[-SERIES_AT_EACH_END:]] if is_cut else order
    return {
        "helped": int((gains > 0).sum()),
        "hurt": int((gains < 0).sum()),
        "table": Table(
            f"The {SERIES_AT_EACH_END} best and worst series" if is_cut else "Each series",
            ["Series", "Windows", "Gain"],
            [[names[judged[i]], f"{counts[judged[i]]:,}", f"{gains[i]:+z.1%}"] for i in shown],
        ),
    }


def _glucose(result: Backtest, summary: Summary) -> dict[str, Any]:
    leads = summary["glucose"]["leads"]
    scored = [int(minutes) for minutes, sides in leads.items() if sides["served"]["readings"]]
    minutes = min(scored, key=lambda own: abs(own - GRID_MINUTES), default=None)
    return {
        "minutes": minutes,
        "grids": [
            (
                grid.title(),
                plots.error_grid(result, grid, minutes),
                tables.glucose_zones(summary, grid, minutes),
            )
            for grid in plots.GRIDS
            if minutes
        ],
        "errors": tables.glucose_errors(summary),
        "lows": tables.glucose_lows(summary),
    }
