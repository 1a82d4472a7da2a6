"""The primitives of `interface.Backend` for NumPy arrays, as Numba loops."""

import importlib
from typing import Any

import numpy as xp

from gpuhaus._backend.cpu.all_pairs import count_tails, tile_shape
from gpuhaus._backend.cpu.chebyshev import chebyshev_maps
from gpuhaus._backend.cpu.colour import colour_counts, squared_distances
from gpuhaus._backend.cpu.forest import curve_keys, enclose, nearest
from gpuhaus._backend.cpu.information import count_patterns, information_surfaces
from gpuhaus._backend.cpu.joint_counts import (
    CELLS_PER_TASK,
    finite_ranges,
    joint_tails,
    level_counts,
)
from gpuhaus._backend.cpu.label_transform import label_transform
from gpuhaus._backend.cpu.lines import difference_counts, fold_lines
from gpuhaus._backend.cpu.listed import listed_tails
from gpuhaus._backend.cpu.outline import outline_keys
from gpuhaus._backend.cpu.packing import GROUP, pack
from gpuhaus._backend.cpu.pyramid import median_details, median_step
from gpuhaus._backend.cpu.sites import nearest_sites
from gpuhaus._backend.cpu.top_k import keep_smallest
from gpuhaus._backend.cpu.transform import distance_transform, fold_rows
from gpuhaus._backend.cpu.value_sets import value_set_distances
from gpuhaus._backend.cpu.warp import alignment_sums, warp
from gpuhaus._backend.threads import for_each

LANES = GROUP
PRUNES = True
VALUES_PER_TASK = 2**18


def ndimage() -> Any:
    return importlib.import_module("scipy.ndimage")
