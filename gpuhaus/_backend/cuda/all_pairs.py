"""One tile of the all-pairs job on the GPU: a launch for each level."""

import math
from typing import NamedTuple

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch, template
from gpuhaus._backend.cuda.planes import LANES, STRIP_PIXELS, Level, Strips
from gpuhaus._backend.interface import Array, Geometry

_TILE_PLANE_BYTES = 2**28
_LARGEST_UNROLLED_SIDE = 32
_LEAST_UNROLLED_WORK = 2**32  # pixels compared, over all levels: less does not repay compiling
_MOST_BANDS = 63  # with 993 strips, the most that a grid's second axis holds


class LaunchShape(NamedTuple):
    """The choices that bench/test_launch_shapes.py sweeps."""

    warps: int = 4  # in a block, up to 8
    block_registers: int = 80  # for the vertical window, which sets the queries in a thread
    most_queries: int = 4  # in a thread
    tile_counts: int = 2**24
    busy_warps: int = 2**13  # enough to fill a card; with fewer, images are cut into bands


LAUNCH_SHAPE = LaunchShape()


def tile_shape(geometry: Geometry, rows: int, columns: int, counts: int) -> tuple[int, int]:
    strips = Strips.of(geometry.shape, *(min(s, _LARGEST_UNROLLED_SIDE) for s in geometry.window))
    pairs = LAUNCH_SHAPE.tile_counts // counts
    images = _TILE_PLANE_BYTES // (strips.across * strips.length * STRIP_PIXELS // 8)
    side = max(1, min(math.isqrt(pairs), images) // LANES) * LANES
    if rows >= min(side, columns):
        return side, side
    return side, max(side, min(pairs // rows, images) // LANES * LANES)


def strips_kernel(geometry: Geometry, k: int, rows: int) -> tuple[str, int]:
    """The instance of `count_strips` for level k, and the queries that each thread takes."""
    tall, wide = (side - 2 * k for side in geometry.window)
    fitting = min(rows, LAUNCH_SHAPE.block_registers // (2 * tall), LAUNCH_SHAPE.most_queries)
    queries = 1 << max(fitting.bit_length() - 1, 0)
    return template("count_strips", tall, wide, queries), queries


def planes_kernel(geometry: Geometry, k: int) -> str:
    """The instance of `count_planes` for level k."""
    # The driver reserves the block's local memory for every thread that the card can hold.
    return template("count_planes", 128 if sum(geometry.reach(0, k)) < 128 else 1023)


def _first_level_on_strips(geometry: Geometry, pairs: int) -> int:
    if pairs * math.prod(geometry.shape) * geometry.depth < _LEAST_UNROLLED_WORK:
        return geometry.depth
    return max(0, -(-(max(geometry.window) - _LARGEST_UNROLLED_SIDE) // 2))


def _launch_shape(
    geometry: Geometry, query_warps: int, groups: int, strips: int
) -> tuple[tuple[int, int], tuple[int, int], int]:
    """The grid, the block, and the rows in a band."""
    height = geometry.shape[0]
    wanted = -(-LAUNCH_SHAPE.busy_warps // (query_warps * groups * strips))
    bands = max(1, min(wanted, height // (4 * geometry.window[0]), _MOST_BANDS))
    warps = min(LAUNCH_SHAPE.warps, query_warps)
    grid = -(-query_warps // warps) * groups, strips * bands
    return grid, (LANES, warps), -(-height // bands)


def count_tails(
    x: Array,
    y: Array,
    rows: int,
    geometry: Geometry,
    *,
    summed: bool,
    upper: bool,
    special: bool,
    limits: Array | None = None,
) -> Array:
    height, width = geometry.shape
    groups = len(y)
    tails = cupy.zeros((1 if summed else geometry.depth, rows, groups * LANES), np.uint64)
    # Kernels set flag k + 1 if level k is not empty. The host never waits to read it.
    alive = cupy.zeros(geometry.depth + 1, np.int32)
    alive[:1].fill(1)
    sides = [Level(x, x)] if upper else [Level(x, x), Level(y, y)]
    cut_at = _first_level_on_strips(geometry, rows * groups * LANES) if special else geometry.depth
    for k in range(geometry.depth):
        if k:
            sides = [side.grown() for side in sides]
        if k == cut_at:
            cuts = Strips.of(geometry.shape, *(side - 2 * k for side in geometry.window))
            sides = [side.cut(cuts) for side in sides]
        if k < cut_at:
            file = "pairs.cu"
            name = planes_kernel(geometry, k)
            queries = 1
            strips = -(-width // STRIP_PIXELS)
            window: tuple[int, ...] = (*geometry.reach(0, k), *geometry.reach(1, k))
        else:
            file = "strips.cu"
            name, queries = strips_kernel(geometry, k, rows)
            strips = cuts.across
            window = cuts.length, cuts.overlap
        grid, block, band_rows = _launch_shape(geometry, -(-rows // queries), groups, strips)
        launch(
            *(file, name, grid, block),
            *(sides[0].ink, sides[0].near, sides[-1].ink, sides[-1].near),
            *(tails[k % len(tails)], alive[k:], rows, groups, upper),
            *(strips, height, width, band_rows, *geometry.step, *window),
        )
    return tails.view(np.int64)
