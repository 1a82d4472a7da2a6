"""The median pyramid's step and details on the CPU."""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.interface import Array, detail_dtype
from gpuhaus._backend.threads import for_each

_BYTES_PER_TASK = 2**23


@helper
def _lesser(a: float, b: float) -> float:
    return a if (a < b) | (a != a) else b  # NaN wins, as in NumPy


@helper
def _greater(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@helper
def _median(p: float, q: float, r: float, s: float) -> float:
    return _lesser(_greater(p, _lesser(_lesser(q, r), s)), _greater(_greater(q, r), s))


@Kernel
def _median_rows(images: Array, binary: bool, start: int, stop: int, out: Array) -> None:
    _, height, width = images.shape
    image, y = divmod(start, out.shape[2])  # rows are counted through all the images
    for _ in range(start, stop):
        upper = images[image, 2 * y]
        lower = images[image, min(2 * y + 1, height - 1)]
        target = out[0, image, y]
        for x in range(width // 2):
            left = np.uintp(2 * x)
            right = np.uintp(2 * x + 1)
            median = _median(upper[left], upper[right], lower[left], lower[right])
            target[x] = _lesser(median, out.dtype.type(1)) if binary else median
        if width % 2:
            median = _median(upper[-1], upper[-1], lower[-1], lower[-1])
            target[-1] = _lesser(median, out.dtype.type(1)) if binary else median
        image, y = (image, y + 1) if y + 1 < out.shape[2] else (image + 1, 0)


@helper
def _gap(a: float, b: float, binary: bool, out: Array) -> float:
    kind = out.dtype.type
    if binary:
        return kind((a != 0) != (b != 0))
    return kind(abs(kind(_greater(a, b)) - kind(_lesser(a, b))))


@Kernel
def _detail_rows(images: Array, binary: bool, start: int, stop: int, out: Array) -> None:
    _, height, width = images.shape
    image, y = divmod(start, out.shape[2])  # rows are counted through all the images
    for _ in range(start, stop):
        upper = images[image, 2 * y]
        lower = images[image, min(2 * y + 1, height - 1)]
        for detail, other, shift in ((0, upper, 1), (1, lower, 0), (2, lower, 1)):
            target = out[detail, image, y]
            shifted = other[shift:]
            for x in range(width // 2):
                target[x] = _gap(upper[np.uintp(2 * x)], shifted[np.uintp(2 * x)], binary, out)
            if width % 2:
                target[-1] = _gap(upper[-1], other[-1], binary, out)
        image, y = (image, y + 1) if y + 1 < out.shape[2] else (image + 1, 0)


def _halve(kernel: Kernel, images: Array, planes: int, dtype: np.dtype) -> Array:
    count, height, width = images.shape
    result = out = np.empty((planes, count, (height + 1) // 2, (width + 1) // 2), dtype)
    if binary := dtype.kind == "b":  # as bytes, since a bool may hold 255
        images = images.view(np.uint8)
        out = result.view(np.uint8)
    rows = count * out.shape[2]
    task = _BYTES_PER_TASK // (2 * width * images.itemsize)
    for_each(
        lambda start: kernel(images, binary, start, min(start + task, rows), out),
        range(0, rows, task),
    )
    return result


def median_step(images: Array) -> Array:
    return _halve(_median_rows, images, 1, images.dtype)[0]


def median_details(images: Array) -> Array:
    return _halve(_detail_rows, images, 3, detail_dtype(images.dtype))
