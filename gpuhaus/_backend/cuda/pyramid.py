"""The median pyramid's step and details on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import THREADS, c_type, is_aligned, launch, template
from gpuhaus._backend.interface import Array, detail_dtype


def _halve(images: Array, rule: str, planes: int, dtype: np.dtype) -> Array:
    count, height, width = images.shape
    result = cupy.empty((planes, count, (height + 1) // 2, (width + 1) // 2), dtype)
    whole = is_aligned(images, width * images.itemsize)
    blocks_each = 8 // images.itemsize if whole else min(2, 8 // images.itemsize)
    rows = count * result.shape[2]
    threads = -(-result.shape[3] // blocks_each)
    across = min(1 << (threads - 1).bit_length(), 32)
    down = THREADS // across
    launch(
        *("pyramid.cu", template("halve", c_type(images.dtype), rule, blocks_each, whole)),
        *((-(-rows // down), -(-threads // across)), (across, down)),
        *(images, result, np.int64(rows), height, width),
    )
    return result


def median_step(images: Array) -> Array:
    rule = template("Median", c_type(images.dtype), images.dtype.kind == "b")
    return _halve(images, rule, 1, images.dtype)[0]


def median_details(images: Array) -> Array:
    dtype = detail_dtype(images.dtype)
    rule = template("Details", c_type(images.dtype), c_type(dtype), dtype.kind == "b")
    return _halve(images, rule, 3, dtype)
