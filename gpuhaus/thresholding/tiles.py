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
    """`threshold_mutual_information` in each tile of the signals.

    `tile` is one side, or one for each axis, where None is the whole axis: ``(8, None, None)`` is
    groups of eight frames. Tiles at the far edges may be smaller. Each field of the result has the
    signals' axes, with one value a tile; `per_point` spreads it over the points.

    Examples
    --------
    >>> x = np.uint8([0, 4, 0, 4, 50, 90, 50])
    >>> per_point(threshold_tiles(x, x, 4).thresholds[0], 4, x.shape)
    array([ 1.,  1.,  1.,  1., 51., 51., 51.])
    """
    x, y = checks.numeric_array(x, "x"), checks.numeric_array(y, "y")
    layout, xp = layout_of((x.shape, y.shape), None, None), namespace(x)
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
    """One value for each tile, repeated over the points of signals of this shape."""
    values, sides = checks.numeric_array(values, "values"), _tile_shape(tile, shape)
    expected = tuple(math.ceil(whole / side) for whole, side in zip(shape, sides, strict=True))
    if values.shape != expected:
        raise InputError(f"there are {expected} tiles, but the values have shape {values.shape}")
    with Device.of(values):
        for axis, (whole, side) in enumerate(zip(shape, sides, strict=True)):
            values = values.take(namespace(values).arange(whole) // side, axis=axis)
    return values
