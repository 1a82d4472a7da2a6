"""Kapur's maximum-entropy threshold for one signal."""

from typing import Any

import numpy as np

from gpuhaus._core import AnyArray, ArrayLike, ScoreT, accepts_dlpack, to_host
from gpuhaus._core.checks import Axes
from gpuhaus.thresholding.counts import TIE, Tables, checked_grid
from gpuhaus.thresholding.grids import for_each_table, trim_outliers
from gpuhaus.thresholding.signals import Frames

_ANY_VALUE = np.array([-np.inf])  # the signal is paired with itself, on this one threshold


def kapur_thresholds(reached: np.ndarray, grids: np.ndarray) -> np.ndarray:
    """Each frame's threshold, from its points (`reached[:, 0]`) and those at or over each value."""
    bins = -np.diff(reached, append=0)
    spread = bins * np.log(np.maximum(bins, 1))
    above, below = reached[:, 1:], reached[:, :1] - reached[:, 1:]
    entropies = np.zeros(grids.shape)
    for points, sums in (
        (below, spread.cumsum(1)[:, :-1]),
        (above, spread[:, ::-1].cumsum(1)[:, -2::-1]),
    ):
        entropies += np.where(
            points > 0, np.log(np.maximum(points, 1)) - sums / np.maximum(points, 1), -np.inf
        )
    best = entropies.max(axis=1)
    first = (entropies >= best[:, None] - TIE).argmax(axis=1)
    return np.where(best > -np.inf, grids[np.arange(len(grids)), first], np.inf)


@accepts_dlpack
def threshold_kapur(
    x: ArrayLike[ScoreT], thresholds: Any = 256, *, mask: AnyArray | None = None, axes: Axes = None
) -> ScoreT:
    """The threshold with the greatest sum of the histogram's entropies below and above it.

    Parameters
    ----------
    x : array
        The signal. NaN and no-data codes such as -9999 are left out.
    thresholds : int or array, default 256
        The candidates. A count is an even grid over each frame's range, less any far outliers.
    mask : array, optional
        Binary, and broadcast to the signal. Only its foreground counts.
    axes : sequence of int, optional
        The axes of one frame, all by default. The others are batch axes.

    Returns
    -------
    array
        One for each frame; a value is detected when ``value >= threshold``. A signal that no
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
    grid, frames = checked_grid(thresholds, "thresholds"), Frames({"x": x}, mask, axes)
    found = np.empty(frames.count)

    def store(part: slice, tables: Tables) -> None:
        found[part] = kapur_thresholds(to_host(tables.tails[:, :, 0]), tables.grid_x)

    with frames.device:
        is_levels = frames.dtypes[0] == np.uint8 and np.array_equal(grid, 256)  # needs no binning
        for_each_table(frames, (grid, grid if is_levels else _ANY_VALUE), store, trim_outliers)
        return frames.thresholds(0, found)
