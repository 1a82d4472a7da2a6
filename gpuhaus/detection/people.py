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
        xp = self.device.xp
        ndimage = self.device.backend.ndimage()
        frame = self._frames[index].astype(np.float64)
        down = ndimage.sobel(frame, 0)
        across = ndimage.sobel(frame, 1)
        change = frame - self._background
        change -= xp.median(change)  # the camera's own drift
        edges = xp.sqrt(xp.sqrt(down * down + across * across))
        change = xp.sqrt(abs(change))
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
    """A detector of people of one size, for a fixed thermal camera.

    A contour template runs over each frame's edges, and a silhouette template over its difference
    from the background. A person is found where the two agree. `fit` learns the templates from
    labelled frames. This is section 4.2 of Ó Conaire and others, 2006.

    Parameters
    ----------
    thresholds : {"mutual_information", "kapur"}, default "mutual_information"
        How the two detection maps are thresholded. Kapur's method is there for comparison.

    Attributes
    ----------
    contour_template_, silhouette_template_, person_template_ : numpy.ndarray
        After `fit`: the two templates and a person's shape, of the labelled boxes' median size.
    most_euler_ : int
        After `fit`: a map whose Euler number is further from 0 than this is taken for noise.
    least_overlap_ : float
        After `fit`: a detection must cover more than this share of a person's shape.
    least_response_ : float
        After `fit`: weaker responses to the silhouette template are ignored.

    Examples
    --------
    >>> frames = np.random.default_rng(0).integers(0, 4, (4, 60, 100), np.uint8)
    >>> boxes = [[(left, 20, left + 11, 41)] for left in (10, 30, 50, 70)]
    >>> for frame, [(left, top, right, bottom)] in zip(frames, boxes):
    ...     frame[top + 3 : bottom - 3, left + 3 : right - 3] = 200
    >>> detector = PersonDetector().fit(frames, boxes)
    >>> detector
    <PersonDetector: thresholds='mutual_information', fitted to people of 11x21 pixels>
    >>> match_boxes(detector.detect(frames), boxes)
    Matches(found=4, false=0, missed=0)
    """

    def __init__(
        self, thresholds: Literal["mutual_information", "kapur"] = "mutual_information"
    ) -> None:
        self.thresholds = checks.one_of(thresholds, "thresholds", ("mutual_information", "kapur"))

    def __repr__(self) -> str:
        state = "not fitted"
        if hasattr(self, "least_overlap_"):
            height, width = self.person_template_.shape
            state = f"fitted to people of {width}x{height} pixels"
        return f"<PersonDetector: thresholds={self.thresholds!r}, {state}>"

    def fit(
        self, frames: Array, boxes: Sequence[Array], *, background: Array | None = None
    ) -> Self:
        """Learn the templates and the settings from labelled frames.

        Parameters
        ----------
        frames : array, shape (frames, height, width)
            Grey frames from a fixed camera.
        boxes : sequence of arrays
            For each frame, a row of (left, top, right, bottom) for every person, in pixels.
        background : array, shape (height, width), optional
            The scene without people. By default it is the frames' median, which needs at least
            three frames, and people who move.

        Returns
        -------
        PersonDetector
            This detector.

        Raises
        ------
        InputError
            If there are no boxes, one is outside its frame, or none differs from the background.
        """
        video = _Video(frames, background)
        labelled = checked_boxes(boxes, len(video))
        centres = [((rows[:, 1::-1] + rows[:, :1:-1]) // 2).astype(int) for rows in labelled]
        self._learn_templates(video, labelled, centres)

        # Without a floor, a frame with nobody in it would have its noise thresholded.
        self.least_response_ = 0.0
        responses = []
        eulers = _MOST_EULER[:1] if self.thresholds == "kapur" else _MOST_EULER
        choices = list(itertools.product(eulers, _LEAST_OVERLAP))
        found: list[list[np.ndarray]] = [[np.empty((0, 4))] * len(video) for _ in choices]

        def try_settings(index: int) -> None:
            maps = self._maps(video, index)
            responses.extend(to_host(maps.silhouette)[tuple(centres[index].T)])
            regions = {euler: self._regions(maps, euler) for euler in eulers}
            for results, (euler, overlap) in zip(found, choices, strict=True):
                results[index] = self._select(maps, regions[euler], overlap)

        video.each(try_settings)
        scores = [match_boxes(each, labelled) for each in found]
        costs = [matches.false + _MISS_COST * matches.missed for matches in scores]
        self.most_euler_, self.least_overlap_ = choices[int(np.argmin(costs))]
        self.least_response_ = max(float(min(responses)), 0) / 2
        return self

    def detect(
        self, frames: ArrayLike[ArrayT], *, background: AnyArray | None = None
    ) -> list[ArrayT]:
        """Find the people in each frame.

        Parameters
        ----------
        frames : array, shape (frames, height, width)
            Grey frames from a fixed camera.
        background : array, shape (height, width), optional
            The scene without people. By default it is the frames' median, which needs at least
            three frames, and people who move.

        Returns
        -------
        list of arrays of float64, shape (people, 4)
            For each frame, a row of (left, top, right, bottom) for every person, best first.

        Raises
        ------
        InputError
            If `fit` has not been called, or the shapes do not fit.
        """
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
        """Average the patches round the people, mirror them, and keep what is above the median."""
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
        xp = video.device.xp
        ndimage = video.device.backend.ndimage()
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
        person = self.person_template_
        centres = []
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
        middles = np.reshape(centres, (-1, 2))
        half = np.array([width, height]) / 2
        return np.hstack([middles - half, middles + half])


def _mutually_nearest(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(pairs, 2, 2): the points of two sets that are each other's nearest."""
    from scipy.spatial import KDTree

    if not len(first) or not len(second):
        return np.empty((0, 2, 2), int)
    forward = KDTree(second).query(first)[1]
    back = KDTree(first).query(second)[1]
    return np.stack([first, second[forward]], axis=1)[back[forward] == np.arange(len(first))]
