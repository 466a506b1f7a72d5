"""A collection's fitted state: its methods, the one that `auto` uses, and threshold chances."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from app.correction.crossing import Crossing
from app.correction.race import RaceTf
from app.correction.tile import Tile
from app.correction.windows import FittedMethod, Method

UNTRAINED: dict[str, Method] = {"race-tf": RaceTf(), "tile": Tile()}
# By import path, so that a server loads only the libraries of the methods that it is asked for.
TRAINED = {
    "race": "app.correction.gate:Race",
    "spm": "app.correction.spm:Spm",
    "blend": "app.correction.blend.method:Blend",
}
METHODS = ("auto", "frozen", *TRAINED, *UNTRAINED)


def pack_corrector(choice: str, parts: Mapping[str, FittedMethod | Crossing]) -> dict[str, bytes]:
    """`parts` are fitted methods by name, and the crossings `frozen` and `served`."""
    files = {
        f"{part}/{name}": data
        for part, fitted in parts.items()
        for name, data in fitted.to_files().items()
    }
    return files | {"choice.json": json.dumps(choice).encode()}


class Corrector:
    """With no files it is the corrector of a collection that has not been fitted."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._methods = dict(UNTRAINED)

    @property
    def is_fitted(self) -> bool:
        return bool(self._files)

    @cached_property
    def choice(self) -> str:
        return json.loads(self._files.get("choice.json", b'"frozen"'))

    @cached_property
    def crossing_weights(self) -> dict[str, dict[str, Any]]:
        """The fields of the `frozen` and `served` crossings. Damaged ones give way to defaults."""
        weights = {}
        for name in ("frozen", "served"):
            try:
                weights[name] = asdict(Crossing.from_files(self._part(name)))
            except KeyError, ValueError:
                weights[name] = asdict(Crossing())
        return weights

    def method(self, name: str) -> Method | None:
        """None for a method that has not been fitted."""
        if name not in self._methods and name in TRAINED and (files := self._part(name)):
            self._methods[name] = resolve_name(TRAINED[name]).from_files(files)
        return self._methods.get(name)

    def _part(self, part: str) -> dict[str, bytes]:
        prefix = f"{part}/"
        files = self._files.items()
        return {name.removeprefix(prefix): data for name, data in files if name.startswith(prefix)}
