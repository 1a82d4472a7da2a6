"""Threshold two aligned videos, or any two runs of frames, a few frames at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gpuhaus import thresholding
from gpuhaus._backend.threads import in_order
from gpuhaus._core import Array, Device, accepts_dlpack, checks, namespace
from gpuhaus.detection.background import background_scores, in_step
from gpuhaus.errors import InputError
from gpuhaus.thresholding.fusion import Fusion
from gpuhaus.thresholding.tracker import LEAST_EVIDENCE

Method: TypeAlias = Literal["full", "simplex", "track"]

_LOW_QUALITY = 0.05
_HIGH_QUALITY = 0.9  # believed even of a few points
_WORKING_BYTES = 2**29  # for the frames in hand


class ThresholdedFrame(NamedTuple):
    """One pair of frames, with the thresholds that `threshold_frames` found for it.

    Attributes
    ----------
    number : int
        The frame's place in the video, from 0.
    signals : tuple of two arrays
        The two frames, or their background scores.
    found : gpuhaus.thresholding.Tracked
        The thresholds, their information and quality, and the method that found them.
    """

    number: int
    signals: tuple[Array, Array]
    found: Any

    @property
    def shares(self) -> bool:
        """Whether the signals have enough in common for their thresholds to be joint ones."""
        found = self.found
        if found.method == "kapur" or found.quality < _LOW_QUALITY:
            return False
        evidence = found.mutual_information * math.prod(self.signals[0].shape)
        return bool(found.quality >= _HIGH_QUALITY or evidence >= LEAST_EVIDENCE)

    def mask(self, fusion: Fusion = "support") -> Array:
        """Apply the thresholds, and fuse the two detection maps.

        Parameters
        ----------
        fusion : {"support", "and", "or"}, default "support"
            How the two maps become one. ``"support"`` lets the neighbours settle each disagreement.

        Returns
        -------
        array of bool
            The detected points. It is empty if the signals share too little, unless a tracker gave
            each of them Kapur's threshold.
        """
        if not self.shares and self.found.method != "kapur":
            with Device.of(*self.signals) as device:
                return device.xp.zeros(self.signals[0].shape, bool)
        over_x, over_y = map(thresholding.detect, self.signals, self.found.thresholds)
        return thresholding.fuse(over_x, over_y, fusion).mask


def _scores(video: Any) -> Iterator[Array]:
    try:
        yield from background_scores(video)
    except InputError as error:
        raise InputError(
            f"no background for {getattr(video, 'path', 'a video')}: {error}"
        ) from error


def _check_sizes(videos: Sequence[Any], number: int, signals: Sequence[Array]) -> None:
    if signals[0].shape != signals[1].shape:
        names = [each.names[number] if hasattr(each, "names") else "one" for each in videos]
        sizes = ["x".join(map(str, each.shape[::-1])) for each in signals]
        raise InputError(
            f"the signals of frame {number} differ in size: {names[0]} is {sizes[0]} and "
            f"{names[1]} is {sizes[1]}"
        )


@accepts_dlpack
def threshold_frames(
    first: Any,
    second: Any,
    thresholds: int = 256,
    *,
    method: Method = "full",
    background: bool = False,
    each: Callable[[ThresholdedFrame], object] | None = None,
) -> Iterator[ThresholdedFrame]:
    """Threshold two aligned videos frame by frame, as ``gpuhaus threshold`` does.

    Parameters
    ----------
    first, second : sequence of arrays
        The two videos. A `gpuhaus.io.FrameSource` reads its frames only as they are needed.
    thresholds : int, default 256
        How many candidate thresholds each signal has, from 2 to 4,096.
    method : {"full", "simplex", "track"}, default "full"
        ``"full"`` tries every pair of candidates in each frame. ``"simplex"`` then refines the best
        pair. ``"track"`` follows the thresholds with a `gpuhaus.thresholding.Tracker`.
    background : bool, default False
        Threshold each video's `background_scores` in place of its frames, to detect what moves.
    each : callable, optional
        Called with every `ThresholdedFrame` on one of the working threads, such as to save its
        mask. The calls may come in any order.

    Returns
    -------
    iterator of ThresholdedFrame
        In order, each frame's number, its two signals, and their thresholds.

    Raises
    ------
    InputError
        If the videos differ in length or size, or their file names show a dropped frame.

    Examples
    --------
    >>> video = np.uint8([[[0, 9]], [[4, 7]]])
    >>> [float(frame.found.thresholds[0]) for frame in threshold_frames(video, video)]
    [1.0, 5.0]
    """
    checks.one_of(method, "method", get_args(Method))
    first, second = in_step(first, second)

    def read(number: int) -> tuple[Array, Array]:
        x, y = (checks.numeric_array(v[number], "a frame") for v in (first, second))
        return x, y

    tracker = thresholding.Tracker(thresholds, least_quality=_LOW_QUALITY)
    example = read(0)[0] if len(first) else np.empty(0)
    at_once = max(1, _WORKING_BYTES // (32 * example.size + 24 * thresholds**2))
    if namespace(example) is not np:  # a GPU's stream belongs to the calling thread
        at_once = 1

    def start(number: int, pair: tuple[Array, Array]) -> ThresholdedFrame:
        """A tracker must see the frames in order. Other searches are left to the threads."""
        _check_sizes((first, second), number, pair)
        return ThresholdedFrame(number, pair, tracker.update(*pair) if method == "track" else None)

    def finish(frame: ThresholdedFrame) -> ThresholdedFrame:
        if method != "track":
            found = thresholding.threshold_mutual_information(
                *frame.signals, thresholds, method=method
            )
            frame = frame._replace(found=thresholding.Tracked(*found, method, 0))
        if each is not None:
            each(frame)
        return frame

    scores = zip(_scores(first), _scores(second), strict=True)
    pairs = scores if background else in_order(read, range(len(first)), at_once)
    return in_order(finish, itertools.starmap(start, enumerate(pairs)), at_once)
