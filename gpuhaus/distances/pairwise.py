"""One score for every pair of images, by the map or by a Hausdorff variant."""

from typing import Any, Literal

from gpuhaus._core import ArrayLike, ArrayT, accepts_dlpack, checks
from gpuhaus._core.checks import Metric, PerAxis, Spacing
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, checked_stacks
from gpuhaus.allpairs.matrices import matrix_of
from gpuhaus.distances.hausdorff import Over, pairwise_mask_distances
from gpuhaus.distances.variants import OPTIONS, VariantName
from gpuhaus.errors import InputError


@accepts_dlpack
def pairwise_distances(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT] | None = None,
    *,
    measure: Literal["map_mean"] | VariantName = "map_mean",
    window: PerAxis | None = None,
    step: PerAxis | None = None,
    level: int = 0,
    over: Over | None = None,
    directed: bool | None = None,
    metric: Metric | None = None,
    spacing: Spacing = None,
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    progress: Progress | None = None,
) -> ArrayT:
    """One score for every pair, usable as scikit-learn's ``metric="precomputed"``.

    Parameters
    ----------
    x, y, level, progress
        As in `pairwise_histograms`.
    measure : str
        ``map_mean``, the mean of the Chebyshev `dissimilarity_map` in pixels, or a variant of
        `hausdorff_distance`. Either way each image is prepared once.
    window, step
        For ``map_mean``: 10 and 1 by default.
    over, directed, metric, spacing, fraction, weights, neighbour, radius, penalty
        For the variants, as in `hausdorff_distance`, on the images of the chosen level. `over` is
        required.

    Returns
    -------
    array
        float64 (n, m).

    Examples
    --------
    >>> pairwise_distances([[[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]]], window=5)
    array([[0. , 1.8],
           [1.8, 0. ]])
    """
    checks.one_of(measure, "measure", ("map_mean", *OPTIONS))
    of_maps = checks.given(window=window, step=step)
    of_variants = checks.given(
        over=over, directed=directed, metric=metric, spacing=spacing
    ) | checks.given(
        fraction=fraction, weights=weights, neighbour=neighbour, radius=radius, penalty=penalty
    )
    for option in of_variants if measure == "map_mean" else of_maps:
        raise InputError(f"{option} has no use with measure {measure}")
    x, y = checked_stacks(x, y)
    comparison = Comparison(x.shape[1:], level=level, **of_maps)
    if measure == "map_mean":
        return matrix_of(x, y, comparison, progress, summed=True)
    return pairwise_mask_distances(x, y, measure, comparison.level, progress, **of_variants)
