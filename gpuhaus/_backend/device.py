"""The one place that picks a device for a call, and moves arrays there and back."""

import contextlib
import contextvars
import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._backend import limits
from gpuhaus._backend.interface import Array, Backend
from gpuhaus._backend.threads import thread_count
from gpuhaus.errors import DeviceError, InputError, TooLargeError

# What `auto` weighs against the CPU's time. Rounded from what one H100 machine gave.
_GPU_START_SECONDS = 2.0
_GPU_CALL_SECONDS = 1e-3
_TRANSFER_BYTES_PER_SECOND = 8e9

_ALWAYS_FITS_BYTES = 2**26
_ON_HOST = contextlib.nullcontext()
_CUDA = "gpuhaus._backend.cuda"

_requested: contextvars.ContextVar[str | None] = contextvars.ContextVar("device", default=None)


# Set for a short job in a process that will then end, which code of its own would never repay.
is_one_off = contextvars.ContextVar("one-off", default=False)


@functools.cache
def find_cupy_a_cache() -> None:
    """CuPy does not import unless it can make its cache, which a read-only home prevents."""
    folder = os.path.expanduser("~/.cupy/kernel_cache")  # noqa: PTH111
    is_open = "cupy" not in sys.modules and "CUPY_CACHE_DIR" not in os.environ
    if is_open and importlib.util.find_spec("cupy"):
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)  # noqa: PTH103
        if not os.access(folder, os.W_OK):
            import tempfile

            os.environ.update(
                CUPY_CACHE_DIR=tempfile.mkdtemp(prefix="gpuhaus-"), CUPY_CACHE_IN_MEMORY="1"
            )


@functools.cache
def _loaded(name: str) -> Any:
    return importlib.import_module(name)


@functools.cache
def cuda_module(name: str) -> Any:
    """One of the modules that talk to CUDA; raises `DeviceError` if CuPy is missing."""
    find_cupy_a_cache()
    try:
        return importlib.import_module(f"{_CUDA}.{name}")
    except (ImportError, OSError) as error:
        if getattr(error, "name", "") == "cupy":
            raise DeviceError(
                "CuPy is not installed; install gpuhaus with its cuda12 or cuda13 extra"
            ) from error
        raise DeviceError(f"CuPy does not load: {' '.join(str(error).split())}") from error


def usable_gpus() -> dict[int, str]:
    """Each GPU's description by its index; raises `DeviceError` with the reason if none works."""
    runtime = cuda_module("runtime")
    runtime.usable_device(None)
    return runtime.describe_devices()


def _checked_name(name: object, source: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name):
        raise InputError(f"{source} must be auto, cpu, cuda or cuda:N, not {name!r}")
    return name


def _named_gpu(name: str) -> int:
    index = name.partition(":")[2]
    try:
        return cuda_module("runtime").usable_device(int(index) if index else None)
    except DeviceError as error:
        raise DeviceError(f"device {name} cannot be used: {error}") from error


def requested_device() -> str:
    """The setting in force for host arrays."""
    name = _requested.get() or os.environ.get("GPUHAUS_DEVICE") or "auto"
    return name if name in ("auto", "cpu") else _checked_name(name, "GPUHAUS_DEVICE")


@contextlib.contextmanager
def use_device(device: str) -> Iterator[None]:
    """Say where NumPy arrays are computed in this block, in place of ``GPUHAUS_DEVICE``.

    Parameters
    ----------
    device : {"auto", "cpu", "cuda", "cuda:N"}
        ``auto`` takes a usable GPU when the work repays the transfer. CuPy arrays are always
        computed on their own GPU. The setting belongs to the calling thread.
    """
    if _checked_name(device, "device").startswith("cuda"):
        _named_gpu(device)
    token = _requested.set(device)
    try:
        yield
    finally:
        _requested.reset(token)


class _Namespaces(dict[type, Any]):
    """By an array's type. A small call asks a dozen times, so the answers are kept."""

    def __missing__(self, kind: type) -> Any:
        cupy = sys.modules.get("cupy")
        self[kind] = cupy if issubclass(kind, getattr(cupy, "ndarray", ())) else np
        return self[kind]


_namespaces = _Namespaces()


def namespace(array: object) -> Any:
    """The module that an array belongs to. Anything but a CuPy array belongs to NumPy."""
    return _namespaces[type(array)]


def to_host(array: Array) -> Array:
    """Any array as a NumPy array."""
    return np.asarray(array) if namespace(array) is np else array.get()


def gpu_of(*arrays: Array) -> int | None:
    """The GPU that holds all the arrays, or None for the host."""
    if "cupy" not in sys.modules:
        return None
    gpus = [None if namespace(array) is np else array.device.id for array in arrays]
    return common_gpu(*gpus)


def common_gpu(*gpus: int | None) -> int | None:
    """The one device that the arguments name."""
    if gpus.count(gpus[0]) < len(gpus):
        places = " and ".join("the host" if gpu is None else f"cuda:{gpu}" for gpu in gpus)
        raise InputError(
            f"the arrays are on different devices ({places}); "
            "move them with cupy.asarray or cupy.asnumpy"
        )
    return gpus[0]


def on_gpu(gpu: int | None) -> contextlib.AbstractContextManager[Any]:
    """Make a GPU current, as CuPy needs for any work on its arrays."""
    return _ON_HOST if gpu is None else cuda_module("runtime").current(gpu)


def own_stream(gpu: int | None) -> contextlib.AbstractContextManager[Any]:
    """Put this thread's work for a GPU on a stream of its own."""
    return _ON_HOST if gpu is None else cuda_module("runtime").own_stream(gpu)


def describe_bytes(size: float) -> str:
    """A size for a message."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{int(size < 1e7)}f} MB"


def _free_bytes(gpu: int | None) -> int:
    with on_gpu(gpu):
        return limits.free_host_bytes() if gpu is None else cuda_module("memory").free_bytes()


def require_memory(size: int, what: str, remedy: str, gpu: int | None = None) -> None:
    """Refuse at once what cannot fit on the host, or on a GPU."""
    if size > _ALWAYS_FITS_BYTES:
        free = _free_bytes(gpu)
        if size > free:
            raise TooLargeError(
                f"{what} would take {describe_bytes(size)}, and "
                f"{'the host' if gpu is None else f'cuda:{gpu}'} has "
                f"{describe_bytes(free)} free; {remedy}"
            )


class Placement(NamedTuple):
    """Where a call's arrays live (`home`) and where it is computed (`gpu`); None is the host."""

    home: int | None
    gpu: int | None

    @property
    def name(self) -> str:
        """Where the work runs, as `use_device` spells it."""
        return "cpu" if self.gpu is None else f"cuda:{self.gpu}"

    @property
    def backend(self) -> Backend:
        """The primitives, to be called inside `active()`."""
        return _loaded("gpuhaus._backend.cpu" if self.gpu is None else _CUDA)

    @property
    def home_xp(self) -> Any:
        """The module of the caller's arrays."""
        return np if self.home is None else self.backend.xp

    def active(self) -> contextlib.AbstractContextManager[Any]:
        """Make the computing device current."""
        return on_gpu(self.gpu)

    def send(self, array: Array) -> Array:
        """A caller's array as the primitives need it."""
        if self.home is not None:
            return namespace(array).ascontiguousarray(array)
        flags = array.flags
        if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return array if self.gpu is None else self.backend.xp.asarray(array)

    def bring(self, array: Array) -> Array:
        """A result as the caller's kind of array."""
        return array if self.home == self.gpu else array.get()


_CPU = Placement(None, None)


def place(home: int | None, *, cpu_seconds: float, moved_bytes: int, gpu_bytes: int) -> Placement:
    """Choose the device for a call whose arrays are on `home`.

    The keywords are rough: one CPU thread's time, and what a GPU would have to transfer and hold.
    """
    if home is not None:
        return Placement(home, home)
    name = requested_device()
    if name.startswith("cuda"):
        return Placement(None, _named_gpu(name))
    if name == "cpu" or cpu_seconds < _GPU_CALL_SECONDS:
        return _CPU
    gpu_seconds = _GPU_CALL_SECONDS + moved_bytes / _TRANSFER_BYTES_PER_SECOND
    if not getattr(sys.modules.get(f"{_CUDA}.runtime"), "started", False):
        gpu_seconds += _GPU_START_SECONDS
    if cpu_seconds > gpu_seconds * thread_count():
        with contextlib.suppress(DeviceError, MemoryError):
            gpu = _named_gpu("cuda")
            if gpu_bytes < _free_bytes(gpu):
                return Placement(None, gpu)
    return _CPU
