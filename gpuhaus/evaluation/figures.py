"""A picture of where a case's errors lie."""

from typing import Any

import numpy as np

from gpuhaus import plot
from gpuhaus.distances import hausdorff_distance
from gpuhaus.evaluation.scoring import Outcome

_MOST_PANELS = 6


def _panel(
    prediction: np.ndarray, reference: np.ndarray, spacing: list[float], title: str
) -> plot.ErrorPanel:
    """The slice through the worst point, across the axis of the thickest voxels."""
    worst = hausdorff_distance(
        prediction, reference, over="boundary", spacing=spacing, witness=True
    )
    ends = (
        np.array([worst.a, worst.b])
        if 0 < worst.distance < np.inf
        else np.empty((0, len(spacing)), int)
    )
    if len(spacing) == 2:
        return plot.ErrorPanel(prediction, reference, spacing, ends, title)
    axis = max(range(3), key=lambda each: (spacing[each], -prediction.shape[each]))
    shown = [each for each in range(3) if each != axis]
    differing = prediction != reference
    if wrong := [end for end in ends if differing[*end]] or list(ends):
        index = int(wrong[0][axis])
    else:
        index = int((prediction | reference).sum(axis=tuple(shown)).argmax())
    return plot.ErrorPanel(
        prediction.take(index, axis),
        reference.take(index, axis),
        [spacing[each] for each in shown],
        ends[:, shown],
        f"{title}\nslice {index} of axis {axis}",
    )


def error_figure(
    outcome: Outcome, prediction: np.ndarray, reference: np.ndarray, title: str
) -> Any:
    """A panel for each of the labels with the largest Hausdorff distances, or None for no label."""
    present = [row for row in outcome.rows if not row[1] and any(row[-2:])]
    worst = sorted(present, key=lambda row: (row[2] == row[2], -row[2]))[:_MOST_PANELS]  # NaN first
    panels = [
        _panel(
            prediction == label, reference == label, outcome.spacing, f"label {label}: HD {hd:.4g}"
        )
        for label, _, hd, *_ in worst
    ]
    return plot.segmentation_errors(panels, title) if panels else None
