"""The surface that marching squares or cubes puts in a cell of 4 or 8 voxels.

It cuts off each face-connected group of the cell's minority corners, through the middles of the
edges that leave the group. Lorensen and Cline's triangles are those of greatest area in a cube.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np


def _groups(corners: set[int], axes: int) -> Iterator[set[int]]:
    while corners:
        group = {min(corners)}
        for _ in corners:
            group |= {each ^ 1 << axis for each in group for axis in range(axes)} & corners
        corners = corners - group
        yield group


def _ring(group: set[int], axes: int) -> np.ndarray:
    """The middles of the edges that leave a group, each on a face with the next."""
    middles = [
        [0.5 if axis == along else corner >> axis & 1 for axis in reversed(range(axes))]
        for corner, along in itertools.product(sorted(group), range(axes))
        if corner ^ 1 << along not in group
    ]
    ring = [middles.pop()]
    while len(middles) > 1:
        on_a_face = [any(a == b != 0.5 for a, b in zip(ring[-1], m, strict=True)) for m in middles]
        ring.append(middles.pop(on_a_face.index(True)))
    return np.array(ring + middles)


def _triangulations(first: int, last: int) -> list[list[tuple[int, int, int]]]:
    return [
        [*left, (first, apex, last), *right]
        for apex in range(first + 1, last)
        for left in _triangulations(first, apex)
        for right in _triangulations(apex, last)
    ] or [[]]


def _normals(ring: np.ndarray) -> np.ndarray:
    """One vector for each piece of the surface, as long as the piece is large."""
    if ring.shape[1] == 2:
        return (ring[1:] - ring[:1])[:, ::-1]
    a, b, c = np.moveaxis(ring[np.array(_triangulations(0, len(ring) - 1))], 2, 0)
    normals = np.cross(b - a, c - a) / 2
    return normals[np.linalg.norm(normals, axis=2).sum(axis=1).argmax()]


@functools.cache
def _pieces(axes: int) -> np.ndarray:
    corners = set(range(2**axes))
    table = np.zeros((2 ** len(corners), 4, axes))
    for pattern in range(1, len(table) // 2):
        inside = {corner for corner in corners if pattern >> corner & 1}
        groups = _groups(min(inside, corners - inside, key=len), axes)
        normals = np.concatenate([_normals(_ring(group, axes)) for group in groups])
        table[[pattern, ~pattern], : len(normals)] = normals
    return table


def cell_areas(units: tuple[float, ...]) -> np.ndarray:
    """The area in a cell for each pattern of its voxels. Bit 0 is the first voxel in C order.

    Multiply by ``prod(units) / min(units)`` for true areas.
    """
    return np.linalg.norm(_pieces(len(units)) * (min(units) / np.array(units)), axis=2).sum(axis=1)
