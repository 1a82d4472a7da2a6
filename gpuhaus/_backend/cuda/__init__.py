"""The primitives of `interface.Backend` for CuPy arrays, as launches of the kernels in kernels/."""

import importlib
from collections.abc import Callable, Iterable
from typing import Any

import cupy as xp

from gpuhaus._backend.cuda.all_pairs import count_tails, tile_shape
from gpuhaus._backend.cuda.chebyshev import chebyshev_maps
from gpuhaus._backend.cuda.colour import colour_counts, squared_distances
from gpuhaus._backend.cuda.forest import curve_keys, enclose, nearest
from gpuhaus._backend.cuda.information import count_patterns, information_surfaces
from gpuhaus._backend.cuda.joint_counts import (
    CELLS_PER_TASK,
    finite_ranges,
    joint_tails,
    level_counts,
)
from gpuhaus._backend.cuda.lines import difference_counts, fold_lines
from gpuhaus._backend.cuda.listed import listed_tails
from gpuhaus._backend.cuda.outline import outline_keys
from gpuhaus._backend.cuda.planes import LANES, pack
from gpuhaus._backend.cuda.pyramid import median_details, median_step
from gpuhaus._backend.cuda.top_k import keep_smallest
from gpuhaus._backend.cuda.transform import (
    distance_transform,
    fold_rows,
    label_transform,
    nearest_sites,
)
from gpuhaus._backend.cuda.value_sets import value_set_distances
from gpuhaus._backend.cuda.warp import alignment_sums, warp
from gpuhaus._backend.interface import Item

PRUNES = False
VALUES_PER_TASK = 2**25


def for_each(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    for item in items:
        work(item)


def ndimage() -> Any:
    return importlib.import_module("cupyx.scipy.ndimage")
