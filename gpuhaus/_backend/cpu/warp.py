"""Affine resampling, and the sums that align two images, in exact integers."""

from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import skip
from gpuhaus._backend.cpu.pointers import items
from gpuhaus._backend.interface import Array

_LEFT = np.array([0, 0, 1, 0, 1])  # the two lines of each product
_RIGHT = np.array([0, 1, 1, 2, 2])


@helper
def _blend(corners: tuple[int, int, int, int], y: int, x: int) -> int:
    down = y >> 8 & 255
    across = x >> 8 & 255
    top = (corners[0] << 8) + (corners[1] - corners[0]) * across
    bottom = (corners[2] << 8) + (corners[3] - corners[2]) * across
    return (top << 8) + (bottom - top) * down + 2**15 >> 16


@helper
def _pixel(image: Any, index: int, is_inside: bool) -> int:
    return np.int64(image[index]) if is_inside else 0  # type: ignore[return-value]


@Kernel
def _warp(images: Array, chosen: Array, maps: Array, out: Array) -> None:
    _, height, width = images.shape
    for item in range(len(out)):
        image = skip(items(images), chosen[item] * height * width)
        move = skip(items(maps), 6 * item)
        yx = move[1]
        xx = move[4]
        for row in range(height):
            y = move[2] + move[0] * row
            x = move[5] + move[3] * row
            target = skip(items(out), (item * height + row) * width)
            for column in range(width):
                top = y >> 16
                left = x >> 16
                at = top * width + left
                is_inner = np.uint64(top) < np.uint64(height - 1)
                if is_inner and np.uint64(left) < np.uint64(width - 1):
                    p = np.int64(image[at])
                    q = np.int64(image[at + 1])
                    r = np.int64(image[at + width])
                    s = np.int64(image[at + width + 1])
                else:
                    upper = 0 <= top < height
                    lower = -1 <= top < height - 1
                    first = 0 <= left < width
                    second = -1 <= left < width - 1
                    p = _pixel(image, at, upper and first)
                    q = _pixel(image, at + 1, upper and second)
                    r = _pixel(image, at + width, lower and first)
                    s = _pixel(image, at + width + 1, lower and second)
                target[column] = _blend((p, q, r, s), y, x)
                y = y + yx
                x = x + xx


def warp(images: Array, chosen: Array, maps: Array) -> Array:
    result = np.empty((len(chosen), *images.shape[1:]), np.uint8)
    _warp(images, chosen, maps, result)
    return result


@Kernel
def _alignment_sums(a: Array, b: Array, scratch: Array, out: Array) -> None:
    count, height, width = a.shape
    inner = width - 2
    whole = np.int32
    lines = items(scratch)  # the slope down, the slope across, and the difference
    for item in range(count):
        for row in range(1, height - 1):
            start = (item * height + row) * width + 1
            p = skip(items(a), start)
            q = skip(items(b), start)
            for line in range(2):
                step = 1 if line else width
                for i in range(inner):
                    after = whole(p[i + step]) + q[i + step]
                    lines[line * width + i] = after - p[i - step] - q[i - step]
            for i in range(inner):
                lines[2 * width + i] = whole(p[i]) - q[i]
            y = row - height // 2
            for product in range(len(_LEFT)):
                first = skip(lines, _LEFT[product] * width)
                second = skip(lines, _RIGHT[product] * width)
                plain = by_x = by_xx = np.int64(0)
                for i in range(inner):
                    value = np.int64(whole(first[i] * second[i]))
                    x = whole(i + 1 - width // 2)
                    plain += value
                    by_x += value * x
                    by_xx += value * whole(x * x)
                terms = y * y * plain, y * by_x, y * plain, by_xx, by_x, plain
                for moment in range(6):
                    items(out)[(item * 5 + product) * 6 + moment] += terms[moment]


def alignment_sums(a: Array, b: Array) -> Array:
    sums = np.zeros((len(a), 5, 6), np.int64)
    _alignment_sums(a, b, np.empty((3, a.shape[2]), np.int32), sums)
    return sums
