"""Remote write bodies, encoded by hand so that they do not share the reader's schema."""

import struct

import cramjam

V1 = "application/x-protobuf"
V2 = "application/x-protobuf;proto=io.prometheus.write.v2.Request"
STALE = struct.pack("<Q", 0x7FF0000000000002)
TYPES = {None: 0, "counter": 1, "gauge": 2, "histogram": 3, "summary": 5}


def varint(number):
    number &= 2**64 - 1
    encoded = b""
    while number > 127:
        encoded += bytes([number & 127 | 128])
        number >>= 7
    return encoded + bytes([number])


def field(number, content):
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def samples(points):
    return b"".join(
        field(2, b"\x09" + (STALE if v is STALE else struct.pack("<d", v)) + b"\x10" + varint(t))
        for t, v in points
    )


def compressed(message):
    return bytes(cramjam.snappy.compress_raw(message))


def message_v1(series, types=()):
    """`series` is pairs of labels and (milliseconds, value) points; `types` is by family."""
    entries = [
        b"".join(field(1, field(1, name) + field(2, value)) for name, value in labels.items())
        + samples(points)
        for labels, points in series
    ]
    declared = [
        b"\x08" + varint(TYPES[kind]) + field(2, name) for name, kind in dict(types).items()
    ]
    return b"".join([*(field(1, each) for each in entries), *(field(3, each) for each in declared)])


def message_v2(series, types=()):
    """As `message_v1`, with `types` by each series' own name."""
    symbols, entries = {"": 0}, []
    for labels, points in series:
        texts = [text for pair in labels.items() for text in pair]
        references = b"".join(varint(symbols.setdefault(text, len(symbols))) for text in texts)
        kind = TYPES[dict(types).get(labels.get("__name__"))]
        entries.append(field(1, references) + samples(points) + field(5, b"\x08" + varint(kind)))
    return b"".join([*(field(4, text) for text in symbols), *(field(5, each) for each in entries)])
