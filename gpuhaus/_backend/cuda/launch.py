"""Load the kernels, and launch them with arguments that CuPy would pass unchecked."""

import functools
import re
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from gpuhaus._backend.cuda import memory
from gpuhaus._backend.interface import Array

# Without fused multiply-adds, floats round as they do on the CPU.
OPTIONS = ("--std=c++17", "--fmad=false")
THREADS = 256

_PACKAGE = Path(__file__).parents[2]
# Inside the package once installed; beside it in a checkout.
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"


@functools.cache
def source(file: str) -> str:
    """A kernel file with its headers inlined, since CuPy's cache does not see included files."""
    lines = [f'#line 1 "{file}"']
    for number, line in enumerate((KERNELS / file).read_text("utf-8").splitlines(), 1):
        included = re.fullmatch(r'#include "(.+)"', line)
        lines += [source(included[1]), f'#line {number + 1} "{file}"'] if included else [line]
    return "\n".join(lines) + "\n"


@functools.cache
def _kernel(file: str, name: str, _device: int) -> Any:
    templates = [name] if "<" in name else None
    module = cupy.RawModule(code=source(file), options=OPTIONS, name_expressions=templates)
    return module.get_function(name)


def c_type(dtype: np.dtype) -> str:
    """The name that common.cuh gives a dtype. Bools are bytes, which may hold any value."""
    return f"{'u' if dtype.kind == 'b' else dtype.kind}{8 * dtype.itemsize}"


def template(name: str, *arguments: object) -> str:
    """The name of a template's instance."""
    spelled = (str(each).lower() if isinstance(each, bool) else str(each) for each in arguments)
    return f"{name}<{', '.join(spelled)}>"


def is_aligned(array: Array, row_bytes: int) -> bool:
    """Whether every row can be read 16 bytes at a time."""
    return row_bytes % 16 == 0 and array.data.ptr % 16 == 0


def launch(
    file: str,
    name: str,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    *args: Any,
    shared_bytes: int = 0,
) -> None:
    """Run a kernel on the current GPU and stream. Python ints go as `int`, np.int64 as `i64`."""
    values = list(args)
    for place, arg in enumerate(args):
        kind = type(arg)
        if kind is int or kind is bool:
            values[place] = np.int32(arg)
        elif kind is cupy.ndarray and not arg.flags.c_contiguous:
            raise AssertionError(f"{name} was given a strided array, whose strides it cannot see")
    device = cupy.cuda.runtime.getDevice()
    try:
        _kernel(file, name, device)(grid, block, values, shared_mem=shared_bytes)
    except RuntimeError as error:
        if not memory.is_exhausted(error):
            raise
        memory.release()
        _kernel(file, name, device)(grid, block, values, shared_mem=shared_bytes)


def launch_each(file: str, name: str, count: int, *args: Any) -> None:
    """Run a kernel with at least `count` threads in a line."""
    launch(file, name, (-(-count // THREADS),), (THREADS,), *args)
