"""Scores for a pair of images. Each is the mean of a map that can be shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpuhaus._core import Array, checks, namespace, to_host
from gpuhaus._core.checks import PerAxis
from gpuhaus.allpairs.costs import Costs
from gpuhaus.distances import boundary
from gpuhaus.maps import dissimilarity_map
from gpuhaus.pyramid import median_pyramid
from gpuhaus.retrieval.alignment import WORKING_SIDE
from gpuhaus.retrieval.batches import Batch

# In pixels, at the working side.
_INK_WINDOW = 10
_OUTLINE_WINDOW = 40


class Measure(Protocol):
    @property
    def align(self) -> bool: ...

    def scores(self, batch: Batch) -> np.ndarray:
        """On the host, one for each pair."""

    def maps(self, batch: Batch) -> Array:
        """float64 (pairs, height, width), whose means are the scores."""

    @property
    def span(self) -> tuple[float, float]:
        """The least and the most that a map can hold."""


def histograms(maps: Array, depth: int) -> np.ndarray:
    """On the host, int64 (n, depth + 1): how often each value is in each map."""
    xp = namespace(maps)
    cells = maps.reshape(len(maps), -1) + xp.arange(len(maps))[:, None] * (depth + 1)
    counts = xp.bincount(cells.ravel(), minlength=len(maps) * (depth + 1))
    return to_host(counts).reshape(len(maps), -1)


@dataclass(frozen=True)
class MapCost:
    """The Chebyshev map at one level, with a cost for each of its values, or the values alone."""

    window: PerAxis = 10
    step: PerAxis = 1
    level: int = 0
    weights: Sequence[float] | None = None
    align: bool = False

    @property
    def depth(self) -> int:
        return checks.depth_of(self.window)

    @property
    def span(self) -> tuple[float, float]:
        return (0, self.depth) if self.weights is None else (min(self.weights), max(self.weights))

    def values(self, batch: Batch) -> Array:
        """The maps before any cost."""
        a, b = (
            median_pyramid(each, self.level - batch.halvings, axes=(1, 2))[-1] for each in batch[:2]
        )
        return dissimilarity_map(a, b, self.window, step=self.step, axes=(1, 2))

    def scores(self, batch: Batch) -> np.ndarray:
        values = self.values(batch)
        costs = Costs(self.weights, self.depth, values[0].size)
        return costs.scores(histograms(values, self.depth) @ costs.steps)

    def maps(self, batch: Batch) -> Array:
        values = self.values(batch)
        costs = Costs(self.weights, self.depth)
        return namespace(values).asarray(costs.scores(costs.steps)).take(values.astype(np.intp))


class Refined:
    """Two maps of an aligned pair, each as a share of its largest value, averaged.

    A small window on the ink sees fine differences. A large one on the outlines sees the layout.
    """

    align = True
    span = (0.0, 1.0)

    def _parts(self, batch: Batch) -> list[tuple[Array, int]]:
        scale = math.sqrt(batch.a[0].size) / WORKING_SIDE
        parts = []
        outlines = [boundary(each, axes=(1, 2)) for each in batch[:2]]
        for (a, b), window in ((batch[:2], _INK_WINDOW), (outlines, _OUTLINE_WINDOW)):
            depth = max(1, round(window * scale / 2))
            parts.append((dissimilarity_map(a, b, 2 * depth, axes=(1, 2)), 2 * depth))
        return parts

    def scores(self, batch: Batch) -> np.ndarray:
        sums = (
            to_host(each.sum(axis=(1, 2), dtype=np.uint32)) / top
            for each, top in self._parts(batch)
        )
        return sum(sums, np.zeros(())) / batch.a[0].size

    def maps(self, batch: Batch) -> Array:
        return sum(each / top for each, top in self._parts(batch))
