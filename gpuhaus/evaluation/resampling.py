"""Move labels onto another lattice by nearest neighbour, without losing any structure."""

import itertools

import numpy as np

from gpuhaus._core.values import distinct_values, occupied_box
from gpuhaus.io.volumes.volume import require_room


def _pieces(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The connected components of all labels, numbered from 1, and each number's label."""
    from scipy import ndimage

    values = distinct_values(labels)
    ranks = np.searchsorted(values, labels).astype(np.min_scalar_type(len(values))) + 1
    pieces = np.zeros(labels.shape, np.int32)
    owners = [0]
    for value, box in zip(values.tolist(), ndimage.find_objects(ranks), strict=True):
        if value:
            own, count = ndimage.label(labels[box] == value, np.ones((3, 3, 3)))
            np.add(own, len(owners) - 1, out=pieces[box], where=own > 0)
            owners += [value] * count
    return pieces, np.array(owners, labels.dtype)


def resampled(labels: np.ndarray, to_lattice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """3-D labels on as much of a lattice as their foreground covers, and where that starts.

    A structure that falls between the voxels of a coarser lattice takes the ones nearest to it.
    """
    from scipy import ndimage

    box = occupied_box(labels)
    if not labels[box].size:
        return np.zeros((1, 1, 1), labels.dtype), np.zeros(3, int)
    pieces, owners = _pieces(labels[box])
    turn = to_lattice[:3, :3]
    shift = to_lattice[:3, 3] + turn @ [side.start for side in box]
    edges = np.array(list(itertools.product(*((-0.5, side - 0.5) for side in pieces.shape))))
    edges = edges @ turn.T + shift
    corner = np.floor(edges.min(axis=0)).astype(int)
    shape = np.ceil(edges.max(axis=0)).astype(int) + 1 - corner
    require_room(shape)
    back = np.linalg.inv(turn)
    moved = ndimage.affine_transform(
        pieces, back, back @ (corner - shift), tuple(shape), order=0, mode="grid-constant"
    )
    is_lost = np.arange(len(owners)) > 0
    is_lost[distinct_values(moved)] = False
    if is_lost.any():
        voxels = np.argwhere(is_lost[pieces])
        numbers = pieces[*voxels.T]
        landing = np.rint(voxels @ turn.T + shift).astype(int) - corner
        is_free = moved[*landing.T] == 0
        # It takes a neighbour's voxels only if its label would otherwise be gone.
        has_vanished = ~np.isin(owners[numbers], owners[~is_lost])
        for chosen in (is_free, has_vanished):
            moved[*landing[chosen].T] = numbers[chosen]
    kept = occupied_box(moved)
    return owners[moved[kept]], corner + [side.start for side in kept]
