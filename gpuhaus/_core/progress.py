"""How a long job says how far it has got, and what it has decided."""

import logging
import threading
from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[int, int], object]
Advance: TypeAlias = Callable[[int], object]  # such as `Counter.add`

log = logging.getLogger("gpuhaus")


def ignore(_amount: int) -> None:
    """For work that no one counts."""


class Counter:
    """Adds up work from any thread, and calls `progress(done, total)` from one at a time."""

    def __init__(self, progress: Progress | None, total: int, done: int = 0) -> None:
        self._progress = progress
        self._total = total
        self._done = done
        self._lock = threading.Lock()

    def add(self, amount: int) -> None:
        if self._progress is not None:
            with self._lock:
                self._done += amount
                self._progress(self._done, self._total)
