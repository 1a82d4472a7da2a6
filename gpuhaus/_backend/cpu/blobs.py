"""Find the blobs in one level of a pyramid, and give each a code. This is work for the host alone.

One loop does it all, since threads that make many short array calls keep each other waiting.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import (
    at_most,
    element,
    fetch,
    greater,
    greatest,
    lowest_bit,
    put,
    spread,
)
from gpuhaus._backend.cpu.points import ANGLES, POSITIONS

COLUMNS = 16  # of a basis, whose sums stay in registers together

_WEAKEST = 0.005  # of a level's strongest response
_RUN = 8  # responses that are compared at once


class Patch(NamedTuple):
    """How the surroundings of a blob become its code."""

    offsets: np.ndarray  # float32 (samples, 2): x and y
    basis: np.ndarray  # float32 (samples, n * COLUMNS): each term's real and imaginary part
    orders: np.ndarray  # of each term: how many times its phase turns with the patch
    guides: np.ndarray  # the real columns of the first terms of orders 0, 1 and 2
    telling: np.ndarray  # the 64 columns whose signs are the code


@helper
def _hessian(image: np.ndarray, up: int, y: int, down: int, left: int, x: int, right: int) -> float:
    """The determinant of the Hessian at one pixel, by Sobel's differences."""
    corners = image[up, left] + image[up, right] + image[down, left] + image[down, right]
    beside = image[y, left] + image[y, right]
    over = image[up, x] + image[down, x]
    shared = corners - np.float32(4) * image[y, x]
    xx = shared + np.float32(2) * (beside - over)
    yy = shared + np.float32(2) * (over - beside)
    xy = image[up, left] - image[up, right] - image[down, left] + image[down, right]
    return xx * yy - xy * xy


@helper
def _respond(image: np.ndarray, out: np.ndarray) -> None:
    """The image is reflected at its edges."""
    height, width = image.shape
    for y in range(height):
        up = abs(y - 1)
        down = y + 1 if y + 1 < height else up
        for x in range(width - 2):
            out[y, x + 1] = _hessian(image, up, y, down, x, x + 1, x + 2)
        for x, inner in ((0, 1), (width - 1, width - 2)):
            out[y, x] = _hessian(image, up, y, down, inner, x, inner)


@helper
def _find_summits(response: np.ndarray, out: np.ndarray) -> int:
    """List the flat indices of the strong responses that none of their four neighbours exceeds."""
    width = response.shape[1]
    last = response.size - _RUN
    strongest = fetch(response, last, _RUN)
    for at in range(0, last, _RUN):
        strongest = greater(strongest, fetch(response, at, _RUN))
    weakest = spread(max(_WEAKEST * greatest(strongest), 1.0), strongest)
    count = 0
    for at in range(width, response.size - width, _RUN):
        beside = greater(fetch(response, at - 1, _RUN), fetch(response, at + 1, _RUN))
        over = greater(fetch(response, at - width, _RUN), fetch(response, at + width, _RUN))
        lanes = at_most(greater(greater(beside, over), weakest), fetch(response, at, _RUN))
        while lanes:
            out[count] = at + lowest_bit(lanes)
            count += 1
            lanes &= lanes - 1
    return count


@helper
def _is_highest(response: np.ndarray, y: int, x: int, reach: int) -> bool:
    height, width = response.shape
    peak = element(response, y * width + x)
    for row in range(max(y - reach, 0), min(y + reach + 1, height)):
        for column in range(max(x - reach, 0), min(x + reach + 1, width)):
            if element(response, row * width + column) > peak:
                return False
    return True


@helper
def _offset(before: float, peak: float, after: float) -> float:
    """How far the top of the parabola through three values is from the middle one."""
    return (after - before) / max(4 * peak - 2 * (before + after), 1e-6)


@helper
def _sample(image: np.ndarray, x: Any, y: Any) -> float:
    """Interpolate between pixels. Past the edge, the edge's value holds.

    float32 keeps a place short of the last pixel up to a side of 2^14, far more than an ink has.
    """
    height, width = image.shape
    x = min(max(x, np.float32(0)), np.float32(width - 1.001))
    y = min(max(y, np.float32(0)), np.float32(height - 1.001))
    left = np.int32(x)
    top = np.int32(y)
    across = x - np.float32(left)
    at = top * width + left
    upper = element(image, at)
    lower = element(image, at + width)
    upper += across * (element(image, at + 1) - upper)
    lower += across * (element(image, at + width + 1) - lower)
    return upper + (y - np.float32(top)) * (lower - upper)


@helper
def _project(samples: np.ndarray, basis: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, basis.shape[1], COLUMNS):
        sums = spread(0, fetch(basis, 0, COLUMNS))
        for at in range(len(samples)):
            sums += spread(samples[at], sums) * fetch(basis, at * basis.shape[1] + first, COLUMNS)
        put(out, first, sums)


@helper
def _put_in_pose(terms: np.ndarray, orders: np.ndarray, guides: np.ndarray) -> int:
    """Invert, turn and mirror a patch's terms into the standard pose. Gives a place's top byte."""
    is_inverted = terms[guides[0]] < 0
    sign = -1.0 if is_inverted else 1.0
    angle = -math.atan2(sign * terms[guides[1] + 1], sign * terms[guides[1]])
    cosine = math.cos(angle)
    sine = math.sin(angle)
    for term in range(len(orders)):
        real = sign * terms[2 * term]
        imaginary = sign * terms[2 * term + 1]
        for _ in range(orders[term]):
            real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine
        terms[2 * term] = real
        terms[2 * term + 1] = imaginary
    is_mirrored = terms[guides[2] + 1] < 0
    if is_mirrored:
        for term in range(len(orders)):
            terms[2 * term + 1] = -terms[2 * term + 1]
    step = round(angle * ANGLES / (2 * math.pi)) & (ANGLES - 1)
    return step | is_mirrored << 6 | is_inverted << 7


@Kernel
def _describe(
    image: np.ndarray,
    reach: int,
    level: int,
    ink_height: int,
    ink_width: int,
    offsets: np.ndarray,
    basis: np.ndarray,
    orders: np.ndarray,
    guides: np.ndarray,
    telling: np.ndarray,
    scratch_response: np.ndarray,
    scratch_summits: np.ndarray,
    scratch_samples: np.ndarray,
    scratch_terms: np.ndarray,
    out_codes: np.ndarray,
    out_places: np.ndarray,
) -> int:
    height, width = image.shape
    unit = max(ink_height, ink_width) / POSITIONS
    response = scratch_response
    _respond(image, response)
    count = 0
    for summit in range(_find_summits(response, scratch_summits)):
        y, x = divmod(scratch_summits[summit], width)
        is_inner = 0 < x < width - 1 and y < height - 1
        if count == len(out_codes) or not is_inner or not _is_highest(response, y, x, reach):
            continue
        peak = response[y, x]
        across = np.float32(x + _offset(response[y, x - 1], peak, response[y, x + 1]))
        down = np.float32(y + _offset(response[y - 1, x], peak, response[y + 1, x]))
        for at in range(len(offsets)):
            scratch_samples[at] = _sample(image, across + offsets[at, 0], down + offsets[at, 1])
        _project(scratch_samples, basis, scratch_terms)
        pose = _put_in_pose(scratch_terms, orders, guides)
        code = 0
        for bit in range(len(telling)):
            code |= int(scratch_terms[telling[bit]] > 0) << bit
        column = min(round(((across + 0.5) * ink_width / width - 0.5) / unit), POSITIONS - 1)
        row = min(round(((down + 0.5) * ink_height / height - 0.5) / unit), POSITIONS - 1)
        out_codes[count] = code
        out_places[count] = column | row << 10 | level << 20 | pose << 24
        count += 1
    return count


def blobs(
    image: np.ndarray, spacing: int, level: int, ink_shape: tuple[int, ...], patch: Patch, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The codes and places of the peaks of the Hessian's determinant in a float32 level."""
    codes = np.empty(most, np.int64)
    places = np.empty(most, np.uint32)
    count = 0
    if min(image.shape) > 2:
        # The last run of `_find_summits` may read past the end.
        response = np.zeros(image.size + _RUN, np.float32)[:-_RUN].reshape(image.shape)
        summits = np.empty(image.size + _RUN, np.int64)
        scratch = response, summits, *(np.empty(side, np.float32) for side in patch.basis.shape)
        count = _describe(image, spacing // 2, level, *ink_shape, *patch, *scratch, codes, places)
    return codes[:count], places[:count]
