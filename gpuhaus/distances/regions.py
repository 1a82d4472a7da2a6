"""Scores that look at the inside of two masks: the IoU of their rims, and lesion-wise detection."""

from collections.abc import Iterator

import numpy as np

from gpuhaus._core import Array, Device, require_memory, to_host
from gpuhaus._core.values import occupied_box
from gpuhaus.distances.options import Options
from gpuhaus.distances.results import Columns
from gpuhaus.distances.scoring import SPACING_SLACK, overlaps
from gpuhaus.distances.transform import boundary, distance_to_foreground
from gpuhaus.distances.voxels import VoxelFrame

_BYTES_PER_VOXEL = 16  # of the box: two masks, and the numbers of their components
_TALLIES = 7  # two from `_rim_counts`, and five from `_lesion_tallies`
_FEW_LABELS = 32  # a search for each one's box is quicker than one slow pass for all


def _per_image(masks: Array) -> Array:
    return masks.reshape(len(masks), -1).sum(axis=1)


def _rim_counts(device: Device, masks: list[Array], units: list[float], width: float) -> Array:
    """On the host, the voxels in both rims and in either, for each image."""
    axes = range(1, masks[0].ndim)
    rims = []
    for mask in masks:
        depths = distance_to_foreground(boundary(mask, axes=axes), spacing=units, axes=axes)
        rims.append(mask & (depths < width * (1 - SPACING_SLACK)))
    return to_host(device.xp.stack([_per_image(rims[0] & rims[1]), _per_image(rims[0] | rims[1])]))


def _components(device: Device, masks: Array) -> tuple[Array, np.ndarray, np.ndarray]:
    """A stack's components, numbered from 1, and on the host each number's size and image."""
    xp = device.xp
    touching = np.zeros((3,) * masks.ndim, bool)
    touching[1] = True
    numbers, count = device.backend.ndimage().label(masks, touching.tolist())
    voxels = xp.flatnonzero(masks)
    if not len(voxels):
        return numbers, np.zeros(1, np.int64), np.zeros(1, np.int64)
    own = numbers.take(voxels)
    images = xp.zeros(int(count) + 1, np.int64)
    images[own] = voxels // (masks.size // len(masks))
    return numbers, to_host(xp.bincount(own)), to_host(images)


def _matched(first: np.ndarray, second: np.ndarray, iou: np.ndarray) -> np.ndarray:
    """Which of some pairs to keep: as many as can be, one to one, with the greatest total IoU."""
    kept = (np.bincount(first)[first] == 1) & (np.bincount(second)[second] == 1)
    if kept.all():
        return kept
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    contested = np.flatnonzero(~kept)
    rows, columns = (np.unique(each[contested], return_inverse=True)[1] for each in (first, second))
    count = int(rows.max()) + 1
    costs = sparse.csr_matrix((2 - iou[contested], (rows, columns)))
    # Staying unmatched costs more than any choice among the matches can save.
    costs = sparse.hstack([costs, sparse.identity(count) * (count + 3.0)], format="csr")
    partners = min_weight_full_bipartite_matching(costs)[1]
    kept[contested] = partners[rows] == columns
    return kept


def _lesion_tallies(device: Device, masks: list[Array], least_iou: float) -> list[np.ndarray]:
    """For each image: predicted, true and matched lesions, and the matches' total Dice and IoU."""
    xp = device.xp
    count = len(masks[0])
    predicted, predicted_sizes, predicted_images = _components(device, masks[0])
    actual, actual_sizes, actual_images = _components(device, masks[1])
    tallies = [np.bincount(each[1:], minlength=count) for each in (predicted_images, actual_images)]
    voxels = xp.flatnonzero(masks[0] & masks[1])
    if not len(voxels):
        return [*tallies, *np.zeros((3, count))]
    keys = predicted.take(voxels).astype(np.int64) * len(actual_sizes) + actual.take(voxels)
    pairs = xp.unique(keys)
    shared = to_host(xp.bincount(xp.searchsorted(pairs, keys)))
    first, second = np.divmod(to_host(pairs), len(actual_sizes))
    total = predicted_sizes[first] + actual_sizes[second]
    iou = shared / (total - shared)
    close = np.flatnonzero(iou > least_iou)
    kept = close[_matched(first[close], second[close], iou[close])]
    for weights in (None, 2 * shared[kept] / total[kept], iou[kept]):
        tallies.append(np.bincount(actual_images[second[kept]], weights, count))
    return tallies


def _lesion_columns(tallies: np.ndarray, absent: float) -> Columns:
    predicted, actual, found = tallies[:3].astype(np.int64)
    dice, iou = tallies[3:]
    total = predicted + actual
    shares = {
        "precision": (found, predicted),
        "recall": (found, actual),
        "f1": (2 * found, total),
        "dice": (dice, total - found),
        "panoptic_quality": (2 * iou, total),
    }
    columns = {"found": found, "missed": actual - found, "invented": predicted - found}
    columns |= {name: overlaps(*share, total > 0, absent) for name, share in shares.items()}
    return {f"lesions.{name}": values for name, values in columns.items()}


def _boxes(
    images: list[Array], labels: int | None, chosen: list[int]
) -> Iterator[tuple[slice, ...]]:
    """For each chosen label, the box round its voxels in all images of both stacks.

    A margin keeps a thin box from being taken for a 2-D image.
    """
    if len(chosen) <= _FEW_LABELS:
        for index in chosen:
            a, b = _masks_of(images, labels, index)
            yield slice(None), *occupied_box((a | b).any(axis=0), margin=1)
        return
    from scipy.ndimage import find_objects

    sides = [find_objects(to_host(each), labels) for each in images]
    for index in chosen:
        box = [slice(None)]
        for spans in zip(*(side[index][1:] for side in sides if side[index]), strict=True):
            start = min(span.start for span in spans)
            stop = max(span.stop for span in spans)
            box.append(slice(max(start - 1, 0), stop + 1))
        yield tuple(box)


def _masks_of(images: list[Array], labels: int | None, index: int) -> list[Array]:
    return [each != 0 if labels is None else each == index + 1 for each in images]


def region_columns(
    grid: VoxelFrame,
    device: Device,
    images: list[Array],
    labels: int | None,
    chosen: list[int],
    options: Options,
) -> Columns:
    """The scores of rims and lesions that the options ask for, for `chosen` labels from 0."""
    tallies = np.zeros((_TALLIES, len(images[0]), labels or 1))
    for index, box in zip(chosen, _boxes(images, labels, chosen), strict=True):
        masks = _masks_of([each[box] for each in images], labels, index)
        masks = list(map(device.xp.ascontiguousarray, masks))
        size = masks[0].size * _BYTES_PER_VOXEL
        require_memory(size, "the masks' regions", "work in smaller batches", device)
        if (width := options.boundary_width) is not None:
            tallies[:2, :, index] = _rim_counts(device, masks, grid.arranged_units, width)
        if options.lesion_iou is not None:
            tallies[2:, :, index] = _lesion_tallies(device, masks, options.lesion_iou)
    columns = {}
    absent = options.overlap_of_nothing
    if options.boundary_width is not None:
        columns["boundary_iou"] = overlaps(tallies[0], tallies[1], tallies[1] > 0, absent)
    if options.lesion_iou is not None:
        columns |= _lesion_columns(tallies[2:], absent)
    return columns
