"""What every function shares: checks, axes, foreign arrays, progress and the choice of device."""

from gpuhaus._backend.device import HOST, Device, namespace, to_host
from gpuhaus._backend.interface import Array
from gpuhaus._core.dlpack import accepts_dlpack
from gpuhaus._core.memory import require_memory

__all__ = ["HOST", "Array", "Device", "accepts_dlpack", "namespace", "require_memory", "to_host"]
