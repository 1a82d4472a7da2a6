"""The running top-k of a search on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch
from gpuhaus._backend.interface import Array

_THREADS = 128  # as in top_k.cu


def keep_smallest(
    heaps: Array, totals: Array, first: int, radix: int, *, skip_diagonal: bool
) -> None:
    launch(
        *("top_k.cu", "keep_smallest", (len(heaps),), (_THREADS,)),
        *(heaps, cupy.ascontiguousarray(totals), heaps.shape[1], totals.shape[1]),
        *(np.int64(first), np.int64(radix), skip_diagonal),
    )
