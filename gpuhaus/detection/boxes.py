"""Boxes, as rows of (left, top, right, bottom) in pixels, and how detections are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuhaus._core import Array, accepts_dlpack, checks, to_host
from gpuhaus.errors import InputError


class Matches(NamedTuple):
    """How detected boxes compare with labelled ones, as `match_boxes` counts them.

    Attributes
    ----------
    found : int
        The labelled boxes that a detection was paired with.
    false : int
        The detections that were left over.
    missed : int
        The labelled boxes that were left over.
    """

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


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


@accepts_dlpack
def match_boxes(
    detected: Sequence[Array], labelled: Sequence[Array], least_overlap: float = 0.5
) -> Matches:
    """Score detections, by pairing them one to one with the labelled boxes of their frame.

    As many pairs as possible are made.

    Parameters
    ----------
    detected, labelled : sequence of arrays
        For each frame, a row of (left, top, right, bottom) for every box, in pixels.
    least_overlap : float, default 0.5
        The least intersection over union at which two boxes can pair, from 0 to 1.

    Returns
    -------
    Matches
        The counts ``found``, ``false`` and ``missed``, with their ``precision`` and ``recall``.

    Raises
    ------
    InputError
        If the two differ in their number of frames, or a box has no area.

    Examples
    --------
    >>> match_boxes([[(0, 0, 9, 9), (1, 0, 9, 9)]], [[(0, 0, 10, 10)]])
    Matches(found=1, false=1, missed=0)
    """
    from scipy.optimize import linear_sum_assignment

    least_overlap = checks.fraction(least_overlap, "least_overlap")
    found = 0
    ours, theirs = (
        checked_boxes(boxes, checks.length(labelled, "labelled")) for boxes in (detected, labelled)
    )
    for a, b in zip(ours, theirs, strict=True):
        sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
        shared = sides.clip(0).prod(axis=2)
        union = _areas(a)[:, None] + _areas(b) - shared
        allowed = (shared > 0) & (shared >= least_overlap * union)
        found += int(allowed[linear_sum_assignment(allowed, maximize=True)].sum())
    return Matches(found, sum(map(len, ours)) - found, sum(map(len, theirs)) - found)
