"""A score for a pair of prints, from those two alone."""

import collections
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.cpu.points import Points
from gpuhaus._core import Device, to_host
from gpuhaus.io import inks
from gpuhaus.io.opencv import cv2
from gpuhaus.maps import dissimilarity_map
from gpuhaus.retrieval import moves, overlaps, parts
from gpuhaus.retrieval.moves import Move
from gpuhaus.retrieval.overlaps import Overlap
from gpuhaus.scans import outlines
from gpuhaus.scans.collection import Scans

TWIN_BELOW = 0.55

VERDICT = np.dtype(
    [
        ("score", np.float64),  # the lower of the scores by outline and by a close look
        ("close", np.float32),  # the score of the close look alone, or inf if there was none
        ("matrix", np.float32, (2, 3)),  # from the first ink's pixels to the second's
        ("shares", np.float32, 2),  # of each print, that the other shows
        ("boxes", np.float16, (2, 4)),  # the shared part's left, top, right and bottom in each ink
    ]
)

_ALIKE_IN_OUTLINE = 0.3  # under this, two views earn a close look
_WINDOW = 4  # so a map is 0, 1 or 2
_PUSHES = (9, 14), (-14, 9)  # pixels by which a print is put out of line
_ENOUGH_CORNERS = 280
_ENOUGH_POINTS = 36
_CHANCE = 0.004  # of the points; twice the most that agree in unrelated text
_LARGEST_WORD = 0.12  # of a picture's hull
_LEAST_OVERLAP = 0.4
_LEAST_OF_A_PAGE = 0.02
# The least score of two pictures that share only a layout, or only what lies beside a print.
_DISPUTED = 0.7


class _Outline(NamedTuple):
    view: np.ndarray
    frame: np.ndarray
    hull: np.ndarray
    area: float  # of the hull


class Picture:
    """One picture of a collection, with what the judge computes for it only once."""

    def __init__(self, scans: Scans, index: int, upright: bool) -> None:
        self._scans = scans
        self._index = index
        self._upright = upright
        self._outline: _Outline | None = None
        self._pixels: np.ndarray | None = None
        self._print_points: Points | None = None
        self.digest = scans.inks[index].digest
        self.signature = scans.signatures[index]

    def points(self) -> Points:
        codes, places, starts, units = self._scans.points
        ends = starts[self._index : self._index + 2]
        own = slice(*ends)
        return Points(codes[own], places[own], ends - ends[0], units[self._index, None])

    def pixels(self) -> np.ndarray:
        if (pixels := self._pixels) is None:
            pixels = self._pixels = self._scans.pixels(self._index)
        return pixels

    def forget_pixels(self) -> None:
        """They take far more memory than the rest, so they are kept for only one batch of pairs."""
        self._pixels = None

    @functools.cached_property
    def main_piece(self) -> np.ndarray:
        return parts.main_piece(self.pixels())

    @property
    def is_page(self) -> bool:
        return self.outline.area > (1.4 * inks.SIDE) ** 2

    @property
    def is_in_small_pieces(self) -> bool:
        """As text is, however few its lines."""
        return cv2.contourArea(self.main_piece) < _LARGEST_WORD * self.outline.area

    @property
    def print_points(self) -> Points:
        """Of a page, only those round its main piece."""
        if not self.is_page:
            return self.points()
        if self._print_points is None:
            self._print_points = parts.points_round(self.points(), self.main_piece)
        return self._print_points

    @property
    def outline(self) -> _Outline:
        if self._outline is None:
            ink = self.pixels()
            frame = outlines.view_frame(ink, self._upright)
            hull = overlaps.hull_of_print(ink)
            view = outlines.view_of(ink, frame)
            self._outline = _Outline(view, frame, hull, cv2.contourArea(hull))
        return self._outline


def _mismatches(found: Sequence[Overlap], device: Device) -> np.ndarray:
    """The map's sum past one pixel, as a share of that sum with one print pushed out of line."""
    by_shape = collections.defaultdict(list)
    for place, overlap in enumerate(found):
        by_shape[overlap.a.shape].append(place)
    ratios = np.empty(len(found))
    xp = device.xp
    for places in by_shape.values():
        a, b, inside = (
            device.send(np.array([found[i][side] for i in places])) for side in range(3)
        )
        sums = []
        for other in (b, *(xp.roll(b, push, (1, 2)) for push in _PUSHES)):
            past_one = (dissimilarity_map(a, other, _WINDOW, axes=(1, 2)) > 1) & inside
            by_column = past_one.view(np.uint8).sum(axis=1, dtype=np.uint16)
            sums.append(to_host(by_column.sum(axis=1)))
        ratios[places] = sums[0] / np.maximum(np.mean(sums[1:], axis=0), 1)
    return ratios


def _close_score(mismatch: float, overlap: Overlap, move: Move, least_overlap: float) -> float:
    """Plain prints must agree far better than detailed ones, and a small overlap proves little."""
    detail = 0 if move.points is None else (len(move.points) / _ENOUGH_POINTS) ** 2
    if detail < 1:
        detail = max(detail, overlaps.shared_corners(overlap) / _ENOUGH_CORNERS)
    if not detail:
        return 1
    trust = min(1, max(overlap.shares) / least_overlap) ** 2
    return trust * mismatch / min(detail, 1) + (1 - trust)


def _is_disputed(overlap: Overlap, a: Picture, b: Picture, in_part: bool) -> bool:
    is_text = not in_part and a.is_in_small_pieces and b.is_in_small_pieces
    if parts.is_only_lines(overlap, is_text):
        return True
    return parts.is_disputed(overlap, a.points(), b.points())


def _look_closely(
    pairs: Sequence[tuple[Picture, Picture]],
    tried: dict[int, Move],
    verdicts: np.ndarray,
    device: Device,
    in_part: bool = False,
) -> None:
    """Judge some pairs' moves, and keep each that beats the pair's best so far."""
    found = {}
    for place, move in tried.items():
        a, b = pairs[place]
        part = a.main_piece if in_part else None
        if overlap := overlaps.overlap_of(
            (a.pixels(), b.pixels()), (a.outline.hull, b.outline.hull), move, part
        ):
            found[place] = overlap
    mismatches = _mismatches(list(found.values()), device)
    for (place, overlap), mismatch in zip(found.items(), mismatches.tolist(), strict=True):
        score = _close_score(
            mismatch, overlap, tried[place], _LEAST_OF_A_PAGE if in_part else _LEAST_OVERLAP
        )
        a, b = pairs[place]
        if score < _DISPUTED and _is_disputed(overlap, a, b, in_part):
            score = _DISPUTED
        verdict = verdicts[place]
        if score < verdict["close"]:
            verdict["close"] = score
        if score < verdict["score"]:
            verdict["score"] = score
            verdict["matrix"] = tried[place].matrix[:2]
            verdict["shares"] = overlap.shares
            verdict["boxes"] = overlap.boxes


def _shares(pairs: Sequence[tuple[Picture, Picture]], matrices: np.ndarray) -> np.ndarray:
    """(n, 2): how much of each print's hull the other's covers, after its pair's move."""
    shared = [
        cv2.intersectConvexConvex(overlaps.moved(a.outline.hull, matrix), b.outline.hull)[0]
        for (a, b), matrix in zip(pairs, matrices, strict=True)
    ]
    areas = np.array([[a.outline.area, b.outline.area] for a, b in pairs])
    areas[:, 0] *= abs(np.linalg.det(matrices))
    return np.clip(np.array(shared)[:, None] / np.maximum(areas, 1), 0, 1)


def _beats_chance(move: Move, a: Picture, b: Picture) -> bool:
    """Whether enough points agree. Of thousands, as on pages of text, a dozen always do."""
    counts = len(a.points().codes), len(b.points().codes)
    if move.points is None or len(move.points) > _CHANCE * min(counts):
        return True
    in_overlap = _shares([(a, b)], move.matrix[None])[0] * counts
    return len(move.points) > _CHANCE * in_overlap.min()


def judge(pairs: Sequence[tuple[Picture, Picture]], upright: bool, device: Device) -> np.ndarray:
    """A `VERDICT` for each pair. The maps are taken on a device, which must be the current one."""
    sides = list(zip(*pairs, strict=True))
    poses = np.zeros(len(pairs), int)
    if not upright:
        signatures = (np.array([each.signature for each in side]) for side in sides)
        poses = outlines.correlations(*signatures).argmax(axis=1)
    first, second = (np.array([each.outline.view for each in side]) for side in sides)
    unlike, between_views = moves.by_outlines(first, second, poses, device)
    frames = [np.array([each.outline.frame for each in side]) for side in sides]
    matrices = frames[1] @ between_views @ np.linalg.inv(frames[0])
    verdicts = np.zeros(len(pairs), VERDICT)
    # A likeness in outline ranks a pair, but cannot make it twins.
    verdicts["score"] = TWIN_BELOW + (1 - TWIN_BELOW) * np.tanh(2 * unlike)
    verdicts["close"] = np.inf
    verdicts["matrix"] = matrices[:, :2]
    verdicts["shares"] = _shares(pairs, matrices)

    by_points = {}
    for place, (a, b) in enumerate(pairs):
        if a.digest == b.digest:
            box = [*a.outline.hull.min(axis=0), *a.outline.hull.max(axis=0)]
            verdicts[place] = 0, 0, np.eye(2, 3), 1, box
            continue
        move = moves.by_points(a.points(), b.points(), upright)
        if move and _beats_chance(move, a, b):
            by_points[place] = move
    _look_closely(pairs, by_points, verdicts, device)
    is_open = verdicts["score"] >= TWIN_BELOW
    by_outlines = {
        place: Move(matrices[place])
        for place in np.flatnonzero(is_open & (unlike < _ALIKE_IN_OUTLINE)).tolist()
        if moves.is_plausible(matrices[place], upright)
    }
    _look_closely(pairs, by_outlines, verdicts, device)
    # A page's text may hide its print, and two pages may have nothing else in common.
    for pages in (1, 2):
        by_prints = {
            place: move
            for place, (a, b) in enumerate(pairs)
            if is_open[place] and a.is_page + b.is_page == pages
            if (move := moves.by_points(a.print_points, b.print_points, upright))
        }
        _look_closely(pairs, by_prints, verdicts, device, in_part=pages == 2)
    for picture in itertools.chain(*sides):
        picture.forget_pixels()
    return verdicts
