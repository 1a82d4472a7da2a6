"""Images as the point sets that stand for their masks or labels."""

import math

import numpy as np

from gpuhaus._backend.interface import PATTERN_BITS, Outline
from gpuhaus._core import Array, Device, checks, require_memory, to_host
from gpuhaus._core.axes import Layout
from gpuhaus._core.checks import Spacing
from gpuhaus._core.cost_model import choose_device
from gpuhaus.distances._nearest.sets import PointSets
from gpuhaus.distances.areas import cell_areas
from gpuhaus.distances.transform import measured_axes
from gpuhaus.errors import InputError

_CPU_SECONDS_PER_VOXEL = 5e-10
_BYTES_PER_POINT = 80  # from finding it to ranking its distance


class VoxelFrame:
    """The voxels of some images, read in the order that the array `like` has in memory.

    NIfTI volumes come in Fortran order, and reordering one would take longer than measuring it.
    """

    def __init__(self, layout: Layout, like: Array | None, spacing: Spacing) -> None:
        self.layout = layout
        self._kept = measured_axes(layout.shape)
        units = checks.spacings(1 if spacing is None else spacing, len(layout.shape))
        self.shape = tuple(layout.shape[axis] for axis in self._kept)
        self.units = tuple(units[axis] for axis in self._kept)
        self._order = list(range(len(self._kept)))
        if like is not None:
            strides = layout.spatial(like.strides)
            self._order.sort(key=lambda axis: -abs(strides[self._kept[axis]]))

    @property
    def diagonal(self) -> float:
        return math.hypot(*(side * unit for side, unit in zip(self.shape, self.units, strict=True)))

    @property
    def arranged_units(self) -> list[float]:
        """The spacing along the axes of a `stack`."""
        return [self.units[axis] for axis in self._order]

    def place(self, *images: Array, extra_seconds: float = 0) -> Device:
        """Choose the device for measuring some images."""
        voxels = sum(image.size for image in images)
        return choose_device(
            Device.of(*images),
            cpu_seconds=voxels * _CPU_SECONDS_PER_VOXEL + extra_seconds,
            moved_bytes=voxels,
            gpu_bytes=voxels * _BYTES_PER_POINT // 8,
        )

    def stack(self, images: Array, layout: Layout | None = None) -> Array:
        """A caller's array as (count, ...), with the measured axes in the order of memory."""
        layout = layout or self.layout
        return self.arranged(layout.stack(images).reshape(layout.count, *self.shape))

    def arranged(self, stack: Array) -> Array:
        """Transpose a stack from the caller's order of axes to the order in memory."""
        return stack.transpose(0, *(axis + 1 for axis in self._order))

    def restored(self, stack: Array) -> Array:
        """The reverse of `arranged`."""
        return stack.transpose(0, *(np.argsort(self._order) + 1).tolist())

    def in_full(self, points: Array) -> Array:
        """Host coordinates (..., axes), with a 0 for the axis that is not measured."""
        full = np.zeros((*points.shape[:-1], len(self.layout.shape)), points.dtype)
        full[..., self._kept] = points
        return full

    def points(
        self, device: Device, images: Array, others: Array | None, labels: int | None, kind: Outline
    ) -> tuple[PointSets, np.ndarray]:
        """A set for each image and label of a `stack`, and the counts of `outline_keys`.

        Coordinates are in the caller's order of axes. Corners are weighted by their area.
        """
        backend = device.backend
        xp = device.xp
        widths = [side.bit_length() for side in images.shape[1:]]
        owners = len(images) * (labels or 1)
        owner_shift = PATTERN_BITS + sum(widths)
        if owners.bit_length() + owner_shift > 63:
            raise InputError(f"{owners:,} masks of shape {self.shape} are too many for one call")
        keys, counts = backend.outline_keys(images, others, labels, kind)
        remedy = "work in smaller batches, or on a smaller part of the image"
        require_memory(len(keys) * _BYTES_PER_POINT, f"{len(keys):,} points", remedy, device)
        starts = np.array([0, len(keys)])
        if owners > 1:
            starts = to_host(xp.searchsorted(keys, xp.arange(owners + 1) << owner_shift))
        points = xp.empty((len(widths), len(keys)), np.int16)
        shift = owner_shift
        for axis, width in zip(self._order, widths, strict=True):
            shift -= width
            points[axis] = keys >> shift & (1 << width) - 1
        areas = None
        if kind == Outline.CORNERS:
            table = cell_areas(tuple(self.arranged_units))
            areas = xp.asarray(table).take(keys & (1 << PATTERN_BITS) - 1)
        return PointSets(points, starts, self.units, areas), counts

    def masks(self, device: Device, stack: Array, name: str) -> Array:
        """A `stack` checked, and made ready for the primitives."""
        checks.check_binary(stack.reshape(-1) if stack.flags.c_contiguous else stack, name)
        return device.send(checks.as_mask(stack))
