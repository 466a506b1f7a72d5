"""Work through many windows a few at a time: their neighbours together would fill the RAM."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from app.arrays import Ints
from app.correction.windows import Correction, Library, Method, Queries

BATCH = 32


def at_most(rows: Ints, count: int) -> Ints:
    """A seeded sample, in order."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def batches(rows: Ints) -> list[Ints]:
    """At least one batch, which is empty if `rows` is."""
    return np.array_split(rows, len(rows) // BATCH + 1)


def join[Rows](pieces: Sequence[Rows]) -> Rows:
    """Concatenate dataclasses whose fields are arrays or lists with an entry for each window."""
    columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
    joined = (
        np.concatenate(parts) if isinstance(parts[0], np.ndarray) else list(chain(*parts))
        for parts in columns
    )
    return type(pieces[0])(*joined)


def correct_in_batches(
    method: Method, queries: Queries, rows: Ints, library: Library
) -> Correction:
    return join([method.correct(queries.take(batch), library) for batch in batches(rows)])
