"""A stand-in for `cupy.ndarray`: an allow-list over NumPy, never more permissive than CuPy."""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import cupy as real_cupy
import numpy as np

from cudasim import meter
from cudasim.devices import Device, current_id, start

POISON = 0xA5  # fills whatever a GPU would leave undefined

# Before adding a name, compare its behaviour with CuPy's source.
_KEYWORDS = {"axis", "copy", "dtype", "keepdims", "minlength", "mode", "order", "out"}
_PROPERTIES = {"T", "dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides"}
_VIEWS = {"ravel", "reshape", "swapaxes", "transpose", "view"}
_METHODS = {"all", "any", "argmax", "mean", "take", "astype", "copy", "fill", "max", "min", "sum"}
_METHODS |= {"argmin", "argsort", "cumsum", "sort", "tolist"}
_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
_OTHER_OPERATORS = "lt le gt ge eq ne neg abs invert bool int float getitem setitem"
# CuPy must read these results, or their sizes, on the host.
_READING = {"__bool__", "__float__", "__int__", "tolist"}
_SIZING = {"bincount", "flatnonzero", "label", "unique"}


class ndarray:
    """Deliberately no NumPy subclass, and without `__index__`."""

    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, host: np.ndarray, device: int | None = None) -> None:
        if not host.dtype.isnative:
            raise TypeError("a device array cannot be byte-swapped")
        self._host, self.device = host, Device(device)
        start(self.device.id)

    def __array__(self, *_args: Any, **_kwargs: Any) -> None:
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __len__(self) -> int:
        return len(self._host)

    @property
    def data(self) -> SimpleNamespace:
        return SimpleNamespace(ptr=self._host.ctypes.data)

    def __iter__(self) -> Iterator["ndarray"]:
        return (self[index] for index in range(len(self)))

    def get(self) -> np.ndarray:
        meter.count(waits=1)
        return self._host.copy()

    def item(self) -> Any:
        return self.get().item()

    def __getattr__(self, name: str) -> Any:
        real = getattr(real_cupy.ndarray, name)
        if name in _PROPERTIES:
            return _wrap(getattr(self._host, name), self.device.id)
        if name not in _VIEWS | _METHODS:
            raise AttributeError(f"ndarray.{name} is not on the simulator's allow-list")
        method = simulate(getattr(np.ndarray, name), real, may_view=name in _VIEWS)
        return lambda *args, **kwargs: method(self, *args, **kwargs)


def unwrap(value: Any, *, on_current_device: bool = True) -> Any:
    """The host data behind an argument."""
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (tuple, list):
        return type(value)(unwrap(each, on_current_device=on_current_device) for each in value)
    if not isinstance(value, ndarray):
        return value
    if on_current_device and value.device.id != current_id():
        raise ValueError(f"the array is on GPU {value.device.id}, but {current_id()} is current")
    return value._host


def _wrap(value: Any, device: int | None = None) -> Any:
    """NumPy's scalars become 0-d arrays, as CuPy's reductions give."""
    if type(value) is tuple:
        return tuple(_wrap(each, device) for each in value)
    return (
        ndarray(np.asarray(value), device) if isinstance(value, np.ndarray | np.generic) else value
    )


def _count(name: str, args: tuple[Any, ...], result: Any, may_view: bool) -> None:
    """Meter a call, from its host arguments and result."""
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    is_copy = isinstance(result, np.generic | np.ndarray) and not any(
        result is each or np.may_share_memory(result, each) for each in arrays
    )
    index = args[1] if "item" in name else ()
    index = index if isinstance(index, tuple) else (index,)
    index_arrays = [each for each in index if isinstance(each, np.ndarray)]
    if name in _READING | _SIZING or any(each.dtype == bool for each in index_arrays):
        meter.count(waits=1)
    if name in _READING or (name == "__getitem__" and not index_arrays):
        return
    if is_copy and result.size:
        meter.count(launches=1, allocations=1)
    elif not may_view and name not in ("ascontiguousarray", "astype", "broadcast_to"):
        meter.count(launches=1)


def simulate(
    function: Callable[..., Any], real: Any = None, *, lists: bool = True, may_view: bool = False
) -> Callable[..., Any]:
    """A NumPy function over stand-in arrays, limited to calls that fit `real`'s signature."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if unknown := kwargs.keys() - _KEYWORDS:
            raise TypeError(f"{unknown} is not on the simulator's allow-list")
        if real is not None:
            with contextlib.suppress(ValueError):  # Cython functions have no signature
                inspect.signature(real).bind(*args, **kwargs)
        if not lists and any(type(arg) in (list, tuple) for arg in args):
            raise TypeError("Unsupported type <class 'list'>")
        host_args = unwrap(args, on_current_device=not may_view)
        result = function(*host_args, **{name: unwrap(value) for name, value in kwargs.items()})
        _count(function.__name__, host_args, result, may_view)
        # Only a view can be made while another GPU is current.
        if may_view and args[0].device.id != current_id():
            if result.size and not np.may_share_memory(result, host_args[0]):
                unwrap(args[0])
            return _wrap(result, args[0].device.id)
        return _wrap(result)

    return call


def _add_operators() -> None:
    names = [f"{form}{name}" for name in _ARITHMETIC.split() for form in ("", "r", "i")]
    for name in (*names, *_OTHER_OPERATORS.split()):
        function = getattr(np.ndarray, f"__{name}__")
        operator = simulate(function, lists="item" in name, may_view=name == "getitem")
        setattr(ndarray, f"__{name}__", operator)


_add_operators()


def empty(shape: Any, dtype: Any = float) -> ndarray:
    """Poisoned, and aligned as CUDA's allocations are."""
    shape = shape if isinstance(shape, tuple) else (shape,)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    meter.count(allocations=1)
    room = np.full(size + 256, POISON, np.uint8)
    start = -room.ctypes.data % 256
    return ndarray(room[start : start + size].view(dtype).reshape(shape))


def asarray(values: Any, dtype: Any = None) -> ndarray:
    """Keeps Fortran order, as CuPy does."""
    if isinstance(values, ndarray):
        return values if dtype in (None, unwrap(values).dtype) else values.astype(dtype)
    meter.count(launches=1, allocations=1)
    host = np.array(values, dtype)
    return ndarray(host.astype(host.dtype.newbyteorder("="), copy=False))


def asnumpy(values: Any) -> np.ndarray:
    return values.get() if isinstance(values, ndarray) else np.asarray(values)
