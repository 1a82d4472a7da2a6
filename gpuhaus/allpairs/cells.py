"""An index of vectors: k-means cuts them into cells, and a query looks in the nearest cells.

Distances are whole numbers, so a query's list depends on nothing but its vector.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus.allpairs.descriptors import drawn
from gpuhaus.allpairs.tiling import blocks

if TYPE_CHECKING:
    from gpuhaus._backend.cpu.pools import Table

LARGEST_POOL = 2**19  # which leaves a key four bits of each distance

_TRAINING_PER_CELL = 32
_TRAINING_ROUNDS = 5
_DISTANCES_AT_ONCE = 2**19


def _table(vectors: np.ndarray, order: np.ndarray, starts: np.ndarray) -> "Table":
    from gpuhaus._backend.cpu.pools import Table  # Numba is slow to import

    return Table(vectors, order, starts)


class _Centres:
    def __init__(self, centres: np.ndarray) -> None:
        self._count = len(centres)
        self._table = _table(centres, np.arange(self._count), np.array([0, self._count]))

    def ranked(self, vectors: np.ndarray, length: int) -> np.ndarray:
        """(vectors, length): the nearest centres first."""
        only_cell = np.zeros((len(vectors), 1), np.int32)
        return self._table.nearest(vectors, only_cell, self._count, length)

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        nearest = np.empty(len(vectors), np.intp)

        def assign(part: slice) -> None:
            nearest[part] = self.ranked(vectors[part], 1)[:, 0]

        for_each(assign, blocks(len(vectors), max(1, _DISTANCES_AT_ONCE // self._count)))
        return nearest


def _trained_centres(vectors: np.ndarray, count: int) -> _Centres:
    sample = vectors[drawn(len(vectors), _TRAINING_PER_CELL * count, seed=1)]
    centres = sample[:count].copy()
    for _ in range(_TRAINING_ROUNDS):
        nearest = _Centres(centres).nearest(sample)
        used, sizes = np.unique(nearest, return_counts=True)
        grouped = sample[np.argsort(nearest)]
        sums = np.add.reduceat(grouped, sizes.cumsum() - sizes, dtype=np.int64)
        centres[used] = np.rint(sums / sizes[:, None])
    return _Centres(centres)


class Cells:
    """An index of the int16 vectors that a `Describer` gives."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._count = min(len(vectors), math.ceil(2 * math.sqrt(len(vectors))))
        self._centres = _trained_centres(vectors, self._count)
        self.own_cells = self.cells_of(vectors)
        self._members = np.argsort(self.own_cells, kind="stable")
        starts = self.own_cells[self._members].searchsorted(np.arange(self._count + 1))
        self._table = _table(vectors, self._members, starts)

    def cells_of(self, vectors: np.ndarray) -> np.ndarray:
        return self._centres.nearest(vectors)

    def nearest(self, vectors: np.ndarray, pool: int, length: int) -> np.ndarray:
        """int64 (n, length): for each query, the nearest of about `pool` vectors, rising.

        It is quickest if queries of one cell are together.
        """
        lists = np.empty((len(vectors), length), np.int64)

        def look(part: slice) -> None:
            cells = self._centres.ranked(vectors[part], self._count)
            lists[part] = self._members[self._table.nearest(vectors[part], cells, pool, length)]

        each = max(1, _DISTANCES_AT_ONCE // max(pool, self._count))
        for_each(look, blocks(len(vectors), each))
        return lists
