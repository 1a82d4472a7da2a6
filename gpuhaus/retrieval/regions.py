"""The places where two masks in line differ most."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.io.opencv import blurred, cv2, mean_side, square

LOST = 1
GAINED = 2

_CELLS = 256  # along the print's mean side
_GATHERING = 2.5  # cells, over which differences add up
_GAP = 1 / 14  # of the side: how far apart the parts of a crack may be, if nothing else differs
_DEEPEST = 4  # times the tolerance and one: no pixel counts for more
_USUAL = 0.03  # of the ink, that may lie past the tolerance
_PARTS = 6  # along the mean side
_THIN = 5  # times as long as wide
_MOSTLY = 0.75
_PIXELS_AT_ONCE = 2**22
_MOST_TOLERANCE = 30


class Region(NamedTuple):
    """A place where two prints differ, in the first picture's pixels.

    Attributes
    ----------
    left, top, right, bottom : int
        Its box, in pixels. `right` and `bottom` are one past its last pixels.
    kind : {"lost", "gained", "changed"}
        Whether the second print lacks ink that the first has there, has more, or both.
    pixels : int
        How many pixels were lost or gained.
    """

    left: int
    top: int
    right: int
    bottom: int
    kind: str
    pixels: int


def _depths(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Where uint8 masks differ, the farther of the two distances to an edge; 0 elsewhere."""
    depths = np.zeros_like(a)
    for mask in (a, 1 - a, b, 1 - b):
        own = cv2.distanceTransform(mask, cv2.DIST_L1, 3, dstType=cv2.CV_8U)
        np.maximum(depths, own, out=depths)
    return depths * (a != b)


def depths_of(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """uint8: for each pixel that differs, how far an edge would have to move to explain it."""
    depths = np.empty(a.shape, np.uint8)
    margin = _DEEPEST * (_MOST_TOLERANCE + 1)

    def fill(part: slice) -> None:
        top = max(part.start - margin, 0)
        rows = slice(top, part.stop + margin)
        found = _depths(a[rows].view(np.uint8), b[rows].view(np.uint8))
        depths[part] = found[part.start - top : part.stop - top]

    for_each(fill, blocks(len(a), max(8 * margin, _PIXELS_AT_ONCE // a.shape[1])))
    return depths


def _usual_in_parts(ink: np.ndarray, measure: Callable[[tuple[slice, slice]], float]) -> float:
    """The median of a measure over the parts of a print, so that one large flaw cannot move it."""
    side = math.ceil(mean_side(ink) / _PARTS)
    parts = list(itertools.product(blocks(len(ink), side), blocks(ink.shape[1], side)))
    amounts = [np.count_nonzero(ink[part]) + 1 for part in parts]
    values = [measure(part) for part in parts]
    return float(np.quantile(values, 0.5, weights=amounts, method="inverted_cdf"))


def tolerance_for(depths: np.ndarray, ink: np.ndarray) -> int:
    """The depth that inking and the scanner explain: little of the ink differs by more."""

    def tolerance_in(part: tuple[slice, slice]) -> float:
        counts = cv2.calcHist([depths[part]], [0], None, [256], [0, 256]).ravel()
        deeper = counts[::-1].cumsum()[::-1][2:]  # than 1, than 2, and so on
        return 1 + int(np.count_nonzero(deeper > _USUAL * np.count_nonzero(ink[part])))

    return min(int(_usual_in_parts(ink, tolerance_in)), _MOST_TOLERANCE)


def changes_of(a: np.ndarray, depths: np.ndarray, tolerance: int) -> np.ndarray:
    """uint8 `LOST` and `GAINED`: the differences past a tolerance, with their own rims."""
    near = cv2.dilate((depths > tolerance).view(np.uint8), square(2 * tolerance + 1))
    near &= depths > 0
    near <<= ~a  # LOST is 1, and becomes GAINED, 2, where the first has no ink
    return near


def _cell_means(image: np.ndarray, cell: int) -> np.ndarray:
    rows = [
        image[top : top + cell].sum(axis=0, dtype=np.uint32) for top in range(0, len(image), cell)
    ]
    return np.add.reduceat(rows, range(0, image.shape[1], cell), axis=1).astype("f4") / cell**2


def _region(changes: np.ndarray, cells: np.ndarray, cell: int) -> Region | None:
    """The region that the changes within some cells make, if there are any."""
    left, top, width, height = (each * cell for each in cv2.boundingRect(cells))
    part = changes[top : top + height, left : left + width]
    own = cells[top // cell :, left // cell :][: height // cell, : width // cell]
    part = part * own.repeat(cell, axis=0).repeat(cell, axis=1)[: len(part), : part.shape[1]]
    if not (pixels := np.count_nonzero(part)):
        return None
    x, y, width, height = cv2.boundingRect(part)
    lost = np.count_nonzero(part == LOST) / pixels
    if lost >= _MOSTLY:
        kind = "lost"
    elif lost <= 1 - _MOSTLY:
        kind = "gained"
    else:
        kind = "changed"
    return Region(left + x, top + y, left + x + width, top + y + height, kind, int(pixels))


class _Found(NamedTuple):
    region: Region
    peak: float
    mass: float
    cells: np.ndarray  # (n, 2): those in which something changed


def _spreads(cells: np.ndarray) -> np.ndarray:
    """How far some cells spread across their main direction, and along it."""
    return np.sqrt(np.linalg.eigvalsh(np.cov(cells.T, bias=True)).clip(0) + 1)


def _joined(first: _Found, second: _Found) -> _Found | None:
    """The two as one, if the second goes on the first's line, as a crack does past bare paper."""
    cells = np.concatenate([first.cells, second.cells])
    across, along = _spreads(first.cells)
    if first.region.kind != second.region.kind or along < _THIN * across:
        return None
    both_across, both_along = _spreads(cells)
    if max(both_across, _spreads(second.cells)[0]) > 1.5 * across or both_along > 4 * along:
        return None
    a = first.region
    b = second.region
    box = min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom)
    region = Region(*box, a.kind, a.pixels + b.pixels)
    return _Found(region, max(first.peak, second.peak), first.mass + second.mass, cells)


def _with_lines_joined(found: list[_Found]) -> list[_Found]:
    kept: list[_Found] = []
    for each in sorted(found, key=lambda each: -len(each.cells)):
        for place, longer in enumerate(kept):
            if both := _joined(longer, each):
                kept[place] = both
                break
        else:
            kept.append(each)
    return kept


def regions_of(
    depths: np.ndarray, changes: np.ndarray, tolerance: int, ink: np.ndarray, count: int
) -> list[Region]:
    """Worst first, by depth and extent. Each grows from a peak, down to the usual level."""
    side = mean_side(ink)
    cell = max(1, round(side / _CELLS))
    deepest = _DEEPEST * (tolerance + 1)
    weights = (np.arange(256).clip(tolerance, deepest) - tolerance).astype(np.uint8)
    means = _cell_means(cv2.LUT(depths, weights), cell)
    field = blurred(means, _GATHERING)
    highest = _usual_in_parts(ink[::cell, ::cell], lambda part: float(field[part].max()))
    usual = min(highest, float(np.quantile(field, 0.9)))
    found = []
    for _ in range(2 * count):
        if not (peak := float(field.max())) > 0:
            break
        at = np.unravel_index(field.argmax(), field.shape)
        level = min(max(4 * usual, 0.03 * peak), 0.5 * peak)
        is_high = (field >= level).view(np.uint8)
        # The clearer it stands out, the wider the gaps that it may cross.
        gap = math.ceil(_GAP * side / cell * (1 - 2 * level / peak) ** 4)
        parts = cv2.connectedComponents(cv2.dilate(is_high, square(gap)))[1]
        cells = cv2.dilate(is_high & (parts == parts[at]), square(2 * _GATHERING))
        region = _region(changes, cells, cell)
        if region and means[cells > 0].any() and region.pixels > (2 * tolerance) ** 2:
            own = np.argwhere(cells * means > 0)
            found.append(_Found(region, peak, means[cells > 0].sum(), own))
        field[cv2.dilate(cells, square(2 * _GATHERING)) > 0] = 0
    ranked = sorted(_with_lines_joined(found), key=lambda each: -each.peak * math.sqrt(each.mass))
    return [each.region for each in ranked[:count]]
