"""Stand-ins for `cupy.RawModule` and `cupy.RawKernel`, which check what CuPy does not."""

import ctypes
import dataclasses
import functools
import json
import math
import threading
from pathlib import Path
from typing import Any

import numpy as np

from cudasim import build, meter, nvrtc
from cudasim.arrays import POISON, ndarray, unwrap

_running = threading.Lock()  # a library has one set of fibers


class KernelFault(AssertionError):
    """The launch would fail or misbehave on a GPU."""


@dataclasses.dataclass
class Settings:
    arch: int = 90
    # Blocks and threads run in this order. A race on global memory shows as a difference.
    reverse: bool = False


settings = Settings()


@functools.cache
def _load(
    code: str, options: tuple[str, ...], templates: tuple[str, ...], name: str, arch: int
) -> tuple[ctypes.CDLL, nvrtc.Usage]:
    def measure(path: Path) -> None:
        path.write_text(json.dumps(nvrtc.compile_for(arch, code, options, templates).kernels))

    usages = build.made_once((arch, code, options, templates), ".json", measure)
    usage = nvrtc.Usage(*json.loads(usages.read_text())[name])
    library = build.build(code, name, arch)
    library.sim_parameters.restype = library.sim_launch.restype = ctypes.c_char_p
    return library, usage


class RawModule:
    def __init__(
        self, *, code: str, options: tuple[str, ...] = (), name_expressions: list[str] | None = None
    ) -> None:
        if type(options) is not tuple:
            raise TypeError("options must be a tuple")
        if "--fmad=false" not in options:
            raise KernelFault(
                "without --fmad=false a GPU fuses a * b + c, and the simulator does not"
            )
        self._source = code, options, tuple(name_expressions or ())

    def get_function(self, name: str) -> "RawKernel":
        with _running:
            return RawKernel(*_load(*self._source, name, settings.arch))


class RawKernel:
    def __init__(self, library: ctypes.CDLL, usage: nvrtc.Usage) -> None:
        self._library, self._usage = library, usage
        self._parameters = library.sim_parameters().decode().split()
        self.max_dynamic_shared_size_bytes = 48 * 1024 - usage.shared_bytes

    def __call__(
        self, grid: tuple[int, ...], block: tuple[int, ...], args: Any, *, shared_mem: int = 0
    ) -> None:
        grid, block = (grid + (1, 1))[:3], (block + (1, 1))[:3]  # noqa: RUF005  (refuses lists, as CuPy does)
        self._check_limits(grid, block, shared_mem)
        if len(args) != len(self._parameters):
            raise KernelFault(f"{len(args)} arguments for {len(self._parameters)} parameters")
        values = [
            _value(*each) for each in zip(range(len(args)), self._parameters, args, strict=True)
        ]
        meter.count(launches=1)
        arrays = [unwrap(arg) for arg in args if isinstance(arg, ndarray)]
        spans = [number for array in arrays for number in (array.ctypes.data, array.nbytes)]
        with _running:
            error = self._library.sim_launch(
                self._library.sim_run,
                (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values)),
                (ctypes.c_uint * 6)(*grid, *block),
                ctypes.c_size_t(shared_mem),
                (ctypes.c_size_t * len(spans))(*spans),
                len(arrays),
                settings.reverse,
                POISON,
            )
        if error:
            address, fault = error.decode().split(" ", 1)
            raise KernelFault(f"{fault} at {build.source_lines(self._library, address)}")

    def _check_limits(self, grid: tuple[int, ...], block: tuple[int, ...], shared: int) -> None:
        threads, usage = math.prod(block), self._usage
        registers = math.ceil(usage.registers / 8) * 8 * math.ceil(threads / 32) * 32
        most_shared = min(self.max_dynamic_shared_size_bytes, 227 * 1024 - usage.shared_bytes)
        faults = {
            "empty launch (CuPy would run one block)": min(grid + block) < 1,
            "block too large": threads > 1024 or block[2] > 64,
            "grid too large": grid[0] >= 2**31 or max(grid[1:]) > 65535,
            "too many registers": registers > 65536,
            "too much shared memory": shared > most_shared,
        }
        for fault, found in faults.items():
            if found:
                raise KernelFault(fault)


def _value(position: int, parameter: str, arg: Any) -> np.ndarray:
    """The bytes to pass. `parameter` is a NumPy type code, after a * for a pointer."""
    if not parameter.startswith("*"):
        if not np.isscalar(arg) or np.asarray(arg).dtype != np.dtype(parameter):
            raise KernelFault(f"argument {position} must be {np.dtype(parameter)}, not {arg!r}")
        return np.array(arg)
    if arg is None:
        return np.array(0, np.uintp)
    if isinstance(arg, ndarray) and arg.flags.c_contiguous:
        code = arg.dtype.str[1:]
        if parameter[1:] in ("V", code, code.replace("b", "u")):
            return np.array(arg.data.ptr, np.uintp)
    raise KernelFault(f"argument {position} must be a contiguous device array of {parameter[1:]}")
