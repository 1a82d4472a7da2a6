"""2-D Chebyshev maps of single pairs on the GPU, by bit operations."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.cuda.planes import empty_planes, grown, level_flags, pack_into
from gpuhaus._backend.interface import Array, Geometry

_FILE = "chebyshev.cu"


def chebyshev_maps(a: Array, b: Array, geometry: Geometry) -> Array:
    count, bits = len(a), geometry.depth.bit_length()
    ink = near = empty_planes((2 * count, *geometry.shape), lanes=1)
    pack_into(ink[:count], a)
    pack_into(ink[count:], b)
    size, (height, words) = ink.size // 2, ink.shape[1:3]
    total, alive = np.int64(size), level_flags(geometry.depth)
    rows, digits = cupy.empty(size, np.uint32), cupy.zeros((bits, size), np.uint32)
    for k in range(geometry.depth):
        near, flags = grown(near) if k else ink, alive[k:]
        down, across = geometry.reach(0, k), geometry.reach(1, k)
        launch_each(_FILE, "spread_apart", size, ink, near, rows, flags, total, words, *across)
        launch_each(_FILE, "raise_level", size, rows, digits, flags, total, height, words, *down, k)
    maps = cupy.empty((count, *geometry.samples), geometry.dtype)
    launch_each(
        *(_FILE, template("read_digits", c_type(maps.dtype)), maps.size),
        *(digits, maps, np.int64(maps.size), total, bits, height, words),
        *(*geometry.samples, *geometry.step),
    )
    return maps
