"""The mutual-information surface, and counts at one set of thresholds, on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.interface import Array

_FILE = "information.cu"
_POINTS_PER_THREAD = 16


def information_surfaces(tails: Array) -> Array:
    frames, rows, columns = tails.shape
    surfaces = cupy.empty((frames, rows - 1, columns - 1), np.float64)
    size = surfaces.size
    launch_each(
        _FILE, "information_surfaces", size, tails, surfaces, np.int64(size), rows - 1, columns - 1
    )
    return surfaces


def count_patterns(points: Array, thresholds: Array) -> Array:
    signals, size = points.shape
    counts = cupy.zeros(2**signals, np.uint64)
    name = template("count_patterns", c_type(points.dtype))
    threads = -(-size // _POINTS_PER_THREAD)
    launch_each(
        _FILE, name, threads, points, cupy.asarray(thresholds), counts, signals, np.int64(size)
    )
    return counts.get().view(np.int64)
