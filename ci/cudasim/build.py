"""Turn a kernel's source into a shared library in which every memory access is checked."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent
_BUILD = tempfile.TemporaryDirectory(prefix="cudasim")

# The sanitizers' hooks are defined in runtime.cpp; their own libraries are not linked.
_KERNEL_FLAGS = (
    "-O1",
    "-gdwarf-4",
    "-w",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",
    "-fno-threadsafe-statics",
    "-fno-extern-tls-init",
    "-fsanitize=thread,alignment,bounds,shift-exponent",
    "-fsanitize=signed-integer-overflow,integer-divide-by-zero",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
)


def _gxx(*args: str | os.PathLike[str], source: str | None = None) -> None:
    command = ["g++", "-std=c++17", "-fPIC", "-U_FORTIFY_SOURCE", *args]
    subprocess.run(command, input=source, text=True, check=True)


@functools.cache
def _runtime() -> str:
    output = f"{_BUILD.name}/runtime.o"
    _gxx("-O2", "-fno-semantic-interposition", "-c", _HERE / "runtime.cpp", "-o", output)
    return output


def build(code: str, name: str, arch: int) -> ctypes.CDLL:
    """A library that exports one kernel as `sim_run`, and its types as `sim_parameters`."""
    code += f"\nSIM_EXPORT({name})\n"
    stem = f"{_BUILD.name}/{hashlib.sha256(f'{arch}{code}'.encode()).hexdigest()}"
    prelude = (f"-D__CUDA_ARCH__={arch}0", "-include", _HERE / "cuda.h")
    _gxx(*_KERNEL_FLAGS, *prelude, "-xc++", "-c", "-", "-o", f"{stem}.o", source=code)
    dynamic = set(re.findall(r"extern\s+__shared__[^;]*?(\w+)\s*\[\s*\]", code))
    aliases = (f"-Wl,--defsym={array}=sim_dynamic" for array in dynamic)
    _gxx("-shared", f"{stem}.o", _runtime(), "-Wl,-Bsymbolic,-z,defs", *aliases, "-o", f"{stem}.so")
    return ctypes.CDLL(f"{stem}.so")


def source_lines(library: ctypes.CDLL, address: str) -> str:
    """Where in the .cu files an address is, innermost first."""
    command = ["addr2line", "--basenames", "--inlines", "--exe", library._name, address]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return " <- ".join(re.findall(r"\S+:\d+", lines))
