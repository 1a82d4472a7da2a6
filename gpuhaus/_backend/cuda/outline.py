"""The points that stand for masks and labels, on the GPU."""

import math

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.interface import Array, Outline

_TURNS = 16  # as in outline.cu
_PLACES_PER_KEY = 16  # a guess: where there are more keys, the kernel runs again


def outline_keys(
    images: Array, others: Array | None, labels: int | None, kind: Outline
) -> tuple[Array, Array]:
    places = len(images) * math.prod(side + (kind == Outline.CORNERS) for side in images.shape[1:])
    name = template("outline", c_type(images.dtype), kind.name)
    room = places // _PLACES_PER_KEY + 1
    while True:
        keys = cupy.empty(room, np.int64)
        tallies = cupy.zeros(1 + 2 * len(images) * (labels or 1), np.uint64)
        launch_each(
            *("outline.cu", name, -(-places // _TURNS), images, others, keys, tallies),
            *(np.int64(room), np.int64(places), *(1, *images.shape[1:])[-3:]),
            *(images.ndim == 4, labels or 0),
        )
        counts = tallies.get().astype(np.int64)
        if counts[0] <= room:
            return cupy.sort(keys[: int(counts[0])]), counts[1:].reshape(-1, 2)
        room = int(counts[0])
