"""Find the print in a scan, and its ink."""

import math
from typing import NamedTuple

import numpy as np

from gpuhaus.io import opencv, paper
from gpuhaus.io.binarise import is_two_valued, otsu_level
from gpuhaus.io.opencv import above, blurred, cv2, hull_of, level_at, mean_side, resized, square
from gpuhaus.io.sheet import filled, find_sheet

INK = 128  # the least strength that is ink

_OVERVIEW_SIDE = 224
_LEAST_MASK_SIDE = 384
_FAINTEST_INK = 0.03  # the share of the paper's light that it takes
_FAINTEST_LEVELS = 5  # and the grey levels, which matters on a black frame
_CLEAR_OF_GRAIN = 6  # times the median of what a slight blur takes away
_DEEPEST_GRAIN = 40  # grey levels
_SPECK = 0.015  # of all the ink
_GAP = 1 / 24  # of the side: marks that are nearer belong together
_EDGE_BAND = 0.07  # of the side
_MARGIN = 0.04  # of the print's side


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.bottom, self.left : self.right]


def as_bytes(grey: np.ndarray) -> np.ndarray:
    """As uint8. A deeper picture is scaled so that its lightest pixel is white."""
    if grey.dtype == np.uint8:
        return np.ascontiguousarray(grey)
    low = min(float(grey.min()), 0)
    scale = 255 / ((float(grey.max()) - low) or 1)
    if grey.dtype == np.uint16:
        return cv2.convertScaleAbs(grey, alpha=scale)
    return np.rint((grey - np.float64(low)) * scale).astype(np.uint8)


def _median(values: np.ndarray) -> float:
    """0 if there are none. A vectorised sort takes a fraction of the time of `np.median`."""
    if not len(values):
        return 0
    rising = np.sort(values)
    return float(rising[(len(values) - 1) // 2] + rising[len(values) // 2]) / 2


def _marks_above_grain(grey: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where there is ink, roughly. On a bare page or a black frame, nowhere."""
    bare_paper = paper.under(grey, inside)
    depths = blurred((bare_paper - grey) * inside, 1)
    depth = int(depths.max()) - level_at(depths, 0.05, inside)
    white = level_at(grey, 0.9, inside)
    smooth = blurred(grey.astype(np.float32), 1)
    sample = inside[::3, ::3] > 0
    finest, coarser = (
        _median(np.abs(each[::3, ::3][sample]))
        for each in (grey - smooth, smooth - cv2.blur(smooth, (9, 9)))
    )
    could_be_grain = (
        depth < min(_CLEAR_OF_GRAIN * finest, _DEEPEST_GRAIN) and coarser < 0.7 * finest
    )
    if could_be_grain or depth < max(_FAINTEST_INK * white, _FAINTEST_LEVELS):
        return np.zeros(grey.shape, bool)
    darkness = blurred(paper.darkness(grey, bare_paper) * inside, 1)
    bare = level_at(darkness, 0.05, inside)
    least = min(max(2.5 * finest / depth, 1 / 6), 1 / 2)
    return above(darkness, bare + least * (int(darkness.max()) - bare)).view(bool)


def _main_marks(marks: np.ndarray, inside: np.ndarray, drops_edges: bool) -> np.ndarray:
    """The marks in clusters, less lone specks and what lies apart along the edge."""
    side = mean_side(marks)
    joined = cv2.dilate(marks, square(max(3, _GAP * side)))
    count, clusters = cv2.connectedComponents(joined)
    if count <= 2:
        return joined
    sizes = np.bincount(clusters[marks > 0], minlength=count)
    if drops_edges:
        middle = cv2.erode(inside, square(2 * _EDGE_BAND * side), borderValue=0)
        inner = np.bincount(clusters[(marks & middle) > 0], minlength=count)
        if inner.sum() > _SPECK * sizes.sum():
            sizes[inner < 0.1 * sizes] = 0
    is_kept = sizes >= max(min(_SPECK * sizes.sum(), sizes.max() / 8), 1)
    return is_kept.view(np.uint8).take(clusters)


class Print:
    """A picture's print: where it is, and which tone its ink has.

    `foreground` may force the tone, to dark or light.
    """

    @opencv.one_thread()
    def __init__(self, grey: np.ndarray, foreground: str = "auto") -> None:
        grey = as_bytes(grey)
        self.is_two_valued = is_two_valued(grey)
        if self.is_two_valued:
            low, high = cv2.minMaxLoc(grey)[:2]
            grey = cv2.threshold(grey, (low + high) / 2, 255, cv2.THRESH_BINARY)[1]
        overview = resized(grey, min(1, _OVERVIEW_SIDE / mean_side(grey)))
        self._outline, self.tone = find_sheet(overview, self.is_two_valued, foreground)
        self.grey = grey
        self._overview_shape = overview.shape
        self.whole = Box(0, 0, *grey.shape[::-1])

        overview = ~overview if self.tone == "light" else overview
        inside = self._on_sheet(self.whole, overview.shape)
        if self.is_two_valued:
            darkness = ~overview * inside
            marks = darkness > darkness.max() // 8
        else:
            marks = _marks_above_grain(overview, inside)
        self.is_blank = bool(not marks.any() or grey.min() == grey.max())
        drops_edges = self._outline is not None or not self.is_two_valued
        hull = hull_of(_main_marks(marks.view(np.uint8), inside, drops_edges))
        self._kept = np.zeros_like(inside) if hull is None else filled(hull, inside.shape)
        self.box = self.whole if self.is_blank else self._box_round(self._kept & marks)

    def in_other_tone(self) -> "Print":
        return Print(self.grey, "dark" if self.tone == "light" else "light")

    def _box_round(self, marks: np.ndarray) -> Box:
        left, top, width, height = cv2.boundingRect(marks)
        margin = _MARGIN * math.sqrt(width * height) + 1
        down, across = np.divide(self.grey.shape, marks.shape)
        return Box(
            max(0, math.floor((left - margin) * across)),
            max(0, math.floor((top - margin) * down)),
            min(self.whole.right, math.ceil((left + width + margin) * across)),
            min(self.whole.bottom, math.ceil((top + height + margin) * down)),
        )

    def _from_overview(self, box: Box, shape: tuple[int, ...]) -> np.ndarray:
        """The affine map from the overview's pixels to those of a box at some shape."""
        across = self.grey.shape[1] / self._overview_shape[1]
        down = self.grey.shape[0] / self._overview_shape[0]
        x_scale = shape[1] / (box.right - box.left)
        y_scale = shape[0] / (box.bottom - box.top)
        x = (across / 2 - box.left) * x_scale - 0.5
        y = (down / 2 - box.top) * y_scale - 0.5
        return np.array([[across * x_scale, 0, x], [0, down * y_scale, y]])

    def _on_sheet(self, box: Box, shape: tuple[int, ...]) -> np.ndarray:
        if self._outline is None:
            return np.ones(shape, np.uint8)
        move = self._from_overview(box, shape)
        inside = filled(self._outline @ move[:, :2] + move[:, 2], shape)
        # Past the border's blurred edge.
        return cv2.erode(inside, square(2 * move[0, 0] + 1.5))

    def mask(self, shape: tuple[int, ...], fit: str) -> np.ndarray:
        """The ink, in the part of the picture and with the pixels that a fit to a shape can use."""
        box = self.box if fit == "moments" else self.whole
        side = max(_LEAST_MASK_SIDE, 1.5 * math.sqrt(math.prod(shape)))
        is_exact = self.is_two_valued or fit == "none" or mean_side(box.of(self.grey)) < side
        return self.ink(None if is_exact else side, box) >= INK

    @opencv.one_thread()
    def ink(
        self, side: float | None = None, box: Box | None = None, with_strays: bool = False
    ) -> np.ndarray:
        """The strength of the ink in a box, as uint8, at a mean side.

        By default it is the print's own box, with as many pixels as the picture has there.
        Strays are the marks that lie apart from the print.
        """
        box = box or self.box
        grey = box.of(self.grey)
        scale = (side or mean_side(grey)) / mean_side(grey)
        small = resized(grey, scale) if scale < 1 else grey
        small = ~small if self.tone == "light" else small
        inside = self._on_sheet(box, small.shape)
        if self.is_blank:
            strength = np.zeros_like(small)
        elif self.is_two_valued:
            strength = ~small * inside
        else:
            strength = paper.darkness(small, paper.under(small, inside)) * inside
        if not with_strays and not self._kept.all():
            move = self._from_overview(box, small.shape)
            options = {"flags": cv2.INTER_NEAREST, "borderMode": cv2.BORDER_REPLICATE}
            strength *= cv2.warpAffine(self._kept, move, small.shape[::-1], **options)
        if not self.is_two_valued and not self.is_blank:
            counts = cv2.calcHist([strength], [0], None, [256], [0, 256]).ravel()
            strength = cv2.convertScaleAbs(strength, alpha=INK / (otsu_level(counts) + 1))
        return resized(strength, scale) if scale > 1 else strength
