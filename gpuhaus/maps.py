"""Maps of where two binary images differ, and by how much."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from gpuhaus import _checks
from gpuhaus._axes import Layout, layout_of
from gpuhaus._backend.dispatch import Placement, gpu_of, namespace, place, require_memory
from gpuhaus._backend.interface import Array, Backend, Fold, Geometry
from gpuhaus._checks import Metric, PerAxis, Spacing
from gpuhaus._foreign import exchanging
from gpuhaus.distances.transform import place_transforms

_CPU_SECONDS_PER_BYTE = 2e-11  # of a working array, for each pixel of the window's side


@exchanging
def dissimilarity_map(
    a: Array,
    b: Array,
    window: PerAxis = 10,
    *,
    step: PerAxis = 1,
    metric: Metric = "chebyshev",
    spacing: Spacing = None,
    axes: Sequence[int] | None = None,
) -> Array:
    """The Hausdorff distance between two binary images inside a window around each pixel.

    Parameters
    ----------
    a, b : array
        2-D or 3-D binary images: bool, or numbers with one non-zero value.
    window : int, or one per spatial axis
        In pixels, up to 1,023. At x it covers ``x - window // 2`` and the pixels after it.
        No distance counts for more than the way to the ring of pixels just outside it.
    step : int, or one per spatial axis
        Keep every `step`-th sample point, starting at 0.
    metric : {"chebyshev", "cityblock", "euclidean"}
    spacing : float, or one per spatial axis
        The distance between pixels, and so the result's unit.
    axes : sequence of int
        The spatial axes, all by default. The others are batch axes, and broadcast. Per-axis values
        go in array order, whatever the order here.

    Returns
    -------
    array
        Float64 for the Euclidean metric or with `spacing`. Otherwise the smallest unsigned type
        that holds the largest value, ``ceil(min(window) / 2)``.

    References
    ----------
    Baudrier, Millon, Nicolier, Seulin and Ruan, The Imaging Science Journal 55, 2007.

    Examples
    --------
    >>> dissimilarity_map([[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]], window=5)
    array([[2, 2, 2, 2, 1]], dtype=uint8)
    """
    a, b, layout, geometry = _binary_pair(a, b, window, step, axes)
    _checks.norm(metric)
    costs = _costs_of(
        geometry, metric, None if spacing is None else _checks.spacings(spacing, len(layout.shape))
    )
    is_bitwise = metric == "chebyshev" and len(layout.shape) == 2 and costs.is_even
    working = 0.25 if is_bitwise else 4 * costs.dtype.itemsize + 2
    placement = _place(a, b, layout, geometry, costs.result_dtype.itemsize, working)
    with placement.active():
        if not layout.size:
            return _no_pixels(placement, layout, geometry, costs.result_dtype)
        backend = placement.backend
        a, b = _send(a, placement, layout), _send(b, placement, layout)
        if is_bitwise:
            apart = backend.chebyshev_maps(a, b, geometry)
        else:  # where the images differ one distance is 0; elsewhere they do not count
            apart = backend.xp.maximum(_distances(backend, a, costs), _distances(backend, b, costs))
            apart *= (a != 0) != (b != 0)
            for axis, stride in enumerate(geometry.step):
                apart = _fold(
                    backend, apart, axis, *costs.to_frontier(axis), Fold.MAX_OF_MINIMA, stride
                )
        return layout.unstack(placement.bring(costs.distances(apart)))


@exchanging
def adaptive_dissimilarity_map(
    a: Array,
    b: Array,
    *,
    metric: Metric = "chebyshev",
    spacing: Spacing = None,
    axes: Sequence[int] | None = None,
) -> Array:
    """Where two binary images differ, the distance to the other one's foreground; 0 elsewhere.

    This is the local dissimilarity map, which needs no window. The arguments are those of
    `dissimilarity_map`.

    Returns
    -------
    array
        Float64, infinite where the other image is empty.

    Examples
    --------
    >>> adaptive_dissimilarity_map([[1, 1, 0, 0, 0]], [[0, 1, 0, 0, 1]])
    array([[1., 0., 0., 0., 3.]])
    """
    a, b = _checks.numeric_array(a, "a"), _checks.numeric_array(b, "b")
    layout, norm = layout_of((a.shape, b.shape), axes, (2, 3)), _checks.norm(metric)
    units = _checks.spacings(1 if spacing is None else spacing, len(layout.shape))
    placement = place_transforms(layout, gpu_of(a, b), bytes_per_voxel=22)
    _checks.check_binary(a, "a")
    _checks.check_binary(b, "b")
    with placement.active():
        if not layout.size:
            return placement.home_xp.empty(layout.full, np.float64)
        backend, a, b = placement.backend, _send(a, placement, layout), _send(b, placement, layout)
        # Without a spacing or a root, distances are whole, and float32 holds them exactly.
        dtype = np.dtype(np.float32 if spacing is None and metric != "euclidean" else np.float64)
        apart, to_b = (backend.distance_transform(each, units, norm, dtype) for each in (a, b))
        backend.xp.maximum(apart, to_b, out=apart)
        apart = backend.xp.where((a | b) != 0, apart, 0).astype(np.float64, copy=False)
        return layout.unstack(placement.bring(apart))


@exchanging
def difference_map(
    a: Array,
    b: Array,
    window: PerAxis = 10,
    *,
    step: PerAxis = 1,
    axes: Sequence[int] | None = None,
) -> Array:
    """The number of differing pixels in a window around each pixel.

    The arguments are those of `dissimilarity_map`.

    Returns
    -------
    array
        The smallest unsigned type that holds the number of pixels in the window.

    Examples
    --------
    >>> difference_map([[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]], window=3)
    array([[1, 2, 1, 1, 0]], dtype=uint8)
    """
    a, b, layout, geometry = _binary_pair(a, b, window, step, axes)
    dtype = np.min_scalar_type(math.prod(geometry.window))
    placement = _place(a, b, layout, geometry, dtype.itemsize, 2 * dtype.itemsize + 1)
    with placement.active():
        if not layout.size:
            return _no_pixels(placement, layout, geometry, dtype)
        a, b = _send(a, placement, layout), _send(b, placement, layout)
        backend, plane = (
            placement.backend,
            _checks.geometry(layout.shape[-2:], geometry.window[-2:], 1),
        )
        a, b = (each.reshape(-1, *plane.shape) for each in (a, b))
        counts = backend.difference_counts(a, b, plane, dtype).reshape(-1, *layout.shape)
        counts = backend.xp.ascontiguousarray(
            counts[..., :: geometry.step[-2], :: geometry.step[-1]]
        )
        if len(layout.shape) == 3:
            before, after = geometry.reach(0, 0)
            ones = np.ones(before + 1 + after, dtype)
            counts = _fold(backend, counts, 0, ones, before, Fold.SUM, geometry.step[0])
        return layout.unstack(placement.bring(counts))


def _binary_pair(
    a: Array, b: Array, window: PerAxis, step: PerAxis, axes: Sequence[int] | None
) -> tuple[Array, Array, Layout, Geometry]:
    a, b = _checks.numeric_array(a, "a"), _checks.numeric_array(b, "b")
    layout = layout_of((a.shape, b.shape), axes, (2, 3))
    return a, b, layout, _checks.geometry(layout.shape, window, step)


def _place(
    a: Array, b: Array, layout: Layout, geometry: Geometry, itemsize: int, bytes_per_pixel: float
) -> Placement:
    """Choose a device, and make the checks that cost time once the job is known to fit."""
    result = layout.count * math.prod(geometry.samples) * itemsize
    working = int(layout.size * bytes_per_pixel)
    moved = 2 * layout.size + result
    placement = place(
        gpu_of(a, b),
        cpu_seconds=working * sum(geometry.window) * _CPU_SECONDS_PER_BYTE,
        moved_bytes=moved,
        gpu_bytes=moved + 8 * working,
    )
    copies = layout.size * ((a.size < layout.size) + (b.size < layout.size))
    remedy = "work in smaller batches, or compare collections with gpuhaus.Gallery"
    require_memory(result + working + copies, "the maps", remedy, placement.gpu)
    require_memory(result, "the maps", remedy, placement.home)
    _checks.check_binary(a, "a")
    _checks.check_binary(b, "b")
    return placement


def _send(image: Array, placement: Placement, layout: Layout) -> Array:
    return placement.send(layout.stack(_checks.as_mask(image)))


def _no_pixels(placement: Placement, layout: Layout, geometry: Geometry, dtype: np.dtype) -> Array:
    return layout.unstack(placement.home_xp.empty((layout.count, *geometry.samples), dtype))


class _Costs:
    """Distances along each axis, in a form that one pass per axis can combine.

    Euclidean ones are squared. Narrow integers are quickest, so an even spacing is applied only at
    the end, and Chebyshev distances, which are only compared, stand in by their ranks.
    """

    def __init__(
        self, geometry: Geometry, metric: Metric, spacing: tuple[float, ...] | None
    ) -> None:
        self.is_even = spacing is None or len(set(spacing)) == 1
        self._units = spacing if spacing and not self.is_even else (1,) * len(geometry.shape)
        self._geometry, self._scale = geometry, spacing[0] if spacing and self.is_even else 1.0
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

    def to_neighbours(self, axis: int) -> tuple[Array, int]:
        """The costs of the offsets that matter, and how many of those are negative."""
        one_side = self._of(np.arange(self._geometry.reach(axis, 0)[0] + 1), axis)
        one_side = one_side[one_side < self.cap]
        return np.concatenate([one_side[:0:-1], one_side]), len(one_side) - 1

    def to_frontier(self, axis: int) -> tuple[Array, int]:
        """The cost from each offset to the window's frontier, and how many are negative."""
        side, (before, after) = self._geometry.window[axis], self._geometry.reach(axis, 0)
        inside = side // 2 + np.arange(-before, after + 1)
        return self._of(np.minimum(inside + 1, side - inside), axis), before


_costs_of = functools.lru_cache(maxsize=64)(_Costs)


def _distances(backend: Backend, masks: Array, costs: _Costs) -> Array:
    """The capped cost from each pixel to its image's foreground."""
    distances = ((masks == 0) * costs.dtype.type(costs.cap)).astype(costs.dtype, copy=False)
    for axis in range(masks.ndim - 1):
        distances = _fold(backend, distances, axis, *costs.to_neighbours(axis), costs.fold)
    return distances


def _fold(
    backend: Backend, stack: Array, axis: int, costs: Array, before: int, fold: Fold, step: int = 1
) -> Array:
    """One pass along a spatial axis of a (count, ...) stack."""
    outer, length, inner = stack.shape[: axis + 1], stack.shape[axis + 1], stack.shape[axis + 2 :]
    lines = stack.reshape(math.prod(outer), length, math.prod(inner))
    folded = backend.fold_lines(lines, costs, before, fold)[:, ::step]
    return backend.xp.ascontiguousarray(folded).reshape(*outer, -1, *inner)
