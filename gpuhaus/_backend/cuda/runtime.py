"""Which GPUs work, found only when one is needed: starting CUDA breaks later forks."""

import contextlib
import functools
import os
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import cupy

from gpuhaus.errors import DeviceError

started = False
_forked_after_start = False


def _after_fork() -> None:
    global _forked_after_start
    _forked_after_start = started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _refuse_after_fork() -> None:
    if _forked_after_start:
        raise DeviceError(
            "this process was forked after CUDA had started; use the spawn start method"
        )


def current(index: int) -> Any:
    """A context in which a GPU is CuPy's current one."""
    global started
    _refuse_after_fork()
    started = True
    return cupy.cuda.Device(index)


@contextlib.contextmanager
def own_stream(index: int) -> Iterator[None]:
    """A context in which this thread's work on a GPU overlaps that of other threads."""
    with current(index), cupy.cuda.Stream(non_blocking=True):
        yield


@contextlib.contextmanager
def borrowed_stream(index: int, pointer: int | None) -> Iterator[None]:
    """Work on another library's stream; or, where it shows none, finish before it goes on."""
    with current(index):
        if pointer is None:
            try:
                yield
            finally:
                cupy.cuda.get_current_stream().synchronize()
        else:
            foreign = SimpleNamespace(__cuda_stream__=lambda: (0, pointer))
            with cupy.cuda.Stream.from_external(foreign) if pointer else cupy.cuda.Stream.null:
                yield


def from_dlpack(array: Any) -> Any:
    """Another library's GPU array, once the current stream has waited for its producer."""
    with current(int(array.__dlpack_device__()[1])):
        return cupy.from_dlpack(array)


@functools.cache  # of successes only: a busy card may be free next time
def _try_a_kernel(index: int) -> None:
    try:
        with current(index):
            (cupy.arange(2) * 3).get()
    except Exception as error:  # CuPy raises many types for missing libraries and busy cards
        fault = " ".join(str(error).split()) or type(error).__name__
        raise DeviceError(f"CuPy cannot run a kernel on GPU {index} ({fault})") from error


def usable_device(index: int | None) -> int:
    """The index of a working GPU, the current one by default."""
    _refuse_after_fork()
    try:
        count = cupy.cuda.runtime.getDeviceCount()
        index = cupy.cuda.runtime.getDevice() if index is None else index
    except RuntimeError as error:
        raise DeviceError(f"CuPy finds no working NVIDIA driver and GPU ({error})") from error
    if index >= count:
        raise DeviceError(f"there is no GPU {index}: {count} found, numbered from 0")
    _try_a_kernel(index)
    return index


def describe_devices() -> dict[int, str]:
    """Each GPU's name, compute capability and memory."""
    runtime, descriptions = cupy.cuda.runtime, {}
    driver = runtime.driverGetVersion()
    for index in range(runtime.getDeviceCount()):
        card = runtime.getDeviceProperties(index)
        descriptions[index] = (
            f"{card['name'].decode()}, sm_{card['major']}{card['minor']}, "
            f"{card['totalGlobalMem'] / 1e9:.0f} GB, CUDA {driver // 1000}.{driver % 1000 // 10}, "
            f"CuPy {cupy.__version__}"
        )
    return descriptions


def free_bytes() -> int:
    """What the current GPU can still allocate."""
    return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
