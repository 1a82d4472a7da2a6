"""Two pretend GPUs: the parts of `cupy.cuda` that pick and describe a device."""

import threading
from types import SimpleNamespace
from typing import Any

from cupy_backends.cuda.api.runtime import CUDARuntimeError

from cudasim import meter

COUNT = 2
_MEMORY_BYTES = 8 * 10**9
_UNAVAILABLE, _INVALID_DEVICE = 46, 101  # CUDA's error codes

contexts: set[int] = set()  # the GPUs that this process has started
busy: set[int] = set()  # for tests: those that another process holds


class _ThreadState(threading.local):
    current = 0


_state = _ThreadState()


def current_id() -> int:
    return _state.current


def start(device: int) -> None:
    """Make a GPU's context, as any work on it does."""
    if not 0 <= device < COUNT:
        raise CUDARuntimeError(_INVALID_DEVICE)
    if device in busy:
        raise CUDARuntimeError(_UNAVAILABLE)
    contexts.add(device)


def set_device(device: int) -> None:
    """Since CUDA 12 this starts the GPU too."""
    start(device)
    _state.current = device


def reset() -> None:
    """As in a new process."""
    contexts.clear()
    busy.clear()
    _state.current = 0


class Device:
    def __init__(self, device: int | None = None) -> None:
        self.id = current_id() if device is None else device

    def __enter__(self) -> "Device":
        self._previous = current_id()
        set_device(self.id)
        return self

    def __exit__(self, *_: object) -> None:
        set_device(self._previous)

    def synchronize(self) -> None:
        meter.count(waits=1)


def _properties(_device: int) -> dict[str, Any]:
    return {"name": b"CUDA simulator", "major": 9, "minor": 0, "totalGlobalMem": _MEMORY_BYTES}


def _memory() -> tuple[int, int]:
    start(current_id())
    return _MEMORY_BYTES, _MEMORY_BYTES


runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    driverGetVersion=lambda: 13000,
    getDevice=current_id,
    getDeviceCount=lambda: COUNT,
    getDeviceProperties=_properties,
    memGetInfo=_memory,
    setDevice=set_device,
)
