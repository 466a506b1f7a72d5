"""Take in one uploaded file, all or nothing."""

import re
from dataclasses import asdict
from typing import Any

from pydantic import Field

from app import limits
from app.errors import AftercastError, Conflict, NotFound
from app.formats.dataset import Dataset
from app.formats.destination import options_for, scale_to, settings_for, zone_of_series
from app.formats.options import ReadOptions
from app.service import observe
from app.service.core import Service
from app.service.draft import draw_up
from app.service.segments import Segment
from app.service.spec import Spec, parse_spec
from app.store import collections
from app.timeline import rfc3339

MOST_IDS_SHOWN = 20


class UploadOptions(ReadOptions):
    horizon: int | None = Field(
        None, ge=1, le=limits.MAX_HORIZON, description="Steps, of a collection that this creates."
    )


# The readers' messages name the command line's options.
PARAMETERS = {f"--{name.replace('_', '-')}": name for name in UploadOptions.model_fields} | {
    "--id-column": "id_columns",
    "--value-column": "value_columns",
    "--day-first": "day_first=true",
    "--month-first": "day_first=false",
    "--skip-bad-rows": "skip_bad_rows=true",
}


def upload(
    service: Service,
    name: str,
    file_name: str,
    data: bytes,
    options: UploadOptions,
    *,
    create: bool,
) -> dict[str, Any]:
    """With `create`, a missing collection is made from what the file shows."""
    try:
        with service.reading(name) as (_, collection):
            existing = collection.spec
    except NotFound:
        if not create:
            raise
        existing = None
    dataset = _read(name, file_name, data, options, existing)
    spec = existing or parse_spec(settings_for(dataset, options, options.horizon))
    scale, zone = scale_to(dataset, spec.unit), zone_of_series(options, spec.timezone)
    segments = [
        Segment(one.id, one.values * scale, None, one.times, zone, one.source, one.counter)
        for one in dataset.series
    ]
    receipt = _store(service, name, spec, segments, create=existing is None)
    ids = list(dict.fromkeys(segment.id for segment in segments))
    return {
        "collection": name,
        "created": existing is None,
        "format": dataset.format,
        "step": spec.step,
        "profile": spec.profile,
        "unit": spec.unit,
        "file_unit": dataset.unit,
        "series": len(ids),
        "ids": ids[:MOST_IDS_SHOWN],
        "first": rfc3339(min(int(one.times[0]) for one in dataset.series) // 1000),
        "last": rfc3339(max(int(one.times[-1]) for one in dataset.series) // 1000),
        "accepted": receipt.accepted,
        "changed": receipt.changed,
        "blocked": receipt.blocked,
        "left_out": dataset.skipped,
        "notes": list(map(_for_api, dataset.notes)),
    }


def _read(
    name: str, file_name: str, data: bytes, given: UploadOptions, existing: Spec | None
) -> Dataset:
    from app.formats.files import read_upload  # it imports pandas

    options = ReadOptions(**given.model_dump(exclude={"horizon"}))
    try:
        if existing:
            options = options_for(options, existing.model_dump(), name, given.horizon)
        return read_upload(file_name, data, options)
    except AftercastError as error:
        raise type(error)(_for_api(str(error))) from None


def _for_api(message: str) -> str:
    return re.sub(r"--[a-z-]+", lambda found: PARAMETERS.get(found[0], found[0]), message)


def _store(
    service: Service, name: str, spec: Spec, segments: list[Segment], *, create: bool
) -> observe.Receipt:
    """One transaction, so that refused readings leave no empty collection behind."""
    serving = service.serving_for(spec) if create else None
    with service.database.write() as connection:
        if serving:
            stored = spec.model_dump(mode="json") | {"backbone": serving.backbone}
            collections.create_if_absent(connection, name, spec=stored, serving=asdict(serving))
        collection = service.view(connection, collections.lock(connection, name))
        if (collection.spec.step, collection.spec.unit) != (spec.step, spec.unit):
            raise Conflict("The collection changed while the file was read. Send it again.")
        draft = draw_up(connection, collection, segments)
        changed = observe.save(service, connection, collection, draft)
    service.histories.publish(collection, draft)
    return observe.Receipt(draft.accepted, changed, len(draft.blocked))
