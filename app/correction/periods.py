"""Find the period of a series, and the lag that tiles it best. Gaps are NaN."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from app.arrays import Floats

SHORTEST_PERIOD, LONGEST_PERIOD = 2, 1024
FEWEST_VALUES = 16
MOST_REPEATS = 8
# Lags whose errors differ by less than this share count as equal, and the shortest is taken.
LAG_TOLERANCE = 0.02


@dataclass(frozen=True)
class Peak:
    """The strongest bin of a periodogram."""

    cycles: int  # in the whole record, whose length over this is the bin's period
    concentration: float  # the bin's share of the power in the band
    noise_chance: float  # that white noise would concentrate as much, by Fisher's test


def standardise(values: Floats) -> Floats | None:
    """Z-scores, or None if the values are few or never change."""
    observed = values[~np.isnan(values)]
    if len(observed) < FEWEST_VALUES or observed.min() == observed.max():
        return None
    centre = observed.mean()
    largest = np.abs(observed - centre).max()
    return (values - centre) / largest / ((observed - centre) / largest).std()


def detrend(scores: Floats) -> Floats:
    """Take the least-squares line off z-scores."""
    observed = ~np.isnan(scores)
    time = np.arange(len(scores)) - np.flatnonzero(observed).mean()
    slope = (time[observed] * scores[observed]).sum() / (time[observed] ** 2).sum()
    return scores - slope * time


def spectral_peak(detrended: Floats, longest: int = LONGEST_PERIOD) -> Peak | None:
    """The peak among periods that fit twice into the record. None if no variation is left."""
    fewest_cycles = max(math.ceil(len(detrended) / longest), 2)
    power = np.abs(fft.rfft(np.nan_to_num(detrended))[fewest_cycles:]) ** 2
    if power.sum() < 1e-12 * len(detrended) ** 2:
        return None
    share = float(power.max() / power.sum())
    noise_chance = min(1.0, len(power) * (1 - share) ** (len(power) - 1))
    return Peak(fewest_cycles + int(power.argmax()), share, noise_chance)


def whole_period(detrended: Floats, peak: Peak) -> int:
    """The whole lag within the peak's bin at which the series repeats best.

    Bins are coarse: in three weeks of 5-minute steps, those beside a day are 14 steps away.
    """
    length = len(detrended)
    shortest = max(round(length / (peak.cycles + 0.5)), SHORTEST_PERIOD)
    lags = np.arange(shortest, round(length / (peak.cycles - 0.5)) + 1)
    # A lag that is one step off is several steps off after several cycles, which noise cannot hide.
    repeats = np.arange(1, min(peak.cycles // 2, MOST_REPEATS) + 1)
    errors = np.ma.masked_invalid(lag_errors(detrended)[lags[:, None] * repeats]).mean(axis=1)
    return int(lags[errors.argmin()]) if errors.count() else round(length / peak.cycles)


def lag_errors(scores: Floats) -> Floats:
    """The mean squared difference between values [lag] apart; inf where few pairs were seen."""
    length, observed = len(scores), ~np.isnan(scores)
    size = fft.next_fast_len(2 * length, real=True)
    filled = np.where(observed, scores, 0.0)
    seen, values, squares = fft.rfft(np.stack([observed, filled, filled**2]), size)
    spectra = [np.abs(seen) ** 2, 2 * ((seen.conj() * squares).real - np.abs(values) ** 2)]
    pairs, total = fft.irfft(np.stack(spectra), size)[:, :length]
    is_known = pairs > observed.sum() / 4 - 0.01
    return np.where(is_known, np.maximum(total, 0) / np.maximum(pairs, 1), np.inf)


def dominant_period(values: Floats) -> int | None:
    scores = standardise(values)
    if scores is None:
        return None
    detrended = detrend(scores)
    peak = spectral_peak(detrended)
    return whole_period(detrended, peak) if peak else None


def best_lag(values: Floats, horizon: int) -> int | None:
    """The lag, up to half the record, whose causal tile would have had the least squared error."""
    scores = standardise(values)
    if scores is None:
        return None
    errors = lag_errors(scores)
    half = len(values) // 2
    # With a lag shorter than the horizon, later steps copy from several lags back.
    short = np.arange(SHORTEST_PERIOD, min(horizon, half + 1))[:, None]
    reach = short * (np.arange(min(horizon, half)) // short + 1)
    tiled = np.concatenate(
        [
            errors.take(reach, mode="clip").mean(axis=1),
            errors[SHORTEST_PERIOD + len(short) : half + 1],
        ]
    )
    if not np.isfinite(tiled).any():
        return None
    return SHORTEST_PERIOD + int(np.argmax(tiled <= tiled.min() * (1 + LAG_TOLERANCE) + 1e-9))
