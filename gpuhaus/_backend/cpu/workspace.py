"""Scratch memory that each thread reuses: fresh pages cost more than the work done in them."""

import math
import threading

import numpy as np

from gpuhaus._backend.cpu.lanes import LANES
from gpuhaus._backend.interface import Array

_LARGEST_KEPT_BYTES = 2**24

_kept = threading.local()


def aligned(size: int) -> Array:
    """A new uint8 array that starts on a vector's boundary."""
    room = np.empty(size + LANES, np.uint8)
    return room[-room.ctypes.data % LANES :][:size]


def scratch(name: str, shape: tuple[int, ...]) -> Array:
    """A uint8 array, aligned to a vector, that is valid until this thread asks for `name` again."""
    size = math.prod(shape)
    room = getattr(_kept, name, None)
    if room is None or len(room) < size:
        room = aligned(size)
        if size <= _LARGEST_KEPT_BYTES:
            setattr(_kept, name, room)
    return room[:size].reshape(shape)
