"""PyTorch, JAX and other DLPack arrays: in without a copy, and back as the caller's type."""

import contextlib
import contextvars
import functools
import importlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from gpuhaus._backend.device import cuda_module, namespace
from gpuhaus.errors import InputError

Target = TypeVar("Target", bound=Callable[..., Any])

_HOST_DEVICES = 1, 3  # DLPack's codes for plain and pinned host memory
_CUDA_DEVICES = 2, 13  # and for plain and managed GPU memory
_SIGNED = {"uint16": "int32", "uint32": "int64"}
_PLAIN = frozenset({np.ndarray, int, float, str, bool, type(None)})

# So that a public function which calls another gets a NumPy or CuPy array back.
_is_inside = contextvars.ContextVar("accepts_dlpack", default=False)
_owner = contextvars.ContextVar("owner", default="")  # the library that results will go to


def results_are_32_bit() -> bool:
    """Whether the caller's library will narrow this call's 64-bit results, as JAX does."""
    return _owner.get().startswith("jax") and not sys.modules["jax"].config.jax_enable_x64


def _is_foreign(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, namespace(value).ndarray)


def _first_foreign(values: Any) -> Any:
    for value in values:
        if type(value) in _PLAIN or namespace(value) is not np:
            continue
        if isinstance(value, list | tuple):  # in a long list, only the first entry is looked at
            if (found := _first_foreign(value[:2])) is not None:
                return found
        elif _is_foreign(value):
            return value
    return None


def _is_torch(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


class _Caller:
    """The library and device of a caller's array."""

    def __init__(self, array: Any) -> None:
        self._is_torch = _is_torch(array)
        owner = "torch" if self._is_torch else type(array).__module__.partition(".")[0]
        if hasattr(array, "__array_namespace__"):
            owner = array.__array_namespace__().__name__
        self._owner = owner  # a name, so that an object which remembers its caller can be pickled
        with _naming_faults(array):
            kind, index = array.__dlpack_device__()
        self._gpu = int(index) if kind in _CUDA_DEVICES else None

    def on_its_stream(self) -> contextlib.AbstractContextManager[Any]:
        if self._gpu is None:
            return contextlib.nullcontext()
        if self._is_torch:
            return cuda_module("guests").with_torch(importlib.import_module("torch"), self._gpu)
        return cuda_module("guests").with_other(self._gpu)

    def to_caller(self, value: Any) -> Any:
        """A result, with its arrays as the caller's type."""
        if isinstance(value, dict):
            return {key: self.to_caller(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            parts = list(map(self.to_caller, value))
            result = type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
            if hasattr(value, "__dict__"):  # what it has besides its fields
                vars(result).update(vars(value))
            return result
        xp = namespace(value)
        adopt = getattr(importlib.import_module(self._owner), "from_dlpack", None)
        if not isinstance(value, xp.ndarray | np.generic) or adopt is None:
            return value
        if xp is np and self._gpu is not None:  # such as a grid that is always on the host
            return value
        array = xp.asarray(value)
        if self._is_torch:  # which can do little with wider unsigned types
            array = array.astype(_SIGNED.get(array.dtype.name, array.dtype), copy=False)
        elif xp is not np:
            array = cuda_module("guests").apart(array)
        is_shared = xp is np and not array.flags.writeable
        result = adopt(
            array if array.flags.c_contiguous and not is_shared else array.copy(order="C")
        )
        # `record_stream` does nothing to a tensor that PyTorch did not allocate as such.
        return result.clone() if self._is_torch and self._gpu is not None else result


@contextlib.contextmanager
def _naming_faults(array: Any) -> Iterator[None]:
    try:
        yield
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        what = f"{type(array).__name__} of {getattr(array, 'dtype', 'unknown type')}"
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"cannot read a {what} through DLPack ({cause}); pass a dense, "
            "concrete array of bools, integers or IEEE floats, on the CPU or one CUDA device"
        ) from error


def from_caller(value: Any) -> Any:
    """An argument, with its foreign arrays seen as NumPy or CuPy arrays."""
    if type(value) in (list, tuple) and _first_foreign(value[:2]) is not None:
        return type(value)(map(from_caller, value))
    if not _is_foreign(value):
        return value
    with _naming_faults(value):
        array = value.detach().resolve_neg() if _is_torch(value) else value
        kind, index = array.__dlpack_device__()
        if kind in _HOST_DEVICES:
            return np.from_dlpack(array)
        if kind not in _CUDA_DEVICES:
            raise BufferError("it is on another kind of device")
    guests = cuda_module("guests")
    # PyTorch exports only from its own current device.
    exporting = sys.modules["torch"].cuda.device if _is_torch(value) else contextlib.nullcontext
    with exporting(index), _naming_faults(value):
        return guests.from_dlpack(array)


def _option(value: Any) -> Any:
    """As `from_caller`, with 0-d arrays as the numbers that they hold."""
    if type(value) in (list, tuple):
        return type(value)(map(_option, value)) if _first_foreign(value[:2]) is not None else value
    array = from_caller(value)
    return array.item() if array is not value and not array.ndim else array


def _caller_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Caller | None:
    """Whose arrays the results must be, or None for NumPy's and CuPy's.

    A positional array decides first, then an object that was made from one, then a keyword.
    """
    if (array := _first_foreign(args)) is None:
        if any(hasattr(each, "__dlpack__") for each in args) or _is_inside.get():
            return None
        for each in args[:2]:
            if getattr(each, "_caller", None):
                return each._caller
        array = _first_foreign(kwargs.values())
    return None if array is None else _Caller(array)


def untraced(function: Target) -> Target:
    """Keep `torch.compile` out of a function: it cannot follow Numba, and it rewrites NumPy."""
    hidden = None

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal hidden
        if hidden is None:
            if "torch._dynamo" not in sys.modules:
                return function(*args, **kwargs)
            hidden = sys.modules["torch"].compiler.disable(function)
        return hidden(*args, **kwargs)

    return cast(Target, wrapper)


def _wrapped(function: Any, is_method: bool) -> Any:
    def call(caller: _Caller, work: Callable[[], Any]) -> Any:
        token = _is_inside.set(True)
        owner = _owner.set(caller._owner)
        try:
            with caller.on_its_stream():
                return caller.to_caller(work())
        finally:
            _is_inside.reset(token)
            _owner.reset(owner)

    def each_of(caller: _Caller, results: Iterator[Any]) -> Iterator[Any]:
        while found := call(caller, lambda: list(itertools.islice(results, 1))):
            yield found[0]

    def in_kind(*args: Any, **kwargs: Any) -> Any:
        if _PLAIN.issuperset(map(type, (*args, *kwargs.values()))):
            return function(*args, **kwargs)
        caller = _caller_of(args, kwargs)
        if is_method and function.__name__ == "__init__":
            args[0]._caller = caller
        if caller is None and (not kwargs or _first_foreign(kwargs.values()) is None):
            return function(*args, **kwargs)

        def work() -> Any:
            return function(
                *map(from_caller, args), **{name: _option(each) for name, each in kwargs.items()}
            )

        if caller is None:
            return work()
        result = call(caller, work)
        if hasattr(result, "_caller"):
            result._caller = caller
        return each_of(caller, result) if inspect.isgenerator(result) else result

    return functools.wraps(function)(untraced(in_kind))


def accepts_dlpack(target: Target) -> Target:
    """Let a public function, or a class's constructor and public methods, take foreign arrays."""
    if not isinstance(target, type):
        return cast(Target, _wrapped(target, is_method=False))
    for name, member in list(vars(target).items()):
        if inspect.isfunction(member) and (name == "__init__" or name[0] != "_"):
            setattr(target, name, _wrapped(member, is_method=True))
    return cast(Target, target)
