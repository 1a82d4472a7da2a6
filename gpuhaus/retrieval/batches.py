"""Work on chosen pairs of two collections, a batch at a time."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.device import Placement, gpu_of, namespace, place, use_device
from gpuhaus._backend.interface import Array
from gpuhaus._core import checks
from gpuhaus._core.progress import Progress
from gpuhaus.retrieval import alignment

_CPU_SECONDS_PER_PAIR = 4e-4
_PIXELS_PER_VALUE = 16


class Batch(NamedTuple):
    """Pairs of bool masks on the computing device."""

    a: Array
    b: Array
    moves: Array  # as in `Aligned`, and zero unless they were aligned
    halvings: int  # that the masks have been through


def place_pairs(x: Array, y: Array, count: int) -> Placement:
    moved = 2 * count * math.prod(x.shape[1:])
    return place(
        gpu_of(x, y), cpu_seconds=count * _CPU_SECONDS_PER_PAIR, moved_bytes=moved, gpu_bytes=2**33
    )


def for_pairs(
    x: Array,
    y: Array,
    pairs: np.ndarray,
    consume: Callable[[slice, Batch], None],
    *,
    align: bool,
    progress: Progress | None = None,
) -> None:
    """Give `consume` the pairs `x[i], y[j]` for the rows (i, j) of a host array, on any thread."""
    placement, pixels = place_pairs(x, y, len(pairs)), math.prod(x.shape[1:])
    backend, done, reporting = placement.backend, 0, threading.Lock()
    most = max(1, backend.VALUES_PER_TASK * _PIXELS_PER_VALUE // max(pixels, 2**15))

    def gathered(images: Array, indices: np.ndarray) -> tuple[Array, np.ndarray]:
        chosen, places = np.unique(indices, return_inverse=True)
        return placement.send(
            checks.as_mask(images[namespace(images).asarray(chosen)])
        ) != 0, places

    def work(first: int) -> None:
        nonlocal done
        part, xp = slice(first, first + most), backend.xp
        (a, in_a), (b, in_b) = gathered(x, pairs[part, 0]), gathered(y, pairs[part, 1])
        masks, sides = xp.concatenate([a, b]), (xp.asarray(in_a), xp.asarray(in_b + len(a)))
        if align:
            batch = Batch(
                *alignment.align_pairs(backend, masks, *sides), alignment.halvings(x.shape[1:])
            )
        else:
            batch = Batch(masks[sides[0]], masks[sides[1]], xp.zeros((len(in_a), 2, 3)), 0)
        consume(part, batch)
        if progress is not None:
            with reporting:
                done += len(in_a)
                progress(done, len(pairs))

    with placement.active(), use_device("cpu"):  # host arrays in a batch were meant for the CPU
        backend.for_each(work, range(0, len(pairs), most))
