"""What MedPy and surface-distance give, under our field names."""

import warnings

import pytest


def medpy(a, b, spacing):
    binary = pytest.importorskip("medpy.metric.binary")
    return {
        "hd": binary.hd(a, b, spacing),
        "hd_percentile": binary.hd95(a, b, spacing),
        "assd": binary.assd(a, b, spacing),
        "dice": binary.dc(a, b),
        "iou": binary.jc(a, b),
    }


def deepmind(a, b, spacing):
    package = pytest.importorskip("surface_distance")
    with warnings.catch_warnings(action="ignore"):
        distances = package.compute_surface_distances(b, a, spacing)
    return {
        "hd": package.compute_robust_hausdorff(distances, 100),
        "hd_percentile": package.compute_robust_hausdorff(distances, 95),
        "masd": sum(package.compute_average_surface_distance(distances)) / 2,
        "surface_dice": package.compute_surface_dice_at_tolerance(distances, 1),
        "dice": package.compute_dice_coefficient(a, b),
    }
