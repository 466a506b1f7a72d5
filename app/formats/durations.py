"""Durations as people and Prometheus spell them."""

import re

from app.timeline import MONTH

UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,12})\s*(mo|w|d|h|min|m|s)\s*")


def parse_duration(text: str) -> int:
    """Seconds in "300", "5m" or "1h30m". Raises ValueError unless that is more than zero."""
    spelled = text.strip()
    if spelled.isdigit():
        spelled += "s"
    parts = _PART.findall(spelled)
    seconds = sum(int(count) * (MONTH if unit == "mo" else UNITS[unit[0]]) for count, unit in parts)
    if _PART.sub("", spelled) or not seconds:
        raise ValueError(
            f"{text[:40]!r} is not a duration: give whole seconds above zero, "
            "or text such as 30s, 5m, 1h30m, 1d, 1w or 1mo"
        )
    return seconds


def format_duration(seconds: int) -> str:
    """The shortest spelling that `parse_duration` reads back."""
    if seconds and not seconds % MONTH:
        return f"{seconds // MONTH}mo"
    parts = []
    for unit, length in UNITS.items():
        count, seconds = divmod(seconds, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts)
