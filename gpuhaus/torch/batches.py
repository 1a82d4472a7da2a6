"""The shapes of (batch, class, ...) tensors and of their spacings, checked."""

from typing import Any

import torch
from torch import Tensor

from gpuhaus._core.checks import Spacing
from gpuhaus.errors import InputError


def check_batch(batch: Any, name: str) -> None:
    """Refuse anything but a batch of 2-D or 3-D images with a class axis."""
    if not isinstance(batch, Tensor):
        raise InputError(f"{name} must be a tensor, not a {type(batch).__name__}")
    if batch.ndim not in (4, 5):
        raise InputError(
            f"{name} must be (batch, class, height, width) or (batch, class, depth, height, "
            f"width), not of shape {tuple(batch.shape)}"
        )


def widened(labels: Tensor) -> Tensor:
    """PyTorch can hardly compute on the wider unsigned types, in which label files often come."""
    return labels.long() if labels.dtype in (torch.uint16, torch.uint32, torch.uint64) else labels


def check_classes(labels: Tensor, classes: int) -> None:
    """Refuse a label map that holds anything but the whole numbers below `classes`."""
    if not labels.numel():
        return
    extremes = torch.stack(labels.aminmax()).tolist()
    strays = [value for value in extremes if not 0 <= value < classes]
    if not strays and labels.is_floating_point() and labels.frac().any():
        strays = labels[labels.frac() != 0][:1].tolist()
    if strays:
        raise InputError(
            f"a label map holds {strays[0]:g}, which is not a class from 0 to {classes - 1}"
        )


def spacing_rows(spacing: Spacing, samples: int, axes: int) -> Tensor:
    """float64 (samples, spatial axes). Its values are checked where they are used."""
    if isinstance(spacing, list | tuple) and any(
        isinstance(each, Tensor) and each.ndim for each in spacing
    ):
        raise InputError(
            "spacing is a list of tensors, which could be one an axis or one a sample. Pass one "
            "(batch, axes) tensor; for what a DataLoader makes of tuples, torch.stack(spacing, 1)"
        )
    try:
        rows = torch.as_tensor(1 if spacing is None else spacing, dtype=torch.float64)
    except (TypeError, ValueError):
        raise InputError(f"spacing must be numbers, in equal rows, not {spacing!r}") from None
    # Size by size, since `torch.compile` cannot compare whole shapes once they vary.
    if rows.ndim == 2:
        fits = rows.shape[0] == samples and (rows.shape[1] == axes or rows.shape[1] == 1)
    else:
        fits = rows.ndim == 0 or (rows.ndim == 1 and rows.shape[0] == axes)
    if not fits:
        raise InputError(
            f"spacing needs one value, one for each of {axes} spatial axes, or a row of those "
            f"for each of {samples} samples, not shape {tuple(rows.shape)}"
        )
    return rows.detach().expand(samples, axes)
