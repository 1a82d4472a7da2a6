"""Where a label map has anything, and which values it has. Most of one is background."""

import numpy as np

from gpuhaus._backend.device import namespace
from gpuhaus._backend.interface import Array


def occupied_box(image: Array, margin: int = 0) -> tuple[slice, ...]:
    """The box round an image's non-zero voxels. If there are none, it is empty."""
    box = [slice(None)] * image.ndim
    # Each axis is searched only inside the box so far. The outermost in memory is quickest, so
    # first.
    for axis in sorted(range(image.ndim), key=lambda axis: -abs(image.strides[axis])):
        others = tuple(each for each in range(image.ndim) if each != axis)
        part = image[tuple(box)]
        seen = part.max(axis=others) if image.dtype.kind == "u" else part.any(axis=others)
        used = namespace(image).flatnonzero(seen)
        if not len(used):
            return (slice(0, 0),) * image.ndim
        stop = min(int(used[-1]) + 1 + margin, image.shape[axis])
        box[axis] = slice(max(int(used[0]) - margin, 0), stop)
    return tuple(box)


def distinct_values(image: np.ndarray) -> np.ndarray:
    """A host image's values, rising. Only the first of each run needs sorting."""
    flat = image.ravel(order="K")
    return np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
