"""Counts of colour codes, and distances between feature vectors, on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import THREADS, launch, launch_each
from gpuhaus._backend.interface import COLOUR_CODES, FEATURE_LANES, Array

_QUERIES = 8  # as in colour.cu


def colour_counts(images: Array, rows: Array, columns: Array, blocks: Array, count: int) -> Array:
    counts = cupy.empty((len(images), count * COLOUR_CODES), np.uint32)
    launch(
        *("colour.cu", "colour_counts", (len(images),), (THREADS,)),
        *(images, rows, columns, blocks, counts, *images.shape[1:], len(columns), counts.shape[1]),
    )
    return counts


def squared_distances(queries: Array, groups: Array) -> Array:
    result = cupy.empty((len(queries), len(groups) * FEATURE_LANES), np.float64)
    launch_each(
        *("colour.cu", "squared_distances", -(-len(queries) // _QUERIES) * result.shape[1]),
        *(queries, groups, result, *map(np.int64, result.shape), queries.shape[1]),
    )
    return result
