"""Counts of colour codes, and distances between feature vectors, on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import THREADS, c_type, launch, launch_each, template
from gpuhaus._backend.interface import COLOUR_CODES, FEATURE_LANES, Array

_QUERIES = 8  # as in colour.cu


def colour_counts(images: Array, rows: Array, columns: Array, blocks: Array, count: int) -> Array:
    counts = cupy.empty((len(images), count * COLOUR_CODES), np.uint32)
    launch(
        *("colour.cu", "colour_counts", (len(images),), (THREADS,)),
        *(images, rows, columns, blocks, counts, *images.shape[1:3], len(columns), counts.shape[1]),
    )
    return counts


def squared_distances(queries: Array, groups: Array) -> Array:
    result = cupy.empty((len(queries), len(groups) * FEATURE_LANES), queries.dtype)
    name = template("squared_distances", c_type(queries.dtype))
    launch_each(
        *("colour.cu", name, -(-len(queries) // _QUERIES) * result.shape[1]),
        *(queries, groups, result, *map(np.int64, result.shape), queries.shape[1]),
    )
    return result
