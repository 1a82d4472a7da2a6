"""Work on another library's GPU arrays, without competing for its memory."""

import contextlib
import functools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import cupy

from gpuhaus._backend.cuda import memory
from gpuhaus._backend.device import Device
from gpuhaus._backend.interface import Array


class _TorchPool:
    """PyTorch's caching allocator, on one GPU and its current stream."""

    def __init__(self, torch: Any, index: int) -> None:
        self._torch = torch
        self._index = index

    def malloc(self, size: int) -> Any:
        owner = self._torch.empty(size, dtype=self._torch.uint8, device=self._index)
        block = cupy.cuda.UnownedMemory(owner.data_ptr(), size, owner, self._index)
        return cupy.cuda.MemoryPointer(block, 0)

    def free_bytes(self) -> int:
        cuda = self._torch.cuda
        return cuda.memory_reserved(self._index) - cuda.memory_allocated(self._index)

    def free_all_blocks(self) -> None:
        self._torch.cuda.empty_cache()


@contextlib.contextmanager
def with_torch(torch: Any, index: int) -> Iterator[None]:
    """Work on PyTorch's current stream, in PyTorch's memory."""
    with torch.cuda.device(index), Device(index), memory.taken_from(_TorchPool(torch, index)):
        pointer = torch.cuda.current_stream(index).cuda_stream
        stream = SimpleNamespace(__cuda_stream__=lambda: (0, pointer))
        with cupy.cuda.Stream.from_external(stream) if pointer else cupy.cuda.Stream.null:
            yield


@functools.cache  # a pool that is dropped while one of its arrays lives leaks that array's block
def _passing_pool() -> memory.Pool:
    return cupy.cuda.MemoryPool()


@contextlib.contextmanager
def with_other(index: int) -> Iterator[None]:
    """For a library that shares neither stream nor allocator: finish, and give the memory back."""
    with Device(index), memory.taken_from(_passing_pool()):
        try:
            yield
        finally:
            cupy.cuda.get_current_stream().synchronize()
            memory.release()


def apart(array: Array) -> Array:
    """A C-ordered copy in memory of its own, which goes back to the driver when it is dropped.

    It is aligned as XLA demands, and freeing it waits for whoever still reads it.
    """
    with cupy.cuda.using_allocator(None):
        try:
            return array.copy(order="C")
        except RuntimeError as error:
            if not memory.is_exhausted(error):
                raise
            memory.release()  # the call's working memory, which only the pool itself would free
            return array.copy(order="C")


def from_dlpack(array: Any) -> Array:
    """Another library's GPU array, once the current stream has waited for its producer."""
    with Device(int(array.__dlpack_device__()[1])):
        return cupy.from_dlpack(array)
