"""Match the local points of pictures. This is work for the host alone.

A point is a 64-bit code and a 32-bit place. From its lowest bit the place holds x and y (10 bits
each, in units that each picture gives), the pyramid level (4), the angle (6), and whether the patch
was mirrored and was inverted to make the code.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import (
    LANES,
    count_bits,
    load,
    pointer,
    prefetch,
    skip,
    splat,
    store,
)
from gpuhaus._backend.cpu.packs import at_most, bit_count, element, least, lesser, lowest_bit

LEVEL_RATIO = 2 ** (1 / 3)
POSITIONS = 2**10
LEVELS = 2**4
ANGLES = 2**6

_TABLES = 8  # each is keyed by other bits of the code
_BUCKET = 8  # gallery points that share a key, if keys were spread evenly
_MOST_SEEN = 128  # gallery points with one key; more would only say that it is a common one
_NEIGHBOURS = 5
_FURTHEST_NEIGHBOUR = 16  # bits
_FURTHEST_MATCH = 18
_CACHED_POINTS = 2**15  # a table of more leaves the second-level cache
_AHEAD = 4  # points
_SEEDS = 48
_MOST_COMPARED = 2**22  # pairs of codes, for two pictures; past it, only coarse points count
_NO_NEIGHBOUR = (_FURTHEST_NEIGHBOUR + 1) << 56
_SIZES = LEVEL_RATIO ** np.arange(LEVELS, dtype=np.float32)
_TURNS = np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES).astype(np.complex64)
_POSE_FIELDS = 8


class Points(NamedTuple):
    """The points of several pictures, one picture after another."""

    codes: np.ndarray  # int64
    places: np.ndarray  # uint32
    starts: np.ndarray  # int64, and then the end
    units: np.ndarray  # float32: for each picture, the pixels in a unit of x and y


def positions(points: Points) -> np.ndarray:
    """(n, 2): x and y of one picture's points, in pixels."""
    return np.c_[points.places & 1023, points.places >> 10 & 1023] * points.units[0]


@helper
def _hashed(key: int, bits: int) -> int:
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(64 - bits))  # type: ignore[return-value]


@helper
def _set_pose(a: int, b: int, unit_a: float, unit_b: float, poses: np.ndarray, at: int) -> None:
    """Where a match lies in each picture, and the turn and scale that it implies."""
    kind = (a ^ b) >> 30
    side = -1 if kind & 1 else 1
    turn = _TURNS[(b >> 24) - side * (a >> 24) & (ANGLES - 1)]
    size = _SIZES[b >> 20 & 15]
    scale = size / _SIZES[a >> 20 & 15]
    poses[0, at] = (a & 1023) * unit_a
    poses[1, at] = (a >> 10 & 1023) * unit_a * side
    poses[2, at] = (b & 1023) * unit_b
    poses[3, at] = (b >> 10 & 1023) * unit_b
    poses[4, at] = turn.real * scale
    poses[5, at] = turn.imag * scale
    poses[6, at] = kind
    poses[7, at] = size


@helper
def _agrees(poses: np.ndarray, seed: int, other: int) -> bool:
    """Whether two matches, which lie apart, could come from one move."""
    real = poses[4, seed]
    imaginary = poses[5, seed]
    unlike = (poses[4, other] - real) ** 2 + (poses[5, other] - imaginary) ** 2
    x = poses[0, other] - poses[0, seed]
    y = poses[1, other] - poses[1, seed]
    u = poses[2, other] - poses[2, seed]
    v = poses[3, other] - poses[3, seed]
    miss = (real * x - imaginary * y - u) ** 2 + (imaginary * x + real * y - v) ** 2
    apart = u * u + v * v
    size = poses[7, seed] ** 2
    return (
        (poses[6, other] == poses[6, seed])
        & (unlike < np.float32(0.2) * (real * real + imaginary * imaginary))
        & (miss < np.float32(16) * size + np.float32(0.06) * apart)
        & (apart > np.float32(64) * size)
    )


@helper
def _best_seed(poses: np.ndarray, count: int, seeds: int) -> tuple[int, int]:
    """The match that the most others agree with, and their number with it."""
    best = 0
    most = 0
    for seed in range(0, count, max(1, -(-count // seeds))):
        agreeing = 1
        for other in range(count):
            agreeing += _agrees(poses, seed, other)
        if agreeing > most:
            best = seed
            most = agreeing
    return best, most


@Kernel
def _fill_table(
    codes: np.ndarray,
    neighbours: np.ndarray,
    mask: int,
    bits: int,
    out_starts: np.ndarray,
    out_codes: np.ndarray,
    out_entries: np.ndarray,
) -> None:
    """A counting sort. An entry is a point's index << 8 | the distance of its last neighbour."""
    for code in codes:
        out_starts[_hashed(code & mask, bits)] += 1
    for bucket in range(1, len(out_starts)):
        out_starts[bucket] += out_starts[bucket - 1]
    for index in range(len(codes)):
        bucket = _hashed(codes[index] & mask, bits)
        entry = out_starts[bucket] = out_starts[bucket] - 1
        out_codes[entry] = codes[index]
        out_entries[entry] = index << 8 | min(neighbours[index, -1] >> 56, _FURTHEST_NEIGHBOUR)


@helper
def _keep(neighbours: np.ndarray, index: int, found: int) -> None:
    """Put a neighbour into a point's sorted row, unless it is there or is too far."""
    place = _NEIGHBOURS
    while place and neighbours[index, place - 1] > found:
        place -= 1
    if place < _NEIGHBOURS and not (place and neighbours[index, place - 1] == found):
        for later in range(_NEIGHBOURS - 1, place, -1):
            neighbours[index, later] = neighbours[index, later - 1]
        neighbours[index, place] = found


@Kernel
def _stream(
    codes: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    query_labels: np.ndarray,
    mask: int,
    bits: int,
    buckets: np.ndarray,
    query_codes: np.ndarray,
    scratch_entries: np.ndarray,
    seen_bits: int,
    scratch_seen: np.ndarray,
    out: np.ndarray,
) -> None:
    """A neighbour is distance << 56 | its picture's place in the order << 16 | its own there."""
    last = len(codes) - 1
    is_large = len(query_codes) > _CACHED_POINTS
    for rank in range(len(order)):
        picture = order[rank]
        first = starts[picture]
        for point in range(starts[picture + 1] - first):
            if is_large:  # the table is read at random
                soon = element(codes, min(first + point + _AHEAD, last))
                later = element(codes, min(first + point + 2 * _AHEAD, last))
                prefetch(pointer(buckets), 4 * _hashed(later & mask, bits))
                coming = element(buckets, _hashed(soon & mask, bits))
                prefetch(pointer(query_codes), 8 * coming)
                prefetch(pointer(query_codes), 8 * coming + 64)
                prefetch(pointer(scratch_entries), 4 * coming)
            code = element(codes, first + point)
            cell = _hashed(code & mask, seen_bits)
            bucket = cell >> seen_bits - bits
            start = element(buckets, bucket)
            end = element(buckets, bucket + 1)
            if start == end or element(scratch_seen, cell) == _MOST_SEEN:
                continue
            scratch_seen[cell] += 1
            for entry in range(start, end):
                differing = code ^ element(query_codes, entry)
                distance = bit_count(differing)
                if distance <= element(scratch_entries, entry) & 255 and not differing & mask:
                    index = scratch_entries[entry] >> 8
                    if query_labels[index] != labels[picture]:
                        _keep(out, index, distance << 56 | rank << 16 | point)
                        furthest = min(out[index, -1] >> 56, _FURTHEST_NEIGHBOUR)
                        scratch_entries[entry] = index << 8 | furthest


@Kernel
def _count_agreeing(
    a: np.ndarray,
    b: np.ndarray,
    ends: np.ndarray,
    unit: float,
    units: np.ndarray,
    scratch_poses: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each run of matches between the places a and b, the most that agree."""
    for run in range(len(out)):
        count = min(ends[run + 1] - ends[run], scratch_poses.shape[1])
        for match in range(count):
            at = ends[run] + match
            _set_pose(a[at], b[at], unit, units[run], scratch_poses, match)
        out[run] = _best_seed(scratch_poses, count, _SEEDS)[1]


@functools.cache
def _masks(bits: int) -> list[int]:
    """The bits of each table's key. A code's low bits are its steadiest, so they serve most."""
    uses = np.linspace(0, 4, 64)
    masks = []
    for table in range(_TABLES):
        chosen = np.argsort(uses + np.arange(64) * (2 * table + 1) * 27 % 64 / 64)[:bits]
        uses[chosen] += 1
        masks.append(int(np.sum(np.int64(1) << chosen)))
    return masks


def _neighbours(
    codes: np.ndarray,
    own_labels: np.ndarray,
    gallery: Points,
    order: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    bits = max(8, round(math.log2(len(gallery.codes) / _BUCKET + 1)))
    seen_bits = bits + 3
    table_bits = min(seen_bits, math.ceil(math.log2(64 * len(codes) + 2)))
    found = np.full((len(codes), _NEIGHBOURS), _NO_NEIGHBOUR)
    for mask in _masks(bits):
        starts = np.zeros(2**table_bits + 1, np.int32)
        table = mask, table_bits, starts, np.empty_like(codes), np.empty(len(codes), np.int32)
        _fill_table(codes, found, *table)
        seen = seen_bits, np.zeros(2**seen_bits, np.uint8)
        _stream(gallery.codes, gallery.starts, order, labels, own_labels, *table, *seen, found)
    return found


def votes(
    queries: Points,
    query_labels: np.ndarray,
    gallery: Points,
    order: np.ndarray,
    labels: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each query, some pictures, and how many of its points' neighbours there agree on a move.

    Pictures with the query's own label are passed over. Ties go by `order`, as does the result.
    The queries go into hash tables and the gallery's points stream past, so it needs no index.
    """
    own_labels = query_labels.repeat(np.diff(queries.starts))
    neighbours = _neighbours(queries.codes, own_labels, gallery, order, labels)
    poses = np.empty((_POSE_FIELDS, 8 * _SEEDS), np.float32)
    for query, (start, end) in enumerate(itertools.pairwise(queries.starts.tolist())):
        points, places = np.nonzero(neighbours[start:end] != _NO_NEIGHBOUR)
        found = neighbours[start + points, places]
        # Sorted by picture, and within a picture the nearest first.
        keys = np.sort(
            (found >> 16 & 0xFFFFFF) << 38 | found >> 56 << 32 | (found & 0xFFFF) << 16 | points
        )
        pictures = order[keys >> 38]
        a = queries.places[start + (keys & 0xFFFF)].astype(np.int64)
        b = gallery.places[gallery.starts[pictures] + (keys >> 16 & 0xFFFF)].astype(np.int64)
        ends = np.flatnonzero(np.diff(pictures, prepend=-1, append=-2))[: len(keys) and None]
        pictures = pictures[ends[:-1]]
        counts = np.empty(len(pictures), np.int64)
        _count_agreeing(a, b, ends, queries.units[query], gallery.units[pictures], poses, counts)
        yield pictures, counts


@helper
def _find_nearest(a: np.ndarray, b: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    """For each code of a, its nearest in b and their distance. Row 1 of the scratch gets b's least.

    The codes are bytes. Those of b are in blocks of `LANES`, with a vector for each byte.
    """
    width = scratch.shape[1]
    distances = pointer(scratch)
    for j in range(0, width, LANES):
        store(distances, width + j, splat(255))
    for i in range(len(a)):
        own = skip(pointer(a), 8 * i)
        best = splat(255)
        for j in range(0, width, LANES):
            distance = splat(0)
            for byte in range(8):
                distance += count_bits(splat(own[byte]) ^ load(pointer(b), 8 * j + byte * LANES))
            store(distances, j, distance)
            store(distances, width + j, lesser(distance, load(distances, width + j)))
            best = lesser(best, distance)
        out[1, i] = least(best)
        best = splat(least(best))
        j = 0
        while not at_most(load(distances, j), best):
            j += LANES
        out[0, i] = j + lowest_bit(at_most(load(distances, j), best))


def _in_blocks(codes: np.ndarray) -> np.ndarray:
    """uint8 (blocks, 8, LANES). The first code fills the last block, and so never wins there."""
    filled = np.concatenate([codes, codes[:1].repeat(-len(codes) % LANES)])
    return filled.view(np.uint8).reshape(-1, LANES, 8).swapaxes(1, 2).copy()


@Kernel
def _match(
    a: np.ndarray,
    b: np.ndarray,
    places_a: np.ndarray,
    places_b: np.ndarray,
    unit_a: float,
    unit_b: float,
    scratch_distances: np.ndarray,
    scratch_nearest: np.ndarray,
    out_poses: np.ndarray,
    out_agree: np.ndarray,
    out_counts: np.ndarray,
) -> None:
    """The counts are of the matches, and of those that agree."""
    _find_nearest(a, b, scratch_distances, scratch_nearest)
    count = 0
    for i in range(len(a)):
        j = scratch_nearest[0, i]
        distance = scratch_nearest[1, i]
        if distance <= _FURTHEST_MATCH and distance == scratch_distances[1, j]:
            first = np.int64(places_a[i])
            _set_pose(first, np.int64(places_b[j]), unit_a, unit_b, out_poses, count)
            count += 1
    seed, out_counts[1] = _best_seed(out_poses, count, 4 * _SEEDS)
    out_counts[0] = count
    for match in range(count):
        out_agree[match] = match == seed or _agrees(out_poses, seed, match)


class Matched(NamedTuple):
    a: np.ndarray  # float32 (n, 2): x and y, with y negated if the match is a mirror image
    b: np.ndarray
    agree: np.ndarray  # whether each is among the most that roughly agree on a move
    is_mirrored: bool
    is_inverted: bool


def matched(a: Points, b: Points, fewest: int) -> Matched | None:
    """Two pictures' points that are each other's nearest, and are mirrored and inverted alike.

    None unless the `fewest` agree on a move.
    """
    fewer, more = sorted([len(a.codes), len(b.codes)])
    if fewer < fewest:
        return None
    fewer = min(fewer, max(_MOST_COMPARED // max(more, 1), 2**10))
    codes = (a.codes, b.codes[:fewer]) if len(a.codes) == more else (a.codes[:fewer], b.codes)
    first = codes[0].view(np.uint8).reshape(-1, 8)
    second = _in_blocks(codes[1])
    scratch = np.empty((2, len(second) * LANES), np.uint8), np.empty((2, len(first)), np.int64)
    poses = np.empty((_POSE_FIELDS, len(first)), np.float32)
    agree = np.empty(len(first), bool)
    counts = np.empty(2, np.int64)
    places = a.places, b.places, a.units[0], b.units[0]
    _match(first, second, *places, *scratch, poses, agree, counts)
    if counts[1] < fewest:
        return None
    kind = int(poses[6, agree[: counts[0]].argmax()])
    alike = np.flatnonzero(poses[6, : counts[0]] == kind)
    p, q = (np.ascontiguousarray(poses[row : row + 2, alike].T) for row in (0, 2))
    return Matched(p, q, agree[alike], bool(kind & 1), bool(kind & 2))
