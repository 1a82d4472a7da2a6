"""Hausdorff distances between masks and between point sets, and segmentation metrics."""

from gpuhaus.distances._nearest.search import Witnessed
from gpuhaus.distances.hausdorff import hausdorff_distance
from gpuhaus.distances.label_transform import label_distances
from gpuhaus.distances.metrics import label_metrics, mask_metrics
from gpuhaus.distances.points import pairwise_point_set_distances, point_set_distance
from gpuhaus.distances.results import MaskMetrics
from gpuhaus.distances.transform import boundary, distance_to_foreground, signed_distance

__all__ = [
    "MaskMetrics",
    "Witnessed",
    "boundary",
    "distance_to_foreground",
    "hausdorff_distance",
    "label_distances",
    "label_metrics",
    "mask_metrics",
    "pairwise_point_set_distances",
    "point_set_distance",
    "signed_distance",
]
