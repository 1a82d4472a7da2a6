"""The exact distance transform on the GPU."""

import math

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.interface import Array, Norm

_BRANCHES = 8  # as in transform.cu
_PARTS = 8  # threads that share a long search
_BUSY_THREADS = 2**18  # enough to fill a card


def distance_transform(
    masks: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype
) -> Array:
    values = masks
    for axis, unit in enumerate(units, 1):
        length, inner = masks.shape[axis], math.prod(masks.shape[axis + 1 :])
        lines, widest = masks.size // length, 1
        while widest * _BRANCHES * 2 < length:
            widest *= _BRANCHES
        anchors = cupy.empty(lines * (-(-(length - 1) // _BRANCHES) + 1), np.uint16)
        out, stride = cupy.empty(masks.shape, dtype), widest
        types = c_type(values.dtype), c_type(dtype), norm.name
        while stride:
            threads = lines * (-(-(length - 1) // stride) + 1)
            parts = _PARTS if stride > _BRANCHES and threads < _BUSY_THREADS else 1
            launch_each(
                *("transform.cu", template("best_sites", *types, parts), threads * parts),
                *(values, anchors, out, np.int64(threads)),
                *(length, np.int64(inner), stride, widest, dtype.type(unit), axis == len(units)),
            )
            stride //= _BRANCHES
        values = out
    return values


def fold_rows(table: Array, rows: Array, spans: Array, largest: bool) -> Array:
    result = cupy.empty((spans.shape[1], table.shape[1]), np.float64)
    sizes = map(np.int64, result.shape)
    launch_each(
        "transform.cu", "fold_rows", result.size, table, rows, spans, result, *sizes, largest
    )
    return result
