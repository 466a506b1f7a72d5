"""A FAISS index of short vectors: one list, scanned whole, or k-means cells when there are many."""

import math

import faiss
import numpy as np

from app.arrays import Bools, Floats, Ints

FLAT_UP_TO = 65_536
PROBES = 16
SAMPLES_PER_CELL = 40
# FAISS may round one distance differently at different places in a list.
TIE = 1e-5


def cells_for(size: int) -> int:
    return 1 if size <= FLAT_UP_TO else math.isqrt(size)


def use_one_thread() -> None:
    """OpenMP keeps its thread count for each calling thread, so every entry point sets it."""
    faiss.omp_set_num_threads(1)


class VectorIndex:
    """Vectors in half precision, labelled by row. Not thread-safe."""

    def __init__(self, sample: Floats, cells: int) -> None:
        """`sample` [vector, width] places the cells. One cell needs none."""
        use_one_thread()
        width = sample.shape[1]
        self._centroids = faiss.IndexFlatL2(width)
        self._index = faiss.IndexIVFScalarQuantizer(
            self._centroids, width, cells, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_L2, False
        )
        if cells == 1:
            sample = np.zeros((1, width), np.float32)
            self._centroids.add(sample)
        self._index.train(sample)
        self.cells = cells

    def suits(self, size: int) -> bool:
        """Whether the cells still fit, with slack so that a size near a limit is left alone."""
        if self.cells == 1:
            return size <= FLAT_UP_TO
        return self.cells / 1.5 <= math.isqrt(size) <= self.cells * 1.5

    def add(self, vectors: Floats, rows: Ints) -> None:
        use_one_thread()
        self._index.add_with_ids(vectors, rows.astype(np.int64))

    def remove(self, rows: Ints) -> None:
        use_one_thread()
        self._index.remove_ids(faiss.IDSelectorBatch(rows.astype(np.int64)))

    def nearest(self, vector: Floats, count: int, allowed: Bools | None) -> tuple[Floats, Ints]:
        """Distances and rows of the `count` nearest allowed vectors, and of all that tie with them.

        `vector` is [1, width]. `allowed` is indexed by row; None allows every row.
        """
        use_one_thread()
        available = self._index.ntotal if allowed is None else int(np.count_nonzero(allowed))
        if not available:
            return np.zeros(0, np.float32), np.zeros(0, np.int64)
        parameters = faiss.SearchParametersIVF()
        # With few rows allowed, more cells must be opened to see as many of them.
        parameters.nprobe = min(self.cells, PROBES * self._index.ntotal // available)
        if allowed is not None:
            bitmap = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            parameters.sel = selector

        wanted = min(count + 1, available)
        [distances], [rows] = self._index.search(vector, wanted, params=parameters)
        while rows[-1] < 0 and parameters.nprobe < self.cells:
            parameters.nprobe = min(self.cells, 4 * parameters.nprobe)
            [distances], [rows] = self._index.search(vector, wanted, params=parameters)
        if wanted > count:
            radius = float(distances[count - 1]) * (1 + TIE) + 1e-30
            if distances[count] <= radius:
                _, distances, rows = self._index.range_search(vector, radius, params=parameters)
        found = rows >= 0
        return distances[found], rows[found]
