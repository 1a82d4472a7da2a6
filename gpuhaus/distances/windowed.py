"""Windowed distances in any metric, as one pass along each axis."""

import functools
import math

import numpy as np

from gpuhaus._backend.interface import Backend, Fold, Geometry
from gpuhaus._core import Array, namespace
from gpuhaus._core.checks import Metric


class AxisCosts:
    """Distances along each axis, in a form that one pass per axis can combine.

    Euclidean ones are squared. Narrow integers are quickest, so an even spacing is applied only at
    the end, and Chebyshev distances, which are only compared, stand in by their ranks.
    """

    def __init__(
        self, geometry: Geometry, metric: Metric, spacing: tuple[float, ...] | None
    ) -> None:
        self.is_even = spacing is None or len(set(spacing)) == 1
        self._units = spacing if spacing and not self.is_even else (1,) * len(geometry.shape)
        self._geometry = geometry
        self._scale = spacing[0] if spacing and self.is_even else 1.0
        self._power = 2 if metric == "euclidean" else 1
        self.fold = Fold.MIN_OF_MAXIMA if metric == "chebyshev" else Fold.MIN_OF_SUMS
        self.result_dtype = np.dtype(np.float64) if spacing or self._power == 2 else geometry.dtype
        half_widths = zip(geometry.window, self._units, strict=True)
        # No pixel is farther than this from the frontier, so longer distances need not be known.
        self.cap = min((side + 1) // 2 * unit for side, unit in half_widths) ** self._power
        self._ranked = None
        if metric == "chebyshev" and not self.is_even:
            lengths = np.unique(np.outer(self._units, np.arange(max(geometry.window) + 1)))
            self._ranked = lengths[lengths <= self.cap]
            self.cap = len(self._ranked) - 1
        self.dtype = (
            np.min_scalar_type(2 * self.cap) if isinstance(self.cap, int) else np.dtype(np.float64)
        )
        axes = range(len(geometry.shape))
        # For each axis: the costs of some offsets, and how many of those offsets are negative.
        self.to_neighbours = list(map(self._to_neighbours, axes))
        self.to_frontier = list(map(self._to_frontier, axes))

    def _of(self, pixels: Array, axis: int) -> Array:
        costs = (pixels * self._units[axis]) ** self._power
        costs = costs if self._ranked is None else self._ranked.searchsorted(costs)
        return np.minimum(costs, self.cap).astype(self.dtype)

    def distances(self, costs: Array) -> Array:
        """Combined costs as the map's values."""
        xp = namespace(costs)
        if self._ranked is not None:
            return xp.asarray(self._ranked).take(costs)
        values = costs.astype(self.result_dtype, copy=False)
        if self._power == 2:
            xp.sqrt(values, out=values)
        if self._scale != 1:
            values *= self._scale
        return values

    def _to_neighbours(self, axis: int) -> tuple[Array, int]:
        """The costs of the offsets that matter, and how many of those are negative."""
        one_side = self._of(np.arange(self._geometry.reach(axis, 0)[0] + 1), axis)
        one_side = one_side[one_side < self.cap]
        return np.concatenate([one_side[:0:-1], one_side]), len(one_side) - 1

    def _to_frontier(self, axis: int) -> tuple[Array, int]:
        """The cost from each offset to the window's frontier, and how many are negative."""
        side = self._geometry.window[axis]
        before, after = self._geometry.reach(axis, 0)
        inside = side // 2 + np.arange(-before, after + 1)
        return self._of(np.minimum(inside + 1, side - inside), axis), before


axis_costs = functools.lru_cache(maxsize=64)(AxisCosts)


def capped_distances(backend: Backend, masks: Array, costs: AxisCosts) -> Array:
    """The capped cost from each pixel to its image's foreground."""
    distances = (masks == 0).view(np.uint8) * costs.dtype.type(costs.cap)
    for axis in range(masks.ndim - 1):
        distances = fold_axis(backend, distances, axis, *costs.to_neighbours[axis], costs.fold)
    return distances


def fold_axis(
    backend: Backend, stack: Array, axis: int, costs: Array, before: int, fold: Fold, step: int = 1
) -> Array:
    """One pass along a spatial axis of a (count, ...) stack."""
    outer = stack.shape[: axis + 1]
    length = stack.shape[axis + 1]
    inner = stack.shape[axis + 2 :]
    lines = stack.reshape(math.prod(outer), length, math.prod(inner))
    folded = backend.fold_lines(lines, costs, before, fold)[:, ::step]
    return backend.xp.ascontiguousarray(folded).reshape(*outer, -1, *inner)
