"""The messages of Prometheus remote write, with only the fields that are read.

They are declared here at import, which spares a compiler and generated code.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

# Message -> field -> number and type, where a leading * means repeated. A message that is
# typed as bytes stays undecoded: it is only counted, or decoded once and remembered.
_MESSAGES = {
    "Sample": {"value": (1, "double"), "timestamp": (2, "int64")},
    "Label": {"name": (1, "bytes"), "value": (2, "bytes")},
    "Metadata": {"type": (1, "int32"), "family": (2, "bytes")},
    "SeriesV1": {"labels": (1, "*bytes"), "samples": (2, "*Sample"), "histograms": (4, "*bytes")},
    "RequestV1": {
        "series": (1, "*SeriesV1"),
        "metadata": (3, "*Metadata"),
        "of_other_version": (5, "*bytes"),
    },
    "SeriesV2": {
        "references": (1, "*uint32"),
        "samples": (2, "*Sample"),
        "histograms": (3, "*bytes"),
        "metadata": (5, "Metadata"),
    },
    "RequestV2": {
        "of_other_version": (1, "*bytes"),
        "symbols": (4, "*bytes"),
        "series": (5, "*SeriesV2"),
    },
}

# By their number in both versions.
METRIC_TYPES = dict(
    enumerate(["counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset"], 1)
)


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="write.proto", package="write", syntax="proto3")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for name, (number, spelled) in fields.items():
            kind = spelled.removeprefix("*")
            label = _Field.LABEL_OPTIONAL if kind == spelled else _Field.LABEL_REPEATED
            field = declared.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".write.{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    found = message_factory.GetMessages([file], pool=descriptor_pool.DescriptorPool())
    return {name.removeprefix("write."): each for name, each in found.items()}


CLASSES = _classes()
