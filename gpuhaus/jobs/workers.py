"""Do a run's units of work: on this node's CPU or GPUs, or on a Dask cluster."""

import collections
import contextvars
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any, Generic, TypeAlias, TypeVar

from gpuhaus._backend.device import named_gpu, requested_device, usable_gpus, use_device
from gpuhaus._backend.threads import for_each, requested_threads, use_threads
from gpuhaus._core import Device, checks
from gpuhaus._core.progress import log
from gpuhaus.errors import DeviceError, InputError

Unit = TypeVar("Unit")
Work: TypeAlias = Callable[[Unit, Device, Callable[[], None]], object]


_STREAMS_PER_GPU = 4  # some read and write while the others compute
_LEAST_IN_FLIGHT = 64


def share_of(units: Sequence[Unit], shard: Any) -> Sequence[Unit]:
    """Every N-th unit from the I-th, for a shard (I, N); all for None."""
    if shard is None:
        return units
    if not isinstance(shard, Sequence) or len(shard) != 2:
        raise InputError(f"shard must be (index, count), not {shard!r}")
    count = checks.whole_number(shard[1], "the number of shards", 1)
    return units[checks.whole_number(shard[0], "a shard's index", 0, count - 1) :: count]


class _Stopped(Exception):
    pass


class _Queue(Generic[Unit]):
    """The units that are still to do, shared by threads."""

    def __init__(self, work: Work[Unit], units: Sequence[Unit]) -> None:
        self._work = work
        self.units = collections.deque(units)
        self.stop = threading.Event()

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise _Stopped

    def drain(self, device: Device) -> None:
        """Do units until none is left. One that fails is put back."""
        while not self.stop.is_set():
            try:
                unit = self.units.popleft()
            except IndexError:
                return
            try:
                self._work(unit, device, self._check_stop)
            except BaseException:
                self.units.appendleft(unit)
                raise


def on_this_node(
    work: Work[Unit], units: Sequence[Unit], device: Device, most_at_once: int
) -> None:
    """Call `work(unit, device, check_stop)`. Unless one GPU was named, all are used."""
    queue = _Queue(work, units)
    if device.gpu is None:
        for_each(queue.drain, [device] * most_at_once)
        return
    gpus = [device.gpu] if ":" in requested_device() else list(usable_gpus())
    # A GPU that fails leaves its units to the others, which may have finished by then.
    while queue.units:
        faults = _on_gpus(queue, gpus)
        gpus = [gpu for gpu in gpus if gpu not in faults]
        if queue.units and not gpus:
            raise next(iter(faults.values()))


def _on_gpus(queue: _Queue[Unit], gpus: list[int]) -> dict[int, Exception]:
    """Drain a queue, and return the faults of the GPUs that dropped out."""
    faults: dict[int, Exception] = {}

    def drain(gpu: int) -> None:
        try:
            device = named_gpu(f"cuda:{gpu}")
            with device, device.xp.cuda.Stream(non_blocking=True):
                queue.drain(device)
        except (DeviceError, MemoryError) as error:
            if faults.setdefault(gpu, error) is error and len(faults) < len(gpus):
                log.info(f"going on without cuda:{gpu}: {error}")

    streams = gpus * _STREAMS_PER_GPU
    with ThreadPoolExecutor(len(streams)) as pool:
        try:
            futures = [pool.submit(contextvars.copy_context().run, drain, gpu) for gpu in streams]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            queue.stop.set()
            raise
    return faults


def connect(address: str) -> Any:
    """A client of a Dask scheduler that is already running."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install gpuhaus with its dask extra") from None
    try:
        return Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address} is not a scheduler's address: {error}") from error


def _task(device: str, threads: int, work: Callable[..., Any], *args: Any) -> Any:
    with use_device(device), use_threads(threads):
        return work(*args)


def on_cluster(
    client: Any, work: Callable[..., Any], arguments: Iterator[tuple[Any, ...]]
) -> Iterator[Any]:
    """The results of `work(*each)` as they finish. A unit may run twice if its worker dies."""
    from distributed import KilledWorker, as_completed

    settings = requested_device(), requested_threads() or 1  # Dask gives each task one core
    finished = as_completed(loop=client.loop)
    flying = set[Any]()
    try:
        for done in itertools.count():
            if done % _LEAST_IN_FLIGHT == 0:  # a cluster may grow
                window = max(_LEAST_IN_FLIGHT, 3 * sum(client.nthreads().values()))
            for each in itertools.islice(arguments, max(window - len(flying), 0)):
                flying.add(future := client.submit(_task, *settings, work, *each, pure=False))
                finished.add(future)
            if not flying:
                return
            flying.remove(future := next(finished))
            yield future.result()
            future.release()
    except (KilledWorker, CancelledError) as error:
        raise OSError(f"the Dask cluster lost a task; what is done is kept. {error}") from error
    finally:
        for future in flying:
            future.release()
