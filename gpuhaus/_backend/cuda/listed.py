"""The maps' counts for listed pairs on the GPU: a block for each pair."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import THREADS, launch
from gpuhaus._backend.interface import Array, Geometry

_PLANES = 4  # as in listed.cu
_MOST_SHARED_BYTES = 47 * 2**10
_MOST_SCRATCH_BYTES = 2**28
_MOST_BLOCKS = 2**20


def listed_tails(x: Array, y: Array, listed: Array, geometry: Geometry, *, summed: bool) -> Array:
    _, words, height = x.shape
    size = words * height
    tails = cupy.zeros((1 if summed else geometry.depth, *listed.shape), np.uint64)
    block_bytes = _PLANES * 8 * size
    is_shared = block_bytes <= _MOST_SHARED_BYTES
    most = _MOST_BLOCKS if is_shared else max(1, _MOST_SCRATCH_BYTES // block_bytes)
    blocks = min(listed.size, most)
    scratch = cupy.empty(1 if is_shared else blocks * _PLANES * size, np.uint64)
    launch(
        *("listed.cu", "count_listed", (blocks,), (min(size + -size % 32, THREADS),)),
        *(x, y, listed, cupy.asarray(geometry.sampled_words), scratch, tails),
        *(np.int64(listed.size), listed.shape[1], words, *geometry.shape, *geometry.window),
        *(geometry.step[0], summed, is_shared),
        shared_bytes=block_bytes if is_shared else 0,
    )
    return tails.view(np.int64)
