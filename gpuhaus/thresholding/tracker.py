"""Thresholds that follow a video."""

from typing import Any, Generic, Literal, NamedTuple

import numpy as np

from gpuhaus._core import (
    AnyArray,
    ArrayLike,
    ScoreT,
    accepts_dlpack,
    checks,
    to_host,
)
from gpuhaus.thresholding.counts import checked_grids
from gpuhaus.thresholding.grids import trim_outliers
from gpuhaus.thresholding.kapur import kapur_thresholds
from gpuhaus.thresholding.signals import Frames
from gpuhaus.thresholding.simplex import Frame

_SIZE_PER_CHANGE = 0.1
# Independent signals reach about a fifth of this, in nats times points, somewhere on a large grid.
LEAST_EVIDENCE = 25


class Tracked(NamedTuple, Generic[ScoreT]):
    """One frame's result: the fields of `Thresholds`, and how they were found."""

    thresholds: tuple[ScoreT, ...]
    mutual_information: ScoreT
    quality: ScoreT
    method: Literal["full", "simplex", "kapur"]
    iterations: int  # of the simplex, even if its result was not kept


@accepts_dlpack
class Tracker:
    """Mutual-information thresholds for the frames of two aligned videos, in order.

    The first two frames get a full search. Later ones start a simplex at the last thresholds, so
    that these do not jump between peaks. Its size is a tenth of the thresholds' first change, and
    at least a 255th of the signal's range or one integer level.

    Parameters
    ----------
    thresholds
        The grids of a full search, as in `threshold_mutual_information`.
    collapse : float
        Search in full again when quality falls below this share of its best since the last time.
    least_quality : float
        Below this, or when chance could explain the peak, the signals share nothing. Each then gets
        Kapur's threshold, and tracking starts afresh.
    """

    def __init__(
        self, thresholds: Any = 256, *, collapse: float = 0.5, least_quality: float = 0.05
    ) -> None:
        self._grids = checked_grids(thresholds)
        self._collapse = checks.fraction(collapse, "collapse")
        self._least_quality = checks.fraction(least_quality, "least_quality")
        self._last: np.ndarray | None = None
        self._size: np.ndarray | None = None
        self._best_quality = 0.0

    def update(
        self, x: ArrayLike[ScoreT], y: ArrayLike[ScoreT], *, mask: AnyArray | None = None
    ) -> Tracked[ScoreT]:
        """The thresholds for the next pair of frames."""
        frames = Frames({"x": x, "y": y}, mask, None)
        with frames.device:
            frame = Frame(frames, 0, self._grids)
            iterations = 0
            if self._last is not None and self._size is not None:
                row, iterations = frame.climb(self._last, self._size)
                if row[3] >= self._collapse * self._best_quality and self._shares(frame, row):
                    self._last, self._best_quality = row[:2], max(self._best_quality, row[3])
                    return Tracked(*frames.result(row[None]), "simplex", iterations)

            row = frame.tables().best(frames.device.backend)[0]
            if self._shares(frame, row):
                if self._last is not None and self._size is None:
                    self._size = _SIZE_PER_CHANGE * np.nan_to_num(
                        abs(row[:2] - self._last), posinf=0
                    )
                self._last, self._best_quality = row[:2], row[3]
                return Tracked(*frames.result(row[None]), "full", iterations)

            self._last = self._size = None
            tables = frame.tables(refine=trim_outliers)
            alone = np.r_[
                kapur_thresholds(to_host(tables.tails[:, :, 0]), tables.grid_x),
                kapur_thresholds(to_host(tables.tails[:, 0]), tables.grid_y),
            ]
            return Tracked(*frames.result(frame.score(alone)[None]), "kapur", iterations)

    def _shares(self, frame: Frame, row: np.ndarray) -> bool:
        return row[3] >= self._least_quality and row[2] * frame.points_counted >= LEAST_EVIDENCE
