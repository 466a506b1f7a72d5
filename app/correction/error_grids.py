"""The Clarke (1987) and Parkes (Pfützner 2013, type 1) grids. All values are in mg/dL."""

import numpy as np

from app.arrays import Floats, Ints

ZONES = "ABCDE"
NO_ZONE = -1

Corners = tuple[tuple[int, int], ...]

# The corners (truth, forecast) of the lines beyond which zones B, C, D and E begin.
PARKES_UPPER: tuple[Corners, ...] = (
    ((0, 50), (30, 50), (140, 170), (280, 380), (430, 550)),
    ((0, 60), (30, 60), (50, 80), (70, 110), (260, 550)),
    ((0, 100), (25, 100), (50, 125), (80, 215), (125, 550)),
    ((0, 150), (35, 155), (50, 550)),
)
PARKES_LOWER: tuple[Corners, ...] = (
    ((50, 30), (170, 145), (385, 300), (550, 450)),
    ((120, 30), (260, 130), (550, 250)),
    ((250, 40), (550, 150)),
)


def clarke_zones(*, truth: Floats, forecast: Floats) -> Ints:
    """Each pair's place in ZONES, or NO_ZONE if either value is NaN."""
    in_range = (forecast >= 70) & (forecast <= 180)
    conditions = {
        "A": (5 * np.abs(forecast - truth) <= truth) | ((truth < 70) & (forecast < 70)),
        "E": ((truth <= 70) & (forecast >= 180)) | ((truth >= 180) & (forecast <= 70)),
        "D": ((truth < 70) | (truth > 240)) & in_range,
        "C": ((truth > 70) & (forecast > truth + 110))
        | ((truth <= 180) & (5 * forecast < 7 * (truth - 130))),
    }
    zones = np.select(list(conditions.values()), [ZONES.index(zone) for zone in conditions], 1)
    return np.where(np.isnan(truth + forecast), NO_ZONE, zones)


def parkes_zones(*, truth: Floats, forecast: Floats) -> Ints:
    """Each pair's place in ZONES, or NO_ZONE if either value is NaN."""
    zones = np.zeros(np.broadcast(truth, forecast).shape, np.int64)
    for corners in PARKES_UPPER:
        zones += forecast > _line(corners, truth)
    for corners in PARKES_LOWER:
        # A lower line rises straight from the axis to its first corner.
        zones += (truth > corners[0][0]) & (forecast < _line(corners, truth))
    return np.where(np.isnan(truth + forecast), NO_ZONE, zones)


def _line(corners: Corners, truth: Floats) -> Floats:
    """The line through the corners, carried on past the last."""
    across, up = np.array(corners).T
    slope = (up[-1] - up[-2]) / (across[-1] - across[-2])
    return np.interp(truth, across, up) + slope * np.maximum(truth - across[-1], 0)
