"""Build a tree of bounding boxes over each point set, by sorting it along a Hilbert curve."""

import functools

import numpy as np

from gpuhaus._backend.interface import FAN, Backend, Forest
from gpuhaus._core import Array, to_host
from gpuhaus.distances._nearest.sets import PointSets, starts_of

_MOST_CURVE_AXES = 6
_MOST_CUT_BITS = 12
_CROWD = 4 * FAN  # points in one cell of the curve
_MOST_REFINEMENTS = 8
_MOST_PAIRS_UNSORTED = 2**17  # of points; measuring them all is quicker than sorting


@functools.cache
def _spread_bits(bits: int, axes: int) -> np.ndarray:
    """Each number below 2^bits, with `axes - 1` zeros after each of its bits."""
    places = np.arange(bits)
    return (np.arange(2**bits)[:, None] >> places & 1) @ (1 << places * axes)


@functools.cache
def _hilbert_steps(axes: int) -> np.ndarray:
    """The curve's state table, from `state << axes | corner` to `next state << axes | place`.

    A state is an entry corner and a direction, as in Hamilton, Compact Hilbert Indices, 2006.
    """
    direction, entry, place = np.indices((axes, 2**axes, 2**axes))

    def turned(corner: np.ndarray) -> np.ndarray:
        return (corner << direction + 1 | corner >> axes - 1 - direction) % 2**axes

    def gray(number: np.ndarray) -> np.ndarray:
        return number ^ number >> 1

    odd = np.maximum(place - 1, 0) | (place > 0)
    next_direction = (direction + np.bitwise_count(odd ^ odd + 1)) % axes
    next_entry = entry ^ turned(gray(np.maximum(place - 1, 0) & ~1))
    steps = np.empty_like(place)
    next_state = next_direction << axes | next_entry
    steps[direction, entry, turned(gray(place)) ^ entry] = next_state << axes | place
    return steps.ravel()


def _curve_order(
    backend: Backend, points: Array, starts: np.ndarray, units: Array, refinements: int
) -> Array:
    """The columns in an order that keeps each set together, and close points close."""
    xp = backend.xp
    sizes = np.diff(starts)
    set_shift = 63 - len(sizes).bit_length()
    cell_shift = int(sizes.max()).bit_length()
    bits = min((set_shift - cell_shift) // len(units), _MOST_CUT_BITS)
    bits = min(bits, cell_shift // 2 + 2)  # enough to separate the points of a surface
    on_device = xp.asarray(starts)
    curve = xp.asarray(_spread_bits(bits, len(units))), xp.asarray(_hilbert_steps(len(units)))
    keys = xp.sort(backend.curve_keys(points, on_device, units, curve, (set_shift, cell_shift)))
    order = (keys & (1 << cell_shift) - 1) + on_device.take(keys >> set_shift)
    if not refinements or sizes.max() <= _CROWD:
        return order
    # A far outlier squeezes the other points into a few cells, which get curves of their own.
    cells = keys >> cell_shift
    crowded = cells[_CROWD:][cells[_CROWD:] == cells[:-_CROWD]]
    if len(crowded):
        crowded = xp.unique(crowded)
        first, stop = (xp.searchsorted(cells, crowded + past) for past in (0, 1))
        counts = to_host(stop - first)
        inner = starts_of(counts)
        members = xp.asarray((to_host(first) - inner[:-1]).repeat(counts))
        members += xp.arange(len(members))
        columns = order.take(members)
        finer = _curve_order(backend, points.take(columns, axis=1), inner, units, refinements - 1)
        order[members] = columns.take(finer)
    return order


def grow(backend: Backend, sets: PointSets, searches: float) -> tuple[Forest, Array]:
    """The trees, and which column of `sets` each of their points was.

    Each point will be measured against about `searches` sets.
    """
    xp = backend.xp
    axes, count = sets.points.shape
    units = xp.asarray(sets.units, np.float64)
    sizes = sets.sizes
    largest = int(sizes.max())
    points = xp.empty((axes, count + FAN), np.float64)
    points[:, count:] = 0
    if count * largest * searches <= _MOST_PAIRS_UNSORTED:
        order = xp.arange(count)
        points[:, :count] = sets.points
    else:
        refinements = _MOST_REFINEMENTS if sets.points.dtype.kind == "f" else 0
        curve_units = units[:_MOST_CURVE_AXES]
        order = _curve_order(backend, sets.points, sets.starts, curve_units, refinements)
        points[:, :count] = sets.points.take(order, axis=1)

    levels = [sets.starts]
    total = 0
    while len(levels) == 1 or largest > FAN:
        largest = -(-largest // FAN)
        sizes = (sizes + (FAN - 1)) // FAN
        levels.append(starts_of(sizes) + total)
        total = int(levels[-1][-1])
    forest = Forest(points, xp.zeros((2, axes, total + FAN)), xp.asarray(np.array(levels)), units)
    for level, starts in enumerate(levels[1:], 1):
        backend.enclose(forest, level, int(starts[-1] - starts[0]))
    return forest, order
