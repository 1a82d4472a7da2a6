"""Two pretend GPUs: the parts of `cupy.cuda` that pick and describe a device."""

import threading
from types import SimpleNamespace
from typing import Any

COUNT = 2
_MEMORY_BYTES = 8 * 10**9


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stack = [0]


_state = _ThreadState()


def current_id() -> int:
    return _state.stack[-1]


class Device:
    def __init__(self, device: int | None = None) -> None:
        self.id = current_id() if device is None else device

    def __enter__(self) -> "Device":
        if not 0 <= self.id < COUNT:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        _state.stack.append(self.id)
        return self

    def __exit__(self, *_: object) -> None:
        _state.stack.pop()

    def synchronize(self) -> None:
        """Simulated launches have finished when they return."""


def _properties(_device: int) -> dict[str, Any]:
    return {"name": b"CUDA simulator", "major": 9, "minor": 0, "totalGlobalMem": _MEMORY_BYTES}


runtime = SimpleNamespace(
    driverGetVersion=lambda: 13000,
    getDevice=current_id,
    getDeviceCount=lambda: COUNT,
    getDeviceProperties=_properties,
    memGetInfo=lambda: (_MEMORY_BYTES, _MEMORY_BYTES),
)
