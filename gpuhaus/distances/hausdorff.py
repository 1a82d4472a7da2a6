"""The Hausdorff distance and its variants, between masks."""

from typing import Any, Literal, TypeAlias, overload

import numpy as np

from gpuhaus._backend.interface import Outline
from gpuhaus._core import Array, ArrayLike, Device, ScoreT, accepts_dlpack, checks
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Axes, Metric, Spacing
from gpuhaus._core.progress import Progress
from gpuhaus.distances import coordinates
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
    images: Array,
    layout: Layout,
    name: str,
    kind: Outline,
    weights: Any,
) -> PointSets:
    """A set for each image."""
    xp = device.xp
    masks = grid.masks(device, grid.stack(images, layout), name)
    sets, _ = grid.points(device, masks, None, None, kind)
    if weights is None:
        return sets
    weights = checks.numeric_array(weights, "weights")
    Device.of(weights, images)
    if weights.shape not in (layout.full, layout.shape):
        raise InputError(f"weights must have the shape of {name}, not {weights.shape}")
    stack = weights[None] if weights.shape != layout.full else layout.stack(weights)
    owners = xp.asarray(np.arange(layout.count).repeat(sets.sizes) % len(stack))
    stack = device.send(stack).reshape(len(stack), *grid.shape)
    coordinates.check_weights(values := stack[owners, *sets.points].astype(np.float64))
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
    """The Hausdorff distance between two masks. Two empty masks are at 0, and one at infinity.

    Parameters
    ----------
    a, b : array
        2-D or 3-D binary images.
    over : {"boundary", "region"}
        Which pixels count. Segmentations are scored over their `boundary`.
    variant : str
        With d the distance from each of a's N points to b, and ``K = ceil(fraction * N)``:
        ``classic`` is the largest d; ``partial`` the K-th smallest; ``modified`` the mean;
        ``weighted`` the mean under `weights`; ``trimmed`` the mean of the K smallest;
        ``censored`` is ``partial`` with d to b's `neighbour`-th nearest point, infinite if b has
        fewer; ``doubly_modified`` is the mean with `penalty` in place of each d past `radius`.
    directed : bool
        Measure only from a to b. By default the result is the larger of the two directions.
    metric, spacing, axes
        As in `dissimilarity_map`.
    fraction : float
        Above 0 and up to 1; 0.95 by default.
    weights : array, or a tuple of two
        A weight for each pixel, for both masks or for each.
    neighbour : int
        From 1 to 1,024; 2 by default.
    radius, penalty : float
        In the unit of `spacing`. The penalty is the radius by default.
    witness : bool
        Also give the two pixels that attain the classic distance. Of several, it is the first
        from a to b, else from b to a, with its first nearest pixel.

    Returns
    -------
    float64, with the batch's shape; or `Witnessed`

    Examples
    --------
    >>> a, b = np.eye(5, dtype=bool), np.zeros((5, 5), bool)
    >>> b[0, 0] = b[0, 1] = True
    >>> hausdorff_distance(a, b, over="region", witness=True)
    Witnessed(distance=np.float64(5.0), a=array([4, 4]), b=array([0, 1]))
    """
    a, b = checks.numeric_array(a, "a"), checks.numeric_array(b, "b")
    layout = layout_of((a.shape, b.shape), axes, (2, 3))
    norm = checks.norm(metric)
    kind = _outline(over)
    rule = Variant(variant, fraction, weights, neighbour, radius, penalty)
    rule.check_witness(witness)
    grid = VoxelFrame(layout, None if witness else a, spacing)  # ties go by the order of reading
    device = grid.place(a, b)
    values, ends = np.zeros(layout.count), np.full((2, layout.count, len(grid.shape)), np.nan)
    with device:
        if layout.size:
            first, second = (
                _mask_sets(grid, device, image, layout, name, kind, own)
                for image, name, own in zip((a, b), "ab", _mask_weights(weights), strict=True)
            )
            sets = first.followed_by(second)
            del first, second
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
    norm, kind, rule = checks.norm(metric), _outline(over), Variant(variant, **options)
    if y is None and isinstance(options.get("weights"), tuple):
        raise InputError("without y, weights must be one array, not a tuple")
    stacks = [x] if y is None else [x, y]
    n, m, shape = len(x), len(stacks[-1]), tuple(-(-side >> level) for side in x.shape[1:])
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
            parts.append(_mask_sets(grid, device, stack, layout, name, kind, own))
        sets, count = (parts[0], None) if y is None else (parts[0].followed_by(parts[1]), n)
        del parts
        return search.all_distances(device, sets, count, norm, rule, directed, progress)
