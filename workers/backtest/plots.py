"""The report's figures. None holds a user's text, so none needs escaping."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from app.arrays import Floats
from app.correction import scoring
from app.correction.error_grids import ZONES, clarke_zones, parkes_zones
from app.correction.quantiles import at_levels, probits
from workers.backtest.outcome import YOURS, Backtest
from workers.backtest.tables import SIDES
from workers.backtest.verdict import LOSSES

INK, FAINT = "#1c2430", "#d5dae1"
# Okabe and Ito's colours, and a dash for each, so that no line is known by its colour alone.
LINES: dict[str, dict[str, Any]] = {
    "auto": {"color": "#0072b2", "linewidth": 2},
    "frozen": {"color": "#d55e00", "linestyle": "--"},
    YOURS: {"color": "#009e73", "linestyle": "-."},
    "persistence": {"color": "#6b7480", "linestyle": ":"},
    "seasonal naive": {"color": "#cc79a7", "linestyle": (0, (1, 1, 4, 3))},
}
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8b94a1",
    "font.size": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.4,
    "svg.hashsalt": "aftercast",
}
GRIDS = {"clarke": clarke_zones, "parkes": parkes_zones}
ZONE_COLOURS = ("#e3f1e6", "#fbf7dc", "#fde5c8", "#f9cfc4", "#eab3c0")
# Where each zone's letter goes, as (reading, forecast) in mg/dL. The grid itself picks the letter.
LETTERS = {
    "clarke": ((370, 370), (270, 370), (370, 240), (160, 370), (30, 125), (370, 125), (30, 370)),
    "parkes": ((370, 370), (235, 370), (370, 240), (140, 370), (72, 370), (370, 130), (20, 370)),
}
TIME_UNITS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def styled() -> Any:
    return rc_context(STYLE)


def _axes(height: float = 3.1) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.4, height), layout="constrained")
    return figure, figure.subplots()


def _as_address(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _line(axes: Axes, name: str, across: Floats, up: Floats) -> None:
    known = ~np.isnan(up)
    marker = "o" if known.sum() < 3 else None
    axes.plot(across[known], up[known], label=SIDES.get(name, name), marker=marker, **LINES[name])


def _with_legend(figure: Figure) -> str:
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1.2)
    return _as_address(figure)


def _leads(result: Backtest) -> tuple[Floats, str]:
    """How far ahead each step is, and in which unit."""
    seconds = result.spec.step * np.arange(1, result.spec.horizon + 1)
    unit = next((name for name, size in TIME_UNITS.items() if seconds[-1] >= 3 * size), "seconds")
    return seconds / TIME_UNITS[unit], unit


def gains(comparisons: dict[str, dict[str, Any]]) -> str:
    figure, axes = _axes()
    labels = []
    for row, (name, kinds) in enumerate(comparisons.items()):
        kind, found = next(iter(kinds.items()))
        labels.append(f"{name}\n({LOSSES[kind]})")
        if found["gain"] is not None:
            axes.plot(found["gain"], row, "o", color=LINES["auto"]["color"])
        if found["gain_interval"]:
            axes.plot(found["gain_interval"], [row, row], **LINES["auto"])
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel="Aftercast's gain (right of 0 is better)")
    axes.xaxis.set(major_formatter=PercentFormatter(1), major_locator=MaxNLocator(5))
    return _as_address(figure)


def errors_by_lead(result: Backtest) -> str:
    figure, axes = _axes()
    leads, unit = _leads(result)
    scales = np.where(result.scales > 0, result.scales, np.nan)[:, None]
    for name in LINES:
        if name in result.points:
            errors = np.abs(result.points[name] - result.truth) / scales
            _line(axes, name, leads, scoring.observed_mean(errors, axis=0))
    axes.set(xlabel=f"{unit.title()} ahead", ylabel="MAE, in standard deviations", ylim=0)
    return _with_legend(figure)


def calibration(result: Backtest) -> str:
    figure, axes = _axes()
    bands = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.98])
    edges = probits((0.5 + bands / 2).tolist()) + 1e-5
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=4)
    for name in ("auto", "frozen"):
        misses = scoring.miss(result.quantiles(name), result.truth)[~np.isnan(result.truth)]
        _line(axes, name, bands, (misses <= edges[:, None]).mean(axis=1))
    if result.rival and (held := result.rival.coverage(result.truth)):
        _line(axes, YOURS, np.array(list(held)), np.array(list(held.values())))
    axes.set(xlabel="Share that a band should hold", ylabel="Share that it held")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure)


def window(result: Backtest, row: int) -> str:
    figure, axes = _axes()
    leads, unit = _leads(result)
    readings = np.concatenate([result.recent[row], result.truth[row]])
    times = leads[0] * (np.arange(len(readings)) + 1 - result.recent.shape[1])
    lower, upper = at_levels(result.forecasts["auto"][row].served, (0.1, 0.9))
    shade = {"color": LINES["auto"]["color"], "alpha": 0.15, "linewidth": 0}
    axes.fill_between(leads, lower, upper, label="80% band", **shade)
    axes.axvline(0, color=FAINT, linewidth=1)
    axes.plot(times, readings, color=INK, linewidth=0.9, marker=".", markersize=2, label="readings")
    for name in ("auto", result.reference):
        _line(axes, name, leads, result.points[name][row])
    axes.set(xlabel=f"{unit.title()} from the last reading seen", ylabel=result.spec.unit)
    figure.legend(loc="outside upper center", ncols=4, columnspacing=0.9, handlelength=1.6)
    return _as_address(figure)


def error_grid(result: Backtest, grid: str, minutes: int) -> str:
    figure, axes = _axes(height=4.4)
    step, to_mg_dl = 60 * minutes // result.spec.step - 1, result.spec.to_mg_dl
    truth, forecast = result.truth[:, step], result.points["auto"][:, step]
    top = max(400, 1.02 * to_mg_dl * np.nanmax([truth, forecast]))
    # Drawn by the function that scores, so the picture and the table cannot disagree.
    across, up = np.meshgrid(*2 * [np.linspace(0, top, 600)])
    axes.imshow(
        GRIDS[grid](truth=across, forecast=up),
        cmap=ListedColormap(ZONE_COLOURS),
        vmin=0,
        vmax=len(ZONES) - 1,
        origin="lower",
        interpolation="none",
        extent=(0, top / to_mg_dl, 0, top / to_mg_dl),
    )
    for x, y in (*LETTERS[grid], (370, 30)):
        zone = ZONES[int(GRIDS[grid](truth=np.array(x), forecast=np.array(y)))]
        axes.text(x / to_mg_dl, y / to_mg_dl, zone, ha="center", va="center", weight="bold")
    axes.plot(truth, forecast, ".", color=LINES["auto"]["color"], markersize=4, alpha=0.5)
    axes.set(xlabel=f"Reading, {result.spec.unit}", ylabel=f"Forecast, {result.spec.unit}")
    return _as_address(figure)
