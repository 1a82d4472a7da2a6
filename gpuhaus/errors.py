"""The errors that gpuhaus raises on purpose."""


class InputError(ValueError):
    """An argument, array or file cannot be used. The message names the cause."""


class TooLargeError(InputError, MemoryError):
    """A result would not fit in memory. Raised before any work is done."""


class DeviceError(RuntimeError):
    """A GPU was asked for and cannot be used. The message says what is missing."""


class UnfinishedError(InputError):
    """A store lacks some results, or they are damaged. Run its job again to complete it."""
