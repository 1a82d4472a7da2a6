"""Hausdorff distances read from the transforms of whole images, with no list of their points.

This is the quickest way for masks that are small, or that fill much of their image.
"""

import numpy as np

from gpuhaus._backend.interface import Norm, Outline
from gpuhaus._core import Array, Device, require_memory, to_host
from gpuhaus.distances.transform import boundary, zero_outside
from gpuhaus.distances.variants import Variant
from gpuhaus.distances.voxels import VoxelFrame

# On one CPU thread: both transforms for each voxel and axis, against listing and searching points.
_SECONDS_PER_VOXEL = 5e-9
_SECONDS_TO_LIST = 2e-4
_SECONDS_PER_POINT = 2.5e-8
_BYTES_PER_VOXEL = 14


def is_quicker(device: Device, masks: list[Array], kind: Outline, variant: Variant) -> bool:
    """Whether to measure two stacks this way."""
    if variant.wanted == "all":
        return False
    seconds = masks[0].size * (masks[0].ndim - 1) * _SECONDS_PER_VOXEL - _SECONDS_TO_LIST
    if seconds < 0 or kind != Outline.REGION:
        return seconds < 0
    points = int(sum(map(device.xp.count_nonzero, masks)))
    return seconds < points * _SECONDS_PER_POINT


def paired_distances(
    grid: VoxelFrame,
    device: Device,
    masks: list[Array],
    kind: Outline,
    norm: Norm,
    variant: Variant,
    directed: bool,
) -> np.ndarray:
    """On the host, the classic or modified distance between each two masks of two stacks."""
    xp = device.xp
    axes = tuple(range(1, masks[0].ndim))
    room = masks[0].size * _BYTES_PER_VOXEL
    require_memory(room, "the distances", "work in smaller batches", device)
    a, b = (each != 0 if kind == Outline.REGION else boundary(each, axes=axes) for each in masks)
    units = tuple(grid.arranged_units)

    def towards(target: Array, source: Array) -> Array:
        distances = device.backend.distance_transform(
            target.view(np.uint8), units, norm, np.dtype(np.float64)
        )
        zero_outside(distances, source)
        if variant.wanted == "largest":
            return distances.max(axis=axes)
        return distances.sum(axis=axes) / xp.maximum(source.sum(axis=axes), 1)

    # An empty source gives 0, but is infinitely far from a target that has points.
    if directed:
        back = xp.where(b.any(axis=axes) & ~a.any(axis=axes), np.inf, 0.0)
    else:
        back = towards(a, b)
    return to_host(xp.maximum(towards(b, a), back))
