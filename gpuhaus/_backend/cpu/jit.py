"""Compile Numba loops on first use, through a disk cache that many processes can share.

Numba's own cache numbers a function's signatures in one index file, and processes that race on it
can load each other's code. Here each folder holds one signature of one function, for one source,
processor and toolchain. Whichever process writes it, it is the same code, put in place by an
atomic rename. So no lock is needed, which matters on cluster file systems that have none.
"""

import functools
import gc
import hashlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import caching, codegen
from numba.core.runtime import rtsys

from gpuhaus._backend import compiling
from gpuhaus._backend.cpu.compiler import Helper, LeanCompiler

TARGET_FEATURES: str = (
    codegen.get_host_cpu_features()
    if numba.config.CPU_FEATURES is None
    else numba.config.CPU_FEATURES
)
TARGET_CPU: str = numba.config.CPU_NAME or llvm.get_host_cpu_name()

# Loops allocate nothing, so Numba's reference counting (_nrt) is off: it would cost in slices.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_jit = numba.njit(pipeline_class=LeanCompiler, **_OPTIONS)

# A child forked during a compilation would inherit Numba's lock held, so fork waits for it.
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def helper(function: Callable[..., Any]) -> Any:
    """Decorate a function that only kernels call."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "nopython": True}
    return Helper(function, targetoptions=options, pipeline_class=LeanCompiler)


def simplified_helper(function: Callable[..., Any]) -> Any:
    """A `helper` that is optimised by itself first. That compiles slowly, but can run faster."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def _numba_type(value: Any) -> Any:
    kind = numba.typeof(value)
    # Numba passes a writable array for a read-only one, so inputs need only one compilation.
    return kind.copy(readonly=True) if isinstance(value, np.ndarray) else kind


class Kernel:
    """A loop called from Python, compiled once for each combination of its arrays' dtypes.

    Arguments named `out`, `out_...` or `scratch...` are written; other arrays are read-only.
    A closure must be given a `variant` that tells it from its siblings.
    """

    def __init__(self, function: Any, variant: str = "") -> None:
        self._function = function
        self._name = f"{function.__name__}_{variant}" if variant else function.__name__
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *args: Any) -> Any:
        key = tuple([arg.dtype for arg in args if type(arg) is np.ndarray])
        if (compiled := self._compiled.get(key)) is None:
            with _compiling:
                if (compiled := self._compiled.get(key)) is None:
                    compiled = self._compiled[key] = self._compile(args)
        return compiled(*args)

    def _compile(self, args: tuple[Any, ...]) -> Any:
        source = self._function
        signature = tuple(
            numba.typeof(arg) if name.startswith(("out", "scratch")) else _numba_type(arg)
            for name, arg in zip(source.__code__.co_varnames, args, strict=False)
        )
        # The name reaches the machine code's symbols, which must differ between variants.
        function = FunctionType(source.__code__, source.__globals__, closure=source.__closure__)
        function.__name__ = function.__qualname__ = self._name
        folder = _cache_folder(f"{self._name}-{_digest(repr(signature))}")
        if folder is None:
            compiling.announce(is_kept=False)
        else:
            try:
                dispatcher = _jit(function)
                dispatcher._cache = _OneEntryCache(function, folder)
                return _compiled_for(dispatcher, signature)
            except Exception:  # A full disk or a damaged entry. A real fault recurs below.
                shutil.rmtree(folder, ignore_errors=True)
        return _compiled_for(_jit(function), signature)


def _compiled_for(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    was_collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and nearly all stay alive until it ends
    try:
        dispatcher.compile(signature)
    finally:
        if was_collecting:
            gc.enable()
    dispatcher.disable_compile()  # so that other argument types are an error, not a second entry
    return dispatcher


class _OneEntryCache(caching.FunctionCache):
    """Numba's cache, in a folder whose name identifies its one entry completely."""

    def __init__(self, function: Any, folder: Path) -> None:
        previous = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = previous

    def _index_key(self, *_: Any) -> str:
        return "only"  # Numba's key for a closure over helpers differs in every process

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes half a second. Finished
        # code needs only its runtime, and the compiler does those imports when it is called.
        rtsys.initialize(context)
        if (compiled := self._load_overload(signature, context)) is None:
            compiling.announce(is_kept=True)
        return compiled


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def _build_digest() -> str:
    here = Path(__file__).parent
    paths = [*sorted(here.glob("*.py")), here.parent / "interface.py"]
    toolchain = [sys.version, numba.__version__, np.__version__, TARGET_CPU, TARGET_FEATURES]
    return _digest(repr([toolchain, *(path.read_bytes() for path in paths)]))


def cache_root() -> Path:
    """Where compiled loops are kept."""
    if chosen := os.environ.get("GPUHAUS_CACHE"):
        return Path(chosen).absolute()
    # os.path's expanduser, unlike pathlib's, does not raise for a user with no home.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gpuhaus")  # noqa: PTH111


def _cache_folder(name: str) -> Path | None:
    folder = cache_root() / _build_digest() / name
    if not folder.is_absolute():
        return None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
