"""Thresholds for each tile of an image, or each group of frames."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from gpuhaus._core import (
    AnyArray,
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    namespace,
)
from gpuhaus._core.axes import layout_of
from gpuhaus.errors import InputError
from gpuhaus.thresholding.search import threshold_mutual_information
from gpuhaus.thresholding.signals import Thresholds, checked_mask

Tile = int | Sequence[int | None]


def _tile_shape(tile: Tile, shape: Sequence[int]) -> list[int]:
    sides = zip(checks.per_axis(tile, "tile", len(shape)), shape, strict=True)
    return [
        max(whole, 1) if side is None else min(checks.whole_number(side, "tile", 1), max(whole, 1))
        for side, whole in sides
    ]


@accepts_dlpack
def threshold_tiles(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT],
    tile: Tile,
    thresholds: Any = 256,
    *,
    method: Literal["full", "simplex"] = "full",
    mask: AnyArray | None = None,
) -> Thresholds[ArrayT]:
    """Find mutual-information thresholds for each tile of two signals.

    Use it where the light or the contrast changes across a picture, or through a video.

    Parameters
    ----------
    x, y : array
        Two aligned signals of one shape, in which high values mean an event. A point that is NaN in
        either is left out of both.
    tile : int, or one int or None for each axis
        The tiles' side, in points. None is the whole axis, so ``(8, None, None)`` makes groups of
        eight frames. Tiles at the far edges may be smaller.
    thresholds : int, or a pair of ints or arrays, default 256
        The candidates for each signal: how many, or the rising values themselves, up to 4,096. A
        count gives a grid over the signal's range, as in `threshold_mutual_information`.
    method : {"full", "simplex"}, default "full"
        ``"full"`` tries every pair of candidates. ``"simplex"`` then refines the best pair by
        Nelder-Mead, between the candidates.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.

    Returns
    -------
    Thresholds
        Each number is an array with the signals' axes and one value for each tile. `per_point`
        spreads such an array over the points.

    Raises
    ------
    InputError
        If the shapes differ, or `tile` or another option is out of range.

    Examples
    --------
    >>> x = np.uint8([0, 4, 0, 4, 50, 90, 50])
    >>> threshold_tiles(x, x, 4).thresholds[0]
    array([ 1., 51.])
    """
    x = checks.numeric_array(x, "x")
    y = checks.numeric_array(y, "y")
    layout = layout_of((x.shape, y.shape), None, None)
    xp = namespace(x)
    sides = _tile_shape(tile, x.shape)
    counts = [math.ceil(whole / side) for whole, side in zip(x.shape, sides, strict=True)]
    split = [size for pair in zip(counts, sides, strict=True) for size in pair]

    def tiled(array: Array) -> Array:
        padded = xp.zeros(tuple(np.multiply(counts, sides).tolist()), array.dtype)
        padded[tuple(map(slice, x.shape))] = array
        return padded.reshape(split)

    mask = checked_mask(mask, layout)
    with Device.of(x, y, *([] if mask is None else [mask])):
        inside = tiled(xp.ones((), bool) if mask is None else mask)
        axes = range(1, 2 * x.ndim, 2)
        return threshold_mutual_information(
            tiled(x), tiled(y), thresholds, method=method, mask=inside, axes=axes
        )


@accepts_dlpack
def per_point(values: ArrayLike[ArrayT], tile: Tile, shape: Sequence[int]) -> ArrayT:
    """Repeat each tile's value over its points, to give `detect` a threshold for every point.

    Parameters
    ----------
    values : array
        One value for each tile, such as one signal's thresholds from `threshold_tiles`.
    tile : int, or one int or None for each axis
        The tiles' side, as it was given to `threshold_tiles`.
    shape : sequence of int
        The signals' shape.

    Returns
    -------
    array of that shape
        At each point, the value of its tile.

    Raises
    ------
    InputError
        If there is not one value for each tile.

    Examples
    --------
    >>> per_point([1.0, 51.0], 4, (7,))
    array([ 1.,  1.,  1.,  1., 51., 51., 51.])
    """
    values = checks.numeric_array(values, "values")
    sides = _tile_shape(tile, shape)
    expected = tuple(math.ceil(whole / side) for whole, side in zip(shape, sides, strict=True))
    if values.shape != expected:
        raise InputError(f"there are {expected} tiles, but the values have shape {values.shape}")
    with Device.of(values):
        for axis, (whole, side) in enumerate(zip(shape, sides, strict=True)):
            values = values.take(namespace(values).arange(whole) // side, axis=axis)
    return values
