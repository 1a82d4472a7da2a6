"""How far a run has got, and how fast it goes."""

import contextlib
import secrets
import threading
import time
from typing import NamedTuple

from gpuhaus._core.progress import Counter, Progress
from gpuhaus.io import output
from gpuhaus.jobs.store import Store

_RECENT_SECONDS = 600


class Status(NamedTuple):
    """How far a store's job has got. Work is counted in pairs, or for a `CaseRun` in cases.

    Attributes
    ----------
    done, total : int
        The work that is done, and all of it.
    tiles_left : int
        How many units of work are still to do.
    rate : float or None
        The work that all workers together did in a second, over the last ten minutes of work.
        None if none was recorded.
    idle_seconds : float or None
        The time since a tile was last finished, or None if none was.
    verified : bool
        Whether the results' checksums were tested.
    """

    done: int
    total: int
    tiles_left: int
    rate: float | None
    idle_seconds: float | None
    verified: bool

    @property
    def finished(self) -> bool:
        """Whether no tile is left to do."""
        return not self.tiles_left

    @property
    def seconds_left(self) -> float | None:
        """The time that the rest will take at the present rate, or None if that is unknown."""
        return (self.total - self.done) / self.rate if self.rate else None


class Journal:
    """One process's record of when it finished work, which only the rate depends on."""

    def __init__(self, store: Store, total: int, done: int, progress: Progress | None) -> None:
        self._path = store.path / "journal" / secrets.token_hex(8)
        self._last = time.time()
        self._lock = threading.Lock()
        self._counter = Counter(progress, total, done)
        if done < total:
            self._counter.add(0)

    def add(self, amount: int) -> None:
        with self._lock, output.naming_write_faults(self._path.parents[1]):
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("a") as file:
                now = time.time()
                file.write(f"{self._last:.3f} {now:.3f} {amount} .\n")
            self._last = now
        self._counter.add(amount)


def status_of(store: Store, total: int, left: list[int], verified: bool) -> Status:
    """`left` has the size of each unit that is not done."""
    spans = []
    for path in (store.path / "journal").glob("*"):
        for line in path.read_text("ascii", "replace").splitlines():
            with contextlib.suppress(ValueError):  # a line that was cut short
                began, ended, amount, _ = line.split()
                spans.append((float(began), float(ended), int(amount)))
    last = max((end for _, end, _ in spans), default=None)
    busy = 0.0
    work = 0
    reached = 0.0
    recent = [span for span in spans if span[1] > (last or 0) - _RECENT_SECONDS]
    for start, end, size in sorted(recent):
        busy += max(end - max(start, reached), 0)  # workers' spans overlap, and count once
        work += size
        reached = max(reached, end)
    idle = None if last is None else max(time.time() - last, 0)
    rate = work / busy if busy else None
    return Status(total - sum(left), total, len(left), rate, idle, verified)
