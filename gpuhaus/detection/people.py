"""The person detector of the paper's section 4.2, for a fixed thermal camera."""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from gpuhaus._core import (
    AnyArray,
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
    to_host,
)
from gpuhaus._core.cost_model import choose_device
from gpuhaus.detection.background import finite_frames
from gpuhaus.detection.boxes import checked_boxes, match_boxes
from gpuhaus.errors import InputError
from gpuhaus.thresholding import first_clean_peak, threshold_kapur

# The settings that `fit` chooses from. The paper's overlap is the last.
_MOST_EULER = (20, 12, 8)
_LEAST_OVERLAP = (0.5, 0.3, 0.1)
_MISS_COST = 2  # in false detections
_PEAK_SIDE = 5
_CPU_SECONDS_PER_PIXEL = 6e-7


class _Video:
    """Frames and their median background, on the device that they are computed on."""

    def __init__(self, frames: Array, background: Array | None) -> None:
        frames = finite_frames(frames, "frames", (3,), "(frames, height, width)")
        if background is not None:
            background = finite_frames(background, "background", (2,), "(height, width)")
            if background.shape != frames.shape[1:]:
                raise InputError(
                    f"background must have shape {frames.shape[1:]}, not {background.shape}"
                )
        elif len(frames) < 3:
            raise InputError("a median background needs at least 3 frames; or pass background=")
        home = Device.of(frames) if background is None else Device.of(frames, background)
        size = frames.nbytes
        self.device = choose_device(
            home,
            cpu_seconds=frames.size * _CPU_SECONDS_PER_PIXEL,
            moved_bytes=size,
            gpu_bytes=10 * size,
        )
        require_memory(2 * size, "the median background", "pass fewer frames at once", self.device)
        with self.device:
            self._frames = self.device.send(frames)
            if background is None:
                self._background = self.device.xp.median(self._frames, axis=0).astype(np.float64)
            else:
                self._background = self.device.send(background).astype(np.float64)

    def __len__(self) -> int:
        return len(self._frames)

    def features(self, index: int) -> tuple[Array, Array]:
        """A frame's Sobel edges and its difference from the background.

        Square roots keep a bright person from setting the thresholds above a faint one. Each is
        in units of its own mean, so that the frames' scale does not matter.
        """
        xp, ndimage = self.device.xp, self.device.backend.ndimage()
        frame = self._frames[index].astype(np.float64)
        down, across = ndimage.sobel(frame, 0), ndimage.sobel(frame, 1)
        change = frame - self._background
        change -= xp.median(change)  # the camera's own drift
        edges, change = xp.sqrt(xp.sqrt(down * down + across * across)), xp.sqrt(abs(change))
        return edges / (float(edges.mean()) or 1), change / (float(change.mean()) or 1)

    def each(self, work: Callable[[int], None]) -> None:
        """Do some work for every frame's index."""
        with self.device:
            self.device.backend.for_each(work, range(len(self)))


class _Maps(NamedTuple):
    """A frame's contour and silhouette detection maps, and their local maxima on the host."""

    contour: Array
    silhouette: Array
    peaks: tuple[np.ndarray, np.ndarray]


@accepts_dlpack
class PersonDetector:
    """Finds people of one size by where a contour and a silhouette detector agree.

    Parameters
    ----------
    thresholds : {"mutual_information", "kapur"}
        How the two detection maps are thresholded. Kapur's method is there for comparison.

    Attributes
    ----------
    contour_template_, silhouette_template_, person_template_ : numpy.ndarray
        Learnt by `fit`, with the median size of the labelled boxes.
    most_euler_, least_overlap_, least_response_
        The settings that `fit` chose.
    """

    def __init__(
        self, thresholds: Literal["mutual_information", "kapur"] = "mutual_information"
    ) -> None:
        self.thresholds = checks.one_of(thresholds, "thresholds", ("mutual_information", "kapur"))

    def fit(
        self, frames: Array, boxes: Sequence[Array], *, background: Array | None = None
    ) -> Self:
        """Learn the templates and settings from labelled frames.

        `frames` is (frames, height, width), from a fixed camera. `boxes` has, for each frame, a row
        of (left, top, right, bottom) for every person. `background` is the frames' median by
        default.
        """
        video = _Video(frames, background)
        labelled = checked_boxes(boxes, len(video))
        centres = [((rows[:, 1::-1] + rows[:, :1:-1]) // 2).astype(int) for rows in labelled]
        self._learn_templates(video, labelled, centres)

        # Without a floor, a frame with nobody in it would have its noise thresholded.
        self.least_response_, responses = 0.0, []
        choices = list(
            itertools.product(
                _MOST_EULER[: 1 if self.thresholds == "kapur" else None], _LEAST_OVERLAP
            )
        )
        found: list[list[np.ndarray]] = [[np.empty((0, 4))] * len(video) for _ in choices]

        def try_settings(index: int) -> None:
            maps = self._maps(video, index)
            responses.extend(to_host(maps.silhouette)[tuple(centres[index].T)])
            regions = {
                euler: self._regions(maps, euler) for euler in {euler for euler, _ in choices}
            }
            for results, (euler, overlap) in zip(found, choices, strict=True):
                results[index] = self._select(maps, regions[euler], overlap)

        video.each(try_settings)
        costs = [
            (matches := match_boxes(each, labelled)).false + _MISS_COST * matches.missed
            for each in found
        ]
        self.most_euler_, self.least_overlap_ = choices[int(np.argmin(costs))]
        self.least_response_ = max(float(min(responses)), 0) / 2
        return self

    def detect(
        self, frames: ArrayLike[ArrayT], *, background: AnyArray | None = None
    ) -> list[ArrayT]:
        """For each frame, float (people, 4) boxes of (left, top, right, bottom), best first."""
        if not hasattr(self, "least_overlap_"):
            raise InputError("the detector has no templates yet: call fit first")
        video = _Video(frames, background)
        found: list[Array] = [None] * len(video)

        def detect_in(index: int) -> None:
            maps = self._maps(video, index)
            boxes = self._select(maps, self._regions(maps, self.most_euler_), self.least_overlap_)
            found[index] = video.device.home.xp.asarray(boxes)

        video.each(detect_in)
        return found

    def _learn_templates(
        self, video: _Video, boxes: list[np.ndarray], centres: list[np.ndarray]
    ) -> None:
        """The upper half of the mean patch round a person, made symmetric."""
        if not len(every := np.concatenate(boxes)):
            raise InputError("there are no labelled boxes to learn from")
        half_width, half_height = (np.median(every[:, 2:] - every[:, :2], axis=0) // 2).astype(int)
        sums = np.zeros((len(video), 2, 2 * half_height + 1, 2 * half_width + 1))

        def add_patches(index: int) -> None:
            for total, feature in zip(
                sums[index], map(to_host, video.features(index)), strict=True
            ):
                if ((centres[index] < 0) | (centres[index] >= feature.shape)).any():
                    raise InputError(
                        f"a box of frame {index} is outside the picture; "
                        "boxes are (left, top, right, bottom)"
                    )
                padded = np.pad(feature, [(half_height,), (half_width,)], mode="edge")
                for y, x in centres[index]:
                    patch = padded[y : y + total.shape[0], x : x + total.shape[1]]
                    total += patch / (patch.mean() or 1)

        video.each(add_patches)
        means = sums.sum(axis=0)
        means = means + means[..., ::-1]
        templates = np.maximum(means - np.median(means, axis=(1, 2), keepdims=True), 0)
        if not templates.any(axis=(1, 2)).all():
            raise InputError(
                "the labelled boxes do not differ from the background; does anyone move?"
            )
        self.contour_template_, self.silhouette_template_ = (
            each / each.sum() for each in templates
        )
        self.person_template_ = means[1] > means[1].mean()

    def _maps(self, video: _Video, index: int) -> _Maps:
        xp, ndimage = video.device.xp, video.device.backend.ndimage()
        templates = self.contour_template_, self.silhouette_template_
        contour, silhouette = (
            ndimage.correlate(feature - xp.median(feature), xp.asarray(template), mode="constant")
            for feature, template in zip(video.features(index), templates, strict=True)
        )
        first, second = (
            to_host(each == ndimage.maximum_filter(each, _PEAK_SIDE))
            for each in (contour, silhouette)
        )
        return _Maps(
            contour, silhouette, (first, second & to_host(silhouette > self.least_response_))
        )

    def _regions(self, maps: _Maps, most_euler: int) -> np.ndarray:
        """The pixels that are detected in both maps."""
        if self.thresholds == "kapur":
            thresholds = threshold_kapur(maps.contour), threshold_kapur(maps.silhouette)
        else:
            peak = first_clean_peak(maps.contour, maps.silhouette, most_euler=most_euler)
            thresholds = peak.thresholds[:2] if peak else (np.inf, np.inf)
        return to_host((maps.contour >= thresholds[0]) & (maps.silhouette >= thresholds[1]))

    def _select(self, maps: _Maps, regions: np.ndarray, least_overlap: float) -> np.ndarray:
        """Take the candidate that explains most of the regions, until none explains enough."""
        person, centres = self.person_template_, []
        height, width = person.shape
        candidates = _mutually_nearest(*(np.argwhere(peaks & regions) for peaks in maps.peaks))
        unexplained = np.pad(regions, [(height // 2,), (width // 2,)])
        windows = np.lib.stride_tricks.sliding_window_view(unexplained, person.shape)
        while len(candidates):
            overlaps = (windows[candidates[..., 0], candidates[..., 1]] & person).sum(axis=(2, 3))
            best, which = np.unravel_index(overlaps.argmax(), overlaps.shape)
            if overlaps[best, which] <= least_overlap * person.sum():
                break
            y, x = candidates[best, which]
            unexplained[y : y + height, x : x + width] &= ~person
            centres.append(candidates[best].mean(axis=0)[::-1])
            candidates = np.delete(candidates, best, axis=0)
        middles, half = np.reshape(centres, (-1, 2)), np.array([width, height]) / 2
        return np.hstack([middles - half, middles + half])


def _mutually_nearest(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(pairs, 2, 2): the points of two sets that are each other's nearest."""
    from scipy.spatial import KDTree

    if not len(first) or not len(second):
        return np.empty((0, 2, 2), int)
    forward, back = KDTree(second).query(first)[1], KDTree(first).query(second)[1]
    return np.stack([first, second[forward]], axis=1)[back[forward] == np.arange(len(first))]
