"""Compare images by Hausdorff distance, on the CPU or an NVIDIA GPU.

Functions take NumPy, CuPy, PyTorch or JAX arrays, and return the same kind. Where to start:

- `gpuhaus.retrieval.TwinFinder` finds twins among scans that may be turned, stained or cut off.
- `Gallery` finds the nearest neighbours among many images that are already in line.
- `dissimilarity_map` shows where two binary images differ.
- `mask_metrics` and `label_metrics` score segmentations, and `gpuhaus.torch` has losses.
- `threshold_mutual_information` chooses thresholds for two aligned signals.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gpuhaus import detection, graph, thresholding
from gpuhaus._backend.device import use_device
from gpuhaus._backend.threads import use_threads
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.matrices import pairwise_histograms
from gpuhaus.allpairs.top_k import Matches
from gpuhaus.distances import (
    MaskMetrics,
    Witnessed,
    boundary,
    distance_to_foreground,
    hausdorff_distance,
    label_distances,
    label_metrics,
    mask_metrics,
    pairwise_point_set_distances,
    point_set_distance,
    signed_distance,
)
from gpuhaus.distances.pairwise import pairwise_distances
from gpuhaus.errors import DeviceError, InputError, TooLargeError, UnfinishedError
from gpuhaus.maps import adaptive_dissimilarity_map, difference_map, dissimilarity_map
from gpuhaus.pyramid import median_details, median_pyramid
from gpuhaus.thresholding import (
    mutual_information_surface,
    threshold_counts,
    threshold_mutual_information,
)

if TYPE_CHECKING:
    from gpuhaus import colour, evaluation, io, jobs, plot, retrieval, synthetic, torch  # noqa: F401
    from gpuhaus.allpairs.collections import Collections

__version__ = "0.1.0"
_LAZY_MODULES = "colour", "evaluation", "io", "jobs", "plot", "retrieval", "synthetic", "torch"

__all__ = [
    "Collections",
    "DeviceError",
    "Gallery",
    "InputError",
    "MaskMetrics",
    "Matches",
    "TooLargeError",
    "UnfinishedError",
    "Witnessed",
    "adaptive_dissimilarity_map",
    "boundary",
    "detection",
    "difference_map",
    "dissimilarity_map",
    "distance_to_foreground",
    "graph",
    "hausdorff_distance",
    "label_distances",
    "label_metrics",
    "mask_metrics",
    "median_details",
    "median_pyramid",
    "mutual_information_surface",
    "pairwise_distances",
    "pairwise_histograms",
    "pairwise_point_set_distances",
    "point_set_distance",
    "signed_distance",
    "threshold_counts",
    "threshold_mutual_information",
    "thresholding",
    "use_device",
    "use_threads",
]


def _load_on_first_use(name: str) -> Any:
    """Modules that need more than NumPy load on first use."""
    if name == "Collections":
        return importlib.import_module("gpuhaus.allpairs.collections").Collections
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"gpuhaus.{name}")


def __dir__() -> list[str]:
    # `help` loads every name that is listed, and PyTorch may not be installed.
    modules = set(_LAZY_MODULES) - {"torch"}
    return sorted({*globals(), *__all__, *modules})


if not TYPE_CHECKING:  # which would then take any misspelt name for an attribute
    __getattr__ = _load_on_first_use
