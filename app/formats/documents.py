"""JSON files, each kind told by its shape."""

import re
from collections.abc import Callable
from typing import Any

import orjson
from pydantic import ValidationError

from app.errors import InvalidInput
from app.formats import cloudwatch, dexcom_api, nightscout, prometheus_json
from app.formats.contents import Contents, Naming
from app.formats.options import ReadOptions

Reader = Callable[[Any, Naming], Contents]

# Each format's test of shape, and its reader.
READERS: dict[str, tuple[Callable[[Any], bool], Reader]] = {
    "prometheus": (prometheus_json.looks_like, prometheus_json.read),
    "cloudwatch": (cloudwatch.looks_like, cloudwatch.read),
    "dexcom-api": (dexcom_api.looks_like, dexcom_api.read),
    "nightscout": (nightscout.looks_like, nightscout.read),
}


def looks_like(start: str) -> bool:
    return bool(re.match(r'\s*((//|```).*\s*)?(\{\s*["}]|\[\s*[{\]\[])', start))


def read(text: str, naming: Naming, options: ReadOptions) -> Contents:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInput(
            f"is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    recognised = next((name for name, (fits, _) in READERS.items() if fits(document)), "")
    name = options.format or recognised
    if name not in READERS:
        raise InvalidInput(f"is JSON, but in none of the formats {', '.join(READERS)}")
    try:
        return READERS[name][1](document, naming)
    except ValidationError as error:
        raise InvalidInput(f"is not {name} JSON: {_first_fault(error)}") from None


def _first_fault(error: ValidationError) -> str:
    """The place and the cause, without the input, which may be personal."""
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"])) or "the top level"
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
