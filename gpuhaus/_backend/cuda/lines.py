"""One-dimensional window passes on the GPU, along any axis."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.interface import Array, Fold, Geometry


def fold_lines(values: Array, costs: Array, before: int, fold: Fold) -> Array:
    result = cupy.empty(values.shape, values.dtype)
    (_, length, inner) = values.shape
    launch_each(
        *("lines.cu", template("fold_lines", c_type(values.dtype), fold.name), values.size),
        *(values, cupy.asarray(costs), result),
        *(np.int64(values.size), length, np.int64(inner), len(costs), before),
    )
    return result


def difference_counts(a: Array, b: Array, geometry: Geometry, dtype: np.dtype) -> Array:
    counts = ((a != 0) != (b != 0)).astype(dtype)
    for axis, lines in enumerate((a.shape, (-1, a.shape[2], 1))):
        before, after = geometry.reach(axis, 0)
        counts = fold_lines(
            counts.reshape(lines), np.ones(before + 1 + after, dtype), before, Fold.SUM
        )
    return counts.reshape(a.shape)
