"""A picture of where a case's errors lie."""

from typing import Any

import numpy as np

from gpuhaus import plot
from gpuhaus.distances import hausdorff_distance
from gpuhaus.distances.results import SCORES
from gpuhaus.evaluation.outcomes import NUMBERS, Outcome
from gpuhaus.evaluation.scoring import Overlay
from gpuhaus.io.output import printable

_MOST_PANELS = 6


def _panel(
    masks: list[np.ndarray], corner: np.ndarray, spacing: list[float], title: str
) -> plot.ErrorPanel:
    """The slice through the worst point, across the axis of the thickest voxels."""
    prediction, reference = masks
    worst = hausdorff_distance(
        prediction, reference, over="boundary", spacing=spacing, witness=True
    )
    ends = np.empty((0, len(spacing)), int)
    if 0 < worst.distance < np.inf:
        ends = np.array([worst.a, worst.b])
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
        f"{title}\nslice {index + corner[axis]} of axis {axis}",
    )


def error_figure(outcome: Outcome, overlay: Overlay, title: str) -> Any:
    """A panel for each of the labels with the largest Hausdorff distances, or None for no label."""
    distances = {
        label: numbers[0]
        for label, component, *numbers in outcome.rows
        if not component and any(numbers[len(SCORES) : len(NUMBERS)])
    }
    worst = sorted(distances, key=lambda label: -np.nan_to_num(distances[label], nan=np.inf))
    panels = []
    for label in worst[:_MOST_PANELS]:
        name = printable(str(label)).replace("$", r"\$")  # or Matplotlib would set it as a formula
        heading = f"label {name}: HD {distances[label]:.4g}"
        panels.append(_panel(overlay.masks(label), overlay.corner, outcome.spacing, heading))
    return plot.segmentation_errors(panels, title) if panels else None
