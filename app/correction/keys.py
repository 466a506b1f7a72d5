"""The keys that the memory can be searched by. Nearness is Euclidean distance between keys."""

from collections.abc import Callable

from app.arrays import Floats
from app.correction.recent_key import recent_key
from app.correction.windows import Descriptors, Frame

# Gives float32 [window, width]. A window's key depends on no other window.
Key = Callable[[Descriptors, Frame], Floats]


def raw_z(descriptors: Descriptors, frame: Frame) -> Floats:
    """RACE's descriptor: the context and the frozen forecast, z-normalised by the context."""
    return descriptors.shape


KEYS: dict[str, Key] = {"raw-z": raw_z, "recent": recent_key}
