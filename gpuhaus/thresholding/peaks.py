"""The surface's local maxima, and the rejection of those that come from noise."""

from typing import Any

import numpy as np

from gpuhaus._core import (
    AnyArray,
    ArrayLike,
    Device,
    ScoreT,
    accepts_dlpack,
    checks,
    namespace,
    to_host,
)
from gpuhaus.errors import InputError
from gpuhaus.thresholding.counts import TIE, checked_grids
from gpuhaus.thresholding.grids import tables_of
from gpuhaus.thresholding.signals import Frames, Thresholds, detect, points_that_count, quality


def _local_maxima(surface: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first point of each plateau that is higher than all round it, highest first."""
    from scipy import ndimage

    level = surface == ndimage.maximum_filter(surface, 3, mode="nearest")
    plateaus, _ = ndimage.label(level & (surface > TIE), np.ones((3, 3)))
    # A shoulder is level inside, but runs on at the same height to points that are not.
    shoulders = ndimage.maximum_filter(np.where(level, 0, surface), 3, mode="nearest") == surface
    labels, firsts = np.unique(plateaus, return_index=True)
    firsts = firsts[(labels > 0) & ~np.isin(labels, plateaus[shoulders])]
    order = np.argsort(-np.round(surface.ravel()[firsts] / TIE), kind="stable")
    return np.unravel_index(firsts[order], surface.shape)


def _peaks(frames: Frames, thresholds: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's thresholds, information and quality, and the larger share that it detects."""
    tables = tables_of(
        frames.device.backend, frames.pair(slice(1)), checked_grids(thresholds), frames.dtypes
    )
    surface = to_host(frames.device.backend.information_surfaces(tables.tails)[0])
    i, j = _local_maxima(surface)
    tails = to_host(tables.tails[0])
    scores = surface[i, j], quality(surface[i, j], tails[i + 1, j + 1], tails[0, 0])
    rows = np.stack([tables.grid_x[0, i], tables.grid_y[0, j], *scores], axis=1)
    return rows, np.maximum(tails[i + 1, 0], tails[0, j + 1]) / max(tails[0, 0], 1)


@accepts_dlpack
def surface_peaks(
    x: ArrayLike[ScoreT],
    y: ArrayLike[ScoreT],
    thresholds: Any = 256,
    *,
    mask: AnyArray | None = None,
) -> list[Thresholds[ScoreT]]:
    """List every local maximum of two signals' mutual-information surface.

    A lower peak can be the right one where the signals share some of their noise.

    Parameters
    ----------
    x, y : array
        Two aligned signals of one shape, in which high values mean an event. A point that is NaN in
        either is left out of both.
    thresholds : int, or a pair of ints or arrays, default 256
        The candidates for each signal: how many, or the rising values themselves, up to 4,096. A
        count gives a grid over the signal's range, as in `threshold_mutual_information`.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.

    Returns
    -------
    list of Thresholds
        The peaks above 0, highest first. A plateau counts once, at its first pair of thresholds.

    Raises
    ------
    InputError
        If the shapes differ, the candidates do not rise, or a signal holds integers past 2^53.

    Examples
    --------
    >>> x = np.uint8([1, 1, 9, 9])
    >>> [float(peak.thresholds[0]) for peak in surface_peaks(x, x)]
    [2.0]
    """
    frames = Frames({"x": x, "y": y}, mask, None)
    with frames.device:
        return [frames.result(row[None]) for row in _peaks(frames, thresholds)[0]]


@accepts_dlpack
def euler_number(mask: AnyArray) -> int:
    """Count a mask's regions, less its holes.

    Pixels that touch at a corner belong to one region.

    Parameters
    ----------
    mask : array
        A 2-D binary image.

    Returns
    -------
    int
        The Euler number. It is far from 0 for a mask that is full of specks, or of holes.

    Raises
    ------
    InputError
        If the mask is not binary, or not 2-D.

    Examples
    --------
    >>> euler_number([[1, 1, 1, 0, 1], [1, 0, 1, 0, 0], [1, 1, 1, 0, 1]])
    2
    """
    mask = checks.numeric_array(mask, "mask")
    if mask.ndim != 2:
        raise InputError(f"the Euler number needs a 2-D mask, not shape {mask.shape}")
    checks.check_binary(mask, "mask")
    with Device.of(mask):
        xp = namespace(mask)
        padded = xp.zeros((mask.shape[0] + 2, mask.shape[1] + 2), bool)
        padded[1:-1, 1:-1] = checks.as_mask(mask) != 0
        # Pixels as closed squares: corners, less edges, plus faces.
        across = padded[:, 1:] | padded[:, :-1]
        down = padded[1:] | padded[:-1]
        corners, *edges, faces = (
            int(xp.count_nonzero(part)) for part in (across[1:] | across[:-1], across, down, padded)
        )
    return corners - sum(edges) + faces


@accepts_dlpack
def first_clean_peak(
    x: ArrayLike[ScoreT],
    y: ArrayLike[ScoreT],
    thresholds: Any = 256,
    *,
    most_euler: int = 20,
    most_share: float = 0.1,
    mask: AnyArray | None = None,
) -> Thresholds[ScoreT] | None:
    """Find the highest of the `surface_peaks` at which neither detection map looks like noise.

    Two signals from one sensor share their noise, which makes peaks of its own. Such a peak is
    known by the many specks or holes in its maps.

    Parameters
    ----------
    x, y : array
        Two aligned 2-D signals of one shape, in which high values mean an event. A point that is
        NaN in either is left out of both.
    thresholds : int, or a pair of ints or arrays, default 256
        The candidates for each signal: how many, or the rising values themselves, up to 4,096. A
        count gives a grid over the signal's range, as in `threshold_mutual_information`.
    most_euler : int, default 20
        A map is noise if its `euler_number` is further from 0 than this.
    most_share : float, default 0.1
        A map is also noise if it detects more than this share of the points. Near one half, specks
        and holes cancel in the Euler number.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.

    Returns
    -------
    Thresholds or None
        The peak, or None if every peak is noise.

    Raises
    ------
    InputError
        If the signals are not 2-D or differ in shape, or an option is out of range.

    Examples
    --------
    >>> x = np.zeros((10, 10), np.uint8)
    >>> x[2:4, 2:4] = 9
    >>> [float(threshold) for threshold in first_clean_peak(x, x).thresholds]
    [1.0, 1.0]
    """
    most_euler = checks.whole_number(most_euler, "most_euler", 0)
    most_share = checks.fraction(most_share, "most_share")
    frames = Frames({"x": x, "y": y}, mask, None)
    if len(frames.layout.shape) != 2:
        raise InputError(f"the Euler number needs 2-D signals, not shape {frames.layout.shape}")
    with frames.device:
        rows, shares = _peaks(frames, thresholds)
        signals = frames.pair(slice(1))
        kept = points_that_count(signals[:2], signals.mask)
        for row in rows[shares <= most_share]:
            maps = (
                detect(signal, threshold) & kept
                for signal, threshold in zip(signals[:2], row, strict=False)
            )
            if all(
                abs(euler_number(each.reshape(frames.layout.shape))) <= most_euler for each in maps
            ):
                return frames.result(row[None])
    return None
