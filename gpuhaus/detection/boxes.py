"""Boxes, as rows of (left, top, right, bottom) in pixels, and how detections are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuhaus._core import Array, accepts_dlpack, checks, to_host
from gpuhaus.errors import InputError


class Matches(NamedTuple):
    """Detections against labelled boxes."""

    found: int
    false: int
    missed: int

    @property
    def precision(self) -> float:
        """The share of detections that are right; 1 if there are none."""
        return self.found / (self.found + self.false) if self.found + self.false else 1.0

    @property
    def recall(self) -> float:
        """The share of labelled boxes that were found; 1 if there are none."""
        return self.found / (self.found + self.missed) if self.found + self.missed else 1.0


def checked_boxes(boxes: Sequence[Array], frames: int) -> list[np.ndarray]:
    """One float (n, 4) host array for each frame."""
    if checks.length(boxes, "boxes") != frames:
        raise InputError(
            f"there must be a list of boxes for each of {frames} frames, not {len(boxes)}"
        )
    checked = []
    for index, frame in enumerate(boxes):
        rows = to_host(checks.numeric_array(frame, "boxes")).astype(float)
        rows = rows if rows.size else rows.reshape(0, 4)
        if rows.shape[1:] != (4,) or not (
            np.isfinite(rows).all() and (rows[:, :2] < rows[:, 2:]).all()
        ):
            raise InputError(
                f"the boxes of frame {index} must be rows of (left, top, right, bottom), "
                f"not {rows.tolist()}"
            )
        checked.append(rows)
    return checked


@accepts_dlpack
def match_boxes(
    detected: Sequence[Array], labelled: Sequence[Array], least_overlap: float = 0.5
) -> Matches:
    """Pair detections with labelled boxes in each frame, one to one, as many as possible.

    A pair needs an intersection over union of at least `least_overlap`.

    Examples
    --------
    >>> match_boxes([[(0, 0, 9, 9), (1, 0, 9, 9)]], [[(0, 0, 10, 10)]])
    Matches(found=1, false=1, missed=0)
    """
    from scipy.optimize import linear_sum_assignment

    least_overlap, found = checks.fraction(least_overlap, "least_overlap"), 0
    ours, theirs = (
        checked_boxes(boxes, checks.length(labelled, "labelled")) for boxes in (detected, labelled)
    )
    for a, b in zip(ours, theirs, strict=True):
        sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
        shared = sides.clip(0).prod(axis=2)
        union = (
            (a[:, 2:] - a[:, :2]).prod(axis=1)[:, None]
            + (b[:, 2:] - b[:, :2]).prod(axis=1)
            - shared
        )
        allowed = (shared > 0) & (shared >= least_overlap * union)
        found += int(allowed[linear_sum_assignment(allowed, maximize=True)].sum())
    return Matches(found, sum(map(len, ours)) - found, sum(map(len, theirs)) - found)
