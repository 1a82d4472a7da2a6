"""The running top-k of a search on the CPU."""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.interface import Array


@helper
def _replace_largest(heap: Array, key: int) -> None:
    parent = 0
    while 2 * parent + 1 < len(heap):
        child = 2 * parent + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= key:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = key


@Kernel
def _offer(totals: Array, first: int, radix: int, skip_diagonal: bool, out: Array) -> None:
    for i in range(len(out)):
        heap, row = out[i], totals[i]
        for j in range(len(row)):
            key = row[j] * radix + first + j
            if key < heap[0] and not (skip_diagonal and i == j):
                _replace_largest(heap, key)


def keep_smallest(
    heaps: Array, totals: Array, first: int, radix: int, *, skip_diagonal: bool
) -> None:
    _offer(np.ascontiguousarray(totals), first, radix, skip_diagonal, heaps)
