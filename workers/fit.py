"""Backfill, train every method, choose among them, and put the corrector into use."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from app.arrays import Floats, Ints
from app.correction.corrector import UNTRAINED, Corrector, pack_corrector
from app.correction.windows import FittedMethod, Library
from app.errors import NotFound
from app.service.collection import Collection
from app.service.core import Service
from app.service.learned import Learned
from app.service.spec import Spec
from app.store import collections, correctors, forecasts, scrubs, windows
from app.store import series as series_store
from workers.backfill import backfill
from workers.selection import Selection, Trial, select
from workers.stored_examples import load_examples
from workers.training.batches import at_most, correct_in_batches
from workers.training.examples import Examples, Progress, Split, Trained, split_in_time

logger = logging.getLogger(__name__)

# Each trainer's import path, and its rough share of the time. They bring torch and XGBoost.
TRAINERS = {
    "race": ("workers.training.race:train_race", 0.2),
    "spm": ("workers.training.spm:train_spm", 0.1),
    "blend": ("workers.training.blend:train_blend", 0.7),
}
TRY_PRIOR = "workers.training.blend:try_prior"
FEWEST_HELD_OUT, MOST_HELD_OUT = 10, 3000
BACKFILL_SHARE = 0.4


@dataclass(frozen=True)
class Fitted:
    files: dict[str, bytes]
    report: dict[str, Any]
    newest_window: int
    is_worse_than_old: bool


@dataclass(frozen=True)
class Old:
    """The corrector in use, and the newest windows that it saw."""

    corrector: Corrector
    newest_window: int
    newest_origin: float  # early windows have no id to go by


def fit(service: Service, name: str, progress: Progress) -> dict[str, Any]:
    with service.reading(name) as (_, collection):
        serving = service.serving_for(collection.spec)
    added = backfill(service, name, serving, lambda done: progress(BACKFILL_SHARE * done))
    began = time.time()
    with service.reading(name) as (_, in_use):
        collection = replace(in_use, serving=serving)
    old = _old_corrector(service, in_use) if in_use.serving == serving else None
    fitted = _train(
        service,
        collection,
        old,
        lambda done: progress(BACKFILL_SHARE + (1 - BACKFILL_SHARE) * done),
    )
    progress(1.0)
    outcome = _put_into_use(service, collection, fitted, began)
    return {"windows_added": added, "outcome": outcome, "corrector": fitted and fitted.report}


def _old_corrector(service: Service, collection: Collection) -> Old | None:
    """The corrector in use, unless it has to go whatever replaces it."""
    with service.database.read() as connection:
        row = correctors.get(connection, collection.row.corrector_id)
        if row is None or row.erasures != collection.row.erasures:
            return None
        if row.report["gate_from"] != collection.spec.gate_from:
            return None
        corrector = Corrector(correctors.files(connection, row.id))
    return Old(corrector, row.newest_window, row.report.get("newest_origin", np.inf))


def _train(
    service: Service, collection: Collection, old: Old | None, progress: Progress
) -> Fitted | None:
    loaded = load_examples(service, collection, lambda _: progress(0))
    if loaded is None:
        return None
    examples, ids = loaded
    split = split_in_time(examples.queries)
    if len(split.held_out) < FEWEST_HELD_OUT:
        return None
    split = replace(split, held_out=at_most(split.held_out, MOST_HELD_OUT))
    learned = Learned(collection)
    with service.database.read() as connection:
        learned.catch_up(connection, collection)
    library = learned.memory

    borrowed = _borrowed_gate(service, collection)
    trained = _train_methods(examples, split, library, progress, skip=list(borrowed))
    forecasts = {name: each.held_out.quantiles for name, each in trained.items()}
    for name, method in (UNTRAINED | borrowed).items():
        held_out = correct_in_batches(method, examples.queries, split.held_out, library)
        forecasts[name] = held_out.quantiles
    selection = select(Trial(examples.take(split.held_out)), forecasts, collection.spec)

    methods = {name: each.method for name, each in trained.items()} | borrowed
    if untrained := _try_prior(examples, selection, collection.spec):
        methods["blend"], selection = untrained
    report = {
        "method": selection.choice,
        "fitted": sorted(methods),
        "gate_from": collection.spec.gate_from,
        "windows": len(examples),
        "newest_origin": int(examples.queries.origins.max()),
        "held_out": selection.windows,
        "uses_prior": untrained is not None,
        "trials": {name: asdict(verdict) for name, verdict in selection.verdicts.items()},
        "vetoed_for_lows": selection.vetoed,
    }
    is_worse = False
    if old:
        if untrained:
            newest = correct_in_batches(methods["blend"], examples.queries, split.held_out, library)
            forecasts["blend"] = newest.quantiles
        chosen = forecasts.get(selection.choice, examples.queries.frozen[split.held_out])
        is_worse = _is_worse(chosen, old, examples, split.held_out, ids, library)
    files = pack_corrector(selection.choice, {**methods, **selection.crossings})
    return Fitted(files, report, int(ids.max()), is_worse)


def _train_methods(
    examples: Examples, split: Split, library: Library, progress: Progress, *, skip: list[str]
) -> dict[str, Trained]:
    trained, done = {}, 0.0
    for name, (path, share) in TRAINERS.items():
        if name not in skip:
            train: Callable[..., Trained | None] = resolve_name(path)
            own_progress = lambda part, done=done, share=share: progress(done + share * part)  # noqa: E731
            if result := train(examples, split, library, own_progress):
                trained[name] = result
        done += share
    return trained


def _try_prior(
    examples: Examples, first: Selection, spec: Spec
) -> tuple[FittedMethod, Selection] | None:
    """A few held-out windows can prove nothing. The prior has seen none, so all can judge it."""
    if "blend" not in TRAINERS or "blend" in (first.choice, *first.vetoed):
        return None
    sample = examples.take(at_most(np.arange(len(examples)), MOST_HELD_OUT))
    untrained: Trained = resolve_name(TRY_PRIOR)(sample)
    second = select(Trial(sample), {"blend": untrained.held_out.quantiles}, spec)
    if second.choice == "frozen" or (first.outdoes_blend and second.gain <= first.gain):
        return None
    return untrained.method, replace(second, verdicts=first.verdicts | second.verdicts)


def _borrowed_gate(service: Service, collection: Collection) -> dict[str, Any]:
    """The RACE gate and threshold of the collection that `gate_from` names, if it has one."""
    if collection.spec.gate_from is None:
        return {}
    try:
        with service.reading(collection.spec.gate_from) as (_, lender):
            found = _old_corrector(service, lender)
    except NotFound:
        return {}
    race = found and found.corrector.method("race")
    return {"race": race} if race else {}


def _is_worse(
    new: Floats,
    old: Old,
    examples: Examples,
    held_out: Ints,
    ids: Ints,
    library: Library,
) -> bool:
    """Compare on the held-out windows that the old corrector has not seen either."""
    unseen = ((ids > old.newest_window) | (examples.queries.origins > old.newest_origin))[held_out]
    try:
        method = old.corrector.method(old.corrector.choice)
        if method is None or unseen.sum() < FEWEST_HELD_OUT:
            return False
        before = correct_in_batches(method, examples.queries, held_out[unseen], library).quantiles
    except Exception:
        logger.warning("The corrector in use is broken, and is replaced.")
        return False
    trial = Trial(examples.take(held_out[unseen]))
    return bool(trial.scaled_losses(new[unseen]).mean() > trial.scaled_losses(before).mean())


def _put_into_use(
    service: Service, collection: Collection, fitted: Fitted | None, began: float
) -> str:
    """One transaction switches the corrector and, after a rebuild, the memory."""
    basis, serving = collection.row, collection.serving
    with service.writing(collection.name) as (connection, current):
        if current.id != basis.id or not serving.matches(current.spec):
            return "the collection's settings changed meanwhile"
        old = correctors.get(connection, current.row.corrector_id)
        condemned = old is not None and old.erasures != basis.erasures
        if current.serving != serving or condemned:
            correctors.retire(connection, basis.id)
        if condemned:
            scrubs.request(connection)
        if current.serving != serving:
            series_store.change_all(connection, basis.id, guard=None, filling_slot=None)
            forecasts.disown(connection, basis.id)
            removals = current.row.removals + 1
            collections.change(connection, basis.id, serving=asdict(serving), removals=removals)
        # Those of a rebuild that was called off go too.
        windows.remove_other_lineages(connection, basis.id, serving.lineage)
        collections.change(connection, basis.id, windows_fitted=basis.windows_admitted)
        if current.row.erasures == basis.erasures:
            collections.change(connection, basis.id, erased_at=None)
        elif current.row.erased_at is not None:
            # What was erased before training began is accounted for, and its deadline is met.
            collections.change(connection, basis.id, erased_at=max(current.row.erased_at, began))
        if fitted is None:
            outcome = "there are too few completed windows to fit on"
        elif fitted.is_worse_than_old:
            outcome = "the corrector in use did better on held-out windows, and stays"
        else:
            outcome = "a new corrector is in use"
            correctors.install(
                connection,
                basis.id,
                fitted.files,
                report=fitted.report,
                erasures=basis.erasures,
                newest_window=fitted.newest_window,
            )
    return outcome
