"""People whose bytes can be recognised, and a search for them in files."""

from typing import NamedTuple

import numpy as np

from tests.scenes import wave


class Person(NamedTuple):
    name: str
    values: np.ndarray

    def traces(self, slots=slice(None)):
        return [value.tobytes() for value in self.values[slots]]


def person(name, length=120):
    return Person(name, 120 + 30 * wave(length, seed=list(name.encode())))


def found_in(folder, needles):
    """The needles that any file holds, the write-ahead log included."""
    contents = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return [needle for needle in needles if needle in contents]
