"""The regime screen: does a series hold a period that the backbone's context cannot see?"""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median, median_low

import numpy as np

from app.arrays import Floats
from app.correction import periods
from app.correction.symbols import ORDER, SYMBOLS

# In the paper, retrieval helped at a concentration of 0.136 and failed at 0.089.
CONCENTRATED = 0.1
NOISE_CHANCE = 0.01
DRIFTING_P = 0.1
ADF_LAGS, VALUES_PER_LAG = 8, 30

# No verdict promises a gain or rules one out: docs/study-regime.md measured how little they say.
EXPLANATIONS = {
    "flat": "The values never change, so there is nothing to retrieve.",
    "drifting": "The level drifts, so old values are poor copies, but a correction may pay.",
    "aperiodic": "No period holds much of the variation, but a correction often still pays.",
    "starved": "A clear period is longer than the context, which alone does not promise a gain.",
    "covered": "The context spans a clear period, and a correction often pays on such series.",
}


@dataclass(frozen=True)
class Screen:
    period: int | None  # steps
    concentration: float | None  # the period's share of the detrended power
    coverage: float | None  # context over period, the paper's S/L
    adf_p: float | None  # a high value means that a unit root cannot be ruled out
    oov: float | None  # share of the later half's symbolic states that the earlier half lacks
    verdict: str  # a key of EXPLANATIONS
    explanation: str


def screen(
    values: Floats,
    context: int,
    *,
    longest: int = periods.LONGEST_PERIOD,
    adf_lags: int | None = ADF_LAGS,
) -> Screen | None:
    """Describe a record with NaN for gaps. None if it has too few values to say anything.

    `longest` is the longest period looked for. `adf_lags=None` runs statsmodels' own search for
    the number of lags, which is far slower.
    """
    observed = np.flatnonzero(~np.isnan(values))
    if len(observed) < periods.FEWEST_VALUES:
        return None
    scores = periods.standardise(values[observed[0] : observed[-1] + 1])
    if scores is None:
        return Screen(None, None, None, None, None, "flat", EXPLANATIONS["flat"])
    oov = out_of_vocabulary(scores)
    detrended = periods.detrend(scores)
    peak = periods.spectral_peak(detrended, longest)
    if peak is None:
        return Screen(None, None, None, None, oov, "drifting", EXPLANATIONS["drifting"])

    period, adf_p = periods.whole_period(detrended, peak), adf_p_value(scores, adf_lags)
    if adf_p is not None and adf_p > DRIFTING_P:
        verdict = "drifting"
    elif peak.concentration < CONCENTRATED or peak.noise_chance > NOISE_CHANCE:
        verdict = "aperiodic"
    else:
        verdict = "starved" if context < period else "covered"
    return Screen(
        period, peak.concentration, context / period, adf_p, oov, verdict, EXPLANATIONS[verdict]
    )


def combine(screens: Iterable[Screen], context: int) -> Screen:
    """A collection's screen: median period and concentration, mean ADF p and worst OOV rate.

    Its verdict is the commonest among the series that vary.
    """
    screens = list(screens)

    def known(name: str) -> list:
        return [value for s in screens if (value := getattr(s, name)) is not None]

    if not screens:
        return Screen(None, None, None, None, None, "unknown", "No series has enough values yet.")
    verdicts = Counter(sorted(s.verdict for s in screens if s.verdict != "flat"))
    verdict, count = verdicts.most_common(1)[0] if verdicts else ("flat", len(screens))
    period = median_low(known("period")) if known("period") else None
    return Screen(
        period=period,
        concentration=median(known("concentration")) if period else None,
        coverage=context / period if period else None,
        adf_p=fmean(known("adf_p")) if known("adf_p") else None,
        oov=max(known("oov"), default=None),
        verdict=verdict,
        explanation=f"{EXPLANATIONS[verdict]} This fits {count} of {len(screens)} series.",
    )


def adf_p_value(scores: Floats, lags: int | None) -> float | None:
    """The augmented Dickey-Fuller test on the observed values, joined across their gaps."""
    from statsmodels.tsa.stattools import adfuller

    observed = scores[~np.isnan(scores)]
    # A noiseless series fits exactly, and statsmodels warns of it.
    with warnings.catch_warnings(action="ignore"):
        if lags is None:
            p_value = adfuller(observed)[1]
        else:
            p_value = adfuller(observed, min(lags, len(observed) // VALUES_PER_LAG), autolag=None)[
                1
            ]
    return float(p_value) if np.isfinite(p_value) else None


def out_of_vocabulary(scores: Floats) -> float | None:
    """The share of the later half's distinct states that the earlier half never had.

    The bins are of equal width and fitted on the earlier half.
    """
    middle = np.flatnonzero(~np.isnan(scores))[np.count_nonzero(~np.isnan(scores)) // 2]
    earlier, later = scores[:middle], scores[middle:]
    edges = np.linspace(np.nanmin(earlier), np.nanmax(earlier), SYMBOLS + 1)[1:-1]

    def states(part: Floats) -> Floats:
        symbols = np.where(np.isnan(part), np.nan, np.searchsorted(edges, part))
        codes = np.convolve(symbols, SYMBOLS ** np.arange(ORDER), mode="valid")
        return np.unique(codes[~np.isnan(codes)])

    met = states(later)
    return float(np.isin(met, states(earlier), invert=True).mean()) if len(met) else None
