"""Which GPUs work, found only when one is needed: starting CUDA breaks later forks."""

import contextlib
import ctypes
import functools
import os
import threading

import cupy

from gpuhaus._backend.cuda import memory
from gpuhaus._backend.device import Device
from gpuhaus.errors import DeviceError


class _Thread(threading.local):
    previous: tuple[int, ...] = ()  # the GPU that was current before each `enter`


_thread = _Thread()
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


def _is_started(index: int) -> bool:
    """Whether this process has a context on a GPU. CuPy has no call for this."""
    driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    flags = ctypes.c_uint()
    is_active = ctypes.c_int()
    driver.cuDevicePrimaryCtxGetState(index, ctypes.byref(flags), ctypes.byref(is_active))
    return bool(is_active.value)


def _raise_plainly(index: int, error: BaseException | None) -> None:
    """Make one of CUDA's own errors say which GPU failed, and how."""
    if isinstance(error, RuntimeError) and memory.is_exhausted(error):
        memory.release()
        raise MemoryError(f"cuda:{index} is out of memory ({error})") from error
    if isinstance(error, cupy.cuda.runtime.CUDARuntimeError | cupy.cuda.driver.CUDADriverError):
        raise DeviceError(f"cuda:{index} failed ({error})") from error


def enter(index: int) -> None:
    """Make a GPU CuPy's current one."""
    global started
    _refuse_after_fork()
    started = True
    previous = cupy.cuda.runtime.getDevice()
    if previous != index:
        try:
            cupy.cuda.runtime.setDevice(index)
        except RuntimeError as error:
            _raise_plainly(index, error)
            raise
    _thread.previous += (previous,)


def leave(index: int, error: BaseException | None) -> None:
    """Undo `enter`. Going back to a GPU starts it, so, as in PyTorch, an unused one is left."""
    previous = _thread.previous[-1]
    _thread.previous = _thread.previous[:-1]
    try:
        if error is not None:
            _raise_plainly(index, error)
    finally:
        if previous != index and _is_started(previous):
            cupy.cuda.runtime.setDevice(previous)


@functools.cache  # of successes only: a busy card may be free next time
def _try_a_kernel(index: int) -> None:
    try:
        with Device(index):
            (cupy.arange(2) * 3).get()
    except Exception as error:  # CuPy raises many types for missing libraries and busy cards
        fault = " ".join(str(error.__cause__ or error).split()) or type(error).__name__
        raise DeviceError(f"CuPy cannot run a kernel on GPU {index} ({fault})") from error


def usable_device(index: int | None) -> int:
    """The index of a working GPU. By default the current one, or else the first that works."""
    _refuse_after_fork()
    try:
        count = cupy.cuda.runtime.getDeviceCount()
        first = cupy.cuda.runtime.getDevice() if index is None else index
    except RuntimeError as error:
        raise DeviceError(f"CuPy finds no working NVIDIA driver and GPU ({error})") from error
    if first >= count:
        raise DeviceError(f"there is no GPU {first}: {count} found, numbered from 0")
    try:
        _try_a_kernel(first)
    except DeviceError:
        for other in range(count) if index is None else ():
            if other != first:
                with contextlib.suppress(DeviceError):
                    return usable_device(other)
        raise
    return first


def describe_devices() -> dict[int, str]:
    """Each GPU's name, compute capability and memory."""
    runtime = cupy.cuda.runtime
    descriptions = {}
    driver = runtime.driverGetVersion()
    for index in range(runtime.getDeviceCount()):
        card = runtime.getDeviceProperties(index)
        descriptions[index] = (
            f"{card['name'].decode()}, sm_{card['major']}{card['minor']}, "
            f"{card['totalGlobalMem'] / 1e9:.0f} GB, CUDA {driver // 1000}.{driver % 1000 // 10}, "
            f"CuPy {cupy.__version__}"
        )
    return descriptions
