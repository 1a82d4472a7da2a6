"""Two ways to the distance from each point of one set to another set.

Trees cost by the point, and suit outlines. Transforms cost by the voxel, and suit dense masks and
sets that many others are measured against. Both round alike, so the choice does not show.
"""

import math
from collections.abc import Callable
from typing import Literal, Protocol, TypeAlias

import numpy as np

from gpuhaus._backend.interface import FEATURE_LANES, Backend, Norm
from gpuhaus._core import Array, to_host
from gpuhaus.distances._nearest import trees
from gpuhaus.distances._nearest.sets import PointSets
from gpuhaus.distances.transform import TRANSFORM_SECONDS

SEARCH_SECONDS = 6e-8  # on one CPU thread, for each point

# What the caller needs of a row of distances. For "largest" or "sum", a finder may return a shorter
# row that has the same largest value or the same sum.
Wanted: TypeAlias = Literal["largest", "sum", "all"]
Lookup: TypeAlias = Callable[[np.ndarray, int], Array]


class Finder(Protocol):
    """Rows of distances, padded with zeros. Sets are chosen by host indices, and have points."""

    sets: PointSets  # in the order of the rows
    held: int  # how many values it keeps in memory for each target set

    def paired(self, sources: np.ndarray, targets: np.ndarray, width: int) -> Array:
        """(n, width), from each source to its own target."""

    def towards(self, targets: np.ndarray) -> Lookup:
        """A function from sources and a width to (targets, sources, width)."""


class TreeFinder:
    def __init__(
        self,
        backend: Backend,
        sets: PointSets,
        norm: Norm,
        rank: int = 1,
        wanted: Wanted = "all",
        searches: float = 1,
    ) -> None:
        self._largest_only = wanted == "largest"
        self._backend = backend
        self._norm = norm
        self._rank = rank
        self.held = 0
        self.forest, self.order = trees.grow(backend, sets, searches)
        weights = None if sets.weights is None else sets.weights.take(self.order)
        self.sets = sets._replace(points=self.forest.points, weights=weights)

    def paired(
        self, sources: np.ndarray, targets: np.ndarray, width: int, tags: Array | None = None
    ) -> Array:
        pairs = self._backend.xp.asarray(np.array([sources, targets]))
        return self._backend.nearest(
            self.forest, pairs, width, self._norm, self._rank, tags, self._largest_only
        )

    def towards(self, targets: np.ndarray) -> Lookup:
        def lookup(sources: np.ndarray, width: int) -> Array:
            rows = self.paired(np.tile(sources, len(targets)), targets.repeat(len(sources)), width)
            return rows.reshape(len(targets), len(sources), width)

        return lookup


class TransformFinder:
    """For voxels that all lie in the box of `shape` at `corner`."""

    def __init__(
        self,
        backend: Backend,
        sets: PointSets,
        norm: Norm,
        corner: list[int],
        shape: list[int],
        wanted: Wanted,
    ) -> None:
        self._wanted = wanted
        self._backend = backend
        self._norm = norm
        self._shape = shape
        self.sets = sets
        self.held = math.prod(shape)
        self._flat = backend.xp.zeros(sets.points.shape[1], np.int64)
        for coordinates, low, side in zip(sets.points, corner, shape, strict=True):
            self._flat *= side
            self._flat += coordinates - low

    def _transforms(self, targets: np.ndarray) -> Array:
        xp = self._backend.xp
        sets = self.sets
        sizes = self.sets.sizes[targets]
        masks = xp.zeros(len(targets) * self.held + 1, np.uint8)  # padding lands on the last
        where, real = self._voxels(targets, int(sizes.max()))
        masks[xp.where(real, where + self._offsets(len(targets)), len(masks) - 1)] = 1
        masks = masks[:-1].reshape(-1, *self._shape)
        distances = self._backend.distance_transform(masks, sets.units, self._norm, np.dtype(float))
        return distances.reshape(len(targets), -1)

    def _offsets(self, count: int) -> Array:
        return self._backend.xp.arange(count)[:, None] * self.held

    def _voxels(self, chosen: np.ndarray, width: int) -> tuple[Array, Array]:
        xp = self._backend.xp
        real = xp.arange(width) < xp.asarray(self.sets.sizes[chosen, None])
        return self.sets.rows(self._flat, chosen, width), real

    def paired(self, sources: np.ndarray, targets: np.ndarray, width: int) -> Array:
        rows = self._backend.xp.empty((len(sources), width), np.float64)
        most = max(1, self._backend.VALUES_PER_TASK // self.held)
        for first in range(0, len(sources), most):
            part = slice(first, first + most)
            distances = self._transforms(targets[part])
            where, real = self._voxels(sources[part], width)
            rows[part] = distances.take(where + self._offsets(len(where))) * real
        return rows

    def towards(self, targets: np.ndarray) -> Lookup:
        # A voxel's distances lie side by side, to be copied and reduced together. Padding reads 0.
        xp = self._backend.xp
        count = len(targets)
        starts = self.sets.starts
        # Folding pads the targets to whole vectors, which does not pay for very few.
        is_folded = self._wanted != "all" and 4 * count >= FEATURE_LANES
        padding = -count % FEATURE_LANES if is_folded else 0
        table = xp.zeros((self.held + 1, count + padding))
        table[:-1, :count] = self._transforms(targets).T

        def lookup(sources: np.ndarray, width: int) -> Array:
            if not is_folded:
                where, real = self._voxels(sources, width)
                rows = table.take(xp.where(real, where, self.held), axis=0)
            else:
                spans = xp.asarray(np.stack([starts[sources], starts[sources + 1]]))
                is_largest = self._wanted == "largest"
                folded = self._backend.fold_rows(table, self._flat, spans, is_largest)
                rows = folded[:, None, :count]
            return rows.transpose(2, 0, 1)

        return lookup


def choose(
    backend: Backend,
    sets: PointSets,
    norm: Norm,
    rank: int,
    searches: float,
    wanted: Wanted = "all",
) -> Finder:
    """The quicker finder for a job in which each point is measured against `searches` sets."""
    points = sets.points
    xp = backend.xp
    if rank == 1 and points.dtype.kind == "i":
        low, high = to_host(xp.stack([points.min(axis=1), points.max(axis=1)])).astype(int)
        shape = (high - low + 1).tolist()
        voxels = math.prod(shape) * np.count_nonzero(sets.sizes)
        if voxels * len(shape) * TRANSFORM_SECONDS < points.shape[1] * searches * SEARCH_SECONDS:
            return TransformFinder(backend, sets, norm, low.tolist(), shape, wanted)
    return TreeFinder(backend, sets, norm, rank, wanted, searches)
