"""Compile exactly as `cupy.RawModule` would, for any architecture and with no GPU.

This patches CuPy's private functions, which is why the test extra pins its version.
"""

import io
import os
import re
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

from cupy._core.core import compile_with_cache
from cupy.cuda import compiler


class Usage(NamedTuple):
    """What ptxas reports for one kernel."""

    symbol: str
    registers: int
    shared_bytes: int
    stack_bytes: int
    spilled_bytes: int


class Compiled(NamedTuple):
    cubin: bytes
    kernels: dict[str, Usage]  # by the name that `get_function` takes


def _usage(report: str) -> Usage:
    def number(pattern: str) -> int:
        return int(found[1]) if (found := re.search(pattern, report)) else 0

    return Usage(
        symbol=report.split("'")[1],
        registers=number(r"Used (\d+) registers"),
        shared_bytes=number(r"(\d+) bytes smem"),
        stack_bytes=number(r"(\d+) bytes stack frame"),
        spilled_bytes=number(r"(\d+) bytes spill stores") + number(r"(\d+) bytes spill loads"),
    )


def compile_for(arch: int, code: str, options: tuple[str, ...], names: tuple[str, ...]) -> Compiled:
    """Compile a module with its `extern "C"` kernels and the named template instances."""
    module, log, compile_module = mock.Mock(), io.StringIO(), compiler._compile_module_with_cache

    def compile_and_drop(*args: Any, **kwargs: Any) -> None:
        compile_module(*args, **kwargs)  # its Cython caller would refuse the mock that it returns

    with (
        mock.patch.dict(os.environ, CUPY_CACHE_IN_MEMORY="1"),  # a cache hit has no ptxas log
        mock.patch.multiple(
            compiler,
            function=SimpleNamespace(Module=lambda: module),
            _get_arch_for_options_for_nvrtc=lambda _: (f"-arch=sm_{arch}", "cubin"),
            _compile_module_with_cache=compile_and_drop,
        ),
    ):
        compile_with_cache(
            code,
            (*options, "--ptxas-options=-v"),
            arch=str(arch),
            prepend_cupy_headers=False,
            name_expressions=names or None,
            log_stream=log,
        )
    usages = map(_usage, log.getvalue().split("Compiling entry function")[1:])
    by_symbol = {usage.symbol: usage for usage in usages}
    kernels = {name: usage for name, usage in by_symbol.items() if not name.startswith("_Z")}
    for name in names:
        kernels[name] = by_symbol[module._set_mapping.call_args.args[0][name]]
    # CuPy drops the last byte, a NUL, without which cuobjdump rejects the file.
    return Compiled(module.load.call_args.args[0] + b"\0", kernels)
