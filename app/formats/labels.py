"""A Prometheus label set as a series id, spelled as PromQL would select it."""

import re
from collections.abc import Iterable, Mapping

NAME = "__name__"

_METRIC = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_LABEL = r"[a-zA-Z_][a-zA-Z0-9_]*"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_is_metric, _is_label = re.compile(_METRIC).fullmatch, re.compile(_LABEL).fullmatch
_ITEM = re.compile(rf"(?:({_LABEL}|{_QUOTED})=)?({_QUOTED})")
_COUNTER_ENDINGS = ("_total", "_count", "_sum", "_bucket")


def series_id(labels: Mapping[str, str]) -> str:
    """`name{a="1",b="2"}`, sorted. As in Prometheus, an empty label is the same as none."""
    name = labels.get(NAME, "")
    items = [_item(key, value) for key, value in sorted(labels.items()) if value and key != NAME]
    if name and not _is_metric(name):
        name, items = "", [_quote(name), *items]
    return f"{name}{{{','.join(items)}}}" if items or not name else name


def labels_of(series: str) -> dict[str, str] | None:
    """The inverse of `series_id`, or None for any other id. A bare word is a metric's name."""
    name, _, rest = series.partition("{")
    labels = {NAME: name} if name else {}
    for label, value in _ITEM.findall(rest):
        labels[_unquote(label) if label.startswith('"') else label or NAME] = _unquote(value)
    return labels if series_id(labels) == series else None


def metric_of(series: str) -> str:
    return series.partition("{")[0] or (labels_of(series) or {}).get(NAME, "")


def is_counter(name: str, known: Mapping[str, bool]) -> bool:
    """Whether a metric is a running total: by its declared type, or else by its name."""
    return known.get(name, name.endswith(_COUNTER_ENDINGS))


def declared_counters(families: Iterable[tuple[str, str]]) -> dict[str, bool]:
    """Which metric names are running totals, given families' names and types such as `gauge`."""
    known: dict[str, bool] = {}
    for family, kind in families:
        if kind in ("histogram", "summary", "gaugehistogram"):
            parts = (family + part for part in ("_count", "_sum", "_bucket"))
            known |= redeclared(known, dict.fromkeys(parts, kind != "gaugehistogram"))
        elif kind in ("counter", "gauge", "info", "stateset"):
            known |= redeclared(known, {family: kind == "counter"})
    return known


def redeclared(known: Mapping[str, bool], declared: Mapping[str, bool]) -> dict[str, bool]:
    """What later declarations come to. A gauge stays one, unless its name ends in `_total`.

    OpenMetrics declares the counter `x_total` as `x`, which a gauge may be called too.
    """
    return {
        name: counter and (known.get(name, True) or name.endswith("_total"))
        for name, counter in declared.items()
    }


def _item(label: str, value: str) -> str:
    return f"{label if _is_label(label) else _quote(label)}={_quote(value)}"


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text[1:-1])
