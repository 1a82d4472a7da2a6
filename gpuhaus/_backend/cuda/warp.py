"""Affine resampling, and the sums that align two images, on the GPU."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch, launch_each
from gpuhaus._backend.interface import Array


def warp(images: Array, chosen: Array, maps: Array) -> Array:
    result = cupy.empty((len(chosen), *images.shape[1:]), np.uint8)
    sizes = np.int64(result.size), *images.shape[1:]
    launch_each("warp.cu", "warp", result.size, images, chosen, maps, result, *sizes)
    return result


def alignment_sums(a: Array, b: Array) -> Array:
    sums = cupy.empty((len(a), 5, 6), np.int64)
    launch("warp.cu", "alignment_sums", (len(a),), (32, 5), a, b, sums, *a.shape[1:])
    return sums
