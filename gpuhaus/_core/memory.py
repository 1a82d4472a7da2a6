"""Refuse at once what cannot fit."""

from gpuhaus._backend.device import HOST, Device
from gpuhaus.errors import TooLargeError

_ALWAYS_FITS_BYTES = 2**26


def describe_bytes(size: float) -> str:
    """A size for a message."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{int(size < 1e7)}f} MB"


def require_memory(size: int, what: str, remedy: str, *devices: Device) -> None:
    """Raise `TooLargeError` unless each device, or by default the host, has `size` bytes free."""
    if size <= _ALWAYS_FITS_BYTES:
        return
    for device in dict.fromkeys(devices or [HOST]):
        if size > (free := device.free_bytes()):
            raise TooLargeError(
                f"{what} would take {describe_bytes(size)}, and {device.title} has "
                f"{describe_bytes(free)} free; {remedy}"
            )
