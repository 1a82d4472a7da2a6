"""Bit planes on the GPU: uint32 (groups, height, words, lanes), as kernels/bits.cuh describes."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import is_aligned, launch_each
from gpuhaus._backend.interface import Array


def empty_planes(shape: tuple[int, ...], lanes: int) -> Array:
    """Room for masks of shape (count, height, width)."""
    count, height, width = shape
    return cupy.empty((-(-count // lanes), height, -(-width // 32), lanes), np.uint32)


def pack_into(planes: Array, masks: Array) -> None:
    """Fill planes from masks."""
    count, height, width = masks.shape
    sizes = np.int64(planes.size), np.int64(count), height, width, planes.shape[3]
    launch_each("planes.cu", "pack", planes.size, masks, planes, *sizes, is_aligned(masks, width))


def grown(planes: Array) -> Array:
    """The planes dilated by a 3x3 box."""
    result, size = cupy.empty(planes.shape, np.uint32), planes.size
    launch_each("planes.cu", "grow", size, planes, result, np.int64(size), *planes.shape[1:])
    return result


def level_flags(depth: int) -> Array:
    """Flag k + 1 is for kernels to set if level k is not empty; the host never waits to read it."""
    flags = cupy.zeros(depth + 1, np.int32)
    flags[:1].fill(1)
    return flags
