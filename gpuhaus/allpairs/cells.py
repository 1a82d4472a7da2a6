"""An index of vectors: k-means cuts them into cells, and a query looks in the nearest cells.

Distances are whole numbers, so a query's list depends on nothing but its vector.
"""

import math

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus.allpairs.descriptors import drawn
from gpuhaus.allpairs.tiling import blocks

LARGEST_POOL = 2**19  # which leaves `_least` four bits of each distance

_TRAINING_PER_CELL = 16
_TRAINING_ROUNDS = 4
_DISTANCES_AT_ONCE = 2**18


class _Centres:
    def __init__(self, centres: np.ndarray) -> None:
        values = centres.astype(np.float32)
        self._squares = (values * values).sum(axis=1)
        self._columns = np.ascontiguousarray(-2 * values.T)

    def distances(self, vectors: np.ndarray) -> np.ndarray:
        """float32 (vectors, centres), squared."""
        values = vectors.astype(np.float32)
        distances = values @ self._columns
        distances += self._squares
        distances += (values * values).sum(axis=1, keepdims=True)
        return distances

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        nearest = np.empty(len(vectors), np.intp)

        def assign(part: slice) -> None:
            nearest[part] = self.distances(vectors[part]).argmin(axis=1)

        for_each(assign, blocks(len(vectors), max(1, _DISTANCES_AT_ONCE // len(self._squares))))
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


def _least(distances: np.ndarray, length: int) -> np.ndarray:
    """The places of each row's least, rising. `distances` is overwritten.

    A float's lowest bits give way to its place. Integers are then partitioned several times
    quicker than by `argpartition`, and no two are equal.
    """
    places = np.arange(distances.shape[1], dtype=np.int32)
    place_bits = np.int32(2 ** int(places[-1]).bit_length() - 1)
    keys = distances.view(np.int32)
    keys &= ~place_bits
    keys |= places
    keys.partition(length - 1, axis=1)
    return np.sort(keys[:, :length], axis=1) & place_bits


class Cells:
    """Over the int16 vectors of a `Describer`."""

    def __init__(self, vectors: np.ndarray) -> None:
        from gpuhaus._backend.cpu.pools import in_order  # Numba is slow to import

        self._count = min(len(vectors), math.ceil(2 * math.sqrt(len(vectors))))
        self._centres = _trained_centres(vectors, self._count)
        self.own_cells = self.cells_of(vectors)
        self._members = np.argsort(self.own_cells, kind="stable")
        self._vectors = in_order(vectors, self._members)
        self._starts = self.own_cells[self._members].searchsorted(np.arange(self._count + 1))

    def cells_of(self, vectors: np.ndarray) -> np.ndarray:
        return self._centres.nearest(vectors)

    def nearest(self, vectors: np.ndarray, pool: int, length: int) -> np.ndarray:
        """int64 (n, length): for each query, the nearest of `pool` vectors, rising.

        It is quickest if queries of one cell are together.
        """
        from gpuhaus._backend.cpu.pools import measure_pools

        lists = np.empty((len(vectors), length), np.int64)

        def look(part: slice) -> None:
            cells = _least(self._centres.distances(vectors[part]), self._count)
            distances, rows = measure_pools(vectors[part], cells, self._vectors, self._starts, pool)
            lists[part] = self._members[np.take_along_axis(rows, _least(distances, length), 1)]

        each = max(1, _DISTANCES_AT_ONCE // max(pool, self._count))
        for_each(look, blocks(len(vectors), each))
        return lists
