"""Tell the user that code is being compiled, which explains a wait, and shorten that wait."""

import contextlib
import logging
import subprocess
import sys
from collections.abc import Callable, Iterator

from gpuhaus._backend.threads import thread_count

has_compiled = False

_at_first_miss: list[Callable[[], None]] = []


def announce(*, is_kept: bool) -> None:
    """Note that a loop is not in the cache. Only a process's first is logged."""
    global has_compiled
    if has_compiled:
        return
    has_compiled = True
    log = logging.getLogger("gpuhaus")
    if not is_kept:
        log.info("compiling; set GPUHAUS_CACHE to a writable folder to keep the result")
        return
    log.info("compiling for this processor, which takes some seconds the first time only")
    for start in _at_first_miss:
        start()


@contextlib.contextmanager
def ahead(stage: str) -> Iterator[list[subprocess.Popen[bytes]]]:
    """If this block has to compile, let a spare core compile one of `cpu.rehearsal`'s stages.

    Numba compiles one loop at a time in a process, so that takes another process. It only fills
    the cache: whatever it has not finished in time is compiled here as usual.
    """
    started: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if thread_count() > 1:
            command = [sys.executable, "-P", "-m", "gpuhaus._backend.cpu.rehearsal", stage]
            nowhere = subprocess.DEVNULL
            with contextlib.suppress(OSError):  # such as a limit on processes
                process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                started.append(process)

    _at_first_miss.append(start)
    try:
        yield started
    finally:
        _at_first_miss.remove(start)
        for process in started:
            process.kill()
            process.wait()
