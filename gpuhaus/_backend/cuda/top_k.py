"""The running top-k of a search on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch
from gpuhaus._backend.interface import Array

_THREADS = 128  # as in top_k.cu


def keep_smallest(
    heaps: Array, totals: Array, first: int, radix: int, *, skip_diagonal: bool
) -> None:
    rows, columns = totals.shape
    if totals.flags.f_contiguous:  # a tile that is offered to its columns
        values = totals.T
        strides = (1, rows)
    else:
        values = cupy.ascontiguousarray(totals)
        strides = (columns, 1)
    launch(
        *("top_k.cu", "keep_smallest", (rows,), (_THREADS,)),
        *(heaps, values, heaps.shape[1], columns),
        *map(np.int64, (*strides, first, radix)),
        skip_diagonal,
    )
