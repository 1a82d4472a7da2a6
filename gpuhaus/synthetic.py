"""Generated prints with known twins, for the demo, the benchmarks and the manual."""

import numpy as np

_WAVES = 9  # on each axis: how intricate a design is


def _smooth_field(rng: np.random.Generator, basis: np.ndarray) -> np.ndarray:
    weights = rng.standard_normal((_WAVES, _WAVES), np.float32)
    return basis @ weights @ basis.T * np.float32(2 / _WAVES)


def prints(count: int, size: int = 64, seed: int = 0) -> np.ndarray:
    """Bool (count, size, size), in which images 2i and 2i + 1 are impressions of one design.

    A design is a set of curved lines. Its impressions differ by a shift of up to a 64th of the
    side each, by the weight of the ink, by worn patches and by specks.
    """
    rng, play = np.random.default_rng(seed), max(1, size // 64)
    across = np.linspace(0, np.pi, size + play, dtype=np.float32)
    basis = np.cos(np.outer(across, np.arange(1, _WAVES + 1, dtype=np.float32)))
    images = np.empty((count, size, size), bool)
    for index in range(count):
        if index % 2 == 0:
            design = np.abs(_smooth_field(rng, basis))
        ink = (design < rng.uniform(0.14, 0.22)) & (_smooth_field(rng, basis) < 1.7)
        top, left = rng.integers(0, play + 1, 2)
        images[index] = ink[top : top + size, left : left + size]
        images[index, *rng.integers(0, size, (2, size // 16))] = True
    return images
