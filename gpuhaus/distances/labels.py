"""Label maps and connected components, as images numbered from 1 for the primitives."""

import functools
import numbers
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from gpuhaus._backend.interface import Norm, Outline
from gpuhaus._core import Array, Device, checks, to_host
from gpuhaus._core.values import occupied_box
from gpuhaus.distances._nearest.finders import TreeFinder
from gpuhaus.distances.voxels import VoxelFrame
from gpuhaus.errors import InputError

Label: TypeAlias = int | tuple[int, ...]  # a tuple is the union of its labels

_MOST_DIRECT_OWNERS = 2**16  # up to this many images times labels, a label is its own number
_LARGEST_LABEL = 2**53


def _is_list(value: Any) -> bool:
    is_flat = getattr(value, "ndim", 1) == 1
    return hasattr(value, "__iter__") and is_flat and not isinstance(value, str)


def _listed(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _whole_label(value: Any, name: str = "labels") -> int:
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(value, numbers.Real) or value % 1 or abs(float(value)) > _LARGEST_LABEL:
        raise InputError(f"{name} must be whole numbers, not {value!r}")
    return int(float(value))


def checked_label(label: Any) -> Label:
    """A whole number, or a tuple of them."""
    if not _is_list(label):
        return _whole_label(label)
    if not (members := tuple(map(_whole_label, _listed(label)))):
        raise InputError("a union of labels needs at least one")
    return members


def checked_labels(labels: Any) -> list[Label] | None:
    """Whole numbers and unions, each once."""
    if labels is None:
        return None
    if not _is_list(labels):
        raise InputError(f"labels must be a list of whole numbers, not {labels!r}")
    return list(dict.fromkeys(map(checked_label, _listed(labels))))


def checked_ignore(ignore: Any) -> list[int]:
    """The void labels, from None, one or several."""
    if ignore is None:
        return []
    values = _listed(ignore) if _is_list(ignore) else [ignore]
    return [_whole_label(value, "the labels to ignore") for value in values]


def members_of(label: Label) -> tuple[int, ...]:
    """The labels of a union, or the one."""
    return label if isinstance(label, tuple) else (label,)


def holding(image: Array, values: Iterable[int]) -> Array:
    """Where an image has any of some values. A run of consecutive ones is tested as a range."""
    if image.dtype.kind == "b":
        image = (checks.as_mask(image) != 0).view(np.uint8)
    is_whole = image.dtype.kind != "f"
    limits = np.iinfo(image.dtype) if is_whole else np.finfo(image.dtype)
    runs: list[list[int]] = []
    possible = {each for each in values if float(limits.min) <= each <= float(limits.max)}
    for value in sorted(possible):
        if is_whole and runs and runs[-1][1] == value - 1:
            runs[-1][1] = value
        else:
            runs.append([value, value])
    masks = (
        image == low if low == high else (image >= low) & (image <= high) for low, high in runs
    )
    return functools.reduce(operator.ior, masks) if runs else image > image  # which is all False


def _whole(image: Array, name: str) -> tuple[Array, int, int]:
    """An image of integers, with its least and greatest."""
    if image.dtype.kind == "b" or not image.size:
        return (checks.as_mask(image) != 0).view(np.uint8), 0, 1
    low = 0 if image.dtype.kind == "u" else image.min().item()
    high = image.max().item()
    if not -_LARGEST_LABEL <= low <= high <= _LARGEST_LABEL:
        raise InputError(f"{name} holds NaN, infinity or a label past 2^53")
    if image.dtype.kind != "f":
        return image, low, high
    whole = image.astype(np.min_scalar_type(int(high)) if low >= 0 else np.int64)
    if (odd := whole != image).any():
        raise InputError(
            f"{name} is not a label map: it holds {image[odd][0].item():.12g}. Round it, or "
            "threshold probabilities"
        )
    return whole, int(low), int(high)


def numbered(
    device: Device, images: dict[str, Array], labels: list[int] | None
) -> tuple[list[Array], list[int]]:
    """Stacks of one unsigned type in which i + 1 stands for the i-th of the returned labels."""
    xp = device.xp
    checked = [_whole(device.send(image), name) for name, image in images.items()]
    stacks, lows, highs = zip(*checked, strict=True)
    every = [*lows, *highs, *(labels or [])]
    if (
        min(every) >= 0
        and 0 not in (labels or [])
        and max(every) * len(stacks[0]) <= _MOST_DIRECT_OWNERS
    ):
        dtype = np.min_scalar_type(max(every))
        alike = [
            each.view(dtype) if each.itemsize == dtype.itemsize else each.astype(dtype)
            for each in stacks
        ]
        return alike, list(range(1, max(*every, 1) + 1))
    if labels is None:
        found = [to_host(xp.unique(each[each != 0])).tolist() for each in stacks]
        labels = [*found[0], *found[1]]
    values = sorted(set(labels)) or [1]
    known = xp.asarray(values, np.int64)
    dtype = np.min_scalar_type(len(values))

    def renumbered(stack: Array) -> Array:
        stack = stack.astype(np.int64, copy=False)
        places = xp.minimum(xp.searchsorted(known, stack), len(values) - 1)
        return ((places + 1) * (known.take(places) == stack)).astype(dtype)

    return [renumbered(each) for each in stacks], values


def by_component(
    grid: VoxelFrame, device: Device, prediction: Array, reference: Array
) -> tuple[list[Array], int]:
    """Number the voxels of one pair of masks by the reference's nearest component.

    Returns the two numbered images, and the number of components.
    Components touch by faces, edges or corners, and are numbered in the caller's C order.
    """
    backend = device.backend
    xp = device.xp
    box = (slice(None), *occupied_box((prediction[0] | reference[0]) != 0))
    predicted, actual = (xp.ascontiguousarray(each[box] != 0) for each in (prediction, reference))
    touching = np.ones((3,) * len(grid.shape), bool)
    components, count = backend.ndimage().label(grid.restored(actual)[0], touching.tolist())
    components = components.astype(np.min_scalar_type(int(count)))
    references = xp.ascontiguousarray(grid.arranged(components[None]))
    predictions = references * predicted

    strays, _ = grid.points(
        device, (predicted & ~actual).view(np.uint8), None, None, Outline.REGION
    )
    if width := strays.points.shape[1]:
        edge, _ = grid.points(device, actual.view(np.uint8), None, None, Outline.BOUNDARY)
        sets = strays.followed_by(edge)
        finder = TreeFinder(backend, sets, Norm.EUCLIDEAN)
        points = sets.points.take(finder.order, axis=1)
        tags = components[*points].astype(np.float64)
        (nearest,) = finder.paired(np.array([0]), np.array([1]), width, tags)
        grid.restored(predictions)[0][*points[:, :width]] = nearest.astype(components.dtype)
    return [predictions, references], int(count)
