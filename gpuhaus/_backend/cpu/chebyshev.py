"""2-D Chebyshev maps of single pairs on the CPU, by bit operations.

A patch of each image is cut into 8 horizontal strips, each with the window's margin, and packed
into one flat plane: bit b of a byte is a pixel of strip b. So neighbours need no shifts.

A dilation ORs a plane with itself at forward offsets, so it also moves the origin, and what wraps
round a row lands in the margin. After k dilations by 3x3 and one by the window shrunk by k, the
origin has moved by the same amount for every k.
"""

import functools
from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import LANES, any_set, load, pointer, skip, splat, store
from gpuhaus._backend.cpu.pointers import items
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each

_STRIPS = 8
_PATCH_SHAPE = (512, 1024)
_PIXELS_PER_TASK = 2**19
# The planes of the scratch array. The bits of the map's values follow them.
_INK_A, _INK_B, _FAR_A, _FAR_B, _APART, _FIRST_BIT = range(6)


@helper
def _dilate(plane: Any, size: int, pitch: int, tall: int, wide: int) -> None:
    """Dilate in place, down and then across, in passes that each reach four times as far."""
    for axis in range(2):
        side = wide if axis else tall
        stride = 1 if axis else pitch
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
    for i in range(0, size - 2 * stride, LANES):
        store(plane, i, load(plane, i) & load(plane, i + stride) & load(plane, i + 2 * stride))


@helper
def _count_levels(planes: Any, spacing: int, size: int, pitch: int, tall: int, wide: int) -> int:
    """Turn the two ink planes into the map's bit planes, and return how many of those there are."""
    ink_a = skip(planes, _INK_A * spacing)
    ink_b = skip(planes, _INK_B * spacing)
    far_a = skip(planes, _FAR_A * spacing)
    far_b = skip(planes, _FAR_B * spacing)
    apart = skip(planes, _APART * spacing)
    bits = 0
    for i in range(0, size, LANES):
        store(far_a, i, load(ink_a, i) ^ splat(255))
        store(far_b, i, load(ink_b, i) ^ splat(255))
    for k in range((min(tall, wide) + 1) // 2):
        if k:
            for turn in range(4):  # down and across, for each image
                _erode(far_b if turn >> 1 else far_a, size, 1 if turn & 1 else pitch)
            size -= 2 * pitch + 2
            ink_a = skip(ink_a, pitch + 1)
            ink_b = skip(ink_b, pitch + 1)
        found = splat(0)
        for i in range(0, size, LANES):
            differing = (load(ink_a, i) & load(far_b, i)) | (load(ink_b, i) & load(far_a, i))
            store(apart, i, differing)
            found |= differing
        if not any_set(found):
            break
        _dilate(apart, size, pitch, tall - 2 * k, wide - 2 * k)
        # Where the map exceeds k its value goes from k to k + 1: flip the bits that differ.
        bit = 0
        while (k ^ (k + 1)) >> bit:
            plane = skip(planes, (_FIRST_BIT + bit) * spacing)
            kept = splat(255 if bit < bits else 0)
            for i in range(0, size - (tall - 2 * k - 1) * pitch, LANES):
                store(plane, i, (load(plane, i) & kept) ^ load(apart, i))
            bit += 1
        bits = max(bits, bit)
    return bits


@helper
def _mark(source: Any, step: int, tested: int, value: int, count: int, out: Any) -> None:
    """OR a value into `out` wherever every `step`-th byte of the source has a tested bit."""
    if step == 1:  # apart, so that it vectorises
        for x in range(count):
            out[x] |= value if np.uint8(source[x] & tested) else 0
    else:
        for x in range(count):
            out[x] |= value if source[x * step] & tested else 0


@Kernel
def _map_patch(a: Array, b: Array, patch: tuple[int, ...], scratch: Array, out: Array) -> None:
    """Memory is reached by pointers, since slices take several times as long to compile."""
    top, bottom, left, right, tall, wide, step_down, step_across = patch
    count, height, width = a.shape
    strip_height = (bottom - top + _STRIPS - 1) // _STRIPS
    rows = strip_height + tall - 1
    pitch = right - left + wide - 1
    origin = left - wide // 2
    first = max(origin, 0)
    columns = min(origin + pitch, width) - first
    first_sample = -(-left // step_across)
    samples = -(-right // step_across) - first_sample
    planes = pointer(scratch)
    plane_bytes = scratch.shape[1]

    for image in range(count):
        for i in range(2 * plane_bytes):
            planes[i] = 0
        for side in range(2):
            pixels = skip(pointer(b) if side else pointer(a), image * height * width + first)
            for row in range(rows):
                target = skip(planes, side * plane_bytes + row * pitch + first - origin)
                for strip in range(_STRIPS):
                    y = top - tall // 2 + row + strip * strip_height
                    if 0 <= y < height:
                        _mark(skip(pixels, y * width), 1, 255, 1 << strip, columns, target)
        bits = _count_levels(planes, plane_bytes, rows * pitch, pitch, tall, wide)
        for y in range(-(-top // step_down), -(-bottom // step_down)):
            strip, row = divmod(y * step_down - top, strip_height)
            line = skip(items(out), (image * out.shape[1] + y) * out.shape[2] + first_sample)
            for x in range(samples):
                line[x] = 0
            for bit in range(bits):
                start = (_FIRST_BIT + bit) * plane_bytes + row * pitch - left
                source = skip(planes, start + first_sample * step_across)
                _mark(source, step_across, 1 << strip, 1 << bit, samples, line)


@functools.lru_cache(maxsize=64)
def _plan(geometry: Geometry) -> tuple[list[tuple[int, ...]], tuple[int, int], int]:
    """The patches of an image, the shape of their scratch array, and the images in a task."""
    height, width = geometry.shape
    tall, wide = geometry.window
    rows = min(height, max(_PATCH_SHAPE[0], 2 * _STRIPS * tall))
    columns = min(width, max(_PATCH_SHAPE[1], 4 * wide))
    patches = [
        (top, min(top + rows, height), left, min(left + columns, width), tall, wide, *geometry.step)
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
    plane_bytes = (-(-rows // _STRIPS) + tall - 1) * (columns + wide - 1)
    plane_bytes += -plane_bytes % LANES + LANES  # loops run on to the end of a vector
    scratch_shape = _FIRST_BIT + geometry.depth.bit_length(), plane_bytes
    return patches, scratch_shape, max(1, _PIXELS_PER_TASK // (height * width))


def chebyshev_maps(a: Array, b: Array, geometry: Geometry) -> Array:
    patches, scratch_shape, batch = _plan(geometry)
    maps = np.empty((len(a), *geometry.samples), geometry.dtype)

    def map_patch(task: int) -> None:
        first = task // len(patches) * batch
        patch = patches[task % len(patches)]
        part = slice(first, first + batch)
        scratch = np.empty(scratch_shape, np.uint8)
        _map_patch(a[part], b[part], patch, scratch, maps[part])

    for_each(map_patch, range(-(-len(a) // batch) * len(patches)))
    return maps
