"""Work on chosen pairs of two collections, a batch at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.device import use_device
from gpuhaus._core import Array, Device, checks
from gpuhaus._core.cost_model import choose_device
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.retrieval import alignment

_CPU_SECONDS_PER_PAIR = 4e-4
_PIXELS_PER_VALUE = 16


class Batch(NamedTuple):
    """Pairs of bool masks on the computing device."""

    a: Array
    b: Array
    moves: Array  # as in `Aligned`, and zero unless they were aligned
    halvings: int  # that the masks have been through


def pairs_in(indices: np.ndarray) -> np.ndarray:
    """A search's (queries, k) indices as rows of (query, match)."""
    return np.stack([np.arange(len(indices)).repeat(indices.shape[1]), indices.ravel()], axis=1)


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
    pixels = math.prod(x.shape[1:])
    device = choose_device(
        Device.of(x, y),
        cpu_seconds=len(pairs) * _CPU_SECONDS_PER_PAIR,
        moved_bytes=2 * len(pairs) * pixels,
        gpu_bytes=2**33,
    )
    backend = device.backend
    xp = device.xp
    counter = Counter(progress, len(pairs))

    def gathered(images: Array, indices: np.ndarray) -> tuple[Array, np.ndarray]:
        chosen, places = np.unique(indices, return_inverse=True)
        return device.send(checks.as_mask(images[device.home.xp.asarray(chosen)])) != 0, places

    def work(part: slice) -> None:
        a, in_a = gathered(x, pairs[part, 0])
        b, in_b = gathered(y, pairs[part, 1])
        masks = xp.concatenate([a, b])
        first = xp.asarray(in_a)
        second = xp.asarray(in_b + len(a))
        if align:
            aligned = alignment.align_pairs(backend, masks, first, second)
            batch = Batch(*aligned, alignment.halvings(x.shape[1:]))
        else:
            batch = Batch(masks[first], masks[second], xp.zeros((len(in_a), 2, 3)), 0)
        consume(part, batch)
        counter.add(len(in_a))

    most = max(1, backend.VALUES_PER_TASK * _PIXELS_PER_VALUE // max(pixels, 2**15))
    with device, use_device("cpu"):  # host arrays in a batch were meant for the CPU
        backend.for_each(work, blocks(len(pairs), most))
