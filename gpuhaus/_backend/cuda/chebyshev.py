"""2-D Chebyshev maps on the GPU: one launch, or two for a large window."""

import functools
from typing import NamedTuple

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import THREADS, c_type, launch, template
from gpuhaus._backend.interface import Array, Geometry

_FILE = "chebyshev.cu"
_LARGEST_TILED_WINDOW = 65  # past it, a tile would be nearly all margin
_SHARED_BYTES = 48 * 1024  # what every card gives a block unasked
_TILE_WORDS = 8
_TILE_THREADS = 512  # the most, as in chebyshev.cu
_BUSY_TILES = 256  # enough to fill a card; a smaller job gets shorter tiles
_SEGMENT = 2048  # as in chebyshev.cu


class _TileLaunch(NamedTuple):
    grid: tuple[int]
    block: tuple[int]
    shared_bytes: int
    numbers: tuple[np.generic, ...]


@functools.lru_cache(maxsize=256)  # for a small map this takes as long as the kernel
def _tile_launch(geometry: Geometry, count: int) -> _TileLaunch:
    height, width = geometry.shape
    tall, wide = geometry.window
    margin = -(-(wide // 2) // 16) * 16
    across = -(-width // (32 * _TILE_WORDS - 2 * margin))
    columns = -(-width // across) + 2 * margin
    words = -(-columns // 32)

    margin_bytes = 4 * words * 7 * (tall - 1)
    row_bytes = 4 * words * (8 + geometry.depth.bit_length())
    most_rows = (_SHARED_BYTES - margin_bytes) // row_bytes
    busy_rows = max(count * across * height // _BUSY_TILES, tall, 16)
    down = -(-height // min(most_rows, busy_rows))
    rows = -(-height // down)

    cells = (rows + tall - 1) * words
    turns = -(-cells // _TILE_THREADS)
    sizes = height, width, tall, wide, *geometry.step, rows, words, margin
    return _TileLaunch(
        grid=(count * across * -(-height // rows),),
        block=(-(-cells // (32 * turns)) * 32,),
        shared_bytes=margin_bytes + rows * row_bytes,
        numbers=(np.int64(count * height * width), *map(np.int32, sizes)),
    )


def chebyshev_maps(a: Array, b: Array, geometry: Geometry) -> Array:
    count = len(a)
    maps = cupy.empty((count, *geometry.samples), geometry.dtype)
    if max(geometry.window) <= _LARGEST_TILED_WINDOW:
        grid, block, shared_bytes, numbers = _tile_launch(geometry, count)
        launch(_FILE, "map_tiles", grid, block, a, b, maps, *numbers, shared_bytes=shared_bytes)
        return maps

    height, width = geometry.shape
    segments = count * -(-width // _SEGMENT)
    block = (min(-(-width // 32) * 32, THREADS),)
    distances = cupy.empty(a.shape, np.uint16)
    launch(
        *(_FILE, "distances_apart", (segments * height,), block),
        *(a, b, distances, height, width, geometry.depth),
    )
    launch(
        *(_FILE, template("fold_windows", c_type(maps.dtype))),
        *((segments * geometry.samples[0],), block),
        *(distances, maps, height, width, *geometry.window, *geometry.step),
    )
    return maps
