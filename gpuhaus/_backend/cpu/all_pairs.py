"""One tile of the all-pairs job on the CPU, cut into patches that fit the second-level cache.

A patch is the same rectangle of all 8 strips, with the window's margin, stored column by column.
Only the current level's `far` planes exist, so memory does not grow with the number of levels.
"""

import itertools
import math
import threading

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import LANES, load, pointer, prefetch, skip, splat, vectors
from gpuhaus._backend.cpu.packing import STRIPS, as_packed
from gpuhaus._backend.cpu.sweep import FAR_OFFSET, Variant, sweep_kernel
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each, thread_count

_PATCH_VECTORS = 2**18 // LANES
_UNROLLED_ROWS = range(4, 33, 4)  # the heights that get their own code
_LARGEST_UNROLLED_SIDE = 16
_LEAST_UNROLLED_WORK = 2**26  # less than this, under a millisecond, does not repay compiling
_TILE_COUNTS = 2**18
_PATCHES_PER_THREAD = 4  # so that threads finish together
_LEAST_TILE_WORK = 2**28  # pixels compared, over all levels: about 2 ms
_ANY = Variant(side=0, rows=0, like_wide=0, masked=True, first_level=False, at_offset=False)


def _even_part(length: int, longest: int) -> int:
    return math.ceil(length / math.ceil(length / longest))


def _patches(geometry: Geometry) -> tuple[list[range], list[range]]:
    """The rows of a strip, and the columns, that the patches produce. Rows can run past the end."""
    (height, width), (tall, wide) = geometry.shape, geometry.window
    strip_height = -(-height // STRIPS)
    if tall <= _LARGEST_UNROLLED_SIDE:
        rows = _even_part(strip_height, _UNROLLED_ROWS[-1])
        rows += -rows % _UNROLLED_ROWS.step
    else:  # taller, so that less of a patch is margin
        rows = _even_part(strip_height, max(128, tall))
    # What fits the cache, unless that is mostly margin; and what fits before `FAR_OFFSET`.
    wanted = max(_PATCH_VECTORS // (rows + tall), 16 * wide)
    fitting = FAR_OFFSET // (LANES * (rows + tall)) - wide - 2
    columns = _even_part(width, max(min(wanted, fitting), wide))
    columns += columns % 2
    return (
        [range(top, top + rows) for top in range(0, strip_height, rows)],
        [range(left, min(left + columns, width)) for left in range(0, width, columns)],
    )


def tile_shape(geometry: Geometry, rows: int, columns: int, counts: int) -> tuple[int, int]:
    geometry = as_packed(geometry)
    row_parts, column_parts = _patches(geometry)
    patch_rows, patch_columns = len(row_parts[0]), len(column_parts[0])
    tall, wide = geometry.window
    patch_bytes = (patch_rows + tall) * min(patch_columns + wide, geometry.shape[1] + 1)
    most_groups = max(1, FAR_OFFSET // (patch_bytes * LANES))
    pairs = max(1, _TILE_COUNTS // counts)
    if (threads := thread_count()) > 1:
        least = _LEAST_TILE_WORK // (math.prod(geometry.shape) * geometry.depth)
        tiles = math.ceil(_PATCHES_PER_THREAD * threads / (len(row_parts) * len(column_parts)))
        pairs = min(pairs, max(least, rows * columns // tiles, 1))
    # Equal tiles, as near to that size as whole groups allow.
    groups = -(-max(rows, columns) // LANES)
    side = _even_part(groups, min(most_groups, math.ceil(math.sqrt(pairs) / LANES))) * LANES
    if rows >= min(side, columns):
        return side, side
    return side, max(side, min(pairs // rows // LANES, most_groups) * LANES)


@Kernel
def _cut_patch(bits: Array, top: int, left: int, out: Array) -> None:
    groups, columns, rows, _ = out.shape
    for group in range(groups):
        for row in range(rows):
            # Rows above and below a strip are in its neighbours, which are the adjacent bits.
            strips, stored = divmod(top + row, bits.shape[1])
            up, down = splat(min(max(-strips, 0), 7)), splat(min(max(strips, 0), 7))
            inside = splat(255 if abs(strips) < STRIPS else 0)
            source, target = pointer(bits[group, stored, left:]), vectors(out[group])
            for x in range(columns - 1):
                ink = load(source, x * LANES)
                target[x * rows + row] = (ink << up >> down) & inside if strips else ink
            target[(columns - 1) * rows + row] = splat(0)


@Kernel
def _separate(grouped: Array, out: Array) -> None:
    """Give each image its own plane, so that reading one does not drag its group into the cache."""
    size = out[0].size
    for start in range(0, size, 256):
        for image in range(len(out)):
            source = skip(pointer(grouped[image // LANES]), start * LANES + image % LANES)
            target = skip(pointer(out[image]), start)
            for i in range(min(256, size - start)):
                target[i] = source[i * LANES]


@helper
def _and_of_three(values: Array, distance: int, out: Array) -> None:
    before, here, after = values, values[distance:], values[2 * distance :]
    for i in range(len(out)):
        out[i] = before[i] & here[i] & after[i]


@Kernel
def _erode(column_bytes: int, scratch: Array, out: Array) -> None:
    """Erode flat planes by 3x3. What leaks between columns stays in rows that later levels drop."""
    for plane in out:
        inner = scratch[column_bytes + 1 : -column_bytes - 1]
        _and_of_three(plane, 1, inner)
        _and_of_three(scratch, column_bytes, plane)


@Kernel
def _erode_groups(planes: Array, flip: int, scratch: Array, out: Array) -> None:
    """`_erode` of `planes ^ flip`, (groups, columns, rows, LANES), which may be `out`.

    It is one pass. `scratch` holds three columns.
    """
    groups, columns, rows, _ = out.shape
    for group in range(groups):
        before, here, spare = vectors(scratch[0]), vectors(scratch[1]), vectors(scratch[2])
        for row in range(rows):
            before[row] = here[row] = splat(255)
        for column in range(columns + 1):
            source = skip(vectors(planes[group]), min(column, columns - 1) * rows)
            target = skip(vectors(out[group]), (column - 1) * rows) if column else spare
            above = middle = source[0] ^ splat(flip)
            for row in range(rows):
                prefetch(pointer(planes[group]), ((column + 8) * rows + row) * LANES)
                below = source[min(row + 1, rows - 1)] ^ splat(flip)
                eroded = above & middle & below
                target[row] = before[row] & here[row] & eroded
                before[row], above, middle = eroded, middle, below
            before, here = here, before


class _Planes:
    """One patch of some images: their foreground, and the pixels still far from it."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        size = math.prod(shape)
        self.at_offset = size <= FAR_OFFSET
        room = scratch(name, (max(size, FAR_OFFSET) + size,))
        self.ink, self.far = room[:size].reshape(shape), room[-size:].reshape(shape)
        between = (3, *shape[2:]) if len(shape) == 4 else ((shape[1] + 2) * shape[2],)
        self._between = scratch(f"{name} erosion", between)

    def first_level(self) -> None:
        np.invert(self.ink, out=self.far)
        self._between.fill(255)

    def go_to_level(self, k: int) -> None:
        if self.far.ndim == 4:
            _erode_groups(
                self.far if k > 1 else self.ink, 0 if k > 1 else 255, self._between, self.far
            )
        else:
            _erode(self.far.shape[2], self._between, self.far.reshape(len(self.far), -1))


def _sampled_strips(geometry: Geometry, rows: range) -> Array:
    strip_height = -(-geometry.shape[0] // STRIPS)
    y = np.add.outer(rows, np.arange(STRIPS) * strip_height)
    sampled = (y < geometry.shape[0]) & (y % geometry.step[0] == 0) & (y[:, :1] < strip_height)
    return np.packbits([sampled & False, sampled], bitorder="little").reshape(2, -1)


def _sampled_columns(geometry: Geometry, columns: range, k: int) -> tuple[int, Array]:
    """The first column to sweep, and which columns from it, in couples, end a sampled window."""
    (before, after), step = geometry.reach(1, k), geometry.step[1]
    first = max(columns.start - before, 0)
    first -= (columns.start + after - first) % 2  # so that the margin is whole couples
    lag = after - first
    sampled = np.zeros(((columns.stop + lag + 1) // 2, 2), np.uint8)
    sampled.ravel()[-(-columns.start // step) * step + lag : columns.stop + lag : step] = 1
    return first, sampled


def _variant(geometry: Geometry, k: int, rows: int, masked: bool, pairs: int) -> Variant:
    work = pairs * math.prod(geometry.shape) * geometry.depth
    if work < _LEAST_UNROLLED_WORK:
        return _ANY
    tall, wide = (sum(geometry.reach(axis, k)) + 1 for axis in (0, 1))
    if tall == wide and geometry.window[0] <= _LARGEST_UNROLLED_SIDE:
        return Variant(tall, rows, wide, masked, first_level=k == 0, at_offset=True)
    return Variant(0, 0, min(wide, 4 + wide % 2), masked, first_level=False, at_offset=True)


def _count_patch(
    x: Array,
    y: Array,
    geometry: Geometry,
    rows: range,
    columns: range,
    special: bool,
    room: Array,
    alive: Array,
    out: Array,
) -> None:
    (tall, wide), width = geometry.window, geometry.shape[1]
    top, left = rows.start - tall // 2, max(columns.start - wide // 2, 0)
    shape = (min(columns.stop + (wide - 1) // 2, width) - left + 1, len(rows) + tall - 1)
    queries = _Planes("queries", (len(alive), *shape))
    grouped = scratch("gallery", (len(x), *shape, LANES))
    _cut_patch(x, top, left, grouped)
    _separate(grouped, queries.ink)
    gallery = _Planes("gallery", (len(y), *shape, LANES))
    _cut_patch(y, top, left, gallery.ink)
    queries.first_level()
    planes = queries.ink, queries.far, gallery.ink, gallery.far

    strips = _sampled_strips(geometry, rows)
    masked = bool(strips[1].min() < 255 or geometry.step[1] > 1 or len(columns) % 2)
    rings = scratch("rings", (3 * (wide // 2), len(rows), LANES))
    counts = np.empty((2, LANES), np.uint32)
    for k in range(geometry.depth):
        if k:
            queries.go_to_level(k)
            gallery.go_to_level(k)
        (above, below), (before, after) = geometry.reach(0, k), geometry.reach(1, k)
        first, sampled = _sampled_columns(geometry, columns, k)
        corner, window = (tall // 2 - above, first - left), (above + 1 + below, before + 1 + after)
        variant = _variant(geometry, k, len(rows), masked, out[0].size)
        variant = variant if special and queries.at_offset and gallery.at_offset else _ANY
        if not k and not variant.first_level:
            gallery.first_level()
        sweep = sweep_kernel(variant)
        sweep(
            *planes, strips, sampled, corner, window, room, rings, counts, alive, out[k % len(out)]
        )
        if not alive.any():
            return


def count_tails(
    x: Array,
    y: Array,
    rows: int,
    geometry: Geometry,
    *,
    summed: bool,
    upper: bool,
    special: bool,
    limits: Array | None = None,
) -> Array:
    geometry = as_packed(geometry)
    shape = (1 if summed else geometry.depth, rows, len(y) * LANES)
    last_in_group = np.arange(LANES - 1, shape[2], LANES)
    wanted = (last_in_group > np.arange(rows)[:, None]) | (not upper)
    patches, total = list(itertools.product(*_patches(geometry))), list[Array]()
    adding = threading.Lock()

    def count(patch: int) -> None:
        tails, room = np.zeros(shape, np.int64), np.full((1, shape[2]), np.iinfo(np.int64).max)
        if limits is not None:
            room = limits - total[0][0] if total else limits
        _count_patch(x, y, geometry, *patches[patch], special, room, wanted.copy(), tails)
        with adding:
            total[:] = [np.add(tails, total[0], out=tails) if total else tails]

    for_each(count, range(len(patches)))
    return total[0]
