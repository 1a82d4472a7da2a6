"""Elgammal's kernel-density background model, and foreground that two videos agree on."""

import functools
import math
import operator
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, get_args

import numpy as np

from gpuhaus._core import (
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    namespace,
    require_memory,
)
from gpuhaus._core.cost_model import choose_device
from gpuhaus.errors import InputError
from gpuhaus.thresholding import Tracker, detect, fuse, outliers
from gpuhaus.thresholding.fusion import Fusion

if TYPE_CHECKING:
    from gpuhaus.io.frames import FrameSource

HIGHEST_SCORE = 255

_CPU_SECONDS_PER_VALUE = 5e-9
_FARTHEST = 1e100  # in kernel widths, so that squares stay finite
_FRAMES_SCORED = 100  # a guess, for choosing the device
_CHANGE_PER_WIDTH = 0.68 * math.sqrt(2)
_GAPS = range(-255, 256)  # between two 8-bit values
_LEAST_WEIGHT = 1e-300
_SAMPLE = 8192
_MOST_STRETCH = 16


def _kernel_table(least_width: float) -> np.ndarray:
    """Flat: a row for each median change in halves of a level, and a column for each gap."""
    widths = np.maximum(np.arange(len(_GAPS)) / 2 / _CHANGE_PER_WIDTH, least_width)
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(-0.5 * (np.array(_GAPS) / widths[:, None]) ** 2).ravel()


def _span(values: Array) -> float:
    """The range, unless outliers such as a no-data code stretch it far past a sample's."""
    xp = namespace(values)
    places = xp.asarray(outliers.spread_places(values.size, _SAMPLE))
    low, high = outliers.range_without_outliers(xp.sort(values.ravel().take(places)))
    whole = float(values.max() - values.min())
    return high - low if 0 < _MOST_STRETCH * (high - low) < whole else whole


def finite_frames(frames: Array, name: str, dimensions: tuple[int, ...], layout: str) -> Array:
    """An array of pictures with no NaN or infinity."""
    frames = checks.numeric_array(frames, name)
    if frames.ndim not in dimensions or not frames.size:
        raise InputError(f"{name} must have shape {layout}, not {frames.shape}")
    with Device.of(frames):
        if frames.dtype.kind == "f" and not bool(namespace(frames).isfinite(frames).all()):
            raise InputError(f"{name} holds NaN or infinite values")
    return frames


def in_step(first: Any, second: Any) -> tuple[Any, Any]:
    """Two videos whose frames pair by order. Those that have file names are checked by them."""
    if hasattr(first, "paired_with") and hasattr(second, "paired_with"):
        return first.paired_with(second)
    if checks.length(first, "first") != checks.length(second, "second"):
        raise InputError(f"the videos must have as many frames, not {len(first)} and {len(second)}")
    return first, second


@accepts_dlpack
class BackgroundModel:
    """A model of what a fixed camera usually sees, to score how unusual each pixel of a frame is.

    Each pixel has a Gaussian kernel density over its values in some stored frames. A channel's
    kernel width is the median absolute difference between consecutive stored frames, divided by
    ``0.68 * sqrt(2)``.

    Parameters
    ----------
    frames : array, shape (frames, height, width) or (frames, height, width, channels)
        Two or more frames to store, in order of time.
    least_width : float, optional
        The smallest kernel width, in the frames' own values. By default it is 1 for integers. For
        floats it is a 255th of the range, without any far outliers.

    Raises
    ------
    InputError
        If there are fewer than two frames, or they hold NaN or infinity.
    TooLargeError
        If the model would not fit in memory.

    Examples
    --------
    >>> model = BackgroundModel(np.full((2, 1, 2), 9, np.uint8))
    >>> model
    <BackgroundModel: 2 frames of shape (1, 2)>
    >>> model.score(np.uint8([[9, 99]])).round(2)
    array([[  0.92, 255.  ]])
    """

    def __init__(self, frames: Array, *, least_width: float | None = None) -> None:
        frames = finite_frames(frames, "frames", (3, 4), "(frames, height, width[, channels])")
        if len(frames) < 2:
            raise InputError("a background model needs at least two frames")
        if least_width is not None:
            (least_width,) = checks.spacings(least_width, 1, "least_width")
        self._shape = frames.shape[1:]
        size = 8 * frames.size
        cpu_seconds = _FRAMES_SCORED * frames.size * _CPU_SECONDS_PER_VALUE
        self._device = device = choose_device(
            Device.of(frames), cpu_seconds=cpu_seconds, moved_bytes=size, gpu_bytes=4 * size
        )
        require_memory(4 * size, "the background model", "store fewer frames", device)
        with device:
            xp = device.xp
            self._stored = self._channels_first(frames)
            self._is_8_bit = frames.dtype == np.uint8
            if least_width is None:
                span = _span(self._stored) if frames.dtype.kind == "f" else 0
                least_width = span / 255 or 1
            earlier = self._stored[:, :-1]
            later = self._stored[:, 1:]
            changes = xp.median(xp.maximum(earlier, later) - xp.minimum(earlier, later), axis=1)
            widths = xp.maximum(changes / _CHANGE_PER_WIDTH, least_width)
            self._scales = 1 / (math.sqrt(2) * widths[:, None])
            self._log_norms = xp.log(widths * math.sqrt(2 * math.pi)).sum(axis=0)
            if self._is_8_bit:
                self._kernels = xp.asarray(_kernel_table(least_width))
                rows = (2 * changes).astype(np.int64)
                self._centres = (rows * len(_GAPS) + _GAPS[-1])[:, None]

    def __repr__(self) -> str:
        return f"<BackgroundModel: {self._stored.shape[1]} frames of shape {self._shape}>"

    def _channels_first(self, frames: Array) -> Array:
        """A copy on the computing device, as (channels, frames, pixels): uint8, or else float64."""
        flat = self._device.send(frames).reshape(len(frames), math.prod(self._shape[:2]), -1)
        dtype = np.uint8 if frames.dtype == np.uint8 else np.float64
        return flat.transpose(2, 0, 1).astype(dtype, order="C")

    def _looked_up(self, values: Array, part: slice, ignored: Collection[int]) -> Array:
        """`_computed` for 8-bit frames, with no exponential. What underflows is past the cap."""
        xp = self._device.xp
        places = self._stored[:, :, part] + (self._centres[:, :, part] - values[:, :, part])
        weights = functools.reduce(operator.mul, map(self._kernels.take, places))
        for index in ignored:
            weights[index] = 0
        return -xp.log(xp.maximum(weights.sum(axis=0), _LEAST_WEIGHT))

    def _computed(self, values: Array, part: slice, ignored: Collection[int]) -> Array:
        """For some pixels, minus the log of the sum of their kernels, each of height 1."""
        xp = self._device.xp
        gaps = self._stored[:, :, part] - values[:, :, part].astype(np.float64, copy=False)
        gaps = xp.minimum(abs(gaps) * self._scales[:, :, part], _FARTHEST)
        gaps *= gaps
        exponents = gaps.sum(axis=0) if len(gaps) > 1 else gaps[0]
        for index in ignored:
            exponents[index] = np.inf
        # Relative to the nearest frame the sum is at least 1, so far frames can be capped.
        nearest = exponents.min(axis=0)
        return nearest - xp.log(xp.exp(xp.maximum(nearest - exponents, -50)).sum(axis=0))

    def score(self, frame: ArrayLike[ArrayT], *, leave_out: Collection[int] = ()) -> ArrayT:
        """Score how unlike the background each pixel of a frame is.

        Parameters
        ----------
        frame : array
            A frame of the stored frames' shape.
        leave_out : collection of int, default ()
            The indices of stored frames to ignore, such as that of the scored frame itself.

        Returns
        -------
        array of float64, shape (height, width)
            Minus the log of each pixel's density, capped at 255. A high score means foreground.

        Raises
        ------
        InputError
            If the frame has another shape or is not finite, or no stored frame is left.
        """
        frame = finite_frames(frame, "frame", (len(self._shape),), str(self._shape))
        if frame.shape != self._shape:
            raise InputError(
                f"frame must have the stored frames' shape {self._shape}, not {frame.shape}"
            )
        device = self._device
        _, count, pixels = self._stored.shape
        Device.of(device.home, frame)
        ignored = {checks.whole_number(index, "leave_out", 0, count - 1) for index in leave_out}
        if len(ignored) == count:
            raise InputError("leave_out leaves no stored frame")
        with device:
            backend = device.backend
            xp = device.xp
            values = self._channels_first(frame[None])
            scores = xp.empty(pixels)
            span = max(1, backend.CELLS_PER_TASK // count)
            is_8_bit = self._is_8_bit and frame.dtype == np.uint8
            costs = self._looked_up if is_8_bit else self._computed

            def fill(start: int) -> None:
                part = slice(start, start + span)
                scores[part] = costs(values, part, ignored)

            backend.for_each(fill, range(0, pixels, span))
            scores += self._log_norms + math.log(count - len(ignored))
            return device.bring(xp.minimum(scores, HIGHEST_SCORE).reshape(self._shape[:2]))


@accepts_dlpack
def background_scores(
    video: "ArrayLike[ArrayT] | FrameSource", *, samples: int = 32, gap: int = 2
) -> Iterator[ArrayT]:
    """Score every frame of a video against a `BackgroundModel` of the video itself.

    Parameters
    ----------
    video : array of shape (frames, height, width[, channels]), or gpuhaus.io.FrameSource
        The frames of a fixed camera.
    samples : int, default 32
        The most frames that the background model stores. They are spread evenly through the video.
    gap : int, default 2
        Stored frames that are within this many frames of the scored one are ignored, so that a
        moving object is not its own background. The video needs at least ``2 * gap + 2`` frames.

    Returns
    -------
    iterator of arrays of float64, shape (height, width)
        Each frame's scores, up to 255, computed as they are asked for. High means foreground.

    Raises
    ------
    InputError
        If there are too few frames, or they differ in shape or are not finite.

    Examples
    --------
    >>> video = np.zeros((6, 1, 2), np.uint8)
    >>> video[3, 0, 1] = 200
    >>> [bool(scores[0, 1] > 100) for scores in background_scores(video)]
    [False, False, False, True, False, False]
    """
    samples = checks.whole_number(samples, "samples", 2)
    gap = checks.whole_number(gap, "gap", 0)
    frames: Any = video
    count = checks.length(frames, "video")
    if count < 2 * gap + 2:
        raise InputError(
            f"a background with gap {gap} needs at least {2 * gap + 2} frames, not {count}"
        )
    times = np.linspace(0, count - 1, min(samples, count)).round().astype(int)
    stored = [checks.numeric_array(frames[time], "video") for time in times.tolist()]
    if len(shapes := {frame.shape for frame in stored}) > 1:
        raise InputError(f"the video's frames differ in shape: {sorted(shapes)}")
    with Device.of(*stored):
        model = BackgroundModel(namespace(stored[0]).stack(stored))
    return (
        model.score(frames[now], leave_out=np.flatnonzero(abs(times - now) <= gap))
        for now in range(count)
    )


class Foreground(NamedTuple, Generic[ArrayT]):
    """What `detect_foreground` found in each frame.

    Attributes
    ----------
    masks : array of bool, shape (frames, height, width)
        The foreground.
    thresholds : array, shape (frames, 2)
        The thresholds on the two videos' `background_scores`.
    mutual_information : array, shape (frames,)
        What the two videos' detections share, in nats.
    quality : array, shape (frames,)
        How well those detections agree: 1 if they are identical, and about 0 if they are unrelated.
    """

    masks: ArrayT
    thresholds: ArrayT
    mutual_information: ArrayT
    quality: ArrayT


@accepts_dlpack
def detect_foreground(
    first: "ArrayLike[ArrayT] | FrameSource",
    second: "ArrayLike[ArrayT] | FrameSource",
    *,
    samples: int = 32,
    gap: int = 2,
    fusion: Fusion = "support",
    tracker: Tracker | None = None,
) -> Foreground[ArrayT]:
    """Find what moves in two aligned videos from fixed cameras, such as thermal and visible.

    Each video's `background_scores` are cut at thresholds that follow the peak of mutual
    information, and the two maps are fused. This is section 4.1 of Ó Conaire and others, 2006.

    Parameters
    ----------
    first, second : array of shape (frames, height, width[, channels]), or gpuhaus.io.FrameSource
        The videos. They must have equally many frames of one size, but may differ in channels.
    samples : int, default 32
        The most frames that the background model stores. They are spread evenly through the video.
    gap : int, default 2
        Stored frames that are within this many frames of the scored one are ignored, so that a
        moving object is not its own background. The video needs at least ``2 * gap + 2`` frames.
    fusion : {"support", "and", "or"}, default "support"
        How the two maps become one. ``"support"`` lets the neighbours settle each disagreement.
    tracker : gpuhaus.thresholding.Tracker, optional
        The tracker that finds the thresholds. By default, a new one with its default options.

    Returns
    -------
    Foreground
        Each frame's mask, thresholds, mutual information and quality.

    Raises
    ------
    InputError
        If the videos differ in length or size, are too short, or their file names show a dropped
        frame.

    Examples
    --------
    A square of 25 pixels crosses two noisy videos:

    >>> thermal, visible = np.random.default_rng(0).integers(0, 4, (2, 16, 20, 80), np.uint8)
    >>> for time in range(16):
    ...     thermal[time, 5:10, 5 * time : 5 * time + 5] = 200
    ...     visible[time, 5:10, 5 * time : 5 * time + 5] = 90
    >>> int(detect_foreground(thermal, visible).masks[3].sum())
    25
    """
    first, second = in_step(first, second)
    checks.one_of(fusion, "fusion", get_args(Fusion))
    if not isinstance(tracker, Tracker | None):
        raise InputError(f"tracker must be a Tracker, not {tracker!r}")
    tracker = tracker or Tracker()
    masks = []
    results = []
    scores = (background_scores(video, samples=samples, gap=gap) for video in (first, second))
    for x, y in zip(*scores, strict=True):
        found = tracker.update(x, y)
        results.append(found)
        over_x, over_y = map(detect, (x, y), found.thresholds)
        masks.append(fuse(over_x, over_y, fusion).mask)
    xp = namespace(masks[0])
    with Device.of(masks[0]):
        rows = xp.stack([xp.stack([*found.thresholds, *found[1:3]]) for found in results])
        return Foreground(xp.stack(masks), rows[:, :2], rows[:, 2], rows[:, 3])
