"""The primitives of `interface.Backend` for CuPy arrays, as launches of the kernels in kernels/."""

from collections.abc import Callable, Iterable

import cupy as xp

from gpuhaus._backend.cuda.chebyshev import chebyshev_maps
from gpuhaus._backend.cuda.lines import fold_lines
from gpuhaus._backend.cuda.pairs import LANES, count_tails, pack, tile_shape
from gpuhaus._backend.cuda.pyramid import median_details, median_step
from gpuhaus._backend.cuda.top_k import keep_smallest
from gpuhaus._backend.interface import Item

__all__ = [
    "LANES",
    "chebyshev_maps",
    "count_tails",
    "fold_lines",
    "for_each",
    "keep_smallest",
    "median_details",
    "median_step",
    "pack",
    "tile_shape",
    "xp",
]


def for_each(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    for item in items:
        work(item)
