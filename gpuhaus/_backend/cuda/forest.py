"""Trees of bounding boxes on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.interface import Array, Forest, Norm
from gpuhaus._backend.ordinals import NO_VALUE

_RUN = 512  # as in forest.cu
_RANKED_VALUES = 2**26  # held at once, over all threads


def curve_keys(
    points: Array, starts: Array, units: Array, curve: tuple[Array, Array], shifts: tuple[int, int]
) -> Array:
    sets = len(starts) - 1
    axes = len(units)
    columns = points.shape[1]
    value = c_type(points.dtype)
    extremes = cupy.full((sets, axes, 2), NO_VALUE, np.int64)
    keys = cupy.empty(columns, np.int64)
    launch_each(
        *("forest.cu", template("set_extremes", value), 32 * -(-columns // _RUN)),
        *(points, starts, extremes, np.int64(columns), sets, axes),
    )
    launch_each(
        *("forest.cu", template("curve_keys", value), columns),
        *(points, starts, extremes, units, *curve, keys),
        *(np.int64(columns), sets, axes, len(curve[0]), *shifts),
    )
    return keys


def enclose(forest: Forest, level: int, count: int) -> None:
    points, boxes, starts, units = forest
    lows, highs = (points, points) if level == 1 else (boxes[0], boxes[1])
    launch_each(
        *("forest.cu", "enclose", count * len(units), lows, highs, boxes),
        *(starts[level - 1], starts[level], starts.shape[1] - 1, np.int64(count), len(units)),
        *(np.int64(lows.shape[1]), np.int64(boxes.shape[2])),
    )


def nearest(
    forest: Forest,
    pairs: Array,
    width: int,
    norm: Norm,
    rank: int,
    tags: Array | None,
    largest_only: bool,
) -> Array:
    result = cupy.empty((pairs.shape[1], width), np.float64)
    axes = len(forest.units)
    name = template("nearest", norm.name, axes if axes in (2, 3) else 0)
    rows = forest.points.shape[1], forest.boxes.shape[2], forest.starts.shape[1]
    most = result.size if rank == 1 else _RANKED_VALUES // rank
    for first in range(0, result.size, most):
        threads = min(most, result.size - first)
        ranks = cupy.empty((rank, threads), np.float64) if rank > 1 else None
        launch_each(
            *("forest.cu", name, threads, *forest, pairs, tags, ranks, result),
            *map(np.int64, (first, threads, *result.shape, *rows)),
            *(axes, rank),
        )
    return result
