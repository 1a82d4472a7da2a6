"""Two ways to put one print on another: by their points, and by their outlines."""

from typing import NamedTuple

import numpy as np

from gpuhaus._backend.cpu.points import Points, matched
from gpuhaus._core import Device, to_host
from gpuhaus.distances import boundary
from gpuhaus.io.cleaning import INK
from gpuhaus.io.opencv import cv2
from gpuhaus.maps import dissimilarity_map
from gpuhaus.retrieval import alignment
from gpuhaus.scans import outlines

_FEWEST_POINTS = 7
_POINT_ERROR = 3.5  # pixels, of the coarser print
_SCALES = 1 / 8, 8
_MOST_STRETCH = 1.35
_UPRIGHT_DEGREES = 25
_STAGES = (16, 2), (32, 2)
_INK_WINDOW = 4
_OUTLINE_WINDOW = 24


class Move(NamedTuple):
    matrix: np.ndarray  # 3x3, from the first ink's (x, y) to the second's
    is_inverted: bool = False
    points: np.ndarray | None = None  # (n, 2), in the first: those that agree on it


def turn_scale_mirrored(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest similarity: a left-right mirror if any, then an anticlockwise turn in degrees."""
    (xx, xy), (yx, yy) = np.moveaxis(matrices[..., :2, :2], (-2, -1), (0, 1))
    area = xx * yy - xy * yx
    side = np.sign(area)
    return np.degrees(np.arctan2(xy - side * yx, side * xx + yy)), np.sqrt(abs(area)), area < 0


def is_plausible(matrix: np.ndarray, upright: bool) -> bool:
    """Whether paper and a scanner could do it."""
    longer, shorter = np.linalg.svd(matrix[:2, :2], compute_uv=False)
    turn, scale, is_mirrored = turn_scale_mirrored(matrix)
    if upright and (is_mirrored or abs(turn) > _UPRIGHT_DEGREES):
        return False
    return bool(longer < _MOST_STRETCH * shorter and _SCALES[0] < scale < _SCALES[1])


def by_points(a: Points, b: Points, upright: bool) -> Move | None:
    """The move that the most points agree on, if enough do."""
    found = matched(a, b, _FEWEST_POINTS)
    if found is None:
        return None
    p = found.a[found.agree]
    q = found.b[found.agree]
    scale = np.sqrt(q.var(axis=0).sum() / p.var(axis=0).sum())
    error = _POINT_ERROR * max(1, scale)
    similarity, _ = cv2.estimateAffinePartial2D(p, q, None, cv2.RANSAC, error, 200)
    if similarity is None:
        return None
    matrix = np.vstack([similarity, [0, 0, 1]])
    sources = np.c_[found.a, np.ones(len(found.a))]
    for slack in (2, 1.5, 1):  # stretched paper brings in more points each time
        agree = np.hypot(*(sources @ matrix[:2].T - found.b).T) < slack * error
        if np.count_nonzero(agree) < _FEWEST_POINTS:
            return None
        # A few points, or points in a line, should not pull it far from the last move.
        known = sources[agree] - [*found.a[agree].mean(axis=0), 0]
        misses = found.b[agree] - sources[agree] @ matrix[:2].T
        change = np.linalg.solve(known.T @ known + np.diag([2000, 2000, 0]), known.T @ misses).T
        change[:, 2] -= change[:, :2] @ found.a[agree].mean(axis=0)
        matrix[:2] += change
    side = np.array([1, -1 if found.is_mirrored else 1, 1])
    if not is_plausible(matrix * side, upright):
        return None
    return Move(matrix * side, found.is_inverted, found.a[agree] * side[:2])


def by_outlines(
    a: np.ndarray, b: np.ndarray, poses: np.ndarray, device: Device
) -> tuple[np.ndarray, np.ndarray]:
    """Align stacks of views, from a pose each. Gives how unlike they are, and the 3x3 moves.

    That is the sum of two maps, the ink's and the outlines', as a share of the same sum for each
    view against bare paper. So dense prints are no more alike than sparse ones.
    """
    turns = np.array([outlines.turn_of(pose) for pose in poses.tolist()])
    size = a.shape[1:]
    turned = [cv2.warpAffine(view, turn[:2], size) for view, turn in zip(a, turns, strict=True)]
    count = len(a)
    masks = device.send(np.concatenate([turned, b]) >= INK)
    first = device.xp.arange(count)
    x, y, moves = alignment.align_pairs(device.backend, masks, first, first + count, _STAGES)
    inks = device.xp.concatenate([x, y])
    apart = alone = np.zeros(count)
    for both, window in ((inks, _INK_WINDOW), (boundary(inks, axes=(1, 2)), _OUTLINE_WINDOW)):
        others = device.xp.zeros((3 * count, *size), bool)
        others[:count] = both[count:]
        own = device.xp.concatenate([both[:count], both])
        maps = dissimilarity_map(own, others, window, axes=(1, 2))
        sums = to_host(maps.sum(axis=(1, 2), dtype=np.uint32)).reshape(3, count) / window
        apart = apart + sums[0]
        alone = alone + sums[1] + sums[2]
    return 2 * apart / np.maximum(alone, 1), alignment.matrices(to_host(moves), size) @ turns
