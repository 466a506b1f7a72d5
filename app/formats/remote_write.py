"""Prometheus remote write, 1.0 and 2.0: a request's body as readings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from functools import lru_cache
from typing import Any

import cramjam
import numpy as np
from google.protobuf.message import DecodeError

from app import limits
from app.errors import InvalidInput, TooLarge, UnsupportedMedia
from app.formats.contents import REPEATED, Contents
from app.formats.counters import STALE
from app.formats.dataset import SeriesReadings
from app.formats.labels import NAME, declared_counters, is_counter, series_id
from app.formats.remote_write_schema import CLASSES, METRIC_TYPES

MAX_EXPANDED_BYTES = 16 * 2**20  # senders' default batches are 1 to 8 MB
MAX_ENTRIES = 100_000  # a series has one entry, or one for each of its samples
STALE_MARKER = 0x7FF0000000000002

_VERSIONS = {"prometheus.WriteRequest": 1, "io.prometheus.write.v2.Request": 2}
# A sender repeats its label sets on every scrape, and decoding them is most of the work.
_REMEMBERED_SERIES = 50_000

Named = tuple[str, str]  # a series' id and its metric's name
Entry = tuple[Named | None, str | None, Any]  # with the declared type, and the message


@dataclass(frozen=True)
class Write:
    version: int  # 1 or 2
    series: list[SeriesReadings]  # each id once, with `STALE` for its stale markers
    skipped: dict[str, int]  # reason -> samples left out
    # Metric name -> whether it is a counter. 1.0 sends this in requests of its own, so keep it
    # and pass it to later calls.
    counters: dict[str, bool]
    typed: set[str]  # the ids that came with a type, as they can in 2.0


def version_of(content_type: str) -> int:
    """A 2.0 body read as 1.0 looks empty and valid, so only the content type can tell."""
    header = Message()
    header["Content-Type"] = content_type
    version = _VERSIONS.get(str(header.get_param("proto", "prometheus.WriteRequest")))
    if header.get_content_type() != "application/x-protobuf" or version is None:
        raise UnsupportedMedia(
            "Remote write takes the content type application/x-protobuf, "
            "with ;proto=io.prometheus.write.v2.Request for 2.0."
        )
    return version


def parse(body: bytes, content_type: str, counters: Mapping[str, bool]) -> Write:
    """Read a snappy-compressed body. A sample or a series that cannot be used spoils no other."""
    version = version_of(content_type)
    request = _decoded(body, version)
    declared = {} if version == 2 else _declared(request)
    known = {**counters, **declared} if declared else counters
    contents = Contents("remote-write")
    positions: dict[str, int] = {}
    typed = set()
    times: list[int] = []
    counter_flags, owners, values = [], [], []
    for named, kind, entry in _entries_v1(request) if version == 1 else _entries_v2(request):
        samples = entry.samples
        if entry.histograms:
            contents.skipped["native histogram"] += len(entry.histograms)
        if named is None:
            contents.skipped["labels missing, malformed or too long"] += len(samples)
            continue
        id, name = named
        position = positions.get(id)
        if position is None:
            position = positions[id] = len(positions)
            counter_flags.append(_is_counter(name, kind, known))
            if kind:
                typed.add(id)
        if len(times) + len(samples) > limits.MAX_READINGS_A_REQUEST:
            raise TooLarge(f"The body has more than {limits.MAX_READINGS_A_REQUEST:,} samples.")
        for sample in samples:
            owners.append(position)
            times.append(sample.timestamp)
            values.append(sample.value)
    series = _grouped(contents, list(positions), counter_flags, owners, times, values)
    return Write(version, series, dict(+contents.skipped), declared, typed)


def _decoded(body: bytes, version: int) -> Any:
    try:
        if cramjam.snappy.decompress_raw_len(body) > MAX_EXPANDED_BYTES:
            raise TooLarge(
                f"The body unpacks to more than {MAX_EXPANDED_BYTES // 2**20} MB: "
                "lower max_samples_per_send."
            )
        expanded = bytes(cramjam.snappy.decompress_raw(body))
        request = CLASSES[f"RequestV{version}"].FromString(expanded)
    except cramjam.DecompressionError:
        raise InvalidInput("The body is not in snappy's block format.") from None
    except DecodeError:
        raise InvalidInput(f"The body is not a remote write {version}.0 message.") from None
    if request.of_other_version:
        raise UnsupportedMedia(f"The content type says {version}.0, and the body does not.")
    if len(request.series) > MAX_ENTRIES or (version == 1 and len(request.metadata) > MAX_ENTRIES):
        raise TooLarge(f"The body has more than {MAX_ENTRIES:,} entries.")
    return request


def _declared(request: Any) -> dict[str, bool]:
    return declared_counters(
        (each.family.decode(errors="replace"), METRIC_TYPES.get(each.type, ""))
        for each in request.metadata
        if len(each.family) <= limits.MAX_ID_BYTES
    )


def _is_counter(name: str, kind: str | None, known: Mapping[str, bool]) -> bool:
    # In 2.0 the type is the family's: a summary's quantiles are gauges, and its sum is a counter.
    if kind in (None, "histogram", "summary"):
        return is_counter(name, known)
    return kind == "counter"


def _entries_v1(request: Any) -> Iterator[Entry]:
    for entry in request.series:
        yield _within_limit(_from_messages, tuple(entry.labels[:])), None, entry


def _entries_v2(request: Any) -> Iterator[Entry]:
    symbol = request.symbols[:].__getitem__
    for entry in request.series:
        try:
            named = _within_limit(_from_symbols, tuple(map(symbol, entry.references[:])))
        except IndexError:
            named = None
        yield named, METRIC_TYPES.get(entry.metadata.type), entry


def _within_limit(
    name: Callable[[tuple[bytes, ...]], Named | None], parts: tuple[bytes, ...]
) -> Named | None:
    """Keeps what could never make an id out of the cache."""
    too_long = len(parts) > 512 or sum(map(len, parts)) > 2 * limits.MAX_ID_BYTES
    return None if too_long else name(parts)


@lru_cache(_REMEMBERED_SERIES)
def _from_messages(messages: tuple[bytes, ...]) -> Named | None:
    try:
        return _named(list(map(_label, messages)))
    except DecodeError, UnicodeDecodeError:
        return None


def _label(message: bytes) -> tuple[str, str]:
    label = CLASSES["Label"].FromString(message)
    return label.name.decode(), label.value.decode()


@lru_cache(_REMEMBERED_SERIES)
def _from_symbols(symbols: tuple[bytes, ...]) -> Named | None:
    try:
        texts = list(map(bytes.decode, symbols))
        return _named(list(zip(texts[::2], texts[1::2], strict=True)))
    except ValueError:  # not UTF-8, or a name without a value
        return None


def _named(pairs: list[tuple[str, str]]) -> Named | None:
    labels = dict(pairs)
    id = series_id(labels)
    is_valid = len(labels) == len(pairs) and "" not in labels and id != "{}" and "\0" not in id
    fits = len(id.encode()) <= limits.MAX_ID_BYTES
    return (id, labels.get(NAME, "")) if is_valid and fits else None


def _grouped(
    contents: Contents,
    ids: list[str],
    counter_flags: list[bool],
    owners: list[int],
    times: list[int],
    values: list[float],
) -> list[SeriesReadings]:
    """Check and sort all samples at once: most series have one, too few for arrays of their own."""
    owner, ms, value = np.array(owners, np.int64), np.array(times, np.int64), np.array(values)
    stale = value.view(np.uint64) == STALE_MARKER
    value[stale] = STALE
    keep = contents.with_usable_values(~stale, value) | stale
    keep = contents.with_usable_times(keep, ms.astype(np.float64))
    order = np.flatnonzero(keep)[np.lexsort((ms[keep], owner[keep]))]
    superseded = np.zeros(len(order), bool)
    superseded[:-1] = (np.diff(owner[order]) == 0) & (np.diff(ms[order]) == 0)
    order = order[contents.leave_out(np.ones(len(order), bool), superseded, REPEATED)]
    contents.skipped["stale marker"] += int(stale[order].sum())
    ms, value = ms[order], value[order]
    edges = np.searchsorted(owner[order], np.arange(len(ids) + 1)).tolist()
    return [
        SeriesReadings(id, ms[start:end], value[start:end], None, counter)
        for id, counter, start, end in zip(ids, counter_flags, edges, edges[1:], strict=False)
        if end > start
    ]
