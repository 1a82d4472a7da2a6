"""Take the paper out of a scan: its shade, stains and washes."""

import math

import numpy as np

from gpuhaus.io.opencv import above, closed, cv2, level_at, mean_side, resized, square

_WIDEST_STROKE = 1 / 12  # of the picture's side
_LARGEST_SIDE = 720  # paper has no finer detail, and a wide closing is slow
_SOLID_TONE = 0.35  # of the way from the darkest level to the paper's


def _solid_ink(grey: np.ndarray, paper: np.ndarray, inside: np.ndarray, white: int) -> np.ndarray:
    """The areas of ink that are too wide to pass for strokes.

    They are about as dark as anything. Unlike a shadow they have a sharp edge, and unlike a stain
    they have no strokes on them.
    """
    darkest = level_at(grey, 0.002, inside)
    span = white - darkest
    dark = (paper < math.ceil(darkest + _SOLID_TONE * span)).view(np.uint8) & inside
    if not cv2.countNonZero(dark):
        return dark
    count, parts = cv2.connectedComponents(dark)
    strokes = paper - grey
    is_stroke = above(strokes, max(0.4 * level_at(strokes, 0.995, inside), 0.15 * span))
    is_edge = dark & ~cv2.erode(dark | (1 - inside), square(3))
    reach = square(max(5, mean_side(grey) / 40))
    is_sharp = above(cv2.dilate(paper, reach) - paper, 0.25 * span)
    places = np.flatnonzero(dark.view(bool))
    labels = parts.take(places)

    def in_each(where: np.ndarray) -> np.ndarray:
        return np.bincount(labels, where.take(places), count)

    is_solid = 2 * in_each(is_edge & is_sharp) > in_each(is_edge)
    is_solid &= in_each(is_stroke) < 0.05 * in_each(dark)
    dark.put(places, is_solid[labels])
    return cv2.dilate(dark, reach)


def under(grey: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The paper under a uint8 picture's ink. `inside` is 1 on the sheet."""
    if mean_side(grey) > 1.5 * _LARGEST_SIDE:
        scale = _LARGEST_SIDE / mean_side(grey)
        small = resized(grey, scale)
        paper = under(small, cv2.resize(inside, small.shape[::-1], None, 0, 0, cv2.INTER_NEAREST))
        return cv2.max(cv2.resize(paper, grey.shape[::-1]), grey)
    widest = max(5, int(_WIDEST_STROKE * mean_side(grey)))
    # Shade that deepens towards an edge would otherwise pass for a stroke there.
    extended = cv2.copyMakeBorder(cv2.blur(grey, (3, 3)), *[widest] * 4, cv2.BORDER_REPLICATE)
    paper = cv2.max(closed(extended, widest)[widest:-widest, widest:-widest], grey)
    white = level_at(paper, 0.98, inside)
    return cv2.max(paper, _solid_ink(grey, paper, inside, white) * np.uint8(white))


def darkness(grey: np.ndarray, paper: np.ndarray) -> np.ndarray:
    """How much of the paper's own light each pixel lacks, from 0 to 255."""
    # In deep shade, noise would be a large share of the light.
    lit = np.maximum(paper, np.full_like(paper, paper.max() // 4 + 1))
    return cv2.divide(paper - grey, lit, scale=255)
