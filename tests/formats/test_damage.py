"""Whatever the bytes, a reader gives sound readings or an error meant for the user."""

import json

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import AftercastError
from app.formats.remote_write import parse
from tests.formats.reading import CLEAN, MOMENTS, STAMPS, TIMES, VALUES, read, table, workbook
from tests.formats.test_exports import CLARITY, LIBRE
from tests.formats.test_prometheus import SERIES, TYPES
from tests.formats.test_tables import parquet
from tests.formats.wire import V1, V2, compressed, message_v1, message_v2

DOCUMENTS = [
    [{"type": "sgv", "sgv": 100, "date": time, "device": "a"} for time in TIMES],
    {"records": [{"systemTime": stamp, "value": 100, "unit": "mg/dL"} for stamp in STAMPS]},
    {"MetricDataResults": [{"Id": "a", "Timestamps": STAMPS, "Values": VALUES}]},
    {"data": {"result": [{"metric": {"a": "b"}, "values": [[t / 1000, "1"] for t in TIMES]}]}},
]
TEXTS = [CLEAN, CLARITY, LIBRE, table("t;a;b", TIMES, VALUES, VALUES, separator=";")]
FILES = [
    *(text.encode() for text in [*TEXTS, *map(json.dumps, DOCUMENTS)]),
    parquet(pd.DataFrame({"id": "a", "ds": MOMENTS, "y": VALUES})),
    workbook({"a": [["ds", "y"], *zip(MOMENTS, VALUES, strict=True)]}),
]
BODIES = [(message_v1(SERIES, TYPES), V1), (message_v2(SERIES, TYPES), V2)]
SCRAPS = [*(bytes([byte]) for byte in b'\0\n",;-.:e[{\xff'), b"", b"null", b"9" * 25, b"1e999"]

edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(SCRAPS) | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


def damaged(data, edits):
    for share, length, scrap in edits:
        at = int(share * len(data))
        data = data[:at] + scrap + data[at + length :]
    return data


def assert_sound_or_refused(reader):
    try:
        found = reader().series
    except AftercastError as error:
        assert 400 <= error.status < 500 and "\n" not in str(error)
        return
    for series in found:
        assert series.id and len(series.times) == len(series.values) > 0
        assert (np.diff(series.times) > 0).all() and np.isfinite(series.values).all()


@settings(max_examples=300)
@given(st.sampled_from(FILES), edits)
def test_when_a_file_is_damaged_then_it_is_read_soundly_or_refused(data, edits):
    assert_sound_or_refused(lambda: read(damaged(data, edits)))


@settings(max_examples=200)
@given(st.sampled_from(BODIES), edits)
def test_when_a_remote_write_is_damaged_then_it_is_read_soundly_or_refused(body, edits):
    assert_sound_or_refused(lambda: parse(compressed(damaged(body[0], edits)), body[1], {}))
