"""The distance transforms of all the labels of a map at once."""

import numpy as np
from numpy.typing import DTypeLike

from gpuhaus._core import Array, ArrayLike, ArrayT, accepts_dlpack, namespace
from gpuhaus._core.checks import Axes, Metric, Spacing
from gpuhaus.distances.transform import Transform, as_two_labels
from gpuhaus.errors import InputError


def _as_unsigned(labels: Array) -> Array:
    """Labels by their bits, since only whether two are equal matters."""
    if labels.dtype.kind == "b":
        return as_two_labels(labels)
    if labels.dtype.kind == "f":
        xp = namespace(labels)
        if (odd := (xp.rint(labels) != labels) | ~xp.isfinite(labels)).any():
            raise InputError(
                f"labels is not a label map: it holds {labels[odd][0].item():.12g}. Round it, or "
                "threshold probabilities"
            )
        labels = labels + 0  # which turns -0.0 into 0.0
    return labels.view(f"u{labels.itemsize}")


@accepts_dlpack
def label_distances(
    labels: ArrayLike[ArrayT],
    *,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    dtype: DTypeLike = np.float64,
) -> ArrayT:
    """For every labelled pixel, the distance to the nearest pixel of another label or of 0.

    Where the map is k, this is ``distance_to_foreground(labels != k)``. All the labels together
    take about as long as one does. The array's edge is not background.

    Parameters
    ----------
    labels : array
        A 2-D or 3-D map of whole numbers, in which 0 is the background.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        How the distance between two pixels is measured.
    spacing : float, or one per spatial axis, default 1
        The distance between pixels, in array order. It sets the result's unit.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes.
    dtype : {float64, float32}, default float64
        The result's type.

    Returns
    -------
    array of `dtype`, with the map's shape
        0 on the background, and infinity if one label fills the map.

    Raises
    ------
    InputError
        If the map holds a fraction or NaN, or is not 2-D or 3-D, or an option is out of range.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> label_distances([[0, 4, 4, 4, 9, 9]])
    array([[0., 1., 2., 1., 1., 2.]])
    """
    job = Transform(labels, "labels", metric, spacing, axes, dtype)
    device = job.place(job.working.itemsize + 2 * job.image.itemsize + 4)
    return job.to_other_labels(device, _as_unsigned, signed=False)
