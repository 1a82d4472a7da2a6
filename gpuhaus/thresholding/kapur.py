"""Kapur's maximum-entropy threshold for one signal."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhaus._core import AnyArray, ArrayLike, ScoreT, accepts_dlpack, to_host
from gpuhaus._core.checks import Axes
from gpuhaus.thresholding.counts import TIE, Tables, checked_grid
from gpuhaus.thresholding.grids import for_each_table, trim_outliers
from gpuhaus.thresholding.signals import Frames

_ANY_VALUE = np.array([-np.inf])  # the signal is paired with itself, on this one threshold
_CUTS = np.arange(1.0, 256)[None]  # between 8-bit levels


@functools.cache
def _cut_finder() -> Callable[[np.ndarray, np.ndarray, float], np.ndarray]:
    from gpuhaus._backend.cpu.entropy import best_cuts  # Numba is slow to import

    return best_cuts


def kapur_thresholds(reached: np.ndarray, grids: np.ndarray) -> np.ndarray:
    """Each frame's threshold, from its points (`reached[:, 0]`) and those at or over each value."""
    bins = np.ascontiguousarray(-np.diff(reached, append=0))
    return _cut_finder()(bins, np.array(grids, np.float64, order="C"), TIE)


@accepts_dlpack
def threshold_kapur(
    x: ArrayLike[ScoreT], thresholds: Any = 256, *, mask: AnyArray | None = None, axes: Axes = None
) -> ScoreT:
    """Find a threshold for one signal, by Kapur's maximum-entropy method.

    It is the one that gives the greatest sum of the histogram's entropies below and above it.

    Parameters
    ----------
    x : array
        The signal. NaN and no-data codes such as -9999 are left out.
    thresholds : int or array, default 256
        The candidates: how many, or the rising values themselves, up to 4,096. A count gives an
        even grid over each frame's range, without any far outliers.
    mask : array, optional
        Binary, and broadcast to the signal. Only its foreground counts.
    axes : sequence of int, optional
        The axes of one frame, all by default. The others are batch axes.

    Returns
    -------
    float64, or an array of them with the batch's shape
        The threshold. A value is detected when ``value >= threshold``. A signal that no
        candidate splits, such as a constant one, gets infinity.

    Raises
    ------
    InputError
        If the signal is empty, or the grid does not rise.

    References
    ----------
    Kapur, Sahoo and Wong (1985), as described by Ó Conaire et al., VISAPP 2006.

    Examples
    --------
    >>> float(threshold_kapur(np.uint8([1, 2, 3, 7, 8, 9])))
    4.0
    """
    grid = checked_grid(thresholds, "thresholds")
    frames = Frames({"x": x}, mask, axes)
    backend = frames.device.backend
    found = np.empty(frames.count)

    def store(part: slice, tables: Tables) -> None:
        found[part] = kapur_thresholds(to_host(tables.tails[:, :, 0]), tables.grid_x)

    def store_levels(first: int) -> None:
        part = slice(first, first + size)
        bins = backend.level_counts(frames.signal(0, part))
        found[part] = _cut_finder()(bins, _CUTS, TIE)

    with frames.device:
        if frames.dtypes[0] == np.uint8 and isinstance(grid, int) and grid == 256 and mask is None:
            size = max(backend.VALUES_PER_TASK // (frames.points + 256), 1)
            backend.for_each(store_levels, range(0, frames.count, size))
        else:
            for_each_table(frames, (grid, _ANY_VALUE), store, trim_outliers)
        return frames.thresholds(0, found)
