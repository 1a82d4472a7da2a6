"""Two detection maps made into one."""

from typing import Generic, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gpuhaus._core import (
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    namespace,
    require_memory,
)
from gpuhaus._core.axes import layout_of
from gpuhaus._core.checks import Axes

Fusion: TypeAlias = Literal["support", "and", "or"]

_METHODS = get_args(Fusion)
_OWN_WEIGHT = 64  # more than 26 neighbours can outweigh, so that agreement always stands


class Fused(NamedTuple, Generic[ArrayT]):
    """Two detection maps made into one.

    Attributes
    ----------
    mask : array of bool
        The fused map.
    ties : array of bool
        Where the maps disagree and their neighbours favour neither. These points are not in `mask`.
        They may show an object that only one signal can see.
    """

    mask: ArrayT
    ties: ArrayT


@accepts_dlpack
def fuse(
    a: ArrayLike[ArrayT], b: ArrayLike[ArrayT], method: Fusion = "support", *, axes: Axes = None
) -> Fused[ArrayT]:
    """Fuse two binary detection maps into one.

    Parameters
    ----------
    a, b : array
        Binary maps: bool, or numbers with one non-zero value.
    method : {"support", "and", "or"}, default "support"
        ``"and"`` keeps what both maps detect, and ``"or"`` what either does. ``"support"`` settles
        each point of disagreement for the map whose 8 neighbours there (26 in 3-D) agree with it
        more often. It needs 2-D or 3-D maps.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes, and broadcast.

    Returns
    -------
    Fused
        ``(mask, ties)``: the fused map, and the points that support could not settle.

    Raises
    ------
    InputError
        If a map is not binary, or their shapes differ.

    Examples
    --------
    >>> fuse([[1, 1, 1, 0, 0, 0]], [[1, 0, 1, 0, 1, 0]]).mask.astype(int)
    array([[1, 1, 1, 0, 0, 0]])
    """
    a = checks.numeric_array(a, "a")
    b = checks.numeric_array(b, "b")
    checks.one_of(method, "method", _METHODS)
    layout = layout_of((a.shape, b.shape), axes, (2, 3) if method == "support" else None)
    with Device.of(a, b) as device:
        checks.check_binary(a, "a")
        checks.check_binary(b, "b")
        require_memory(5 * layout.size, "the fused map", "work in smaller batches", device)
        a = checks.as_mask(a) != 0
        b = checks.as_mask(b) != 0
        if method != "support" or not layout.size:
            return Fused(a & b if method == "and" else a | b, device.xp.zeros(layout.full, bool))
        votes = layout.stack(a.view(np.uint8) + b.view(np.uint8))
        support = layout.unstack(_support(votes))
        tie = _OWN_WEIGHT + 3 ** len(layout.shape) - 1
        return Fused(support > tie, support == tie)


def _support(votes: Array) -> Array:
    """For (n, ...) counts of the maps that are set: the neighbours' sum, and its own weighted.

    Round a disagreement, a point in both maps favours one side, and a point in neither the other.
    So a count of 1 is neutral, and stands for what lies outside.
    """
    xp = namespace(votes)
    count, *shape = votes.shape
    padded = xp.empty((count, *[side + 2 for side in shape]), np.uint8)
    padded.fill(1)
    inside = (..., *[slice(1, -1)] * len(shape))
    padded[inside] = votes
    # Neighbours are taken in the flat array. Each pass drops a step from both of its ends.
    sums = flat = padded.ravel()
    start = 0
    for step in padded.strides[1:]:
        wider = sums[: -2 * step] + sums[2 * step :]
        wider += sums[step:-step]
        sums = wider
        start += step
    flat *= _OWN_WEIGHT - 1
    flat[start:-start] += sums
    return padded[inside]
