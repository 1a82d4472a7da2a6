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
    """Score every pair of images, by the dissimilarity map or by a Hausdorff distance.

    Each image is prepared once. The result suits scikit-learn's ``metric="precomputed"``.

    Parameters
    ----------
    x : array, shape (n, height, width)
        The binary images of the result's rows.
    y : array, shape (m, height, width), optional
        The binary images of the result's columns. By default, `x` is compared with itself.
    measure : str, default "map_mean"
        ``"map_mean"`` is the mean of the Chebyshev `dissimilarity_map`. The others are the variants
        of `hausdorff_distance`: ``"classic"``, ``"partial"``, ``"modified"``, ``"weighted"``,
        ``"trimmed"``, ``"censored"`` and ``"doubly_modified"``.
    window : int or (int, int), default 10
        For ``"map_mean"``: the side of the map's window, in pixels of the chosen `level`.
    step : int or (int, int), default 1
        For ``"map_mean"``: the map is sampled at every `step`-th pixel.
    level : int, default 0
        Compare the images at this level of their `median_pyramid`. Each level halves their sides.
    over : {"boundary", "region"}, optional
        Required by the variants: measure between the boundary pixels, or all foreground pixels.
    directed : bool, default False
        For the variants: measure only from the row's image to the column's.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        For the variants: how the distance between two pixels is measured.
    spacing : float or (float, float), default 1
        For the variants: the distance between pixels of the chosen `level`, in array order.
    fraction : float, default 0.95
        For ``"partial"``, ``"trimmed"`` and ``"censored"``: the share of the points that count,
        above 0 and up to 1.
    weights : array, or a tuple of two arrays, optional
        Required by ``"weighted"``: a weight of at least 0 for each pixel of the chosen `level`, as
        one image or one for each image. A tuple holds those for `x` and those for `y`.
    neighbour : int, default 2
        For ``"censored"``: which nearest point to measure to, from 1 to 1,024.
    radius : float, optional
        Required by ``"doubly_modified"``: the largest distance that counts as it is, in
        the unit of `spacing`.
    penalty : float, default `radius`
        For ``"doubly_modified"``: what a larger distance counts as, in the same unit.
    progress : callable, optional
        Called now and then with (pairs done, pairs in all).

    Returns
    -------
    array of float64, shape (n, m)
        The scores, in pixels of the chosen `level` or in the unit of `spacing`.

    Raises
    ------
    InputError
        If the images are not binary or differ in shape, or an option is out of range or belongs to
        another measure.
    TooLargeError
        If the result would not fit in memory. `Gallery.search` keeps only the best matches.

    Examples
    --------
    >>> pairwise_distances([[[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]]], window=5)
    array([[0. , 1.8],
           [1.8, 0. ]])
    """
    checks.one_of(measure, "measure", ("map_mean", *OPTIONS))
    of_maps = checks.given(window=window, step=step)
    of_variants = checks.given(
        over=over,
        directed=directed,
        metric=metric,
        spacing=spacing,
        fraction=fraction,
        weights=weights,
        neighbour=neighbour,
        radius=radius,
        penalty=penalty,
    )
    if misplaced := list(of_variants if measure == "map_mean" else of_maps):
        raise InputError(f"{misplaced[0]} has no use with measure {measure}")
    x, y = checked_stacks(x, y)
    comparison = Comparison(x.shape[1:], level=level, **of_maps)
    if measure == "map_mean":
        return matrix_of(x, y, comparison, progress, summed=True)
    return pairwise_mask_distances(x, y, measure, comparison.level, progress, **of_variants)
