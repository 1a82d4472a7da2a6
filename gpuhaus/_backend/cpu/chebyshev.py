"""2-D Chebyshev maps of single pairs on the CPU, by bit operations.

A patch of each image is packed as 8 strips (see `packing`), each with the window's margin, into one
flat plane. A dilation ORs a plane with itself at forward offsets, so it also moves the origin, and
what wraps round a row lands in the margin. After k dilations by 3x3 and one by the window shrunk by
k, the origin has moved by the same amount for every k.
"""

import functools
from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import LANES, any_set, load, pointer, skip, splat, store
from gpuhaus._backend.cpu.packing import STRIPS, pack_row
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each

_PATCH_SHAPE = (512, 1024)
_PIXELS_PER_TASK = 2**19
# The planes of the scratch array. The bits of the map's values follow them.
_INK_A, _INK_B, _FAR_A, _FAR_B, _APART, _FIRST_BIT = range(6)


@helper
def _dilate(plane: Any, size: int, side: int, stride: int) -> None:
    """Dilate along one axis in place, in passes that each reach four times as far."""
    covered = 1
    while covered < side:
        farthest = min(3 * covered, side - covered)
        second = skip(plane, min(covered, farthest) * stride)
        third = skip(plane, min(2 * covered, farthest) * stride)
        fourth = skip(plane, farthest * stride)
        size -= farthest * stride
        for i in range(0, size, LANES):
            store(plane, i, load(plane, i) | load(second, i) | load(third, i) | load(fourth, i))
        covered += farthest


@helper
def _erode(plane: Any, size: int, stride: int) -> None:
    second, third = skip(plane, stride), skip(plane, 2 * stride)
    for i in range(0, size - 2 * stride, LANES):
        store(plane, i, load(plane, i) & load(second, i) & load(third, i))


@helper
def _count_levels(scratch: Array, size: int, pitch: int, tall: int, wide: int) -> int:
    """Turn the two ink planes into the map's bit planes, and return how many of those there are."""
    ink_a, ink_b = pointer(scratch[_INK_A]), pointer(scratch[_INK_B])
    far_a, far_b = pointer(scratch[_FAR_A]), pointer(scratch[_FAR_B])
    apart, bits = pointer(scratch[_APART]), 0
    for i in range(0, size, LANES):
        store(far_a, i, load(ink_a, i) ^ splat(255))
        store(far_b, i, load(ink_b, i) ^ splat(255))
    for k in range((min(tall, wide) + 1) // 2):
        if k:
            for stride in (pitch, 1):
                _erode(far_a, size, stride)
                _erode(far_b, size, stride)
                size -= 2 * stride
            ink_a, ink_b = skip(ink_a, pitch + 1), skip(ink_b, pitch + 1)
        found = splat(0)
        for i in range(0, size, LANES):
            differing = (load(ink_a, i) & load(far_b, i)) | (load(ink_b, i) & load(far_a, i))
            store(apart, i, differing)
            found |= differing
        if not any_set(found):
            break
        _dilate(apart, size, tall - 2 * k, pitch)
        remaining = size - (tall - 2 * k - 1) * pitch
        _dilate(apart, remaining, wide - 2 * k, 1)
        # Where the map exceeds k its value goes from k to k + 1: flip the bits that differ.
        bit = 0
        while (k ^ (k + 1)) >> bit:
            plane, kept = pointer(scratch[_FIRST_BIT + bit]), splat(255 if bit < bits else 0)
            for i in range(0, remaining, LANES):
                store(plane, i, (load(plane, i) & kept) ^ load(apart, i))
            bit += 1
        bits = max(bits, bit)
    return bits


@helper
def _add_bit(source: Array, step: int, strip_bit: int, value: int, out: Array) -> None:
    if step == 1:  # apart, so that it vectorises
        for x in range(len(out)):
            out[x] |= value if np.uint8(source[x] & strip_bit) else 0
    else:
        for x in range(len(out)):
            out[x] |= value if source[np.uintp(x * step)] & strip_bit else 0


@Kernel
def _map_patch(
    a: Array,
    b: Array,
    patch: tuple[int, int, int, int],
    window: tuple[int, int],
    step: tuple[int, int],
    scratch: Array,
    out: Array,
) -> None:
    (top, bottom, left, right), (tall, wide) = patch, window
    strip_height = -((top - bottom) // STRIPS)
    rows, pitch = strip_height + tall - 1, right - left + wide - 1
    origin = left - wide // 2
    first, last = max(origin, 0), min(origin + pitch, a.shape[2])
    first_sample, last_sample = -(-left // step[1]), -(-right // step[1])

    for image in range(len(a)):
        for mask, plane in ((a[image], scratch[_INK_A]), (b[image], scratch[_INK_B])):
            for i in range(len(plane)):
                plane[i] = 0
            for row in range(rows):
                inside = plane[row * pitch + first - origin : row * pitch + last - origin]
                pack_row(mask, top - tall // 2 + row, strip_height, first, inside)
        bits = _count_levels(scratch, rows * pitch, pitch, tall, wide)
        for y in range(-(-top // step[0]), -(-bottom // step[0])):
            strip, row = divmod(y * step[0] - top, strip_height)
            target = out[image, y, first_sample:last_sample]
            for x in range(len(target)):
                target[x] = 0
            for bit in range(bits):
                source = scratch[_FIRST_BIT + bit, row * pitch + first_sample * step[1] - left :]
                _add_bit(source, step[1], np.uint8(1 << strip), 1 << bit, target)


@functools.lru_cache(maxsize=64)
def _plan(geometry: Geometry) -> tuple[list[tuple[int, int, int, int]], tuple[int, int], int]:
    """The patches of an image, the shape of their scratch array, and the images in a task."""
    (height, width), (tall, wide) = geometry.shape, geometry.window
    rows = min(height, max(_PATCH_SHAPE[0], 2 * STRIPS * tall))
    columns = min(width, max(_PATCH_SHAPE[1], 4 * wide))
    patches = [
        (top, min(top + rows, height), left, min(left + columns, width))
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
    plane_bytes = (-(-rows // STRIPS) + tall - 1) * (columns + wide - 1)
    plane_bytes += -plane_bytes % LANES + LANES  # loops run on to the end of a vector
    scratch_shape = _FIRST_BIT + geometry.depth.bit_length(), plane_bytes
    return patches, scratch_shape, max(1, _PIXELS_PER_TASK // (height * width))


def chebyshev_maps(a: Array, b: Array, geometry: Geometry) -> Array:
    patches, scratch_shape, batch = _plan(geometry)
    maps = np.empty((len(a), *geometry.samples), geometry.dtype)

    def map_patch(task: int) -> None:
        first, patch = task // len(patches) * batch, patches[task % len(patches)]
        part, scratch = slice(first, first + batch), np.empty(scratch_shape, np.uint8)
        _map_patch(a[part], b[part], patch, geometry.window, geometry.step, scratch, maps[part])

    for_each(map_patch, range(-(-len(a) // batch) * len(patches)))
    return maps
