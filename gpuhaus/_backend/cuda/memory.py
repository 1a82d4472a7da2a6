"""Where GPU memory comes from: CuPy's pool, unless a call has another library's arrays."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, Protocol

import cupy


class Pool(Protocol):
    """The part of `cupy.cuda.MemoryPool` that gpuhaus uses."""

    def malloc(self, size: int) -> Any: ...

    def free_bytes(self) -> int: ...

    def free_all_blocks(self) -> None: ...


_chosen: contextvars.ContextVar[Pool | None] = contextvars.ContextVar("pool", default=None)


def _pool() -> Pool:
    return _chosen.get() or cupy.get_default_memory_pool()


@contextlib.contextmanager
def taken_from(pool: Pool) -> Iterator[None]:
    """A context in which this thread's arrays are allocated from a pool."""
    token = _chosen.set(pool)
    try:
        with cupy.cuda.using_allocator(pool.malloc):
            yield
    finally:
        _chosen.reset(token)


def free_bytes() -> int:
    """What can still be allocated on the current GPU."""
    return cupy.cuda.runtime.memGetInfo()[0] + _pool().free_bytes()


def release() -> None:
    """Give the driver what the pool holds unused, for kernels' code and local memory."""
    _pool().free_all_blocks()


def is_exhausted(error: RuntimeError) -> bool:
    """Whether CUDA ran out of memory. Thrust's errors have only this text to tell them by."""
    names = "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation"
    return any(name in str(error) for name in names)
