"""Bring one print onto another pixel for pixel, though its paper has stretched."""

import math
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.io.opencv import blurred, coarsened, cv2, mean_side, resized
from gpuhaus.retrieval import overlaps

_CELLS = 64  # along the mean side
_SMOOTHING = 2.5  # cells; so a crack or a lost piece is too small to bend the print
_FINEST_SIDE = 3000
_STEPS = 3  # at each size
_SIDE_FOR_ONE_STEP = 700
_PIXELS_AT_ONCE = 2**21
_REPLICATE = cv2.BORDER_REPLICATE


def scaling(shape: tuple[int, ...], onto: tuple[int, ...]) -> np.ndarray:
    """The 3x3 map from the (x, y) of an image to those of the same image at another shape."""
    down, across = np.divide(onto[:2], shape[:2])
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


class Warp(NamedTuple):
    """Takes (x, y) in a first image to `matrix @ ((x, y) + shift)` in a second."""

    matrix: np.ndarray
    shifts: np.ndarray  # float32 (rows, columns, 2): on a coarse grid over the first image
    shapes: tuple[tuple[int, ...], tuple[int, ...]]

    def pulled(self, image: np.ndarray, shape: tuple[int, ...], fill: int = 0) -> np.ndarray:
        """The second image in the place of the first. Either may be at another shape."""
        to_first = scaling(shape, self.shapes[0])
        matrix = scaling(self.shapes[1], image.shape) @ self.matrix @ to_first
        if (scale := math.sqrt(abs(np.linalg.det(matrix)))) > 1.4:
            smaller = resized(image, 1 / scale)
            matrix = scaling(image.shape, smaller.shape) @ matrix
            image = smaller
        shifts = (self.shifts / to_first.diagonal()[:2] @ matrix[:2, :2].T).astype(np.float32)
        planes = cv2.split(shifts)  # OpenCV warps two channels far more slowly than one
        to_grid = scaling(shape, shifts.shape)
        columns = np.arange(shape[1])
        out = np.empty((*shape[:2], *image.shape[2:]), image.dtype)

        def pull(part: slice) -> None:
            rows = np.arange(shape[0])[part, None]
            to_part = to_grid[:2] @ [[1, 0, 0], [0, 1, part.start], [0, 0, 1]]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            size = shape[1], len(rows)
            places = [
                cv2.warpAffine(each, to_part, size, None, flags, _REPLICATE) for each in planes
            ]
            for place, (across, down, start) in zip(places, matrix, strict=False):
                place += (across * columns + start).astype(np.float32)
                place += (down * rows).astype(np.float32)
            out[part] = cv2.remap(image, *places, cv2.INTER_LINEAR, borderValue=(fill,) * 3)

        for_each(pull, blocks(shape[0], max(1, _PIXELS_AT_ONCE // shape[1])))
        return out

    def shifted(self, shifts: np.ndarray, shape: tuple[int, ...]) -> "Warp":
        """With more shifts, which are in the pixels of the first image at some shape."""
        more = shifts * np.divide(self.shapes[0], shape)[::-1]
        return self._replace(shifts=self.shifts + more.astype(np.float32))


def _step(a: np.ndarray, b: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The shifts of one Lucas-Kanade step. A slope that only one image has counts for nothing."""
    slopes = [[cv2.Sobel(each, -1, 1 - y, y, scale=1 / 8) for y in (0, 1)] for each in (a, b)]
    (ax, ay), (bx, by) = slopes
    is_shared = ax * bx + ay * by > 0.25 * (ax * ax + ay * ay + bx * bx + by * by)
    weights = is_shared * np.float32(0.5)
    x = (ax + bx) * weights
    y = (ay + by) * weights
    error = a - b
    xx, xy, yy, along_x, along_y = (
        blurred(coarsened(p * q, grid[::-1]), _SMOOTHING)
        for p, q in ((x, x), (x, y), (y, y), (x, error), (y, error))
    )
    damping = 0.02 * (xx + yy).mean() + 1e-6
    xx += damping
    yy += damping
    solved = np.dstack([yy * along_x - xy * along_y, xx * along_y - xy * along_x])
    return solved / (xx * yy - xy * xy)[..., None]


def _detail(grey: np.ndarray) -> np.ndarray:
    """uint8, round 128: the strokes, at one contrast in light and shade."""
    fine = blurred(grey.astype(np.float32), 1.5)
    fine -= cv2.blur(fine, (15, 15))
    contrast = cv2.blur(np.abs(fine), (45, 45))
    return cv2.convertScaleAbs(fine / (contrast + contrast.mean() / 2 + 0.1), alpha=48, beta=128)


def unbent(a: np.ndarray, b: np.ndarray, matrix: np.ndarray) -> Warp:
    """The warp that only applies a matrix."""
    grid = [max(2, round(side * _CELLS / mean_side(a))) for side in a.shape]
    return Warp(matrix, np.zeros((*grid, 2), np.float32), (a.shape, b.shape))


def refined(a: np.ndarray, b: np.ndarray, warp: Warp) -> Warp:
    """Improve a rough warp between two uint8 scans, from coarse to fine."""
    side = mean_side(a)
    grid = warp.shifts.shape[:2]
    scale = math.sqrt(abs(np.linalg.det(warp.matrix)))
    finest = min(side, side * scale, _FINEST_SIDE)
    levels = [(resized(a, finest / side), resized(b, finest / side / scale))]
    while mean_side(levels[0][0]) > 1.5 * overlaps.SIDE:
        levels.insert(0, (resized(levels[0][0], 0.5), resized(levels[0][1], 0.5)))
    for number, level in enumerate(levels):
        first, second = map(_detail, level)
        if not number and min(first.shape) >= overlaps.NARROWEST_FOR_FLOW:
            for _ in range(2):  # the flow reaches further than a step does
                flow = overlaps.stretch_between(warp.pulled(second, first.shape, 128), first)
                flow = cv2.resize(flow, grid[::-1], interpolation=cv2.INTER_AREA)
                warp = warp.shifted(flow, first.shape)
        for _ in range(_STEPS if mean_side(first) < _SIDE_FOR_ONE_STEP else 1):
            pulled = warp.pulled(second, first.shape, 128)
            step = _step(first.astype(np.float32), pulled.astype(np.float32), grid)
            warp = warp.shifted(step, first.shape)
            warp = warp._replace(shifts=blurred(warp.shifts, 0.5))
    return warp
