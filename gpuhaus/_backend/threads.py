"""How many host threads to use, and a pool that survives fork and concurrent callers."""

import contextlib
import contextvars
import functools
import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar, cast

from gpuhaus._backend import limits
from gpuhaus._backend.interface import Item
from gpuhaus.errors import InputError

Result = TypeVar("Result")

_COUNTED = (range, list)

_requested: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)
# A list for each loop that a thread is inside. A failure or Ctrl-C stops the loops within its own,
# and reaches an outer loop only if no one catches it on the way.
_failures: contextvars.ContextVar[tuple[list[BaseException], ...]] = contextvars.ContextVar(
    "failures", default=()
)


@contextlib.contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Limit the CPU threads that gpuhaus uses, inside a ``with`` block.

    The limit overrides ``GPUHAUS_THREADS``, and holds only for calls from the calling thread.

    Parameters
    ----------
    count : int
        The most threads to use, at least 1. Fewer are used if the CPU affinity,
        ``SLURM_CPUS_PER_TASK`` or the cgroup's quota allows fewer.

    Yields
    ------
    None
        The limit holds until the block ends.

    Raises
    ------
    InputError
        If `count` is not a whole number of at least 1.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> with gh.use_threads(1):
    ...     gh.dissimilarity_map([[1, 0]], [[0, 1]])
    array([[1, 1]], dtype=uint8)
    """
    if not hasattr(count, "__index__") or count < 1:
        raise InputError(f"threads must be a whole number of at least 1, not {count!r}")
    token = _requested.set(operator.index(count))
    try:
        yield
    finally:
        _requested.reset(token)


def _count_in(variable: str) -> int | None:
    text = os.environ.get(variable, "").split(",")[0].strip()
    return int(text) if text.isdecimal() and int(text) else None


def requested_threads() -> int | None:
    """The count of the `use_threads` in force."""
    return _requested.get()


def thread_limits() -> dict[str, int]:
    """Every limit in force, by its source."""
    text = os.environ.get("GPUHAUS_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text)):
        raise InputError(f"GPUHAUS_THREADS must be a whole number of at least 1, not {text!r}")
    if requested := _requested.get():
        asked: dict[str, int | None] = {"request": requested}
    elif text:
        asked = {"GPUHAUS_THREADS": int(text)}
    else:  # Dask and joblib share out a node's cores among their workers this way
        asked = {"OMP_NUM_THREADS": _count_in("OMP_NUM_THREADS")}
    allowed = {
        "CPU affinity": limits.affinity_cores(),
        "SLURM_CPUS_PER_TASK": _count_in("SLURM_CPUS_PER_TASK"),
        "cgroup quota": limits.cgroup_cores(),
    }
    return {source: count for source, count in (asked | allowed).items() if count}


def thread_count() -> int:
    """The number of threads that a call may use, the caller's included."""
    return min(thread_limits().values())


class _Helpers:
    """Threads that take up offers of work when they are idle.

    An offer waits in a queue for as long as all are busy, which in a nested loop can be the whole
    job. So only a few may wait, and one that is withdrawn holds on to nothing.
    """

    def __init__(self, count: int) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._threads = ThreadPoolExecutor(count, thread_name_prefix="gpuhaus")
        self._places = threading.Semaphore(2 * count)

    def _take_up(self, offer: list[Callable[[], None]], finished: threading.Event) -> None:
        self._places.release()
        try:
            if work := _taken(offer):
                work()
        finally:
            finished.set()

    def offer(self, work: Callable[[], None]) -> Callable[[], object]:
        """Returns a function that withdraws the offer, or waits if a helper has taken it."""
        if not self._places.acquire(blocking=False):
            return lambda: None
        offer: list[Callable[[], None]] = [functools.partial(contextvars.copy_context().run, work)]
        finished = threading.Event()
        # No thread may start, or the interpreter may be ending. The offer can be queued even so.
        with contextlib.suppress(RuntimeError):
            self._threads.submit(self._take_up, offer, finished)
        return lambda: _taken(offer) or finished.wait()


def _taken(offer: list[Callable[[], None]]) -> Callable[[], None] | None:
    """Only one of the threads that race for it gets it."""
    try:
        return offer.pop()
    except IndexError:
        return None


_pool = functools.cache(_Helpers)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def for_each(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Do `work` on every item, on the calling thread and any idle helpers. Calls may nest."""
    if isinstance(items, _COUNTED) and len(items) == 1:  # waking a helper would cost more
        work(cast(Item, items[0]))
        return
    remaining = iter(items)
    turn = threading.Lock()
    failures: list[BaseException] = []
    nested = (*_failures.get(), failures)

    def drain() -> None:
        _failures.set(nested)
        try:
            while not any(nested):
                with turn:
                    taken = list(itertools.islice(remaining, 1))
                if not taken:
                    return
                work(taken[0])
        except BaseException as error:
            failures.append(error)

    helpers = thread_count() - 1
    endings = []
    try:
        # Once the main thread has ended, no pool can be made, and the caller does it all.
        with contextlib.suppress(RuntimeError):
            for _ in range(helpers):
                endings.append(_pool(helpers).offer(drain))
        contextvars.copy_context().run(drain)
        for end in endings:
            end()
    except KeyboardInterrupt as error:
        failures.append(error)
    for errors in filter(None, nested):
        raise errors[0]


def in_order(work: Callable[[Item], Result], items: Iterable[Item], most: int) -> Iterator[Result]:
    """Like `map`, with a few items for each thread worked on at a time, up to `most`."""
    remaining = iter(items)
    results = dict[int, Result]()

    def keep(place: int) -> None:
        results[place] = work(batch[place])

    while batch := list(itertools.islice(remaining, min(4 * thread_count(), most))):
        for_each(keep, range(len(batch)))
        yield from map(results.pop, range(len(batch)))
