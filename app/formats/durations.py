"""Durations as people and Prometheus spell them."""

import re

UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,12})\s*(w|d|h|min|m|s)\s*")


def parse_duration(text: str) -> int:
    """Seconds in "300", "5m" or "1h30m". Raises ValueError unless that is more than zero."""
    spelled = text.strip()
    if spelled.isdigit():
        spelled += "s"
    seconds = sum(int(count) * UNITS[unit[0]] for count, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or not seconds:
        raise ValueError(
            f"{text[:40]!r} is not a duration: give whole seconds above zero, "
            "or text such as 30s, 5m, 1h30m, 1d or 1w"
        )
    return seconds


def format_duration(seconds: int) -> str:
    """The shortest spelling that `parse_duration` reads back."""
    parts = []
    for unit, length in UNITS.items():
        count, seconds = divmod(seconds, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts)
