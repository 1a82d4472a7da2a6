"""The running top-k of a search on the CPU."""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element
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
def _offer(
    totals: Array, is_turned: bool, first: int, radix: int, skip_diagonal: bool, out: Array
) -> None:
    rows, columns = totals.shape
    for row in range(rows):
        for column in range(columns):
            query, image = (column, row) if is_turned else (row, column)
            key = element(totals, row * columns + column) * radix + first + image
            if key < element(out, query * out.shape[1]) and not (skip_diagonal and row == column):
                _replace_largest(out[query], key)


def keep_smallest(
    heaps: Array, totals: Array, first: int, radix: int, *, skip_diagonal: bool
) -> None:
    is_turned = totals.strides[0] < totals.strides[1]  # then it is read as it lies in memory
    in_order = np.ascontiguousarray(totals.T if is_turned else totals)
    _offer(in_order, is_turned, first, radix, skip_diagonal, heaps)
