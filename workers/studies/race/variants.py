"""RACE and its ablations: one way of building evidence, and one way of deciding, for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import trim_mean

from app.arrays import Floats, Ints
from app.correction import race
from app.correction.gate import Race
from app.correction.keys import KEYS
from app.correction.race import Evidence
from app.errors import InvalidInput
from workers.studies.race.bolt import embeddings
from workers.studies.race.trial import Trial
from workers.studies.windows import CONTEXT, SEED, chunks, losses
from workers.training.batches import batches, join
from workers.training.examples import Examples
from workers.training.race import Labelled, fit_gate, label


@dataclass(frozen=True)
class Variant:
    key: str | None = None  # searched exactly; None is RACE's own key, in the service's memory
    k: int = race.NEIGHBORS
    scope: str = "all"
    proposal: str = "consensus"  # or "mean", or "bias"
    target: str | None = "mse"  # what the gate learns to lower; None applies every proposal


# In shares of each subset's mean base error, so that the largest unit does not set the threshold.
BY_SUBSET = "relative mse"
RACE = Variant()
MAIN = {"RACE-TF": Variant(target=None), "RACE": RACE}
ABLATIONS = {
    "global bias + gate": Variant(key="random", proposal="bias"),
    "history only + gate": Variant(key="history"),
    "residual mean + gate": Variant(proposal="mean"),
    "residual mean": Variant(proposal="mean", target=None),
    **{f"K = {k}": Variant(k=k) for k in (10, 30, 120)},
    "exact search": Variant(key=race.KEY),
    "scope: past only": Variant(key=race.KEY, scope="past only"),
    "scope: own subset": Variant(key=race.KEY, scope="own subset"),
    "scope: other subsets": Variant(key=race.KEY, scope="other subsets"),
    "encoder: recent steps": Variant(key="recent"),
    "encoder: Bolt embedding": Variant(key="embedding"),
    "gate target: MSE by subset": Variant(target=BY_SUBSET),
    "gate target: MAE": Variant(target="mae"),
    "gate target: CRPS": Variant(target="crps"),
}

Source = Callable[[Ints], Iterator[tuple[Examples, Evidence]]]


def evidence_source(trial: Trial, variant: Variant) -> Source:
    """A function that yields the evidence for some rows, a batch at a time."""
    keys = _keys(trial, variant.key) if variant.key else None
    bias = _global_bias(trial) if variant.proposal == "bias" else None

    def source(rows: Ints) -> Iterator[tuple[Examples, Evidence]]:
        for batch in batches(rows):
            examples = trial.examples(batch)
            if keys is None:
                neighbors = trial.pool.search(examples.queries, key=race.KEY, k=variant.k)
            else:
                found = trial.pool.nearest(keys, batch, variant.k, variant.scope)
                neighbors = trial.pool.neighbors(*found)
            evidence = race.weigh(examples.queries, neighbors)
            if variant.proposal == "mean":
                valid = ~np.asarray(np.isnan(evidence.aligned).all(axis=2))
                mean = race.propose(evidence.aligned, valid)
                evidence = replace(evidence, kept=valid, proposal=mean)
            if bias is not None:
                evidence = replace(evidence, proposal=np.tile(bias, (len(batch), 1)))
            yield examples, evidence

    return source


def _keys(trial: Trial, key: str) -> Floats:
    every = np.arange(len(trial.frozen))
    if key == "embedding":
        return embeddings(trial)
    if key == "random":
        return np.random.default_rng(SEED).random((len(every), 8))
    queries = (trial.examples(rows).queries for rows in chunks(every))
    if key == "history":
        return np.concatenate([part.descriptors.shape[:, :CONTEXT] for part in queries])
    return np.concatenate([KEYS[key](part.descriptors, part.frame) for part in queries])


def _global_bias(trial: Trial) -> Floats:
    """Trimmed, because contexts that are nearly zero have huge dimensionless proposals."""
    found = evidence_source(trial, RACE)(trial.windows.parts["fit"])
    return trim_mean(np.concatenate([evidence.proposal for _, evidence in found]), 0.05)


def _subset_errors(trial: Trial) -> Floats:
    """For each series, the frozen MSE on its subset's fit windows."""
    windows, fit = trial.windows, trial.windows.parts["fit"]
    errors = pd.Series(losses(trial.frozen[fit], windows.truth[fit])["mse"])
    means = errors.groupby(windows.of_series("subset")[fit]).mean()
    return means[means > 0].reindex([one.subset for one in windows.series], fill_value=1).to_numpy()


def always(examples: Examples, evidence: Evidence) -> Floats:
    return race.shifted(examples.queries, evidence.shift, np.asarray(evidence.kept.any(axis=1)))


def gate_of(trial: Trial, variant: Variant) -> Race:
    """Fitted, selected and calibrated by the service's code, with no test window in reach."""
    units = _subset_errors(trial)
    metric = "mse" if variant.target == BY_SUBSET else str(variant.target)

    def labelled(examples: Examples, evidence: Evidence) -> Labelled:
        before, after = (
            losses(quantiles, examples.truth)[metric]
            for quantiles in (examples.queries.frozen, always(examples, evidence))
        )
        own = label(examples, evidence)
        unit = units[examples.queries.series] if variant.target == BY_SUBSET else 1
        utility = ((before - after) / unit)[evidence.kept.any(axis=1)]
        return own if variant.target == RACE.target else replace(own, utility=utility)

    def fit() -> dict[str, np.ndarray]:
        source = evidence_source(trial, variant)
        parts = (trial.windows.parts[part] for part in ("fit", "select", "calibrate"))
        gate = fit_gate(*(join([labelled(*pair) for pair in source(rows)]) for rows in parts))
        if gate is None:
            raise InvalidInput("too few windows have evidence to fit a gate")
        return {name: np.frombuffer(data, np.uint8) for name, data in gate.to_files().items()}

    encoder = trial.study.revision(trial.encoder) if variant.key == "embedding" else None
    files = trial.study.arrays(["gate", trial.inputs, vars(variant), encoder], fit)
    return Race.from_files({name: data.tobytes() for name, data in files.items()})


def corrected(trial: Trial, variant: Variant, gate: Race | None = None) -> Floats:
    """The test windows' quantiles. `gate` stands in for the trial's own."""
    found = evidence_source(trial, variant)(trial.test)
    if variant.target is None:
        return np.concatenate([always(*pair) for pair in found])
    gate = gate or gate_of(trial, variant)
    return np.concatenate([gate.decide(one.queries, evidence).quantiles for one, evidence in found])
