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
    """Measure the Hausdorff distance between two sets of coordinates, or one of its variants.

    Two empty sets are at distance 0. If just one is empty, the distance is infinite. Points may
    have any number of coordinates, but past about six the search approaches brute force.

    Parameters
    ----------
    p, q : array, shape (n, d) and (m, d)
        A row of finite coordinates for each point.
    variant : str, default "classic"
        How the distances become one value. Let d be the distance from each of the N points of one
        side to the nearest point of the other, and ``K = ceil(fraction * N)``.

        - ``"classic"``: the largest d.
        - ``"partial"``: the K-th smallest d.
        - ``"modified"``: the mean of d.
        - ``"weighted"``: the mean of d under `weights`.
        - ``"trimmed"``: the mean of the K smallest d.
        - ``"censored"``: as ``"partial"``, but d is the distance to the `neighbour`-th nearest
          point. It is infinite if the other side has fewer points.
        - ``"doubly_modified"``: the mean of d, with `penalty` in place of each d above `radius`.
    directed : bool, default False
        Measure only from `p` to `q`. Otherwise the result is the larger of the two directions.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        How the distance between two points is measured.
    fraction : float, default 0.95
        For ``"partial"``, ``"trimmed"`` and ``"censored"``: the share of the points that count,
        above 0 and up to 1.
    weights : tuple of two arrays, optional
        Required by ``"weighted"``: a weight of at least 0 for each point of `p`, and for each
        point of `q`. With `directed`, the array for `p` is enough.
    neighbour : int, default 2
        For ``"censored"``: which nearest point to measure to, from 1 to 1,024.
    radius : float, optional
        Required by ``"doubly_modified"``: the largest distance that counts as it is, in
        the unit of the coordinates.
    penalty : float, default `radius`
        For ``"doubly_modified"``: what a larger distance counts as, in the same unit.
    witness : bool, default False
        Also give the two points that are the classic distance apart.

    Returns
    -------
    float64
        The distance, in the unit of the coordinates. With `witness` it comes in a `Witnessed`.

    Raises
    ------
    InputError
        If the sets differ in their number of coordinates, a coordinate is not finite, or an option
        is out of range or belongs to another variant.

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
        sets = coordinates.point_sets(device, arrays, both)
        to_home = device.home.xp.asarray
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
    """Measure the Hausdorff distance, or one of its variants, between every pair of point sets.

    Each set is prepared once, so this is quicker than calling `point_set_distance` for each pair.

    Parameters
    ----------
    x : sequence of arrays
        The n point sets of the result's rows. Each is (points, d), with any number of points.
    y : sequence of arrays, optional
        The m point sets of the result's columns. By default, `x` is compared with itself.
    variant : str, default "classic"
        How the distances become one value. Let d be the distance from each of the N points of one
        side to the nearest point of the other, and ``K = ceil(fraction * N)``.

        - ``"classic"``: the largest d.
        - ``"partial"``: the K-th smallest d.
        - ``"modified"``: the mean of d.
        - ``"weighted"``: the mean of d under `weights`.
        - ``"trimmed"``: the mean of the K smallest d.
        - ``"censored"``: as ``"partial"``, but d is the distance to the `neighbour`-th nearest
          point. It is infinite if the other side has fewer points.
        - ``"doubly_modified"``: the mean of d, with `penalty` in place of each d above `radius`.
    directed : bool, default False
        Measure only from the row's set to the column's. Otherwise each entry is the larger of the
        two directions.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        How the distance between two points is measured.
    fraction : float, default 0.95
        For ``"partial"``, ``"trimmed"`` and ``"censored"``: the share of the points that count,
        above 0 and up to 1.
    weights : list of arrays, or a tuple of two lists, optional
        Required by ``"weighted"``: for each set, a weight of at least 0 for each point. With `y`,
        give a tuple of the lists for `x` and for `y`. With `directed`, the list for `x` is enough.
    neighbour : int, default 2
        For ``"censored"``: which nearest point to measure to, from 1 to 1,024.
    radius : float, optional
        Required by ``"doubly_modified"``: the largest distance that counts as it is, in
        the unit of the coordinates.
    penalty : float, default `radius`
        For ``"doubly_modified"``: what a larger distance counts as, in the same unit.
    progress : callable, optional
        Called now and then with (pairs done, pairs in all).

    Returns
    -------
    array of float64, shape (n, m)
        The distances, in the unit of the coordinates. Two empty sets are at 0, and an empty set is
        infinitely far from any other.

    Raises
    ------
    InputError
        If the sets differ in their number of coordinates, a coordinate is not finite, or an option
        is out of range or belongs to another variant.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> pairwise_point_set_distances([[[0, 0]], [[0, 0], [3, 4]]], directed=True)
    array([[0., 0.],
           [5., 0.]])
    """
    first = coordinates.checked_collection(x, "x")
    second = [] if y is None else coordinates.checked_collection(y, "y")
    norm = checks.norm(metric)
    arrays = first + second
    rule = Variant(variant, fraction, weights, neighbour, radius, penalty)
    if weights is not None:
        of_x = weights
        of_y = None
        if y is not None:
            of_x, of_y = coordinates.weights_of_both(weights, not directed)
        weights = coordinates.weights_of_sets(of_x, len(first))
        weights += coordinates.weights_of_sets(of_y, len(second))
    n = len(first)
    m = len(first if y is None else second)
    device = coordinates.place_points(arrays, 2 * n * m / max(n + m, 1), 8 * n * m)
    search.require_matrix(n, m, device.home)
    with device:
        if not n * m:
            return device.home.xp.zeros((n, m))
        sets = coordinates.point_sets(device, arrays, weights)
        count = None if y is None else n
        return search.all_distances(device, sets, count, norm, rule, directed, progress)
