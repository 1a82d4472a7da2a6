"""Whole matrices over all pairs of one or two collections."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from gpuhaus._backend.device import gpu_of, require_memory
from gpuhaus._backend.interface import Array
from gpuhaus._core import checks
from gpuhaus._core.checks import Metric, PerAxis, Spacing
from gpuhaus._core.dlpack import accepts_dlpack
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, checked_stack
from gpuhaus.allpairs.top_k import fill_matrix, histograms_of
from gpuhaus.distances.hausdorff import Over, pairwise_mask_distances
from gpuhaus.distances.variants import OPTIONS, VariantName
from gpuhaus.errors import InputError


@accepts_dlpack
def pairwise_histograms(
    x: Array,
    y: Array | None = None,
    *,
    window: PerAxis = 10,
    step: PerAxis = 1,
    level: int = 0,
    progress: Progress | None = None,
) -> Array:
    """The histogram of the Chebyshev `dissimilarity_map` of every pair. No map is stored.

    Parameters
    ----------
    x, y : array
        Binary images, (n, height, width) and (m, height, width). Without `y`, `x` is compared with
        itself, each pair once.
    window, step : int, or one per axis
        As in `dissimilarity_map`, in pixels of the chosen level.
    level : int
        Compare the images at this level of their `median_pyramid`.
    progress : callable
        Called with (pairs done, pairs in all), by one thread at a time.

    Returns
    -------
    array
        uint32 (n, m, R + 1), with ``R = ceil(min(window) / 2)``. Entry k counts the sample points
        where the map equals k.

    Examples
    --------
    >>> pairwise_histograms([[[1, 0, 0, 0, 0]]], [[[0, 0, 1, 0, 0]]], window=5)
    array([[[0, 1, 4, 0]]], dtype=uint32)
    """
    return _matrix(x, y, window, step, level, progress, histograms_of, summed=False)


@accepts_dlpack
def pairwise_distances(
    x: Array,
    y: Array | None = None,
    *,
    measure: Literal["map_mean"] | VariantName = "map_mean",
    window: PerAxis | None = None,
    step: PerAxis | None = None,
    level: int = 0,
    over: Over | None = None,
    directed: bool | None = None,
    metric: Metric | None = None,
    spacing: Spacing = None,
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    progress: Progress | None = None,
) -> Array:
    """One score for every pair, usable as scikit-learn's ``metric="precomputed"``.

    Parameters
    ----------
    x, y, level, progress
        As in `pairwise_histograms`.
    measure : str
        ``map_mean``, the mean of the Chebyshev `dissimilarity_map` in pixels, or a variant of
        `hausdorff_distance`. Either way each image is prepared once.
    window, step
        For ``map_mean``: 10 and 1 by default.
    over, directed, metric, spacing, fraction, weights, neighbour, radius, penalty
        For the variants, as in `hausdorff_distance`, on the images of the chosen level. `over` is
        required.

    Returns
    -------
    array
        float64 (n, m).

    Examples
    --------
    >>> pairwise_distances([[[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]]], window=5)
    array([[0. , 1.8],
           [1.8, 0. ]])
    """
    checks.one_of(measure, "measure", ("map_mean", *OPTIONS))
    of_maps = _given(window=window, step=step)
    of_variants = _given(over=over, directed=directed, metric=metric, spacing=spacing) | _given(
        fraction=fraction, weights=weights, neighbour=neighbour, radius=radius, penalty=penalty
    )
    for option in of_variants if measure == "map_mean" else of_maps:
        raise InputError(f"{option} has no use with measure {measure}")
    window, step = of_maps.get("window", 10), of_maps.get("step", 1)
    if measure != "map_mean":
        x, other, comparison = _collections(x, y, window, step, level)
        y = None if y is None else other
        return pairwise_mask_distances(x, y, measure, comparison.level, progress, **of_variants)

    def means(totals: Array, samples: int) -> Array:
        return totals[0] / samples

    return _matrix(x, y, window, step, level, progress, means, summed=True)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _collections(
    x: Array, y: Array | None, window: PerAxis, step: PerAxis, level: int
) -> tuple[Array, Array, Comparison]:
    x = checked_stack(x, "x")
    other = x if y is None else checked_stack(y, "y")
    comparison = Comparison(x.shape[1:], window, step, level)
    comparison.check_shape(other)
    return x, other, comparison


def _matrix(
    x: Array,
    y: Array | None,
    window: PerAxis,
    step: PerAxis,
    level: int,
    progress: Progress | None,
    entries: Callable[[Array, int], Array],
    *,
    summed: bool,
) -> Array:
    x, other, comparison = _collections(x, y, window, step, level)
    geometry, home, n, m = comparison.geometry, gpu_of(x, other), len(x), len(other)
    shape, dtype = ((n, m), np.float64) if summed else ((n, m, geometry.depth + 1), np.uint32)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    remedy = "keep only each image's best matches, with gpuhaus.Gallery(...).search(k=...)"
    require_memory(size, f"the result for {n:,} x {m:,} pairs", remedy, home)
    images, pairs = (n, n * n // 2) if y is None else (n + m, n * m)
    placement = comparison.place(home, images, pairs, size)

    with placement.active():
        packed_x = comparison.pack(x, "x", placement)
        packed_y = None if y is None else comparison.pack(other, "y", placement)
        matrix = placement.home_xp.empty(shape, dtype)
        fill_matrix(
            placement,
            comparison,
            packed_x,
            packed_y,
            entries,
            matrix,
            summed=summed,
            progress=progress,
        )
    return matrix
