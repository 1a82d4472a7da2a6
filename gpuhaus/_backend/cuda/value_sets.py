"""Hausdorff distances between sets of numbers, on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch_each
from gpuhaus._backend.interface import Array, ValueSets


def value_set_distances(a: ValueSets, b: ValueSets, weights: Array) -> Array:
    result = cupy.empty((len(a.starts) - 1, len(b.starts) - 1), np.float64)
    launch_each(
        *("value_sets.cu", "value_set_distances", result.size, *a, *b, weights, result),
        *(*map(np.int64, result.shape), len(weights)),
    )
    return result
