"""The device that work runs on, and the setting that asks for one."""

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
from gpuhaus.errors import DeviceError, InputError

_CUDA = "gpuhaus._backend.cuda"

_requested: contextvars.ContextVar[str | None] = contextvars.ContextVar("device", default=None)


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


def named_gpu(name: str) -> "Device":
    """For host arrays, the working GPU that ``cuda`` or ``cuda:N`` means."""
    index = name.partition(":")[2]
    try:
        gpu = cuda_module("runtime").usable_device(int(index) if index else None)
    except DeviceError as error:
        raise DeviceError(f"device {name} cannot be used: {error}") from error
    return Device(gpu, serves_host=True)


def requested_device() -> str:
    """The setting in force for host arrays."""
    name = _requested.get() or os.environ.get("GPUHAUS_DEVICE") or "auto"
    return name if name in ("auto", "cpu") else _checked_name(name, "GPUHAUS_DEVICE")


@contextlib.contextmanager
def use_device(device: str) -> Iterator[None]:
    """Choose the device that computes on NumPy arrays, inside a ``with`` block.

    The choice overrides ``GPUHAUS_DEVICE``, and holds only for the calling thread. Arrays that are
    already on a GPU are always computed there.

    Parameters
    ----------
    device : {"auto", "cpu", "cuda", "cuda:N"}
        ``"auto"`` takes a usable GPU if the work is large enough to repay the transfer. ``"cuda"``
        is CuPy's current GPU, and ``"cuda:N"`` is GPU number N.

    Yields
    ------
    None
        The choice holds until the block ends.

    Raises
    ------
    InputError
        If the name is none of these.
    DeviceError
        If the named GPU cannot be used. The message says why.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> with gh.use_device("cpu"):
    ...     gh.Gallery(gh.synthetic.prints(2)).device
    'cpu'
    """
    if _checked_name(device, "device").startswith("cuda"):
        named_gpu(device)
    with asking_for(device):
        yield


@contextlib.contextmanager
def asking_for(device: str) -> Iterator[None]:
    """As `use_device`, for work that is sent to other machines: this one needs no GPU."""
    token = _requested.set(_checked_name(device, "device"))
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


def _gpu_of(value: Any) -> int | None:
    return getattr(value, "gpu", None) if namespace(value) is np else value.device.id


class Device(NamedTuple):
    """Where work runs. Inside ``with device:`` its GPU is current, as CuPy needs for any work."""

    gpu: int | None = None
    serves_host: bool = False  # it is a GPU, and the caller's arrays are on the host

    @staticmethod
    def of(*arrays: Any) -> "Device":
        """The one device that holds some arrays, or other things that have a `gpu`."""
        if "cupy" not in sys.modules:
            return HOST
        gpus = list(map(_gpu_of, arrays))
        if gpus.count(gpus[0]) < len(gpus):
            places = " and ".join(Device(gpu).title for gpu in gpus)
            raise InputError(
                f"the arrays are on different devices ({places}); "
                "move them with cupy.asarray or cupy.asnumpy"
            )
        return Device(gpus[0])

    @property
    def name(self) -> str:
        """As `use_device` spells it."""
        return "cpu" if self.gpu is None else f"cuda:{self.gpu}"

    @property
    def title(self) -> str:
        """For a message about memory."""
        return "the host" if self.gpu is None else self.name

    @property
    def home(self) -> "Device":
        """Where the caller's arrays are, and results go."""
        return HOST if self.serves_host else self

    @property
    def backend(self) -> Backend:
        return _loaded("gpuhaus._backend.cpu" if self.gpu is None else _CUDA)

    @property
    def xp(self) -> Any:
        """NumPy or CuPy."""
        return np if self.gpu is None else self.backend.xp

    def __enter__(self) -> "Device":
        if self.gpu is not None:
            cuda_module("runtime").enter(self.gpu)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self.gpu is not None:
            cuda_module("runtime").leave(self.gpu, error)

    def send(self, array: Array) -> Array:
        """An array from here or from the host, as the primitives need it."""
        if (xp := namespace(array)) is not np:
            return xp.ascontiguousarray(array)
        flags = array.flags
        if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        return array if self.gpu is None else self.xp.asarray(array)

    def bring(self, array: Array) -> Array:
        """A result as the caller's kind of array."""
        return array.get() if self.serves_host else array

    def asarray(self, array: Array) -> Array:
        """A host array on this device, whichever is current."""
        with self:
            return self.xp.asarray(array)

    def wait(self) -> None:
        """Let the current stream finish."""
        if self.gpu is not None:
            self.xp.cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        with self:
            return (
                limits.free_host_bytes() if self.gpu is None else cuda_module("memory").free_bytes()
            )


HOST = Device()


def has_started_cuda() -> bool:
    return getattr(sys.modules.get(f"{_CUDA}.runtime"), "started", False)
