"""Kapur's best cut of a histogram. It is so small that the host does it for every device."""

import math

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.interface import Array


@helper
def _add_entropies(bins: Array, is_above: int, out: Array) -> None:
    """Add to each cut the entropy of the bins on one side, or minus infinity if they are empty."""
    points = 0
    n_log_n = 0.0
    entropy = -np.inf
    for step in range(len(out)):
        cut = len(out) - 1 - step if is_above else step
        added = bins[cut + is_above]
        if added:
            points += added
            n_log_n += added * math.log(added)
            entropy = math.log(points) - n_log_n / points
        out[cut] += entropy


@Kernel
def _find_cuts(bins: Array, cuts: Array, tie: float, scratch: Array, out: Array) -> None:
    count = len(scratch)
    for frame in range(len(bins)):
        for cut in range(count):
            scratch[cut] = 0
        for is_above in range(2):
            _add_entropies(bins[frame], is_above, scratch)
        best = -np.inf
        for cut in range(count):
            best = max(best, scratch[cut])
        first = 0
        while scratch[first] < best - tie:
            first += 1
        out[frame] = cuts[frame % len(cuts), first] if best > -np.inf else np.inf


def best_cuts(bins: Array, cuts: Array, tie: float) -> Array:
    """For int64 (frames, n + 1) histograms, the first cut within `tie` of the greatest entropy.

    `cuts` is float64 (frames or 1, n). A histogram that none splits gets infinity.
    """
    found = np.empty(len(bins))
    _find_cuts(bins, cuts, tie, np.empty(cuts.shape[1]), found)
    return found
