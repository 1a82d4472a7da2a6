"""Grey levels to dark and light."""

from typing import Any

import numpy as np
from PIL import Image

_WIDE_BINS = 2**12
_FAINTEST_INK = 0.15  # of the paper's brightness
_FAINTEST_FLAT_INK = 4  # grey levels
_BLACK = 24  # of 255
_TWO_PEAKS = 0.8  # the share of the variance that a cut explains; for even noise it is 0.75


def otsu_level(counts: np.ndarray, levels: np.ndarray | None = None) -> Any:
    """The last level of the dark class, for the cut with the most variance between the classes."""
    if levels is None:
        levels = np.arange(len(counts))
    levels = levels[counts > 0]
    counts = counts[counts > 0].astype(np.float32)
    if len(counts) <= 2:
        return levels[0]
    below = counts.cumsum()[:-1]
    above = counts[::-1].cumsum()[-2::-1]
    mean_below = (counts * levels).cumsum()[:-1] / below
    mean_above = (counts * levels)[::-1].cumsum()[-2::-1] / above
    return levels[np.argmax(below * above * (mean_below - mean_above) ** 2)]


def is_two_valued(grey: np.ndarray) -> bool:
    """Whether a picture has two levels, or had before it was saved as a JPEG."""
    if grey.dtype != np.uint8:
        return bool(((grey == grey.min()) | (grey == grey.max())).all())
    low = int(grey.min())
    high = int(grey.max())
    darkest, lightest = (np.count_nonzero(grey == level) for level in (low, high))
    if darkest + lightest >= grey.size:
        return high - low > _FAINTEST_FLAT_INK or low == high
    if low > 8 or high < 247 or darkest * (low == 0) + lightest * (high == 255) < grey.size / 2:
        return False
    # A JPEG rings round its edges, but has none of the middle tones that a scan's edges have.
    light = grey > 127
    edges = np.count_nonzero(light[1:] != light[:-1])
    edges += np.count_nonzero(light[:, 1:] != light[:, :-1])
    return bool(np.count_nonzero((grey >= 96) & (grey < 160)) <= edges // 50)


def _is_only_grain(counts: np.ndarray, levels: np.ndarray, threshold: float, white: int) -> bool:
    """Whether a cut would only split the grain or shade of a bare page, or of a black frame."""
    dark = levels <= threshold
    shares = counts / counts.sum()
    mean = levels @ shares
    ink, paper = (levels[side] @ shares[side] / shares[side].sum() for side in (dark, ~dark))
    explained = (mean - ink) * (paper - mean) / ((levels - mean) ** 2 @ shares)
    if ink <= white / 2:
        return bool(explained < _TWO_PEAKS and white == 255 and levels[-1] <= _BLACK)
    faintest = _FAINTEST_INK * paper if explained < _TWO_PEAKS else _FAINTEST_FLAT_INK
    return bool(paper - ink < faintest)


def dark_pixels(grey: np.ndarray) -> np.ndarray:
    """The pixels at or below Otsu's threshold; of two values, the lower.

    A picture of one value is dark if that is in the lower half of its type's range. So is one that
    holds only grain.
    """
    low = grey.min()
    high = grey.max()
    if low == high:
        middle = np.iinfo(grey.dtype).max / 2 if grey.dtype.kind == "u" else 0.5
        return np.full(grey.shape, low < middle)
    lows = grey == low
    if int(high) - int(low) > _BLACK and np.count_nonzero(lows | (grey == high)) == grey.size:
        return lows
    if grey.dtype == np.uint8:
        counts = np.array(Image.fromarray(grey).histogram())
        tops = np.arange(256, dtype=np.uint8)
    else:
        counts, edges = np.histogram(grey.astype(float), _WIDE_BINS)
        tops = np.nextafter(edges[1:], -np.inf)
    tops = tops[counts > 0]
    counts = counts[counts > 0]
    threshold = otsu_level(counts, tops)
    white = np.iinfo(grey.dtype).max if grey.dtype.kind == "u" else 0
    could_be_bare = white and not _BLACK < threshold < white / 2
    if could_be_bare and _is_only_grain(counts, tops, threshold, white):
        return np.full(grey.shape, threshold < white / 2)
    return grey <= threshold


def dark_border_share(dark: np.ndarray) -> float:
    """How much of a picture's outermost ring of pixels is dark."""
    ring = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    return int(np.count_nonzero(ring)) / len(ring)
