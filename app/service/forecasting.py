"""Answer forecast requests: store their readings, forecast, and remember what was served."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import Connection

from app.backbones.batcher import Batcher
from app.errors import AftercastError, InvalidInput, TooLarge
from app.service import archive, observe
from app.service.answers import show
from app.service.collection import Collection
from app.service.core import Service
from app.service.draft import Draft, draw_up
from app.service.predicting import BATCH, Prediction, predict
from app.service.segments import Segment
from app.service.targets import ForecastRequest, Target, resolve

Resolved = list[Target | AftercastError]


@dataclass(frozen=True)
class Answer:
    forecasts: list[dict[str, Any]]
    errors: list[tuple[int, AftercastError]]  # by the query's index


class ForecastQueue:
    """Batches the requests of concurrent callers, a collection at a time."""

    def __init__(self, service: Service) -> None:
        # With two workers, one batch is in the backbone while the next is in Python.
        self._batcher = Batcher(
            partial(_answer_each, service),
            workers=2,
            batch_size=BATCH,
            capacity=service.settings.max_queued_series,
        )

    def submit(self, name: str, request: ForecastRequest) -> Future[Answer]:
        return self._batcher.submit(name, request, size=len(request.queries))

    def check_room(self) -> None:
        self._batcher.check_room()

    def close(self) -> None:
        self._batcher.close()


def _answer_each(
    service: Service, name: str, requests: list[ForecastRequest]
) -> Sequence[Answer | Exception]:
    try:
        return answer(service, name, requests)
    except (InvalidInput, TooLarge) as error:
        if len(requests) == 1:
            return [error]
        # Nothing has been stored, and one caller's bad input must not fail the others.
        return [_answer_each(service, name, [request])[0] for request in requests]


def answer(service: Service, name: str, requests: Sequence[ForecastRequest]) -> list[Answer]:
    results = forecast(service, name, requests)
    answers = []
    with service.metrics.stages.labels("answer").time():
        for request, predictions in zip(requests, results.predictions, strict=True):
            shown, errors = [], []
            for index, result in enumerate(predictions):
                if isinstance(result, AftercastError):
                    errors.append((index, result))
                else:
                    digest = result.forecast.digest if request.store else None
                    shown.append(show(result.forecast, step=results.step, digest=digest))
            answers.append(Answer(shown, errors))
    return answers


@dataclass(frozen=True)
class Results:
    step: int
    predictions: list[list[Prediction | AftercastError]]  # [request][query]


def forecast(service: Service, name: str, requests: Sequence[ForecastRequest]) -> Results:
    segments = [segment for request in requests if request.store for segment in request.segments]
    with (
        service.metrics.stages.labels("history").time(),
        (service.writing if segments else service.reading)(name) as (connection, collection),
    ):
        for request in requests:
            request.check(collection)
        names = [name for request in requests for name in request.names]
        draft = draw_up(connection, collection, segments, also=names)
        resolved = _resolve_all(service, connection, collection, draft, requests)
        jobs = [
            (target, request)
            for request, targets in zip(requests, resolved, strict=True)
            for target in targets
            if isinstance(target, Target)
        ]
        predictions_of: Callable[[], list[Prediction | AftercastError]]
        predictions_of = partial(predict, service, collection, jobs)
        if segments:
            observe.save(service, connection, collection, draft)
            # The backbone runs while the commit waits for the disk.
            predictions_of = service.threads.submit(predictions_of).result
    service.histories.publish(collection, draft)
    results = predictions_of()
    kept = [
        result
        for result, (target, request) in zip(results, jobs, strict=True)
        if request.store and target.series and isinstance(result, Prediction)
    ]
    if kept:
        with service.metrics.stages.labels("archive").time():
            archive.keep(service, collection, kept)
    remaining = iter(results)
    predictions = [
        [next(remaining) if isinstance(target, Target) else target for target in targets]
        for targets in resolved
    ]
    return Results(collection.spec.step, predictions)


def _resolve_all(
    service: Service,
    connection: Connection,
    collection: Collection,
    shared: Draft,
    requests: Sequence[ForecastRequest],
) -> list[Resolved]:
    shared_ends = iter(shared.ends)
    by_name: dict[str, Target | AftercastError] = {}
    resolved = []
    for request in requests:
        draft, ends = shared, shared_ends
        if not request.store and request.segments:
            draft = draw_up(connection, collection, request.segments, also=request.names)
            ends = iter(draft.ends)
        find = partial(resolve, service, connection, collection, draft)
        targets = []
        for query in request.queries:
            if isinstance(query, str) and draft is shared:
                if query not in by_name:
                    by_name[query] = find(query, end=None)
                targets.append(by_name[query])
            else:
                targets.append(find(query, end=next(ends) if isinstance(query, Segment) else None))
        resolved.append(targets)
    return resolved
