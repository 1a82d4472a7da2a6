"""Arrays with batch and spatial axes anywhere, as the stacks that primitives take, and back."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._backend.device import namespace
from gpuhaus._backend.interface import Array
from gpuhaus._core.checks import check_sides, whole_number
from gpuhaus.errors import InputError


class Layout:
    """The spatial axes of some arrays, which must match, and their broadcast batch axes."""

    def __init__(
        self,
        shapes: Sequence[tuple[int, ...]],
        axes: tuple[int, ...] | None,
        dimensions: tuple[int, ...] | None,
    ) -> None:
        ndim = max(map(len, shapes))
        self._axes = tuple(range(ndim)) if axes is None else axes
        if len(set(self._axes)) < len(self._axes):
            raise InputError(f"axes names an axis twice: {axes!r}")
        if dimensions and len(self._axes) not in dimensions:
            wanted = " or ".join(f"{count}-D" for count in dimensions)
            raise InputError(
                f"images must be {wanted}, not {len(self._axes)}-D (shape {shapes[0]}); "
                "for a batch, name the spatial axes, as in axes=(-2, -1)"
            )
        self.full = shapes[0]
        if shapes.count(self.full) < len(shapes):
            self.full = self._broadcast(shapes, ndim)
        batch_axes = [axis for axis in range(ndim) if axis not in self._axes]
        self._order = (*batch_axes, *sorted(self._axes))
        self._in_order = self._order == tuple(range(ndim))
        self.batch = tuple([self.full[axis] for axis in batch_axes])
        self.shape = tuple([self.full[axis] for axis in self._order[len(batch_axes) :]])
        self.count = math.prod(self.batch)
        self.size = math.prod(self.full)
        self._stacked = (self.count, *self.shape)
        if dimensions:
            check_sides(self.shape)

    def _broadcast(self, shapes: Sequence[tuple[int, ...]], ndim: int) -> tuple[int, ...]:
        listed = " and ".join(map(str, shapes))
        padded = [(None,) * (ndim - len(shape)) + shape for shape in shapes]
        if any(shape[axis] != padded[0][axis] for shape in padded for axis in self._axes):
            raise InputError(f"the arrays must have the same shape, not {listed}")
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise InputError(f"the batch axes of shapes {listed} do not broadcast") from None

    def spatial(self, values: Sequence[int]) -> list[int]:
        """Pick the spatial axes' entries from one array's values for each axis, such as strides."""
        return [values[axis - len(self.full)] for axis in self._order[len(self.batch) :]]

    def stack(self, array: Array) -> Array:
        """The array as (count, *shape)."""
        if array.shape != self.full:
            array = namespace(array).broadcast_to(array, self.full)
        if not self._in_order:
            array = array.transpose(self._order)
        return array.reshape(self._stacked)

    def unstack(self, stack: Array) -> Array:
        """A (count, ...) result with its axes back where the caller had them."""
        if not self.batch:
            return stack[0]
        array = stack.reshape(self.batch + stack.shape[1:])
        return array if self._in_order else array.transpose(np.argsort(self._order).tolist())

    def unstack_each(self, stacks: Array) -> Array:
        """`unstack` for each entry of a first axis, which stays first."""
        array = stacks.reshape((len(stacks), *self.batch, *self.shape))
        return array.transpose([0, *(np.argsort(self._order) + 1).tolist()])


# For a small image, working out its layout takes longer than computing on it.
_known_layout = functools.lru_cache(maxsize=256)(Layout)


def layout_of(
    shapes: tuple[tuple[int, ...], ...], axes: Any, dimensions: tuple[int, ...] | None
) -> Layout:
    """The layout that a caller's `axes` give, for images with one of these numbers of axes.

    Without `dimensions` they are signals, which have any number of axes, of any length.
    """
    if axes is None:
        return _known_layout(shapes, None, dimensions)
    ndim = max(map(len, shapes))
    if not isinstance(axes, list | tuple | range | np.ndarray):
        raise InputError(f"axes must name the spatial axes, such as (-2, -1), not {axes!r}")
    named = tuple(whole_number(axis, "an axis", -ndim, ndim - 1) % ndim for axis in axes)
    return _known_layout(shapes, named, dimensions)
