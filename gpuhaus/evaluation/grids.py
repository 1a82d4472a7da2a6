"""Put a prediction on the grid of its reference."""

import itertools

import numpy as np

from gpuhaus.errors import InputError
from gpuhaus.io.volumes import Volume

_SAME_PLACE = 0.1  # voxels, at the grid's corners: headers are float32, and tools round them
_SAME_SPACING = 1e-3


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
    return "its axes are sheared" * (not np.allclose(cosines, np.eye(len(lengths)), atol=0.02))


def _reoriented(
    labels: np.ndarray, to_reference: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray | None:
    """The labels turned and flipped onto the reference's voxels, if that is all that it takes."""
    order = np.abs(to_reference[:3, :3]).argmax(axis=1).tolist()
    if sorted(order) != [0, 1, 2] or tuple(labels.shape[axis] for axis in order) != shape:
        return None
    flipped = to_reference[range(3), order] < 0
    corners = np.array(list(itertools.product(*((0, side - 1) for side in labels.shape))))
    expected = np.where(flipped, np.array(shape) - 1 - corners[:, order], corners[:, order])
    found = corners @ to_reference[:3, :3].T + to_reference[:3, 3]
    if np.abs(found - expected).max() > _SAME_PLACE:
        return None
    return np.flip(labels.transpose(order), tuple(np.flatnonzero(flipped).tolist()))


def _resampled(
    labels: np.ndarray, to_reference: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, str]:
    from scipy import ndimage

    landing = np.argwhere(labels) @ to_reference[:3, :3].T + to_reference[:3, 3]
    lost = np.count_nonzero(((landing < -0.5) | (landing > np.array(shape) - 0.5)).any(axis=1))
    if lost and lost == len(landing):
        raise InputError("by their headers, the whole prediction lies outside the reference's grid")
    to_own = np.linalg.inv(to_reference)
    moved = ndimage.affine_transform(
        labels, to_own, output_shape=shape, order=0, mode="grid-constant"
    )
    return moved, "resampled" + f", less {lost:,} voxels outside the reference's grid" * bool(lost)


def _grids_differ(prediction: Volume, reference: Volume, remedy: str) -> InputError:
    return InputError(
        f"the grids differ: the prediction is {describe(prediction)}, and the reference is "
        f"{describe(reference)}; {remedy}"
    )


def _long_sides(labels: np.ndarray) -> list[int]:
    return [side for side in labels.shape if side > 1]


def _without_positions(prediction: Volume, reference: Volume) -> tuple[np.ndarray, str]:
    """Between a format with x first and one with x last, only the shapes tell the axes' order."""
    labels, spacing, note = prediction.labels, prediction.spacing or (), ""
    if prediction.x_first != reference.x_first and _long_sides(labels.T) == _long_sides(
        reference.labels
    ):
        if _long_sides(labels) == _long_sides(labels.T):
            raise InputError(
                "the two formats order their axes differently, and both orders fit; save both in "
                "one format, or give --as-stored"
            )
        labels, spacing, note = labels.T, spacing[::-1], "axes reversed"
    elif prediction.affine is not None or reference.affine is not None:
        note = "axes taken as stored"
    steps = list(zip(spacing, reference.spacing or (), strict=False))
    unlike = any(abs(a - b) > _SAME_SPACING * b for a, b in steps)
    if (
        _long_sides(labels) != _long_sides(reference.labels)
        or unlike
        or (steps and prediction.unit != reference.unit)
    ):
        raise _grids_differ(prediction, reference, "resampling needs a position in both headers")
    return labels.reshape(reference.labels.shape), note


def on_reference_grid(
    prediction: Volume, reference: Volume, resample: bool, as_stored: bool
) -> tuple[np.ndarray, str]:
    """The prediction's labels, voxel for voxel with the reference's, and what was done to them."""
    if as_stored:
        if _long_sides(prediction.labels) != _long_sides(reference.labels):
            raise _grids_differ(prediction, reference, "--as-stored needs one shape")
        return prediction.labels.reshape(reference.labels.shape), "axes taken as stored"
    if prediction.affine is None or reference.affine is None:
        return _without_positions(prediction, reference)
    labels, shape = _in_3d(prediction.labels), _in_3d(reference.labels).shape
    for name, affine in (("prediction", prediction.affine), ("reference", reference.affine)):
        if not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise InputError(f"the {name}'s affine is singular or not finite")
    to_reference = np.linalg.solve(reference.affine, prediction.affine)
    if (moved := _reoriented(labels, to_reference, shape)) is not None:
        note = "reoriented" * bool((np.diag(to_reference) < 0.5).any())
    elif resample:
        moved, note = _resampled(labels, to_reference, shape)
    else:
        remedy = "--resample moves the prediction onto the reference's"
        if labels.shape == shape:
            remedy += ", and --as-stored ignores its header"
        raise _grids_differ(prediction, reference, remedy)
    if note and (prediction.has_two_positions or reference.has_two_positions):
        raise InputError(
            "the prediction would have to be moved, but a header's qform and sform disagree; "
            "mend it, or give --as-stored"
        )
    return moved.reshape(reference.labels.shape), note
