"""Mutual-information thresholding (Ó Conaire, O'Connor, Cooke and Smeaton, VISAPP 2006).

A value is detected when ``value >= threshold``. scikit-image uses ``>``.
"""

from gpuhaus.thresholding.fusion import Fused, fuse
from gpuhaus.thresholding.kapur import threshold_kapur
from gpuhaus.thresholding.peaks import euler_number, first_clean_peak, surface_peaks
from gpuhaus.thresholding.search import (
    Surface,
    mutual_information_surface,
    threshold_counts,
    threshold_mutual_information,
    threshold_total_correlation,
)
from gpuhaus.thresholding.signals import Thresholds, detect
from gpuhaus.thresholding.tiles import per_point, threshold_tiles
from gpuhaus.thresholding.tracker import Tracked, Tracker

__all__ = [
    "Fused",
    "Surface",
    "Thresholds",
    "Tracked",
    "Tracker",
    "detect",
    "euler_number",
    "first_clean_peak",
    "fuse",
    "mutual_information_surface",
    "per_point",
    "surface_peaks",
    "threshold_counts",
    "threshold_kapur",
    "threshold_mutual_information",
    "threshold_tiles",
    "threshold_total_correlation",
]
