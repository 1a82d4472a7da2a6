"""The Hausdorff distance and its variants, between sets of coordinates."""

from typing import Any, Literal, overload

from gpuhaus._core import ArrayLike, ArrayT, ScoreT, accepts_dlpack, checks
from gpuhaus._core.checks import Metric
from gpuhaus._core.progress import Progress
from gpuhaus.distances import coordinates
from gpuhaus.distances._nearest import search
from gpuhaus.distances._nearest.search import Witnessed
from gpuhaus.distances.variants import Variant, VariantName


@overload
def point_set_distance(
    p: ArrayLike[ScoreT],
    q: ArrayLike[ScoreT],
    *,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    witness: Literal[False] = False,
) -> ScoreT: ...


@overload
def point_set_distance(
    p: ArrayLike[ScoreT],
    q: ArrayLike[ScoreT],
    *,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    witness: Literal[True],
) -> search.Witnessed[ScoreT]: ...


@accepts_dlpack
def point_set_distance(
    p: ArrayLike[Any],
    q: ArrayLike[Any],
    *,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    witness: bool = False,
) -> Any:
    """The Hausdorff distance between two sets of coordinates, (n, d) and (m, d).

    The options are those of `hausdorff_distance`. `weights` is a tuple with a weight for each
    point of each set, or p's alone if `directed`.

    Examples
    --------
    >>> float(point_set_distance([[0, 0], [3, 4]], [[0, 0]], variant="modified"))
    2.5
    """
    arrays = [coordinates.checked_points(p, "p"), coordinates.checked_points(q, "q")]
    norm = checks.norm(metric)
    rule = Variant(variant, fraction, weights, neighbour, radius, penalty)
    rule.check_witness(witness)
    both = None if weights is None else list(coordinates.weights_of_both(weights, not directed))
    device = coordinates.place_points(arrays, 1, 0)
    with device:
        sets, to_home = coordinates.point_sets(device, arrays, both), device.home.xp.asarray
        if not witness:
            return to_home(search.paired_distances(device.backend, sets, norm, rule, directed))[0]
        values, ends = search.witnessed_distances(device.backend, sets, norm, directed)
        return Witnessed(to_home(values)[0], *to_home(ends)[:, 0])


@accepts_dlpack
def pairwise_point_set_distances(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT] | None = None,
    *,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    progress: Progress | None = None,
) -> ArrayT:
    """The `point_set_distance` of every pair, as float64 (n, m). Each set is prepared once.

    Parameters
    ----------
    x, y : sequence of arrays
        Point sets of any sizes, each (points, d). Without `y`, `x` is compared with itself.
    weights : list of arrays, or a tuple of two lists
        One array for each set of `x`, and, unless `directed`, of `y`.
    progress : callable
        As in `pairwise_histograms`.

    Examples
    --------
    >>> pairwise_point_set_distances([[[0, 0]], [[0, 0], [3, 4]]], directed=True)
    array([[0., 0.],
           [5., 0.]])
    """
    first = coordinates.checked_collection(x, "x")
    second = [] if y is None else coordinates.checked_collection(y, "y")
    norm, arrays = checks.norm(metric), first + second
    rule = Variant(variant, fraction, weights, neighbour, radius, penalty)
    if weights is not None:
        own, others = (
            (weights, None) if y is None else coordinates.weights_of_both(weights, not directed)
        )
        weights = coordinates.weights_of_sets(own, len(first)) + coordinates.weights_of_sets(
            others, len(second)
        )
    n, m = len(first), len(first if y is None else second)
    device = coordinates.place_points(arrays, 2 * n * m / max(n + m, 1), 8 * n * m)
    search.require_matrix(n, m, device.home)
    with device:
        if not n * m:
            return device.home.xp.zeros((n, m))
        sets, count = coordinates.point_sets(device, arrays, weights), None if y is None else n
        return search.all_distances(device, sets, count, norm, rule, directed, progress)
