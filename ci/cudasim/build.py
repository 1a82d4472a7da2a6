"""Turn a kernel's source into a shared library in which every memory access is checked."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

_HERE = Path(__file__).parent
_PRIVATE = tempfile.TemporaryDirectory(prefix="cudasim")
# Processes share their builds where this is set.
_BUILDS = Path(os.environ.get("CUDASIM_CACHE") or _PRIVATE.name).absolute()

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
def _folder() -> Path:
    """One for each state of the simulator's own sources."""
    sources = sorted(path for path in _HERE.iterdir() if path.is_file())
    folder = _BUILDS / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def made_once(key: object, suffix: str, make: Callable[[Path], object]) -> Path:
    """The file that `make` writes for a key. It appears whole, so processes may race for it."""
    path = _folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()}{suffix}"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=_folder()) as draft:
            make(Path(draft, path.name))
            Path(draft, path.name).replace(path)
    return path


def _runtime() -> Path:
    flags = "-O2", "-fno-semantic-interposition", "-c", _HERE / "runtime.cpp"
    return made_once("runtime", ".o", lambda path: _gxx(*flags, "-o", path))


def _prelude(flags: tuple[str, ...]) -> Path:
    """cuda.h, precompiled: reading its own includes would be most of a kernel's build."""
    header = _HERE / "cuda.h"
    built = made_once(
        flags, ".h.gch", lambda path: _gxx(*flags, "-xc++-header", header, "-o", path)
    )
    return built.with_suffix("")


def build(code: str, name: str, arch: int) -> ctypes.CDLL:
    """A library that exports one kernel as `sim_run`, and its types as `sim_parameters`."""
    code += f"\nSIM_EXPORT({name})\n"
    flags = (*_KERNEL_FLAGS, f"-D__CUDA_ARCH__={arch}0")

    def make(path: Path) -> None:
        unlinked = path.with_suffix(".o")
        _gxx(*flags, "-include", _prelude(flags), "-xc++", "-c", "-", "-o", unlinked, source=code)
        dynamic = set(re.findall(r"extern\s+__shared__[^;]*?(\w+)\s*\[\s*\]", code))
        aliases = (f"-Wl,--defsym={array}=sim_dynamic" for array in dynamic)
        _gxx("-shared", unlinked, _runtime(), "-Wl,-Bsymbolic,-z,defs", *aliases, "-o", path)

    return ctypes.CDLL(str(made_once((arch, code), ".so", make)))


def source_lines(library: ctypes.CDLL, address: str) -> str:
    """Where in the .cu files an address is, innermost first."""
    command = ["addr2line", "--basenames", "--inlines", "--exe", library._name, address]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return " <- ".join(re.findall(r"\S+:\d+", lines))
