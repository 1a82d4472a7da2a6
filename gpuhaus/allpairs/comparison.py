"""Collections packed to bits, and the walk over their pairs in tiles of bounded size."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.device import Placement, place, require_memory
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._core import checks
from gpuhaus._core.bits import Bits
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.progress import Progress
from gpuhaus.errors import InputError

_PIXELS_PER_PACK = 2**26
_CPU_SECONDS_PER_PIXEL = 1e-11  # for each pair and level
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


class Packed(NamedTuple):
    """A collection in its device's bit layout."""

    bits: Array
    size: int


class Comparison:
    """The settings under which images of one shape are compared."""

    def __init__(self, shape: tuple[int, ...], window: PerAxis, step: PerAxis, level: int) -> None:
        self.shape = shape
        self.level = checks.whole_number(level, "level", 0, checks.MOST_LEVELS)
        reduced = tuple(-(-side >> self.level) for side in shape)
        self.geometry = checks.geometry(reduced, window, step)
        self.samples = math.prod(self.geometry.samples)

    def check_shape(self, images: Array) -> None:
        """Refuse a second collection whose images have another shape."""
        if images.shape[1:] != self.shape:
            raise InputError(
                f"the images must have the same shape, not {self.shape} and {images.shape[1:]}"
            )

    def cpu_seconds(self, pairs: int) -> float:
        """Roughly, on one thread."""
        return pairs * math.prod(self.geometry.shape) * self.geometry.depth * _CPU_SECONDS_PER_PIXEL

    def place(self, home: int | None, images: int, pairs: int, result_bytes: int) -> Placement:
        """Choose the device for a job."""
        pixels = math.prod(self.geometry.shape)
        return place(
            home,
            cpu_seconds=self.cpu_seconds(pairs),
            moved_bytes=images * math.prod(self.shape) + result_bytes,
            gpu_bytes=(images + 256) * pixels // 8 + _GPU_TILE_BYTES,
        )

    def pack(self, images: Array, name: str, placement: Placement) -> Packed:
        """Check, reduce and pack a collection, a part at a time."""
        backend, count = placement.backend, len(images)
        groups = -(-count // backend.LANES)
        held = groups if placement.gpu is None else groups + _WORKING_GROUPS
        size = held * backend.LANES * math.prod(self.geometry.shape) // 8
        require_memory(size, f"{name}, packed,", "use a higher level", placement.gpu)
        checks.check_binary(images, name)
        groups_per_part = max(1, _PIXELS_PER_PACK // (math.prod(self.shape) * backend.LANES))
        bits = None
        for first in range(0, groups, groups_per_part):
            part = slice(first * backend.LANES, (first + groups_per_part) * backend.LANES)
            if isinstance(images, Bits):  # sent as bits, and unpacked there
                rows = placement.send(images.rows[part])
                pixels = backend.xp.unpackbits(rows.ravel()).reshape(len(rows), -1)
                masks = backend.xp.ascontiguousarray(pixels[:, : math.prod(self.shape)]).reshape(
                    -1, *self.shape
                )
            else:
                masks = placement.send(checks.as_mask(images[part]))
            for _ in range(self.level):
                masks = backend.median_step(masks)
            packed = backend.pack(masks, self.geometry)
            if groups <= groups_per_part:
                return Packed(packed, count)
            if bits is None:
                bits = backend.xp.empty((groups, *packed.shape[1:]), packed.dtype)
            bits[first : first + groups_per_part] = packed
        return Packed(bits, count)


def for_each_tile(
    placement: Placement,
    geometry: Geometry,
    x: Packed,
    y: Packed | None,
    consume: Callable[[slice, slice, Array], None],
    *,
    summed: bool,
    progress: Progress | None,
    limits: Callable[[slice, slice], Array] | None = None,
) -> None:
    """Give `consume` the rows, columns and `count_tails` of every tile of x against y.

    Where y is None, x meets itself: only tiles on and above the diagonal are computed, and those
    on it are filled in by symmetry. `consume` may run on several threads at once. `limits`
    gives, for some rows and columns, the sums past which a pair's exact sum is not needed.
    """
    backend, other = placement.backend, x if y is None else y
    if not x.size or not other.size:
        return
    lanes, xp = backend.LANES, backend.xp
    if y is not None and y.size < min(
        x.size, lanes
    ):  # columns fill the lanes, so the many go there

        def transposed(rows: slice, columns: slice, tails: Array) -> None:
            consume(columns, rows, tails.swapaxes(1, 2))

        turned = limits and (lambda rows, columns: limits(columns, rows).T)
        for_each_tile(
            placement, geometry, y, x, transposed, summed=summed, progress=progress, limits=turned
        )
        return
    height, width = backend.tile_shape(
        geometry, x.size, other.size, 1 if summed else geometry.depth
    )
    done, total = 0, x.size * (x.size - 1) // 2 if y is None else x.size * y.size
    reporting = threading.Lock()

    def corners() -> Iterator[tuple[int, int]]:
        if y is None:  # first, so that every image has limits for the rest
            yield from ((top, top) for top in range(0, x.size, height))
        for top in range(0, x.size, height):
            for left in range(top + width if y is None else 0, other.size, width):
                yield top, left

    def compute(corner: tuple[int, int]) -> None:
        nonlocal done
        top, left = corner
        rows, columns = min(height, x.size - top), min(width, other.size - left)
        on_diagonal = y is None and top == left
        x_bits = x.bits[top // lanes : (top + height) // lanes]
        y_bits = other.bits[left // lanes : (left + width) // lanes]
        where, room = (slice(top, top + rows), slice(left, left + columns)), None
        if limits is not None:
            room = xp.full((rows, len(y_bits) * lanes), -1, np.int64)
            room[:, :columns] = limits(*where)
        tails = backend.count_tails(
            x_bits, y_bits, rows, geometry, summed=summed, upper=on_diagonal, limits=room
        )[..., :columns]
        if on_diagonal:
            tails = xp.maximum(tails, tails.swapaxes(1, 2))
        consume(*where, tails)
        if progress is not None:
            tails[0, 0, 0].item()  # waits for a GPU, so that progress is work done
            with reporting:
                done += rows * (rows - 1) // 2 if on_diagonal else rows * columns
                progress(done, total)

    backend.for_each(compute, corners())
