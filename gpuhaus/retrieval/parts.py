"""Tell a print from what else two pictures may share: a stamp, a ruler, a border or a layout."""

import math

import numpy as np

from gpuhaus._backend.cpu.points import Points, matched, positions
from gpuhaus.io.cleaning import INK
from gpuhaus.io.opencv import blurred, cv2, hull_of, mean_side, square
from gpuhaus.retrieval.overlaps import SIDE, Overlap, moved

_NEIGHBOURHOOD = 21, 21
_FAINTEST_DETAIL = 0.2  # of the usual depth
_LETTER_BLUR = 3  # pixels
_PUSHES_ALONG = 7, 11, 16  # pixels
_BEYOND_LINES = 0.29  # of the correlation that the lines leave to be explained
_BEYOND_LINES_OF_TEXT = 0.55  # more than a shared stamp gives, or letters that are bent into line
_UNRELATED = 0.2  # a correlation
_USUAL_DISPUTE = 0.16  # of the detail that both have, for twins
_FEWEST_FOR_A_SECOND_MOVE = 9  # points
_SHARE_FOR_A_SECOND_MOVE = 0.05


def main_piece(ink: np.ndarray) -> np.ndarray:
    """float32 (n, 2): the convex outline of the connected piece with the most ink."""
    marks = (ink >= min(INK // 2, ink.max())).view(np.uint8)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(marks)
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return np.array(hull_of((pieces == largest).view(np.uint8)), np.float32)


def _chosen(points: Points, is_chosen: np.ndarray) -> Points:
    ends = np.array([0, np.count_nonzero(is_chosen)])
    return Points(points.codes[is_chosen], points.places[is_chosen], ends, points.units)


def points_round(points: Points, polygon: np.ndarray) -> Points:
    """The points of one picture that lie in the box round a polygon."""
    at = positions(points)
    return _chosen(points, ((at >= polygon.min(axis=0)) & (at <= polygon.max(axis=0))).all(axis=1))


def _points_on(points: Points, mask: np.ndarray, frame: np.ndarray) -> Points:
    """The points that lie on a mask. The frame takes the mask's pixels to the picture's."""
    at = np.rint(moved(positions(points), np.linalg.inv(frame))).astype(int)
    x, y = (at + 1).clip(0, np.add(mask.shape[::-1], 1)).T
    return _chosen(points, np.pad(mask, 1)[y, x])


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Unlike `np.vdot`, it starts no threads."""
    return float(np.einsum("ij,ij", a, b))


def _grain(detail: np.ndarray) -> complex:
    """The direction x + iy in which most lines run. In text those are not the letters' strokes."""
    coarse = blurred(detail, _LETTER_BLUR)
    across, down = (cv2.Sobel(coarse, -1, 1 - y, y) for y in (0, 1))
    xx, xy, yy = _dot(across, across), _dot(across, down), _dot(down, down)
    steepest = math.atan2(2 * xy, xx - yy) / 2
    return complex(-math.sin(steepest), math.cos(steepest))


def _correlation(first: np.ndarray, second: np.ndarray, inside: np.ndarray, push: complex) -> float:
    """Of two details, with the second pushed by x + iy, over the part that both still cover."""
    move = np.array([[1, 0, push.real], [0, 1, push.imag]])
    size = first.shape[::-1]
    shared = inside & cv2.warpAffine(inside, move, size, flags=cv2.INTER_NEAREST)
    pushed = cv2.warpAffine(second, move, size)
    norms = cv2.norm(first, cv2.NORM_L2, shared) * cv2.norm(pushed, cv2.NORM_L2, shared)
    return _dot(first, pushed) / (norms or 1)


def is_only_lines(overlap: Overlap, is_text: bool) -> bool:
    """Whether the two agree as well when one slides along its lines, as pages of text do."""
    inside = overlap.inside.view(np.uint8)
    first, second = (each * overlap.inside for each in overlap.details)
    grain = _grain(second)
    in_place, *slid = (
        _correlation(first, second, inside, length * grain) for length in (0, *_PUSHES_ALONG)
    )
    by_lines = sum(slid) / len(slid)
    is_page = mean_side(first) > 1.5 * SIDE
    least = _BEYOND_LINES_OF_TEXT if is_page or is_text else _BEYOND_LINES
    return in_place - by_lines < least * (1 - by_lines)


def is_disputed(overlap: Overlap, a: Points, b: Points) -> bool:
    """Whether a large part shows one thing in the first picture and another in the second.

    A part that is only out of place, as past a fold, has a move of its own and does not count.
    """
    first, second = (each * overlap.inside for each in overlap.details)
    energies = [cv2.blur(each * each, _NEIGHBOURHOOD) for each in (first, second)]
    has_detail = overlap.inside.copy()
    for energy in energies:
        has_detail &= (
            energy > _FAINTEST_DETAIL**2 * cv2.mean(energy, overlap.inside.view(np.uint8))[0]
        )
    products = cv2.blur(first * second, _NEIGHBOURHOOD)
    is_unrelated = has_detail & (products < _UNRELATED * np.sqrt(abs(energies[0] * energies[1])))
    if np.count_nonzero(is_unrelated) <= _USUAL_DISPUTE * np.count_nonzero(has_detail):
        return False
    region = cv2.dilate(is_unrelated.view(np.uint8), square(3)).view(bool)
    own = _points_on(a, region, overlap.frame)
    fewest = max(_FEWEST_FOR_A_SECOND_MOVE, round(_SHARE_FOR_A_SECOND_MOVE * len(own.codes)))
    return matched(own, b, fewest) is None
