"""One tile of the all-pairs job on the CPU, cut into patches that fit the cache."""

import itertools
import math
import threading

import numpy as np

from gpuhaus._backend.cpu.packing import GROUP, as_packed
from gpuhaus._backend.cpu.planes import Planes
from gpuhaus._backend.cpu.programs import Sweep
from gpuhaus._backend.cpu.sweep import count_level, tasks_by_addresses, tasks_by_codes
from gpuhaus._backend.cpu.windows import MOST_COLUMNS, WORDS
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each, thread_count

_PATCH_COLUMNS = 128
_BAND_PIXELS = 1024  # a low window's patches are wider, since its rows take little cache
_PATCH_ROWS = 256
_LEAST_PATCH_PIXELS = 2**13  # fewer do not repay the Python around each level
_TILE_PIXELS = 2**18  # in the patches of all the groups on one side
_TILE_COUNTS = 2**18
_PATCHES_PER_THREAD = 4  # so that threads finish together
_LEAST_TILE_WORK = 2**28  # pixels compared, over all levels: about 1 ms
_MOST_BY_ADDRESSES = 16  # queries


def _even_part(length: int, longest: int) -> int:
    return math.ceil(length / math.ceil(length / longest))


def _parts(length: int, longest: int, step: int) -> list[range]:
    """Runs that start and end at sample points, and together have them all."""
    samples = range(0, length, step)
    each = _even_part(len(samples), -(-longest // step))
    runs = (samples[first : first + each] for first in range(0, len(samples), each))
    return [range(run[0], run[-1] + 1) for run in runs]


def _patches(geometry: Geometry) -> tuple[list[range], list[range]]:
    """The rows and the columns of the map that the patches produce."""
    height, width = geometry.shape
    tall, wide = geometry.window
    wanted = max(_PATCH_COLUMNS, _BAND_PIXELS // tall, _LEAST_PATCH_PIXELS // height, 6 * wide)
    columns = min(wanted, MOST_COLUMNS)
    return (
        _parts(height, max(_PATCH_ROWS, min(6 * tall, 512)), geometry.step[0]),
        _parts(width, columns, geometry.step[1]),
    )


def tile_shape(geometry: Geometry, rows: int, columns: int, counts: int) -> tuple[int, int]:
    geometry = as_packed(geometry)
    row_parts, column_parts = _patches(geometry)
    patch_rows = min(len(row_parts[0]) + geometry.window[0], geometry.shape[0])
    patch_columns = len(column_parts[0]) + sum(geometry.reach(1, 0))
    most_groups = max(1, _TILE_PIXELS // (patch_rows * patch_columns))
    pairs = max(1, _TILE_COUNTS // counts)
    if (threads := thread_count()) > 1:
        least = _LEAST_TILE_WORK // (math.prod(geometry.shape) * geometry.depth)
        tiles = math.ceil(_PATCHES_PER_THREAD * threads / (len(row_parts) * len(column_parts)))
        pairs = min(pairs, max(least, rows * columns // tiles, 1))
    # Equal tiles, as near to that size as whole groups allow.
    groups = -(-max(rows, columns) // GROUP)
    side = _even_part(groups, min(most_groups, math.ceil(math.sqrt(pairs) / GROUP))) * GROUP
    if rows >= min(side, columns):
        return side, side
    # A few queries take eight groups at a time, and many of those repay preparing them.
    wide = min(pairs // rows // GROUP, 3 * most_groups)
    return side, max(side, (wide + -wide % WORDS) * GROUP)


def _is_by_addresses(rows: int, groups: int) -> bool:
    """A few queries would leave words empty, and not repay interleaving the gallery's planes."""
    return rows <= _MOST_BY_ADDRESSES and rows * -(-groups // WORDS) <= 2 * groups and groups > 1


def _count_patch(
    x: Array,
    y: Array,
    geometry: Geometry,
    patch: tuple[range, range],
    upper: bool,
    limits: Array,
    out: Array,
) -> None:
    rows, columns = patch
    count = out.shape[1]
    above, below = geometry.reach(0, 0)
    before, after = geometry.reach(1, 0)
    # Erosion leaks one column a level past a row's end. A narrow image's reach is less than that.
    after = max(after, min(geometry.depth, geometry.shape[0]) - 1)
    read_rows = range(max(rows.start - above, 0), min(rows.stop + below, geometry.shape[0]))
    read_columns = range(columns.start - before, columns.stop + after)
    shape = len(read_rows), len(read_columns)
    by_addresses = _is_by_addresses(count, len(y))
    queries = Planes("queries", x, read_rows, read_columns, 1)
    gallery = Planes("gallery", y, read_rows, read_columns, WORDS if by_addresses else 1)
    if by_addresses:
        tasks = tasks_by_addresses(count, len(y), math.prod(shape), gallery.words[0].nbytes)
    else:
        tasks = tasks_by_codes(count, len(y), math.prod(shape), upper)
    for k in range(geometry.depth):
        if k:
            queries.go_to_next_level()
            gallery.go_to_next_level()
        above, below = geometry.reach(0, k)
        before, after = geometry.reach(1, k)
        corner = rows.start - above - read_rows.start, columns.start - before - read_columns.start
        window = above + 1 + below, before + 1 + after
        sweep = Sweep(shape, corner, window, (len(rows), len(columns)), geometry.step)
        if by_addresses:
            images = queries.addresses(count), gallery.words.ravel()
        else:
            images = queries.codes(), gallery.pixels()
        count_level(*images, sweep, tasks, limits, out[k % len(out)])
        if not tasks.alive.any():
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
    shape = (1 if summed else geometry.depth, rows, len(y) * GROUP)
    patches = list(itertools.product(*_patches(geometry)))
    room = np.empty((0, 0), np.int64) if limits is None else limits
    sums: list[Array] = []  # each is of the patches that one thread has done so far
    turn = threading.Lock()

    def count(patch: int) -> None:
        with turn:
            tails = sums.pop() if sums else np.zeros(shape, np.int64)
        _count_patch(x, y, geometry, patches[patch], upper, room, tails)
        with turn:
            sums.append(tails)

    for_each(count, range(len(patches)))
    return sum(sums[1:], sums[0])
