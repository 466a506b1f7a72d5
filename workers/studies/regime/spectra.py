"""What the screen says of a benchmark's train rows, and the features that it is set against."""

from statistics import median, multimode

import numpy as np
from scipy.stats import kurtosis

from app.correction import periods
from app.correction.regime import Screen, combine, screen
from workers.studies.cells import Result
from workers.studies.regime.data import Record, load_benchmark
from workers.studies.study import Study

STARVED_WINDOW = 12


def screens(record: Record, adf_lags: int | None) -> list[Screen | None]:
    return [screen(train, STARVED_WINDOW, adf_lags=adf_lags) for train in record.train]


def concentrations(record: Record) -> list[float]:
    return [(found and found.concentration) or 0.0 for found in screens(record, 0)]


def peak_period(train: np.ndarray) -> int | None:
    """The period of the periodogram's peak bin, as the paper reads it: with no refinement."""
    scores = periods.standardise(train)
    peak = None if scores is None else periods.spectral_peak(periods.detrend(scores))
    return round(len(train) / peak.cycles) if peak else None


def peaks(study: Study, *, dataset: str) -> Result:
    channels = load_benchmark(study.data, dataset).train
    found: list[float] = [lag for lag in map(peak_period, channels) if lag] or [np.nan]
    return {
        "period": median(found),
        "commonest": max(multimode(found)),
        "shortest": min(found),
        "longest": max(found),
    }


def spectrum(study: Study, *, dataset: str) -> Result:
    record = load_benchmark(study.data, dataset)
    whole = combine(filter(None, screens(record, None)), STARVED_WINDOW)
    return {
        "concentration": whole.concentration,
        "adf_p": whole.adf_p,
        "oov": whole.oov,
        "kurtosis": float(np.nanmean(kurtosis(record.train, axis=1))),
        "verdict": whole.verdict,
    }


def catch22(study: Study, *, dataset: str) -> Result:
    from pycatch22 import catch22_all

    channels = load_benchmark(study.data, dataset).train
    features = [catch22_all(train.tolist())["values"] for train in channels]
    return {"catch22": np.nanmean(features, axis=0).tolist()}
