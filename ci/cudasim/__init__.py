"""A CUDA simulator, so that the real kernels and launch code are tested without a GPU.

NVRTC decides what compiles. g++ then compiles the same source, each CUDA thread runs as a fiber,
and every load and store is checked. A stand-in `cupy` refuses what CuPy refuses.
docs/architecture.md lists what it catches and what it cannot see.
"""

import contextlib
import importlib.util
import shutil
import sys
from collections.abc import Iterator
from types import ModuleType

_simulated_modules: dict[str, ModuleType] = {}


def why_unavailable() -> str:
    """What this machine lacks for the simulator, or nothing."""
    if sys.platform != "linux":
        return "the simulator needs Linux"
    if not shutil.which("g++"):
        return "the simulator needs g++"
    if not importlib.util.find_spec("cupy"):
        return "the simulator needs CuPy and NVRTC, from the test extra"
    return ""


def _take_cuda_modules() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.startswith("gpuhaus._backend.cuda")]
    return {name: sys.modules.pop(name) for name in ("cupy", "cupyx.scipy.ndimage", *names)}


def _put_cuda_modules(modules: dict[str, ModuleType]) -> None:
    from gpuhaus._backend import device

    device._loaded.cache_clear()
    device.cuda_module.cache_clear()
    sys.modules.update(modules)
    if backend := modules.get("gpuhaus._backend.cuda"):
        sys.modules["gpuhaus._backend"].__dict__["cuda"] = backend


@contextlib.contextmanager
def installed() -> Iterator[ModuleType]:
    """Make `import cupy` give the stand-in, to a separate copy of gpuhaus's CUDA backend."""
    from cudasim import devices, standin

    real_modules = _take_cuda_modules()
    _put_cuda_modules(
        _simulated_modules | {"cupy": standin, "cupyx.scipy.ndimage": standin.ndimage}
    )
    try:
        devices.reset()
        runtime = importlib.import_module("gpuhaus._backend.cuda.runtime")
        vars(runtime)["_is_started"] = devices.contexts.__contains__  # it asks the driver itself
        yield standin
    finally:
        _simulated_modules.update(_take_cuda_modules())
        _put_cuda_modules(real_modules)
