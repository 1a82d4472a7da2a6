"""Two prints in line at the first one's full resolution, with their lines of one weight."""

import math
from collections.abc import Sequence

import numpy as np

from gpuhaus._backend.threads import in_order
from gpuhaus.io import opencv
from gpuhaus.io.cleaning import INK, Box, Print
from gpuhaus.io.opencv import blurred, coarsened, cv2, mean_side, resized, square
from gpuhaus.retrieval import stretching
from gpuhaus.retrieval.registering import Registration

_BLUR = 0.8  # pixels, of the coarser scan
_LEVEL_SHIFTS = range(-56, 57, 14)
_CLEAR_IN_INK = 48  # in strength; faint ink on either side of the cut has not changed
_CLEAR_IN_SCAN = 0.2  # of the way from the paper's level to the ink's
_INKING_CELLS = 24  # along the mean side
_INKING_SMOOTHING = 1.5  # cells
_SAMPLED_PIXELS = 2**20
_PAGES_OVERLAP = 0.4  # with less, two pages have one print in common and nothing else


def _sample(image: np.ndarray) -> np.ndarray:
    stride = math.ceil(math.sqrt(image.size / _SAMPLED_PIXELS))
    return np.ascontiguousarray(image[::stride, ::stride])


def _slowly_changing(sample: np.ndarray) -> np.ndarray:
    """float32, on a coarse grid."""
    size = [max(1, round(side * _INKING_CELLS / mean_side(sample))) for side in sample.shape[::-1]]
    return blurred(coarsened(sample, size).astype(np.float32), _INKING_SMOOTHING)


def _cutting_levels(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """uint8: where to cut a, with b cut as far the other way, for lines of one weight.

    It changes slowly over the print, as the pressure and the ink do.
    """
    first = _sample(a)
    second = _sample(b)
    costs = []
    for shift in _LEVEL_SHIFTS:
        differs = (first >= INK + shift) != (second >= INK - shift)
        costs.append(_slowly_changing(differs * np.uint8(255)) + abs(shift) / 100)
    best = np.array(_LEVEL_SHIFTS, np.float32)[np.argmin(costs, axis=0)]
    return cv2.resize(np.rint(blurred(best, 1) + INK).astype(np.uint8), a.shape[::-1])


def _differ_in_scans(
    scans: tuple[np.ndarray, ...], ink: np.ndarray, paper: np.ndarray
) -> np.ndarray | bool:
    """Where the grey levels themselves differ, given samples of what is ink or paper in both.

    So a thick frame that passed for a shadow in only one scan is no difference.
    """
    if not ink.any() or not paper.any():
        return True
    evened = []
    for scan in scans:
        own_ink, own_paper = (_sample(scan)[each].mean() for each in (ink, paper))
        levels = 64 + 128 * (np.arange(256) - own_paper) / ((own_ink - own_paper) or 1)
        evened.append(cv2.LUT(scan, levels.clip(0, 255).astype(np.uint8)))
    half = cv2.addWeighted(evened[0], 0.5, evened[1], -0.5, 128, evened[0])
    usual = _slowly_changing(_sample(half)).round().astype(np.uint8)
    return cv2.absdiff(half, cv2.resize(usual, half.shape[::-1])) > 64 * _CLEAR_IN_SCAN


def _box_round(
    box: Sequence[float] | np.ndarray, matrix: np.ndarray, within: Box, margin: float = 0
) -> Box:
    """The box round a box that a matrix has moved, with a margin, and cut to `within`."""
    corners = np.array([[x, y, 1] for x in box[::2] for y in box[1::2]]) @ matrix[:2].T
    margin *= math.sqrt(np.ptp(corners, axis=0).prod())
    first = np.floor(corners.min(axis=0) - margin).clip(within[:2], np.subtract(within[2:], 1))
    last = np.ceil(corners.max(axis=0) + margin).clip(first + 1, within[2:])
    return Box(*np.concatenate([first, last]).astype(int).tolist())


def _shared_box(a: Print, b: Print, found: Registration, matrix: np.ndarray) -> Box:
    """The box of the first picture that holds both prints, as far as both pictures reach."""
    if found.overlap < _PAGES_OVERLAP and np.isfinite(found.box).all():
        return _box_round(found.box, np.eye(3), a.whole, 0.05)
    back = np.linalg.inv(matrix)
    shown = _box_round(b.whole, back, a.whole)
    second = _box_round(b.box, back, shown)
    either = (*np.minimum(a.box, second)[:2], *np.maximum(a.box, second)[2:])
    return _box_round(either, np.eye(3), shown)


def _shift(box: Box) -> np.ndarray:
    return np.array([[1.0, 0, box.left], [0, 1, box.top], [0, 0, 1]])


def _are_opposite(a: np.ndarray, b: np.ndarray, warp: stretching.Warp) -> bool:
    small = resized(a, min(1, 256 / mean_side(a)))
    inside = warp.pulled(np.ones((64, 64), np.uint8), small.shape) > 0
    first, second = (each[inside] for each in (small, warp.pulled(b, small.shape)))
    return bool(inside.any() and ((first - first.mean()) * (second - second.mean())).sum() < 0)


class Overlay:
    """Two prints laid exactly on each other, starting from a rough move between them.

    Attributes
    ----------
    box : Box
        The part of the first picture that both show.
    a, b, is_clear : bool arrays of the box
        The inks, and where a difference between them would be beyond doubt.
    scans : two uint8 arrays
        The first picture, and the second in its place.
    """

    @opencv.one_thread()
    def __init__(self, a: Print, b: Print, found: Registration) -> None:
        matrix = np.vstack([found.matrix, [0, 0, 1]])
        self.box = _shared_box(a, b, found, matrix)
        self._other_box = _box_round(self.box, matrix, b.whole, 0.04)
        self._shape = a.grey.shape
        parts = (a, self.box), (b, self._other_box)
        first, second = in_order(lambda each: each[0].ink(box=each[1], with_strays=True), parts, 2)
        between = np.linalg.inv(_shift(self._other_box)) @ matrix @ _shift(self.box)
        self._warp = stretching.unbent(first, second, between)
        if found.twin:
            if _are_opposite(first, second, self._warp):
                b = b.in_other_tone()
                second = b.ink(box=self._other_box, with_strays=True)
            other = self._other_box.of(b.grey if a.tone == b.tone else ~b.grey)
            self._warp = stretching.refined(self.box.of(a.grey), other, self._warp)
        self.scans = a.grey, self.moved(b.grey)

        inside = self._warp.pulled(np.full_like(second, 255), first.shape) == 255
        inside = cv2.erode(inside.view(np.uint8), square(3)).view(bool)
        first = blurred(first, _BLUR * max(1, 1 / found.scale))
        second = blurred(self._warp.pulled(second, first.shape), _BLUR)
        levels = _cutting_levels(first, second)
        self.a = (first >= levels) & inside
        self.b = (second > ~levels) & inside
        self.is_clear = cv2.absdiff(first, second) > _CLEAR_IN_INK
        ink = _sample(self.a) & _sample(self.b)
        paper = _sample(inside) & ~_sample(self.a) & ~_sample(self.b)
        del first, second, levels, inside  # a page at 600 dpi has 35 million pixels
        self.is_clear &= _differ_in_scans(tuple(map(self.box.of, self.scans)), ink, paper)

    def moved(self, image: np.ndarray) -> np.ndarray:
        """The second picture, in grey or colour, in the first one's place. The rest is white."""
        whole = np.full((*self._shape, *image.shape[2:]), 255, np.uint8)
        part = self.box.of(whole)
        part[...] = self._warp.pulled(self._other_box.of(image), part.shape, fill=255)
        return whole
