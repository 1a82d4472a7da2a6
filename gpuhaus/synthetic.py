"""Generated prints with known twins, for the demo, the benchmarks and the manual."""

import numpy as np

__all__ = ["prints", "scans"]

_WAVES = 9  # on each axis: how intricate a design is
_STROKE = 1 / 280  # half of a line's width, as a share of the side
_MARGIN = 0.06


def _waves(side: int) -> np.ndarray:
    across = np.linspace(0, np.pi, side, dtype=np.float32)
    return np.cos(np.outer(across, np.arange(1, _WAVES + 1, dtype=np.float32)))


def _smooth_field(rng: np.random.Generator, basis: np.ndarray) -> np.ndarray:
    weights = rng.standard_normal((_WAVES, _WAVES), np.float32)
    return basis @ weights @ basis.T * np.float32(2 / _WAVES)


def prints(count: int, size: int = 64, seed: int = 0) -> np.ndarray:
    """Generate small binary prints, in which 2i and 2i + 1 are impressions of one design.

    A design is a set of curved lines. Its impressions differ by a shift of up to a 64th of the
    side, by the weight of the ink, by worn patches and by specks.

    Parameters
    ----------
    count : int
        How many prints to make.
    size : int, default 64
        Their side, in pixels.
    seed : int, default 0
        The same seed gives the same prints.

    Returns
    -------
    array of bool, shape (count, size, size)
        True where there is ink.

    Examples
    --------
    >>> prints(4).shape
    (4, 64, 64)
    """
    rng = np.random.default_rng(seed)
    largest_shift = max(1, size // 64)
    basis = _waves(size + largest_shift)
    images = np.empty((count, size, size), bool)
    for index in range(count):
        if index % 2 == 0:
            design = np.abs(_smooth_field(rng, basis))
        ink = (design < rng.uniform(0.14, 0.22)) & (_smooth_field(rng, basis) < 1.7)
        top, left = rng.integers(0, largest_shift + 1, 2)
        images[index] = ink[top : top + size, left : left + size]
        images[index, *rng.integers(0, size, (2, size // 16))] = True
    return images


def _block(rng: np.random.Generator, basis: np.ndarray) -> np.ndarray:
    """How far each pixel of a design is from the middle of a stroke, in stroke widths."""
    side = len(basis)
    down, across = np.mgrid[:side, :side].astype(np.float32) / side
    depths = []
    for _ in range(3):
        outline = _smooth_field(rng, basis)
        slope = np.hypot(*np.gradient(outline)) * side
        depths.append(np.abs(outline) / (_STROKE * np.maximum(slope, 1)))
        angle = rng.uniform(0, np.pi)
        along = across * np.float32(np.cos(angle)) + down * np.float32(np.sin(angle))
        hatching = np.abs((along * rng.uniform(30, 44) + _smooth_field(rng, basis)) % 1 - 0.5) * 7
        depths.append(np.where((outline > 0) & (_smooth_field(rng, basis) > 0.2), hatching, 9))
    inside = np.minimum(np.minimum(down, 1 - down), np.minimum(across, 1 - across)) - _MARGIN
    frame = np.abs(inside) / (2 * _STROKE)
    return np.minimum(frame, np.where(inside > 0, np.min(depths, axis=0), 9))


def scans(count: int, size: int = 320, seed: int = 0) -> np.ndarray:
    """Generate grey scans of woodcuts, in which 2i and 2i + 1 are impressions of one block.

    A block has curved lines and hatching in a frame. Its impressions differ by the weight of the
    ink, by worn patches, and by the tone and grain of the paper.

    Parameters
    ----------
    count : int
        How many scans.
    size : int, default 320
        Their side, in pixels. Under about 200 the hatching is too fine to show.
    seed : int, default 0
        The same seed gives the same scans.

    Returns
    -------
    array of uint8, shape (count, size, size)
        Grey levels: dark ink on light paper.

    Examples
    --------
    >>> scans(2, 200).shape
    (2, 200, 200)
    """
    rng = np.random.default_rng(seed)
    basis = _waves(size)
    images = np.empty((count, size, size), np.uint8)
    for index in range(count):
        if index % 2 == 0:
            block = _block(rng, basis)
        width = rng.uniform(0.9, 1.3) + 0.15 * _smooth_field(rng, basis)
        ink = np.clip(2 * (width - block) + 0.5, 0, 1) * (_smooth_field(rng, basis) < 2.2)
        paper = rng.uniform(190, 235) + 5 * _smooth_field(rng, basis)
        grain = 4 * rng.standard_normal((size, size), np.float32)
        images[index] = np.clip(paper * (1 - rng.uniform(0.65, 0.85) * ink) + grain, 0, 255)
    return images
