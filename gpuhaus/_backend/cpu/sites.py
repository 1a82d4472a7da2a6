"""The distance transform on the CPU, with the index of each voxel's nearest site.

Each pass keeps the site that it chose on its own axis. The last one looks up the others there.
"""

import functools

import numpy as np

from gpuhaus._backend.cpu.envelope import (
    MARGIN,
    STRIP,
    block_for,
    line_passes,
    line_room,
    offset_costs,
)
from gpuhaus._backend.cpu.jit import Kernel
from gpuhaus._backend.cpu.packs import element
from gpuhaus._backend.cpu.transform import for_each_part, sweep_first_axis
from gpuhaus._backend.interface import Array, Norm

_NONE = 2**16 - 1  # as a site, it is a gap of `NO_SITE` or more from any voxel
_FLOAT = np.dtype(np.float64)


@Kernel
def _first_sites(masks: Array, first: int, stop: int, out: Array) -> None:
    """The nearest foreground along axis 1, for some columns of (n, length, inner)."""
    length = masks.shape[1]
    for item in range(len(masks)):
        mask = masks[item, 0, first:stop]
        site = out[item, 0, first:stop]
        for x in range(len(site)):
            site[x] = 0 if mask[x] else _NONE
        for y in range(1, length):
            mask = masks[item, y, first:stop]
            last = site
            site = out[item, y, first:stop]
            for x in range(len(site)):
                earlier = last[x]
                site[x] = np.uint16(y) if mask[x] else earlier
        for y in range(length - 2, -1, -1):
            last = site
            site = out[item, y, first:stop]
            here = np.uint16(y)
            for x in range(len(site)):
                own = site[x]
                later = last[x]
                is_nearer = np.uint16(later - here) < np.uint16(here - own)
                site[x] = later if is_nearer | (own == _NONE) else own


@functools.cache
def _kernels(norm: Norm) -> tuple[Kernel, Kernel]:
    gap_cost, _, best_sites = line_passes(norm, block_for(_FLOAT))
    squares = norm == Norm.EUCLIDEAN

    def site_columns(
        firsts: Array,
        places: Array,
        units: Array,
        costs: Array,
        scratch: Array,
        scratch_2: Array,
        out: Array,
        out_sites: Array,
    ) -> None:
        """The middle pass over (n, length, width) planes, at `places` on the first axis."""
        count, length, width = out.shape
        lines = scratch[0]
        results = scratch[1]
        sites = scratch[2]
        lines[:] = np.inf
        for plane in range(count):
            place = places[plane]
            for left in range(0, width, STRIP):
                strip = min(STRIP, width - left)
                for y in range(length):
                    source = firsts[plane, y, left:]
                    for i in range(strip):
                        gap = abs(source[i] - place)
                        lines[i, np.uint64(MARGIN + y)] = gap_cost(gap, units[0], out)
                for i in range(strip):
                    best_sites(lines[i], length, costs, units[1], scratch_2, results[i], sites[i])
                for y in range(length):
                    target = out[plane, y, left:]
                    chosen = out_sites[plane, y, left:]
                    for i in range(strip):
                        target[i] = results[i, y]
                        chosen[i] = np.int32(sites[i, y])

    def site_rows(
        firsts: Array,
        places: Array,
        units: Array,
        costs: Array,
        scratch: Array,
        scratch_2: Array,
        out: Array,
        out_first: Array,
        out_middle: Array,
        out_last: Array,
    ) -> None:
        """The last pass, after `site_columns`. A row of an image is a plane of its own."""
        count, height, length = out.shape
        line = scratch[0, MARGIN:]
        results = scratch[1]
        sites = scratch[2]
        kept = scratch[3]
        scratch[0] = np.inf
        is_volume = len(units) == 3
        for plane in range(count):
            place = places[plane]
            for y in range(height):
                target = out[plane, y]
                first = out_first[plane, y]
                middle = out_middle[plane, y]
                last = out_last[plane, y]
                source = firsts[plane]
                if is_volume:
                    for x in range(length):
                        line[x] = target[x]
                else:
                    for x in range(length):
                        line[x] = gap_cost(abs(element(source, x) - place), units[0], out)
                best_sites(scratch[0], length, costs, units[-1], scratch_2, results, sites)
                for x in range(length):
                    target[x] = np.sqrt(results[x]) if squares else results[x]
                for x in range(length):
                    last[x] = np.int32(sites[x])
                if results[0] == np.inf:
                    for x in range(length):
                        first[x] = middle[x] = last[x] = -1
                elif is_volume:
                    for x in range(length):
                        kept[x] = middle[x]
                    for x in range(length):
                        row = np.int64(element(kept, last[x]))
                        first[x] = element(source, row * length + last[x])
                        middle[x] = row
                else:
                    for x in range(length):
                        first[x] = element(source, last[x])

    return Kernel(site_columns, norm.name), Kernel(site_rows, norm.name)


def nearest_sites(masks: Array, units: tuple[float, ...], norm: Norm) -> tuple[Array, Array]:
    site_columns, site_rows = _kernels(norm)
    distances = np.empty(masks.shape, _FLOAT)
    indices = np.empty((len(units), *masks.shape), np.int32)
    steps = np.array(units)

    def run(kernel: Kernel, axis: int, lines: tuple[int, ...], *arrays: Array) -> None:
        length = masks.shape[axis]
        costs = offset_costs(length, units[axis], norm, _FLOAT)
        kernel(*arrays[:2], steps, costs, *line_room(lines, length, _FLOAT), *arrays[2:])

    def finish(firsts: Array, places: Array, out: Array, *sites: Array) -> None:
        if len(units) == 3:
            run(site_columns, -2, (3, STRIP), firsts, places, out, sites[1])
            run(site_rows, -1, (4,), firsts, places, out, *sites)
        else:
            first, last = (each[:, None] for each in sites)
            run(site_rows, -1, (4,), firsts[:, None], places, out[:, None], first, last, last)

    places = np.tile(np.arange(masks.shape[1]), (len(masks), 1))
    for_each_part(finish, sweep_first_axis(_first_sites, masks), places, distances, *indices)
    return distances, indices
