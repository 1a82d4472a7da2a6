"""Choose the device for a call."""

import contextlib

from gpuhaus._backend.device import (
    HOST,
    Device,
    has_started_cuda,
    named_gpu,
    requested_device,
    usable_gpus,
)
from gpuhaus._backend.threads import thread_count
from gpuhaus.errors import DeviceError

# What `auto` weighs against the CPU's time. Rounded from what one H100 machine gave.
_GPU_START_SECONDS = 2.0
_GPU_CALL_SECONDS = 1e-3
_TRANSFER_BYTES_PER_SECOND = 8e9


def _gpu_with_room(size: int) -> Device | None:
    """CuPy's current GPU, or else the first other that has the room."""
    try:
        names = ["cuda", *(f"cuda:{index}" for index in usable_gpus())]
    except (DeviceError, MemoryError):
        return None
    for name in names:
        with contextlib.suppress(DeviceError, MemoryError):
            if size < (gpu := named_gpu(name)).free_bytes():
                return gpu
    return None


def choose_device(home: Device, *, cpu_seconds: float, moved_bytes: int, gpu_bytes: int) -> Device:
    """The device for a call whose arrays are on `home`.

    The keywords are rough: one CPU thread's time, and what a GPU would have to transfer and hold.
    """
    if home.gpu is not None:
        return home
    name = requested_device()
    if name.startswith("cuda"):
        return named_gpu(name)
    if name == "cpu" or cpu_seconds < _GPU_CALL_SECONDS:
        return HOST
    gpu_seconds = _GPU_CALL_SECONDS + moved_bytes / _TRANSFER_BYTES_PER_SECOND
    if not has_started_cuda():
        gpu_seconds += _GPU_START_SECONDS
    if cpu_seconds > gpu_seconds * thread_count():
        return _gpu_with_room(gpu_bytes) or HOST
    return HOST
