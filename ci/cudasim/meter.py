"""Count what a call would cost on a GPU besides the kernels' own time."""

import contextlib
import dataclasses
from collections.abc import Iterator


@dataclasses.dataclass
class Cost:
    """A CuPy call or a copy to the GPU counts as one launch, though a sort takes several."""

    launches: int = 0
    allocations: int = 0
    waits: int = 0  # of the host, for the GPU


_running: list[Cost] = []


def count(*, launches: int = 0, allocations: int = 0, waits: int = 0) -> None:
    for cost in _running:
        cost.launches += launches
        cost.allocations += allocations
        cost.waits += waits


@contextlib.contextmanager
def metered() -> Iterator[Cost]:
    """The cost of a block, on all threads."""
    _running.append(Cost())
    try:
        yield _running[-1]
    finally:
        _running.pop()
