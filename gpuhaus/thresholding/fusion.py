"""Two detection maps made into one."""

from typing import Generic, Literal, NamedTuple, TypeAlias, get_args

from gpuhaus._core import (
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    namespace,
)
from gpuhaus._core.axes import layout_of
from gpuhaus._core.checks import Axes
from gpuhaus.maps import difference_map

Fusion: TypeAlias = Literal["support", "and", "or"]


class Fused(NamedTuple, Generic[ArrayT]):
    """The fused map, and where support could not decide."""

    mask: ArrayT
    ties: ArrayT  # not in `mask`; perhaps an object that only one signal can see


@accepts_dlpack
def fuse(
    a: ArrayLike[ArrayT], b: ArrayLike[ArrayT], method: Fusion = "support", *, axes: Axes = None
) -> Fused[ArrayT]:
    """One binary map from two.

    With ``support``, where the maps disagree, the one with more of its 8 neighbours (26 in 3-D)
    equal to its centre wins. ``and`` and ``or`` have no ties. `axes` names the spatial axes.

    Examples
    --------
    >>> fuse([[1, 1, 1, 0, 0, 0]], [[1, 0, 1, 0, 1, 0]]).mask.astype(int)
    array([[1, 1, 1, 0, 0, 0]])
    """
    a, b = checks.numeric_array(a, "a"), checks.numeric_array(b, "b")
    checks.one_of(method, "method", get_args(Fusion))
    layout_of((a.shape, b.shape), axes, (2, 3) if method == "support" else None)
    with Device.of(a, b):
        checks.check_binary(a, "a")
        checks.check_binary(b, "b")
        xp, a, b = namespace(a), checks.as_mask(a) != 0, checks.as_mask(b) != 0
        both, either = a & b, a | b
        nothing = xp.zeros(both.shape, bool)
        if method != "support":
            return Fused(both if method == "and" else either, nothing)
        # Round a disagreement, the two supports differ by the points in both less those in neither.
        agree_on, agree_off = (
            difference_map(part, nothing, 3, axes=axes) for part in (both, ~either)
        )
        disputed = either & ~both
        return Fused(both | (disputed & (agree_on > agree_off)), disputed & (agree_on == agree_off))
