"""LibreView exports, in any language."""

import re

from app.errors import InvalidInput
from app.formats import glucose
from app.formats.layout import Layout, time_columns
from app.formats.options import ReadOptions
from app.formats.table import Table, plain, words

_RECORD_TYPE = re.compile(r"record ?type|aufzeichnungstyp")
_HISTORIC = re.compile(r"histor|verlauf")
_DEVICE = re.compile(r"device|gerät|serial ?number|seriennummer")
_TRACE = r"0([.,]0+)?"


def looks_like(table: Table) -> bool:
    return _columns(table) is not None


def layout(table: Table, options: ReadOptions) -> Layout:
    columns = _columns(table)
    if columns is None:
        raise InvalidInput("is not a LibreView export: it has no record type and historic glucose")
    kind, value, devices = columns
    # The first title line ends with the account's name. A clinic's export adds the patient's.
    titles = [[cell for cell in row if cell] for row in table.title[:-1] if any(row)]
    named = [*titles[0][-1:], *(cell for row in titles[1:] for cell in row)] if titles else []
    return Layout(
        "libreview",
        time_columns(table, options),
        (value,),
        sources=devices,
        kind=(kind, _TRACE),
        unit=glucose.unit_in(plain(table.names[value])),
        sensor_high=glucose.LIBRE_HIGH,
        private=frozenset(words(" ".join(named)).split()),
    )


def _columns(table: Table) -> tuple[int, int, tuple[int, ...]] | None:
    """The record type, the sensor trace and the device: by name, or else by their usual places."""
    keys = [words(name) for name in table.names]
    with_unit = [i for i, name in enumerate(table.names) if glucose.unit_in(plain(name))]
    kinds = [i for i, key in enumerate(keys) if _RECORD_TYPE.fullmatch(key)]
    traces = [i for i in with_unit if _HISTORIC.search(keys[i])]
    if kinds and traces:
        return kinds[0], traces[0], tuple(i for i, key in enumerate(keys) if _DEVICE.fullmatch(key))
    if with_unit[:2] == [4, 5] and any("libre" in plain(cell) for cell in table.sample(0)):
        return 3, 4, (0, 1)
    return None
