"""The part that two prints both show, as two masks in line for the map to compare."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gpuhaus.io.cleaning import INK
from gpuhaus.io.opencv import blurred, cv2, hull_of, level_at
from gpuhaus.io.sheet import filled
from gpuhaus.retrieval.moves import Move
from gpuhaus.scans.outlines import resampled

SIDE = 192
NARROWEST_FOR_FLOW = 32

_PAGE_SIDE = 384  # at which the words of a line are seen apart
_NARROWEST = 12  # pixels of either ink
_WIDEST_ASPECT = 5  # in steps of a factor of 2
_STRETCH_PIXELS = 6
_STRETCH_SIDE = 45  # paper stretches only smoothly
_SURROUNDINGS = np.bartlett(19)[1:-1].astype(np.float32) / 9  # weights along each axis
_LEAST_STROKE = 0.4  # of the usual depth


class Overlap(NamedTuple):
    a: np.ndarray  # bool: the strokes
    b: np.ndarray
    inside: np.ndarray
    shares: tuple[float, float]  # of each print
    boxes: np.ndarray  # (2, 4): its left, top, right and bottom in each ink
    frame: np.ndarray  # 3x3, from the masks' pixels to the first ink's
    details: tuple[np.ndarray, np.ndarray]  # float32: how much darker than its surroundings


def hull_of_print(ink: np.ndarray) -> np.ndarray:
    """float32 (n, 2): the convex outline of a print."""
    marks = (ink >= min(INK // 2, ink.max())).view(np.uint8)
    return np.array(hull_of(cv2.dilate(marks, None)), np.float32)


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (points @ matrix[:2, :2].T + matrix[:2, 2]).astype(np.float32)


def _frame_round(polygon: np.ndarray, side: int) -> tuple[np.ndarray, tuple[int, int]]:
    """A map onto a polygon's smallest rectangle, from one of a few sizes, so that they batch."""
    _, sides, degrees = box = cv2.minAreaRect(polygon)
    along = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])
    axes = np.array([along * sides[0], [-along[1] * sides[1], along[0] * sides[1]]])
    if sides[1] > sides[0]:
        axes = np.array([axes[1], -axes[0]])
    aspect = 2 ** (min(round(math.log2(max(sides) / min(sides))), _WIDEST_ASPECT) / 2)
    size = round(side * aspect), round(side / aspect)
    frame = np.eye(3)
    frame[:2, :2] = axes.T / size
    frame[:2, 2] = box[0] - frame[:2, :2] @ (np.subtract(size, 1) / 2)
    return frame, size


def stretch_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For two uint8 images that are nearly in line, the smooth shifts from b's pixels to a's."""
    finder = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(1)
    flow = finder.calc(b, a, None).clip(-_STRETCH_PIXELS, _STRETCH_PIXELS)
    return cv2.blur(flow, (_STRETCH_SIDE, _STRETCH_SIDE))


@functools.cache  # frames have few shapes
def _own_places(shape: tuple[int, ...]) -> np.ndarray:
    """Each pixel's x and y."""
    y, x = np.indices(shape, np.float32)
    return np.dstack([x, y])


def _unstretched(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    places = stretch_between(a, b) + _own_places(a.shape)
    return cv2.remap(a, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _evened(ink: np.ndarray, inside: np.ndarray) -> np.ndarray:
    strongest = max(level_at(ink, 0.98, inside), 16)
    return cv2.convertScaleAbs(ink, alpha=224 / strongest)


def _detail(ink: np.ndarray) -> np.ndarray:
    return ink - cv2.sepFilter2D(ink, cv2.CV_32F, _SURROUNDINGS, _SURROUNDINGS)


def _strokes(detail: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where it is darker than its surroundings, which heavy or faint inking hardly changes."""
    usual = cv2.norm(detail, cv2.NORM_L2, inside) / math.sqrt(cv2.countNonZero(inside) or 1)
    return (detail > max(_LEAST_STROKE * usual, 2)) & inside.view(bool)


def overlap_of(
    inks: tuple[np.ndarray, np.ndarray],
    hulls: tuple[np.ndarray, np.ndarray],
    move: Move,
    part: np.ndarray | None = None,
) -> Overlap | None:
    """What two inks both show after a move, or None if that is next to nothing.

    `part` is a convex polygon of the first ink, to keep within.
    """
    back = np.linalg.inv(move.matrix)
    second = cv2.convexHull(moved(hulls[1], back))[:, 0]
    area, polygon = cv2.intersectConvexConvex(hulls[0] if part is None else part, second)
    scale = abs(np.linalg.det(move.matrix)) ** 0.5
    if area < 1 or min(cv2.minAreaRect(polygon)[1]) * min(scale, 1) < _NARROWEST:
        return None
    polygon = polygon[:, 0]
    side = _PAGE_SIDE if area * min(scale, 1) ** 2 > _PAGE_SIDE**2 else SIDE
    frame, size = _frame_round(polygon, side)
    inside = filled(moved(polygon, np.linalg.inv(frame)), size[::-1])
    a = _evened(blurred(resampled(inks[0], frame, size), 1), inside)
    b = _evened(blurred(resampled(inks[1], move.matrix @ frame, size), 1), inside)
    if move.is_inverted:
        a = cv2.subtract(224, a)
    shares = [min(1, area / cv2.contourArea(each)) for each in (hulls[0], second)]
    corners = polygon, moved(polygon, move.matrix)
    boxes = np.array([[*each.min(axis=0), *each.max(axis=0)] for each in corners])
    details = _detail(_unstretched(a, b)), _detail(b)
    a, b = (_strokes(each, inside) for each in details)
    return Overlap(a, b, inside.view(bool), (shares[0], shares[1]), boxes, frame, details)


def shared_corners(overlap: Overlap) -> int:
    """How much detail the two have in common: some dozens for a letter, hundreds for a woodcut."""
    both = cv2.medianBlur((overlap.a & overlap.b).view(np.uint8), 3)
    parts = cv2.findContours(both, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return sum(len(cv2.approxPolyDP(part, 2.5, True)) for part in parts if len(part) > 3)
