"""Floats as integers in the same order: the bits of the size, with the sign put back.

Both devices find ranges this way. Integer minima vectorise on the CPU and are atomic on the GPU.
"""

import numpy as np

from gpuhaus._backend.interface import Signals, compared_dtype

NO_VALUE = np.iinfo(np.int64).max


def ranges_from(extremes: np.ndarray, signals: Signals) -> np.ndarray:
    """`finite_ranges` from int64 (frames, signal, 2): the least, and the greatest negated."""
    ranges = np.empty(extremes.shape)
    found = extremes != NO_VALUE
    for index, signal in enumerate(signals[:2]):
        dtype = compared_dtype(signal.dtype)
        ordinals = extremes[:, index] * found[:, index]
        ranges[:, index] = abs(ordinals).astype(f"i{dtype.itemsize}").view(dtype) * np.sign(
            ordinals
        )
    return np.where(found, ranges, np.inf) * [1, -1] + 0.0
