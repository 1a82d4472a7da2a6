"""The module that stands in for `cupy`."""

import contextlib
from types import SimpleNamespace
from typing import Any

import cupy as real_cupy
import numpy as np
import scipy.ndimage
from cupyx.scipy import ndimage as real_ndimage

from cudasim import devices
from cudasim.arrays import asarray, asnumpy, empty, ndarray, simulate
from cudasim.kernels import RawModule

__all__ = ["RawModule", "asarray", "asnumpy", "cuda", "empty", "ndarray"]
__version__ = real_cupy.__version__

# Before adding a name, compare its behaviour with CuPy's source.
_TAKING_SEQUENCES = {"broadcast_to", "concatenate", "full", "ones", "roll", "stack", "zeros"}
_TAKING_ARRAYS = {
    *(
        "arange",
        "ascontiguousarray",
        "copyto",
        "count_nonzero",
        "exp",
        "greater",
        "isfinite",
        "log",
        "median",
        "flatnonzero",
        "maximum",
        "minimum",
    ),
    *("bincount", "partition", "searchsorted", "sort", "sqrt", "unique", "unpackbits", "where"),
    *("clip", "packbits", "rint"),
}

cuda = SimpleNamespace(
    Device=devices.Device,
    Stream=lambda *, non_blocking: contextlib.nullcontext(),
    get_current_stream=lambda: SimpleNamespace(synchronize=devices.Device().synchronize),
    driver=SimpleNamespace(CUDADriverError=real_cupy.cuda.driver.CUDADriverError),
    runtime=devices.runtime,
)


_FILTERS = ("correlate", "label", "maximum_filter", "sobel")
ndimage = SimpleNamespace(
    **{
        name: simulate(getattr(scipy.ndimage, name), getattr(real_ndimage, name))
        for name in _FILTERS
    }
)


def get_default_memory_pool() -> SimpleNamespace:
    return SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)


def __getattr__(name: str) -> Any:
    real = getattr(real_cupy, name)
    if real is getattr(np, name, None) or name[0] == "_":  # dtypes, and what CuPy itself imports
        return real
    if name not in _TAKING_SEQUENCES | _TAKING_ARRAYS:
        raise AttributeError(f"cupy.{name} is not on the simulator's allow-list")
    function = getattr(np, name)
    if name == "count_nonzero":  # a 0-d array in CuPy, and an int in older NumPy
        return simulate(lambda *args, **kwargs: np.int64(function(*args, **kwargs)), real)
    return simulate(function, real, lists=name in _TAKING_SEQUENCES)
