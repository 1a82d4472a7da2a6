"""One tile of the all-pairs job on the GPU: a launch for each level."""

import math
from typing import NamedTuple

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch, template
from gpuhaus._backend.cuda.planes import empty_planes, grown, level_flags, pack_into
from gpuhaus._backend.dispatch import is_one_off
from gpuhaus._backend.interface import Array, Geometry

LANES = 32

_STRIP_PIXELS = 64
_TILE_PLANE_BYTES = 2**28
_LARGEST_UNROLLED_SIDE = 32
_LEAST_UNROLLED_WORK = 2**32  # pixels compared, over all levels: less does not repay compiling
_MOST_BANDS = 127  # with 512 strips, the most that a grid's second axis holds


class LaunchShape(NamedTuple):
    """The choices that bench/test_launch_shapes.py sweeps."""

    warps: int = 4  # in a block, up to 8
    block_registers: int = 80  # for the vertical window, which sets the queries in a thread
    tile_counts: int = 2**24
    busy_warps: int = 2**13  # enough to fill a card; with fewer, images are cut into bands


LAUNCH_SHAPE = LaunchShape()


def pack(masks: Array, geometry: Geometry) -> Array:
    planes = empty_planes(masks.shape, LANES)
    pack_into(planes, masks)
    return planes


def tile_shape(geometry: Geometry, rows: int, columns: int, counts: int) -> tuple[int, int]:
    height, width = geometry.shape
    pairs, images = (
        LAUNCH_SHAPE.tile_counts // counts,
        _TILE_PLANE_BYTES // (height * -(-width // 32) * 4),
    )
    side = max(1, min(math.isqrt(pairs), images) // LANES) * LANES
    if rows >= min(side, columns):
        return side, side
    return side, max(side, min(pairs // rows, images) // LANES * LANES)


def kernel_for(geometry: Geometry, k: int, rows: int, pairs: int) -> tuple[str, int]:
    """The instance of `count_level` for level k, and the queries that each thread takes."""
    tall, wide = (side - 2 * k for side in geometry.window)
    work = pairs * math.prod(geometry.shape) * geometry.depth
    if max(tall, wide) > _LARGEST_UNROLLED_SIDE or work < _LEAST_UNROLLED_WORK or is_one_off.get():
        # The driver reserves the block's local memory for every thread that the card can hold.
        room = 128 if sum(geometry.reach(0, k)) < 128 else 1023
        return template("count_level", room, 0, 1, False), 1
    narrow = _STRIP_PIXELS // 2 < geometry.shape[1] <= _STRIP_PIXELS
    # Two words a row, and about a third for the neighbouring strips' words.
    fitting = min(rows, LAUNCH_SHAPE.block_registers // ((2 if narrow else 3) * tall))
    queries = 4 if fitting >= 4 else 2 if fitting >= 2 else 1
    return template("count_level", tall, wide, queries, narrow), queries


def count_tails(
    x: Array,
    y: Array,
    rows: int,
    geometry: Geometry,
    *,
    summed: bool,
    upper: bool,
    limits: Array | None = None,
) -> Array:
    (height, width), groups, warps = geometry.shape, len(y), LAUNCH_SHAPE.warps
    tails = cupy.zeros((1 if summed else geometry.depth, rows, groups * LANES), np.uint64)
    alive, x_near, y_near = level_flags(geometry.depth), x, y
    strips = -(-width // _STRIP_PIXELS)
    for k in range(geometry.depth):
        if k:
            x_near = grown(x_near)
            y_near = x_near if upper else grown(y_near)
        name, queries = kernel_for(geometry, k, rows, rows * groups * LANES)
        query_warps = -(-rows // queries)
        wanted = -(-LAUNCH_SHAPE.busy_warps // (query_warps * groups * strips))
        bands = max(1, min(wanted, height // (4 * geometry.window[0]), _MOST_BANDS))
        block_warps = min(warps, query_warps)
        launch(
            *("pairs.cu", name),
            (-(-query_warps // block_warps) * groups, strips * bands),
            (LANES, block_warps),
            *(x, x_near, y, y_near, tails[k % len(tails)], alive[k:], rows, groups, upper),
            *(height, width, -(-height // bands), *geometry.step),
            *(*geometry.reach(0, k), *geometry.reach(1, k)),
        )
    return tails.view(np.int64)
