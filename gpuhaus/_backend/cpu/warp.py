"""Affine resampling, and the sums that align two images, in exact integers."""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element
from gpuhaus._backend.interface import Array


@helper
def _blend(corners: tuple[int, int, int, int], y: int, x: int) -> int:
    down, across = y >> 8 & 255, x >> 8 & 255
    top = (corners[0] << 8) + (corners[1] - corners[0]) * across
    bottom = (corners[2] << 8) + (corners[3] - corners[2]) * across
    return (top << 8) + (bottom - top) * down + 2**15 >> 16


@helper
def _pixel(image: Array, index: int, is_inside: bool) -> int:
    return np.int64(element(image, index)) if is_inside else 0  # type: ignore[return-value]


@Kernel
def _warp(images: Array, chosen: Array, maps: Array, out: Array) -> None:
    _, height, width = images.shape
    for item in range(len(out)):
        image, (yy, yx, y0), (xy, xx, x0) = images[chosen[item]], maps[item, 0], maps[item, 1]
        for row in range(height):
            y, x, target = y0 + yy * row, x0 + xy * row, out[item, row]
            for column in range(width):
                top, left = y >> 16, x >> 16
                at = top * width + left
                if np.uint64(top) < np.uint64(height - 1) and np.uint64(left) < np.uint64(
                    width - 1
                ):
                    p, q = _pixel(image, at, True), _pixel(image, at + 1, True)
                    r, s = _pixel(image, at + width, True), _pixel(image, at + width + 1, True)
                else:
                    upper, lower = 0 <= top < height, -1 <= top < height - 1
                    first, second = 0 <= left < width, -1 <= left < width - 1
                    p = _pixel(image, at, upper and first)
                    q = _pixel(image, at + 1, upper and second)
                    r = _pixel(image, at + width, lower and first)
                    s = _pixel(image, at + width + 1, lower and second)
                target[column] = _blend((p, q, r, s), y, x)
                y, x = y + yx, x + xx


def warp(images: Array, chosen: Array, maps: Array) -> Array:
    result = np.empty((len(chosen), *images.shape[1:]), np.uint8)
    _warp(images, chosen, maps, result)
    return result


@Kernel
def _alignment_sums(a: Array, b: Array, scratch: Array, out: Array) -> None:
    count, height, width = a.shape
    inner, whole = width - 2, np.int32
    slope_y, slope_x, gap = scratch[0], scratch[1], scratch[2]
    for item in range(count):
        for row in range(1, height - 1):
            a_up, a_row, a_down = a[item, row - 1, 1:], a[item, row], a[item, row + 1, 1:]
            b_up, b_row, b_down = b[item, row - 1, 1:], b[item, row], b[item, row + 1, 1:]
            for i in range(inner):
                slope_y[i] = whole(a_down[i]) + b_down[i] - a_up[i] - b_up[i]
            for i in range(inner):
                slope_x[i] = whole(a_row[i + 2]) + b_row[i + 2] - a_row[i] - b_row[i]
            for i in range(inner):
                gap[i] = whole(a_row[i + 1]) - b_row[i + 1]
            y = row - height // 2
            for product, (left, right) in enumerate(((0, 0), (0, 1), (1, 1), (0, 2), (1, 2))):
                first, second = scratch[left], scratch[right]
                plain = by_x = by_xx = np.int64(0)
                for i in range(inner):
                    value, x = np.int64(whole(first[i] * second[i])), whole(i + 1 - width // 2)
                    plain += value
                    by_x += value * x
                    by_xx += value * whole(x * x)
                terms = y * y * plain, y * by_x, y * plain, by_xx, by_x, plain
                for moment in range(6):
                    out[item, product, moment] += terms[moment]


def alignment_sums(a: Array, b: Array) -> Array:
    sums = np.zeros((len(a), 5, 6), np.int64)
    _alignment_sums(a, b, np.empty((3, a.shape[2]), np.int32), sums)
    return sums
