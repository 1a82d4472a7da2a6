"""The steps that depend on a tensor's values, as operators that `torch.compile` keeps whole."""

import numpy as np
import torch
from torch import Tensor

from gpuhaus.distances import signed_distance
from gpuhaus.torch.batches import check_classes

# Both read values on the host, which a replayed CUDA graph would not do again.
_TAGS = (torch.Tag.cudagraph_unsafe,)


@torch.library.custom_op("gpuhaus::distance_field", mutates_args=(), tags=_TAGS)
def distance_field(masks: Tensor, spacings: Tensor) -> Tensor:
    """The float32 signed distances of bool (batch, class, ...) masks, with a spacing a sample.

    An empty or a full mask has no boundary to be far from, and gets 0.
    """

    def field(part: Tensor, spacing: list[float]) -> Tensor:
        axes = range(2, masks.ndim)
        found = signed_distance(part, spacing=spacing, axes=axes, dtype=np.float32)
        return found.nan_to_num_(posinf=0, neginf=0).contiguous()

    rows = spacings.tolist()
    if all(row == rows[0] for row in rows):
        return field(masks, rows[0] if rows else [1.0] * (masks.ndim - 2))
    return torch.cat([field(part, row) for part, row in zip(masks.split(1), rows, strict=True)])


@distance_field.register_fake
def _(masks: Tensor, spacings: Tensor) -> Tensor:
    return masks.new_empty(masks.shape, dtype=torch.float32)


@torch.library.custom_op("gpuhaus::one_hot", mutates_args=(), tags=_TAGS)
def one_hot(labels: Tensor, classes: int) -> Tensor:
    """bool (batch, classes, ...) from (batch, 1, ...) labels, each of which must be a class."""
    check_classes(labels, classes)
    if classes > 127:  # a class past the dtype's range would wrap round
        labels = labels.int()
    return torch.cat([labels == label for label in range(classes)], dim=1).contiguous()


@one_hot.register_fake
def _(labels: Tensor, classes: int) -> Tensor:
    return labels.new_empty((labels.shape[0], classes, *labels.shape[2:]), dtype=torch.bool)
