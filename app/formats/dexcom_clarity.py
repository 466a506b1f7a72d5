"""Dexcom Clarity exports, in any language."""

import re
from collections import Counter

from app.errors import InvalidInput
from app.formats import glucose
from app.formats.layout import Layout, time_columns
from app.formats.options import ReadOptions
from app.formats.table import Table, plain, words
from app.formats.times import is_date

_EVENT = re.compile(r"event ?type|ereignis(art|typ)")
_DEVICE = re.compile(r"(transmitter|source device|sender|quellgeräte?) ?id")
_READING = r"egv\.?"


def looks_like(table: Table) -> bool:
    has_readings = any(re.fullmatch(_READING, plain(cell)) for row in table.head for cell in row)
    has_time = any(re.search(r"t ?hh.mm.ss", plain(name)) for name in table.names)
    return bool(_glucose_columns(table)) and (has_readings or (has_time and len(table.names) > 7))


def layout(table: Table, options: ReadOptions) -> Layout:
    if not _glucose_columns(table):
        raise InvalidInput("is not a Dexcom Clarity export: no column is in mg/dL or mmol/L")
    value = _glucose_columns(table)[0]
    stamped = [name for name in table.names if re.search(r"t ?hh.mm.ss", plain(name))]
    if stamped and options.time_column is None:
        time: tuple[int, ...] = (table.names.index(stamped[0]),)
    else:
        time = time_columns(table, options)
    keys = [words(name) for name in table.names]
    after_time = min(time[0] + 1, len(keys) - 1)
    event = next((i for i, key in enumerate(keys) if _EVENT.fullmatch(key)), after_time)
    about_wearer = [row for row in table.head if not is_date(row[time[0]])]
    # The patient's details are in the second column after the event's type.
    patient = next((i for i, key in enumerate(keys) if key.startswith("pat")), event + 2)
    return Layout(
        "dexcom-clarity",
        time,
        (value,),
        sources=tuple(i for i, key in enumerate(keys) if _DEVICE.fullmatch(key)),
        kind=(event, _reading_event(table, time[0], event, value)),
        unit=glucose.unit_in(plain(table.names[value])),
        sensor_high=glucose.DEXCOM_HIGH,
        private=frozenset(
            word for row in about_wearer for word in words("".join(row[patient:][:1])).split()
        ),
    )


def _glucose_columns(table: Table) -> list[int]:
    return [i for i, name in enumerate(table.names) if glucose.unit_in(plain(name))]


def _reading_event(table: Table, time: int, event: int, value: int) -> str:
    """EGV, or its translation: no other event comes with a glucose value hundreds of times."""
    events = Counter(row[event] for row in table.head if is_date(row[time]) and row[value])
    usual = [re.escape(name) for name, count in events.most_common(1) if count >= 100]
    return "|".join([_READING, *(name for name in usual if name.isalpha())])
