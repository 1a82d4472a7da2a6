"""The primitives of `interface.Backend` for NumPy arrays, as Numba loops."""

import numpy as xp

from gpuhaus._backend.cpu.chebyshev import chebyshev_maps
from gpuhaus._backend.cpu.lanes import LANES
from gpuhaus._backend.cpu.lines import fold_lines
from gpuhaus._backend.cpu.packing import pack
from gpuhaus._backend.cpu.pairs import count_tails, tile_shape
from gpuhaus._backend.cpu.pyramid import median_details, median_step
from gpuhaus._backend.cpu.top_k import keep_smallest
from gpuhaus._backend.threads import for_each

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
