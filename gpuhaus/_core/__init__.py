"""What every function shares: checks, axes, foreign arrays, progress and the choice of device."""

from gpuhaus._backend.device import HOST, Device, namespace, to_host
from gpuhaus._backend.interface import Array
from gpuhaus._core.arrays import AnyArray, ArrayLike, ArrayT, ScoreT
from gpuhaus._core.dlpack import accepts_dlpack
from gpuhaus._core.memory import require_memory

__all__ = [
    "HOST",
    "AnyArray",
    "Array",
    "ArrayLike",
    "ArrayT",
    "Device",
    "ScoreT",
    "accepts_dlpack",
    "namespace",
    "require_memory",
    "to_host",
]
