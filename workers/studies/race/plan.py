"""The RACE study's cells. Those that need no further pass of a backbone come first."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations, product
from typing import Any

from app.arrays import Floats
from workers.studies.cells import Cell, Result
from workers.studies.race import comparators
from workers.studies.race.bolt import is_bolt
from workers.studies.race.diagnostics import audit, insight, stage_times
from workers.studies.race.mixer import ts_rag
from workers.studies.race.trial import PROFILES, Trial, trial_of
from workers.studies.race.variants import ABLATIONS, MAIN, RACE, corrected, gate_of
from workers.studies.study import MISSING, Study
from workers.studies.windows import losses

DOMAINS, BROAD = ("CGM", "Web"), "GIFT-Eval"
METHODS: dict[str, Callable[[Trial], Floats]] = {
    "frozen": comparators.frozen,
    "RAF": comparators.raf,
    "TS-RAG": ts_rag,
    "TS-RAG pretrained": partial(ts_rag, train=False),
    "blend": comparators.blend,
    "frozen at 2,048": comparators.long_context,
    "CERR": comparators.regressor,
    **{name: partial(corrected, variant=variant) for name, variant in (MAIN | ABLATIONS).items()},
}
# CGM's pool is other studies: it never holds the target, and their dates have nothing in common.
NOT_ON_CGM = ("scope: past only", "scope: own subset", "scope: other subsets")
USE_ENCODER = ("RAF", "TS-RAG", "TS-RAG pretrained", "encoder: Bolt embedding")


def scored(study: Study, *, domain: str, backbone: str, method: str) -> Result:
    trial = trial_of(study, domain, backbone)
    return _losses(trial, METHODS[method](trial))


def transferred(study: Study, *, domain: str, source: str, backbone: str) -> Result:
    gate = gate_of(trial_of(study, domain, source), RACE)
    trial = trial_of(study, domain, backbone)
    return _losses(trial, corrected(trial, RACE, gate))


def _losses(trial: Trial, quantiles: Floats) -> Result:
    by_metric = losses(quantiles, trial.windows.truth[trial.test])
    return {metric: values.tolist() for metric, values in by_metric.items()}


def plan(study: Study) -> list[Cell]:
    return list(_cells(study))


def _cells(study: Study) -> Iterator[Cell]:
    profile, mixer = PROFILES[study.profile], study.options.mixer
    backbones = study.backbones(profile.backbones)
    trials = [Trial(study, domain, name) for name, domain in product(backbones, DOMAINS)]

    def cell(experiment: str, compute: Callable[..., Result], trial: Trial, **more: str) -> Cell:
        inputs: list[Any] = trial.inputs
        if "source" in more:
            inputs.append(study.revision(more["source"]))
        if more.get("method") in USE_ENCODER:
            inputs.append(study.revision(trial.encoder))
        if more.get("method", "").startswith("TS-RAG"):
            inputs += [profile.mixer_windows, profile.mixer_epochs]
            inputs.append(mixer and study.fingerprint(mixer))
        where = {"domain": trial.domain, "backbone": trial.backbone}
        return Cell(experiment, compute, where | more, inputs)

    def main(experiment: str, trial: Trial) -> Iterator[Cell]:
        yield cell(experiment, audit, trial)
        for method in ("frozen", *MAIN):
            yield cell(experiment, scored, trial, method=method)

    for trial in trials:
        yield from main("main", trial)
        yield cell("main", insight, trial)
        yield cell("main", stage_times, trial)
    for domain, (source, target) in product(DOMAINS, permutations(backbones, 2)):
        yield cell("transfer", transferred, Trial(study, domain, target), source=source)
    for trial, method in product(trials, [*ABLATIONS, "CERR"]):
        if not (trial.domain == "CGM" and method in NOT_ON_CGM):
            yield cell("ablations", scored, trial, method=method)
    for experiment, method in (("blend", "blend"), ("raf", "RAF"), ("long", "frozen at 2,048")):
        yield from (cell(experiment, scored, trial, method=method) for trial in trials)
    for trial in trials:
        is_found = study.revision(trial.backbone) != MISSING
        if is_found and is_bolt(trial.backbone, study.settings.cache_dir):
            for method in ["TS-RAG", *["TS-RAG pretrained"] * bool(mixer)]:
                yield cell("ts-rag", scored, trial, method=method)
    for backbone in backbones:
        yield from main("broad", Trial(study, BROAD, backbone))
