"""Put a prediction and its reference on one grid."""

import itertools
from typing import NamedTuple

import numpy as np

from gpuhaus._core.values import occupied_box
from gpuhaus.errors import InputError
from gpuhaus.evaluation.resampling import resampled
from gpuhaus.io.volumes.volume import MILLIMETRES, Volume, require_room

_SAME_PLACE = 0.1  # voxels, at the grid's corners: headers are float32, and tools round them
_SAME_SPACING = 1e-3
AXES_REVERSED = "axes reversed"
_AS_STORED = "axes taken as stored"


class Placed(NamedTuple):
    """Labels on the reference's lattice, with its axes."""

    labels: np.ndarray
    corner: np.ndarray  # the reference's indices of the first voxel
    notes: tuple[str, ...] = ()

    @classmethod
    def at_the_origin(cls, labels: np.ndarray, *notes: str) -> "Placed":
        return cls(labels, np.zeros(labels.ndim, int), notes)


def describe(volume: Volume) -> str:
    """A grid, for a message."""
    text = "x".join(map(str, volume.labels.shape))
    if volume.spacing:
        text += f" of {' x '.join(f'{each:.6g}' for each in volume.spacing)} {volume.unit}"
    if volume.affine is not None:
        text += f" from ({', '.join(f'{each:.6g}' for each in volume.affine[:3, 3])})"
    return text


def _in_3d(labels: np.ndarray) -> np.ndarray:
    return labels if labels.ndim == 3 else labels[..., None]


def header_faults(volume: Volume) -> str:
    """Why distances along the voxel axes, at the header's spacing, would not be true ones."""
    if np.isnan(volume.spacing or ()).any():
        return "it gives no spacing for one axis"
    if not all(0 < each < np.inf for each in volume.spacing or ()):
        return f"its spacing is {volume.spacing}"
    if volume.affine is None or volume.spacing is None:
        return ""
    steps = volume.affine[:3, : len(volume.spacing)]
    lengths = np.linalg.norm(steps, axis=0)
    if not np.allclose(lengths, volume.spacing, rtol=10 * _SAME_SPACING):
        return (
            f"its spacing is {np.round(volume.spacing, 4)}, but its affine's is {lengths.round(4)}"
        )
    cosines = (steps / lengths).T @ (steps / lengths)
    return "" if np.allclose(cosines, np.eye(len(lengths)), atol=0.02) else "its axes are sheared"


def _on_the_lattice(labels: np.ndarray, to_reference: np.ndarray) -> Placed | None:
    """The labels turned, flipped and shifted by whole voxels, if that is all that it takes."""
    order = np.abs(to_reference[:3, :3]).argmax(axis=1).tolist()
    if sorted(order) != [0, 1, 2]:
        return None
    signs = np.sign(to_reference[range(3), order])
    corners = np.array(list(itertools.product(*((0, side - 1) for side in labels.shape))))
    expected = corners[:, order] * signs + np.rint(to_reference[:3, 3])
    found = corners @ to_reference[:3, :3].T + to_reference[:3, 3]
    if np.abs(found - expected).max() > _SAME_PLACE:
        return None
    moved = np.flip(labels.transpose(order), tuple(np.flatnonzero(signs < 0).tolist()))
    is_turned = order != [0, 1, 2] or (signs < 0).any()
    return Placed(moved, expected.min(axis=0).astype(int), ("reoriented",) if is_turned else ())


def _may_have_lost_its_position(placed: Placed, prediction: Volume, reference: Volume) -> bool:
    """Two whole grids of one shape that barely meet, of which one starts at exactly 0."""
    shape = _in_3d(reference.labels).shape
    origins = [each.affine[:3, 3] for each in (prediction, reference) if each.affine is not None]
    if _in_3d(prediction.labels).shape != shape or all(map(np.any, origins)):
        return False
    ends = np.minimum(placed.corner + placed.labels.shape, shape)
    shared = np.maximum(ends - np.maximum(placed.corner, 0), 0)
    is_cropped = reference.labels[occupied_box(reference.labels)].size == reference.labels.size
    return np.prod(shared / shape) < 0.5 and not is_cropped


def _grids_differ(prediction: Volume, reference: Volume, remedy: str) -> InputError:
    return InputError(
        f"the grids differ: the prediction is {describe(prediction)}, and the reference is "
        f"{describe(reference)}; {remedy}"
    )


def _long_sides(labels: np.ndarray) -> list[int]:
    return [side for side in labels.shape if side > 1]


def _without_positions(prediction: Volume, reference: Volume) -> Placed:
    """Between a format with x first and one with x last, only the shapes tell the axes' order."""
    labels = prediction.labels
    spacing = np.array(prediction.spacing or ())
    notes = []
    fits_reversed = _long_sides(labels.T) == _long_sides(reference.labels)
    if prediction.x_first != reference.x_first and fits_reversed:
        if _long_sides(labels) == _long_sides(labels.T):
            raise InputError(
                "the two formats order their axes differently, and both orders fit; save both in "
                "one format, or give --as-stored"
            )
        labels = labels.T
        spacing = spacing[::-1]
        notes.append(AXES_REVERSED)
    elif prediction.affine is not None or reference.affine is not None:
        notes.append(_AS_STORED)
    is_unlike = False
    if prediction.spacing and reference.spacing:
        if {prediction.unit, reference.unit} <= MILLIMETRES.keys():
            spacing = spacing * MILLIMETRES[prediction.unit] / MILLIMETRES[reference.unit]
        else:
            is_unlike = prediction.unit != reference.unit
        steps = zip(spacing, reference.spacing, strict=False)
        is_unlike |= any(abs(a - b) > _SAME_SPACING * b for a, b in steps)
    if is_unlike or _long_sides(labels) != _long_sides(reference.labels):
        raise _grids_differ(prediction, reference, "resampling needs a position in both headers")
    return Placed.at_the_origin(labels.reshape(reference.labels.shape), *notes)


def _by_positions(
    prediction: Volume, reference: Volume, to_reference: np.ndarray, resample: bool
) -> Placed:
    labels = _in_3d(prediction.labels)
    shape = _in_3d(reference.labels).shape
    placed = _on_the_lattice(labels, to_reference)
    if placed is None:
        if not resample:
            remedy = "--resample moves the prediction onto the reference's"
            if labels.shape == shape:
                remedy += ", and --as-stored ignores its header"
            raise _grids_differ(prediction, reference, remedy)
        return Placed(*resampled(labels, to_reference), ("resampled",))
    if not resample and _may_have_lost_its_position(placed, prediction, reference):
        remedy = (
            "they barely overlap, so one header may have lost its position; give --as-stored to "
            "ignore the positions, or --resample to trust them"
        )
        raise _grids_differ(prediction, reference, remedy)
    if placed.corner.any() or placed.labels.shape != shape:
        return placed._replace(notes=(*placed.notes, "compared on the union of the grids"))
    return placed


def on_reference_lattice(
    prediction: Volume, reference: Volume, resample: bool, as_stored: bool
) -> Placed:
    """A prediction of one layer, voxel for voxel with the reference, which it may reach beyond."""
    if as_stored:
        if _long_sides(prediction.labels) != _long_sides(reference.labels):
            raise _grids_differ(prediction, reference, "--as-stored needs one shape")
        return Placed.at_the_origin(prediction.labels.reshape(reference.labels.shape), _AS_STORED)
    if prediction.affine is None or reference.affine is None:
        return _without_positions(prediction, reference)
    for name, affine in (("prediction", prediction.affine), ("reference", reference.affine)):
        if not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise InputError(f"the {name}'s affine is singular or not finite")
    to_reference = np.linalg.solve(reference.affine, prediction.affine)
    placed = _by_positions(prediction, reference, to_reference, resample)
    if placed.notes and (prediction.has_two_positions or reference.has_two_positions):
        raise InputError(
            "the prediction would have to be moved, but a header's qform and sform disagree; "
            "mend it, or give --as-stored"
        )
    if reference.labels.ndim == 3:
        return placed
    if placed.corner[2] or placed.labels.shape[2] > 1:
        raise _grids_differ(prediction, reference, "the prediction leaves the reference's plane")
    return Placed(placed.labels[..., 0], placed.corner[:2], placed.notes)


def _bounds(parts: list[Placed]) -> tuple[np.ndarray, np.ndarray]:
    low = np.min([each.corner for each in parts], axis=0)
    return low, np.max([each.corner + each.labels.shape for each in parts], axis=0)


def union_shape(parts: list[Placed]) -> tuple[int, ...]:
    """The shape of the smallest grid that holds them all."""
    low, high = _bounds(parts)
    return tuple((high - low).tolist())


def overlaid(parts: list[Placed], crop: bool) -> list[Placed]:
    """All on the union of their grids, or with `crop` on the part of it round their foreground.

    No score changes with the crop, as its margin keeps a thin box from being taken for a 2-D image.
    """
    low, high = _bounds(parts)
    boxes = [occupied_box(each.labels) for each in parts]
    cut = [
        Placed(each.labels[box], each.corner + [side.start for side in box])
        for each, box in zip(parts, boxes, strict=True)
    ]
    if crop:
        filled = [each for each in cut if each.labels.size]
        first, stop = _bounds(filled) if filled else (low, low + 1)
        low = np.maximum(low, first - 1)
        high = np.minimum(high, stop + 1)
    require_room(high - low)
    last = parts[-1].labels
    is_fortran = abs(last.strides[0]) < abs(last.strides[-1])
    results = []
    for each in cut:
        labels = np.zeros(high - low, each.labels.dtype, order="F" if is_fortran else "C")
        if each.labels.size:
            start = each.corner - low
            labels[tuple(map(slice, start, start + each.labels.shape))] = each.labels
        results.append(Placed(labels, low))
    return results
