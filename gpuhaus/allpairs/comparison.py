"""The settings of a comparison, and collections packed for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._core import Array, Device, checks, require_memory
from gpuhaus._core.bits import Bits
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.cost_model import choose_device
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.errors import InputError

_PIXELS_PER_PACK = 2**26
CPU_SECONDS_PER_PIXEL = 7e-12  # for each pair and level
_GPU_TILE_BYTES = 2**32  # counts, dilated planes, and the largest windows' local memory
_WORKING_GROUPS = 3  # the least that a GPU's tile holds of dilated planes


def checked_stack(images: Array, name: str) -> Array:
    """A collection as an (n, height, width) array. Its values are checked when it is packed."""
    images = images if isinstance(images, Bits) else checks.numeric_array(images, name)
    if images.ndim != 3:
        hint = f"; for one image pass {name}[None]" if images.ndim == 2 else ""
        raise InputError(f"{name} must have shape (n, height, width), not {images.shape}{hint}")
    if 0 in images.shape[1:]:
        raise InputError(f"the images of {name} have no pixels: shape {images.shape}")
    checks.check_sides(images.shape[1:])
    return images


def checked_settings(window: PerAxis, step: PerAxis, level: int) -> dict[str, Any]:
    """The settings, checked, in the form that files hold them in."""
    return {
        "window": checks.plain_per_axis(window, "window", checks.LARGEST_WINDOW),
        "step": checks.plain_per_axis(step, "step"),
        "level": checks.whole_number(level, "level", 0, checks.MOST_LEVELS),
    }


def check_same_shape(shape: tuple[int, ...], images: Array) -> None:
    """Refuse a second collection whose images have another shape."""
    if images.shape[1:] != shape:
        raise InputError(f"the images must have the same shape, not {shape} and {images.shape[1:]}")


def checked_stacks(x: Array, y: Array | None) -> tuple[Array, Array | None]:
    """One collection, or two of one shape."""
    x = checked_stack(x, "x")
    if y is not None:
        y = checked_stack(y, "y")
        check_same_shape(x.shape[1:], y)
    return x, y


class Packed(NamedTuple):
    """A collection, or a block of one, in its device's bit layout."""

    bits: Array
    size: int
    first: int = 0  # the index of its first image in the whole collection
    left_out: np.ndarray | None = None  # for each image, whether it is to match nothing


class Comparison:
    """The settings under which images of one shape are compared."""

    def __init__(
        self, shape: tuple[int, ...], window: PerAxis = 10, step: PerAxis = 1, level: int = 0
    ) -> None:
        self.shape = shape
        self.level = checks.whole_number(level, "level", 0, checks.MOST_LEVELS)
        reduced = tuple(-(-side >> self.level) for side in shape)
        self.geometry = checks.geometry(reduced, window, step)
        self.samples = math.prod(self.geometry.samples)

    def choose_device(self, home: Device, images: int, pairs: int, result_bytes: int = 0) -> Device:
        """For a job that must send some images, and bring back a result."""
        pixels = math.prod(self.geometry.shape)
        return choose_device(
            home,
            cpu_seconds=pairs * pixels * self.geometry.depth * CPU_SECONDS_PER_PIXEL,
            moved_bytes=images * math.prod(self.shape) + result_bytes,
            gpu_bytes=(images + 256) * pixels // 8 + _GPU_TILE_BYTES,
        )

    def pack(self, images: Array, name: str, device: Device) -> Packed:
        """Check, reduce and pack a collection, a part at a time."""
        backend = device.backend
        lanes = backend.LANES
        groups = -(-len(images) // lanes)
        held = groups if device.gpu is None else groups + _WORKING_GROUPS
        size = held * lanes * math.prod(self.geometry.shape) // 8
        require_memory(size, f"{name}, packed,", "use a higher level", device)
        checks.check_binary(images, name)
        bits = None
        for part in blocks(groups, max(1, _PIXELS_PER_PACK // (math.prod(self.shape) * lanes))):
            chosen = slice(part.start * lanes, part.stop * lanes)
            if isinstance(images, Bits):  # sent as bits, and unpacked there
                masks = Bits(device.send(images.rows[chosen]), self.shape).unpacked()
            else:
                masks = images[chosen]
            masks = device.send(checks.as_mask(masks))
            for _ in range(self.level):
                masks = backend.median_step(masks)
            packed = backend.pack(masks, self.geometry)
            if len(packed) == groups:
                return Packed(packed, len(images))
            if bits is None:
                bits = device.xp.empty((groups, *packed.shape[1:]), packed.dtype)
            bits[part] = packed
        return Packed(bits, len(images))
