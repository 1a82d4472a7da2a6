"""The nearest-point search behind every Hausdorff distance."""
