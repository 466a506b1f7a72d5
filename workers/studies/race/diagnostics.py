"""Cells that look inside RACE: the leakage audit, the evidence, the gate and the time taken."""

import time
from collections.abc import Callable

import numpy as np

from app.correction import race
from app.correction.quantiles import MEDIAN
from app.correction.scoring import observed_mean
from workers.studies.cells import Result
from workers.studies.race.pool import NONE
from workers.studies.race.trial import trial_of
from workers.studies.race.variants import RACE, Variant, corrected, evidence_source, gate_of
from workers.studies.study import Study
from workers.studies.windows import HORIZON, SPANS, losses
from workers.training.batches import at_most, batches

TIMED_WINDOWS, SHOWN_CONTEXT = 32, 128
SUPPORTS = {
    "any windows": Variant(key="random", proposal="mean"),
    "retrieved": Variant(proposal="mean"),
    "consensus": RACE,
}


def audit(study: Study, *, domain: str, backbone: str) -> Result:
    """Count what every query really retrieved, against the windows' own times."""
    trial = trial_of(study, domain, backbone)
    windows, pool = trial.windows, trial.pool
    parents, subsets = pool.parents[windows.owners], windows.of_series("subset")
    lengths = np.array([len(one.values) for one in windows.series])[windows.owners]
    is_target = np.isin(subsets, subsets[trial.test])
    is_late = windows.slots + HORIZON > lengths * SPANS["fit"][1] // 100
    report = []
    for part in ("fit", "select", "calibrate", "test"):
        rows, pairs = windows.parts[part], []
        for batch in batches(rows):
            found = pool.search_places(trial.examples(batch).queries, key=race.KEY, k=RACE.k)
            asked, column = np.nonzero(found.series != NONE)
            pairs.append([batch[asked], pool.rows[found.series[asked, column]]])
        query, evidence = np.concatenate(pairs, axis=1)
        unfinished = windows.ends[evidence] > windows.origins[query]
        first, end = (lengths[rows] * share // 100 for share in SPANS[part])
        slots = windows.slots[rows]
        barred = is_target if "pool" in windows.parts else is_late
        counts = {
            "windows": len(rows),
            "series": len(np.unique(windows.owners[rows])),
            "neighbours": len(query),
            "futures outside the part": ((slots < first) | (slots + HORIZON > end)).sum(),
            "neighbours from outside the pool": barred[evidence].sum(),
            "unfinished, own parent": (unfinished & (parents[query] == parents[evidence])).sum(),
            "unfinished, other parents": (unfinished & (parents[query] != parents[evidence])).sum(),
        }
        report.append({"part": part} | {name: int(count) for name, count in counts.items()})
    return {
        "parts": report,
        "pool": len(pool.rows),
        "subsets": subsets[trial.test].tolist(),
        "series": windows.owners[trial.test].tolist(),
    }


def insight(study: Study, *, domain: str, backbone: str) -> Result:
    trial = trial_of(study, domain, backbone)
    agreement = {}
    for name, variant in SUPPORTS.items():
        shares = []
        for _, evidence in evidence_source(trial, variant)(trial.windows.parts["calibrate"]):
            signs = np.where(evidence.kept[:, :, None], np.sign(evidence.aligned), np.nan)
            shares.append((1 + np.abs(observed_mean(signs, axis=1))) / 2)
        agreement[name] = float(observed_mean(np.concatenate(shares).ravel()))

    gate = gate_of(trial, RACE)
    found = evidence_source(trial, RACE)(trial.test)
    decisions = [gate.decide(examples.queries, evidence) for examples, evidence in found]
    truth, frozen, quantiles = (
        trial.windows.truth[trial.test],
        trial.frozen[trial.test],
        corrected(trial, RACE),
    )
    gains = losses(frozen, truth)["mse"] - losses(quantiles, truth)["mse"]
    order = np.argsort(gains / np.nanvar(trial.windows.contexts(trial.test), axis=1).clip(1e-12))
    examples = {
        name: {
            "context": trial.windows.contexts(trial.test[[row]], SHOWN_CONTEXT)[0].tolist(),
            "truth": truth[row].tolist(),
            "frozen": frozen[row, MEDIAN].tolist(),
            "RACE": quantiles[row, MEDIAN].tolist(),
        }
        for name, row in (
            ("helped", order[len(order) * 19 // 20]),
            ("hurt", order[len(order) // 20]),
        )
    }
    return {
        "agreement": agreement,
        "gate": np.concatenate([decision.gate for decision in decisions]).tolist(),
        "accepted": float(np.concatenate([decision.applied for decision in decisions]).mean()),
        "examples": examples,
    }


def stage_times(study: Study, *, domain: str, backbone: str) -> Result:
    """Median CPU milliseconds for one window alone."""
    trial = trial_of(study, domain, backbone)
    model, gate, pool = study.backbone(backbone), gate_of(trial, RACE), trial.pool
    seconds: dict[str, list[float]] = {}

    def timed[Value](
        stage: str, work: Callable[..., Value], *given: object, **named: object
    ) -> Value:
        began = time.process_time()
        value = work(*given, **named)
        seconds.setdefault(stage, []).append(time.process_time() - began)
        return value

    for rows in at_most(trial.test, TIMED_WINDOWS)[:, None]:
        queries = trial.examples(rows).queries
        timed("forecast", model.forecast, queries.contexts, HORIZON)
        # The first search for a parent rewrites the pool's ends, which serving never does.
        pool.search(queries, key=race.KEY, k=RACE.k)
        neighbors = timed("search", pool.search, queries, key=race.KEY, k=RACE.k)
        timed("gate", gate.decide, queries, timed("consensus", race.weigh, queries, neighbors))
    medians = {stage: 1000 * float(np.median(taken)) for stage, taken in seconds.items()}
    return medians | {"identity": model.identity}
