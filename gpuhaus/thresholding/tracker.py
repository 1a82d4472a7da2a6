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
# In nats times points. By chance, independent signals reach about a fifth of this on a large grid.
LEAST_EVIDENCE = 25


class Tracked(NamedTuple, Generic[ScoreT]):
    """One frame's thresholds, and how they were found.

    Attributes
    ----------
    thresholds : tuple
        A threshold for each signal. A value is detected when ``value >= threshold``.
    mutual_information : float64
        What the detections share, in nats.
    quality : float64
        The information divided by the entropy of the share of points that every signal detects, or
        0 if that entropy is 0. Identical detections give 1, and unrelated ones about 0.
    method : {"full", "simplex", "kapur"}
        A search of the whole grid, a search by Nelder-Mead, or Kapur's threshold for each signal
        because the two share nothing.
    iterations : int
        How many steps a tracker's Nelder-Mead search took, even if its result was not kept.
    """

    thresholds: tuple[ScoreT, ...]
    mutual_information: ScoreT
    quality: ScoreT
    method: Literal["full", "simplex", "kapur"]
    iterations: int


@accepts_dlpack
class Tracker:
    """Mutual-information thresholds that follow two aligned videos from frame to frame.

    The first two frames get a full search. Each later search is by Nelder-Mead, and starts from the
    last frame's thresholds, so that these do not jump between peaks. Its first step is a tenth of
    their change between the first two frames, or about one step of a 256-step grid if that is more.

    Parameters
    ----------
    thresholds : int, or a pair of ints or arrays, default 256
        The candidates of a full search: how many, or the rising values themselves, up to 4,096. A
        count gives a grid over the signal's range, as in `threshold_mutual_information`.
    collapse : float, default 0.5
        Search in full again if the quality falls below this share of its best since the last full
        search.
    least_quality : float, default 0.05
        Below this quality, or if chance could explain the peak, the signals are taken to share
        nothing. Each then gets Kapur's threshold, and tracking starts afresh.

    Raises
    ------
    InputError
        If an option is out of range.

    Examples
    --------
    >>> frame = np.tile(np.uint8([10, 90]), 50)
    >>> tracker = Tracker()
    >>> [tracker.update(frame + time, frame).method for time in range(3)]
    ['full', 'full', 'simplex']
    >>> tracker
    <Tracker: collapse=0.5, least_quality=0.05, following [13.0, 11.0]>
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

    def __repr__(self) -> str:
        state = "no peak yet" if self._last is None else f"following {self._last.tolist()}"
        return f"<Tracker: collapse={self._collapse}, least_quality={self._least_quality}, {state}>"

    def update(
        self, x: ArrayLike[ScoreT], y: ArrayLike[ScoreT], *, mask: AnyArray | None = None
    ) -> Tracked[ScoreT]:
        """Find the thresholds of the next pair of frames.

        Parameters
        ----------
        x, y : array
            The next frame of each signal, of one shape. A point that is NaN in either is left out.
        mask : array, optional
            A binary array that broadcasts to the signals. Only the points in its foreground count.

        Returns
        -------
        Tracked
            The thresholds, their information and quality, and the method that found them.

        Raises
        ------
        InputError
            If the shapes differ.
        """
        frames = Frames({"x": x, "y": y}, mask, None)
        with frames.device:
            frame = Frame(frames, 0, self._grids)
            iterations = 0
            if self._last is not None and self._size is not None:
                row, iterations = frame.climb(self._last, self._size)
                if row[3] >= self._collapse * self._best_quality and self._shares(frame, row):
                    self._last = row[:2]
                    self._best_quality = max(self._best_quality, row[3])
                    return Tracked(*frames.result(row[None]), "simplex", iterations)

            row = frame.tables().best(frames.device.backend)[0]
            if self._shares(frame, row):
                if self._last is not None and self._size is None:
                    change = np.nan_to_num(abs(row[:2] - self._last), posinf=0)
                    self._size = _SIZE_PER_CHANGE * change
                self._last = row[:2]
                self._best_quality = row[3]
                return Tracked(*frames.result(row[None]), "full", iterations)

            self._last = self._size = None
            tables = frame.tables(refine=trim_outliers)
            alone = np.r_[
                kapur_thresholds(to_host(tables.tails[:, :, 0]), tables.grid_x),
                kapur_thresholds(to_host(tables.tails[:, 0]), tables.grid_y),
            ]
            return Tracked(*frames.result(frame.score(alone)[None]), "kapur", iterations)

    def _shares(self, frame: Frame, row: np.ndarray) -> bool:
        """Whether a row of thresholds, information and quality shows that the signals agree."""
        information, quality = row[2:]
        evidence = information * frame.points_counted
        return quality >= self._least_quality and evidence >= LEAST_EVIDENCE
