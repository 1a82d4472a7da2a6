"""The Hausdorff distance and its variants, between masks."""

from typing import Any, Literal, TypeAlias, overload

import numpy as np

from gpuhaus._backend.interface import Outline
from gpuhaus._core import Array, ArrayLike, Device, ScoreT, accepts_dlpack, checks
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Axes, Metric, Spacing
from gpuhaus._core.progress import Progress
from gpuhaus.distances import coordinates, whole
from gpuhaus.distances._nearest import search
from gpuhaus.distances._nearest.search import Witnessed
from gpuhaus.distances._nearest.sets import PointSets
from gpuhaus.distances.variants import Variant, VariantName
from gpuhaus.distances.voxels import VoxelFrame
from gpuhaus.errors import InputError
from gpuhaus.pyramid import median_pyramid

Over: TypeAlias = Literal["boundary", "region"]

_CPU_SECONDS_PER_PIXEL_PAIR = 2e-10


def _outline(over: Any) -> Outline:
    if not isinstance(over, str) or over not in ("boundary", "region"):
        raise InputError(
            'over must be "boundary", as for scoring a segmentation, or "region", for all '
            f"foreground pixels; not {over!r}"
        )
    return Outline[over.upper()]


def _mask_sets(
    grid: VoxelFrame,
    device: Device,
    masks: Array,
    layout: Layout,
    name: str,
    kind: Outline,
    weights: Any,
) -> PointSets:
    """One point set for each of a grid's masks, with its weights if there are any."""
    xp = device.xp
    sets, _ = grid.points(device, masks, None, None, kind)
    if weights is None:
        return sets
    weights = checks.numeric_array(weights, "weights")
    Device.of(weights, device.home)
    if weights.shape not in (layout.full, layout.shape):
        raise InputError(f"weights must have the shape of {name}, not {weights.shape}")
    stack = weights[None] if weights.shape != layout.full else layout.stack(weights)
    owners = xp.asarray(np.arange(layout.count).repeat(sets.sizes) % len(stack))
    stack = device.send(stack).reshape(len(stack), *grid.shape)
    values = stack[owners, *sets.points].astype(np.float64)
    coordinates.check_weights(values)
    return sets._replace(weights=values)


def _mask_weights(weights: Any) -> tuple[Any, Any]:
    if not isinstance(weights, tuple) or len(weights) != 2:
        return weights, weights
    if any(each is None for each in weights):
        raise InputError("weights must be one array for both masks, or a tuple of two arrays")
    return weights


@overload
def hausdorff_distance(
    a: ArrayLike[ScoreT],
    b: ArrayLike[ScoreT],
    *,
    over: Over,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    witness: Literal[False] = False,
) -> ScoreT: ...


@overload
def hausdorff_distance(
    a: ArrayLike[ScoreT],
    b: ArrayLike[ScoreT],
    *,
    over: Over,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    witness: Literal[True],
) -> search.Witnessed[ScoreT]: ...


@accepts_dlpack
def hausdorff_distance(
    a: ArrayLike[Any],
    b: ArrayLike[Any],
    *,
    over: Over,
    variant: VariantName = "classic",
    directed: bool = False,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    fraction: float | None = None,
    weights: Any = None,
    neighbour: int | None = None,
    radius: float | None = None,
    penalty: float | None = None,
    witness: bool = False,
) -> Any:
    """Measure the Hausdorff distance between two masks, or one of its variants.

    Two empty masks are at distance 0. If just one is empty, the distance is infinite.

    Parameters
    ----------
    a, b : array
        2-D or 3-D binary images of one shape.
    over : {"boundary", "region"}
        Which pixels count. ``"boundary"`` takes the foreground pixels that have background or the
        array's edge on a face, as segmentation papers do. ``"region"`` takes all the foreground,
        as scikit-image does.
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
        Measure only from `a` to `b`. Otherwise the result is the larger of the two directions.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        How the distance between two points is measured.
    spacing : float, or one per spatial axis, default 1
        The distance between pixels, in array order. It sets the result's unit.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes, and broadcast.
    fraction : float, default 0.95
        For ``"partial"``, ``"trimmed"`` and ``"censored"``: the share of the points that count,
        above 0 and up to 1.
    weights : array, or a tuple of two arrays, optional
        Required by ``"weighted"``: an image with a weight of at least 0 for each pixel. Give one
        for both masks, or one for each.
    neighbour : int, default 2
        For ``"censored"``: which nearest point to measure to, from 1 to 1,024.
    radius : float, optional
        Required by ``"doubly_modified"``: the largest distance that counts as it is, in
        the unit of `spacing`.
    penalty : float, default `radius`
        For ``"doubly_modified"``: what a larger distance counts as, in the same unit.
    witness : bool, default False
        Also give the two pixels that are the classic distance apart. If several pairs are, the
        direction from `a` to `b` comes first, and then the lowest indices.

    Returns
    -------
    float64, or an array of them with the batch's shape
        The distance, in the unit of `spacing`. With `witness` it comes in a `Witnessed`.

    Raises
    ------
    InputError
        If a mask is not binary, the shapes differ, or an option is out of range or belongs to
        another variant.

    Examples
    --------
    >>> a = np.eye(5, dtype=bool)
    >>> b = np.zeros((5, 5), bool)
    >>> b[0, :2] = True
    >>> hausdorff_distance(a, b, over="region", witness=True)
    Witnessed(distance=np.float64(5.0), a=array([4, 4]), b=array([0, 1]))
    """
    a = checks.numeric_array(a, "a")
    b = checks.numeric_array(b, "b")
    layout = layout_of((a.shape, b.shape), axes, (2, 3))
    norm = checks.norm(metric)
    kind = _outline(over)
    rule = Variant(variant, fraction, weights, neighbour, radius, penalty)
    rule.check_witness(witness)
    # A tie between witnesses goes to the pixel that is read first, so those are read in C order.
    grid = VoxelFrame(layout, None if witness else a, spacing)
    device = grid.place(a, b)
    values = np.zeros(layout.count)
    ends = np.full((2, layout.count, len(grid.shape)), np.nan)
    with device:
        masks = [grid.masks(device, grid.stack(a), "a"), grid.masks(device, grid.stack(b), "b")]
        if layout.size and not witness and whole.is_quicker(device, masks, kind, rule):
            values = whole.paired_distances(grid, device, masks, kind, norm, rule, directed)
        elif layout.size:
            first, second = (
                _mask_sets(grid, device, stack, layout, name, kind, own)
                for stack, name, own in zip(masks, "ab", _mask_weights(weights), strict=True)
            )
            sets = first.followed_by(second)
            del first, second, masks
            if witness:
                values, ends = search.witnessed_distances(device.backend, sets, norm, directed)
            else:
                values = search.paired_distances(device.backend, sets, norm, rule, directed)
        distance = device.home.xp.asarray(values.reshape(layout.batch))[()]
        if not witness:
            return distance
        pixels = np.where(np.isnan(ends[..., :1]), -1, grid.in_full(ends)).astype(np.int64)
        return Witnessed(
            distance, *device.home.xp.asarray(pixels.reshape(2, *layout.batch, len(layout.shape)))
        )


def pairwise_mask_distances(
    x: Array,
    y: Array | None,
    variant: str,
    level: int,
    progress: Progress | None,
    *,
    over: Any = None,
    directed: bool = False,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    **options: Any,
) -> Array:
    """`pairwise_distances` for the Hausdorff variants, on checked stacks of one shape."""
    norm = checks.norm(metric)
    kind = _outline(over)
    rule = Variant(variant, **options)
    if y is None and isinstance(options.get("weights"), tuple):
        raise InputError("without y, weights must be one array, not a tuple")
    stacks = [x] if y is None else [x, y]
    n = len(x)
    m = len(stacks[-1])
    shape = tuple(-(-side >> level) for side in x.shape[1:])
    grid = VoxelFrame(layout_of((shape,), None, (2,)), None, spacing)
    seconds = n * m * shape[0] * shape[1] * _CPU_SECONDS_PER_PIXEL_PAIR
    device = grid.place(*stacks, extra_seconds=seconds)
    search.require_matrix(n, m, device.home)
    with device:
        if not n * m:
            return device.home.xp.zeros((n, m))
        parts = []
        for stack, name, own in zip(
            stacks, "xy", _mask_weights(options.get("weights")), strict=False
        ):
            if level:
                checks.check_binary(stack, name)
                stack = median_pyramid(stack != 0, level, axes=(1, 2))[-1]
            layout = layout_of((stack.shape,), (1, 2), (2,))
            masks = grid.masks(device, grid.stack(stack, layout), name)
            parts.append(_mask_sets(grid, device, masks, layout, name, kind, own))
        sets = parts[0] if y is None else parts[0].followed_by(parts[1])
        count = None if y is None else n
        del parts, masks
        return search.all_distances(device, sets, count, norm, rule, directed, progress)
