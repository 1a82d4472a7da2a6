"""Files by which processes take turns, on any file system. A dead holder's claim is taken over.

A live holder can be taken for dead, so no result may depend on a claim alone.
"""

import contextlib
import functools
import hashlib
import itertools
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gpuhaus._core.progress import log

_SILENT_SECONDS = 60  # after which a claim's holder is taken for dead
_UNSIGNED_SECONDS = 2  # the same, where it died before it wrote its name
_BEAT_SECONDS = 10
_POLL_SECONDS = 0.1
_LONGEST_NAME = 60  # so that a claim's own name fits


@functools.cache
def _this_machine() -> str:
    """A name for this machine. Containers get their own, as they number processes apart."""
    numbering = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return hashlib.sha256(f"{socket.gethostname()} {numbering}".encode()).hexdigest()[:8]


def this_process() -> str:
    """This process's name, in the form that `is_running` takes."""
    return f"{_this_machine()}-{os.getpid()}"


def is_running(name: str) -> bool | None:
    """Whether a process is alive, or None if that is unknown, as on another machine."""
    machine, _, process = name.partition("-")
    if machine != _this_machine() or not process.isdecimal() or os.name != "posix":
        return None
    try:
        os.kill(int(process), 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return True


class _Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen = dict[str, tuple[int, float]]()

    def _is_abandoned(self, path: Path) -> bool:
        holder = path.read_text("utf-8", "replace")
        if is_running(holder) is False:
            return True
        # Timed by our own clock, since those of a cluster's nodes differ.
        beat = path.stat().st_mtime_ns
        now = time.monotonic()
        if self._seen.get(path.name, (None,))[0] != beat:
            self._seen[path.name] = beat, now
        return now - self._seen[path.name][1] > (_SILENT_SECONDS if holder else _UNSIGNED_SECONDS)

    @contextlib.contextmanager
    def holding(self, name: str) -> Iterator[bool]:
        """Try to hold a claim during the block. Gives False if another process has it."""
        path = self._folder / f".{name[-_LONGEST_NAME:]}.claim"
        released = threading.Event()
        with contextlib.suppress(FileNotFoundError):
            if self._is_abandoned(path):
                path.unlink()
        try:
            with path.open("x") as file:
                file.write(this_process())
        except FileExistsError:
            yield False
            return

        def beat() -> None:
            with contextlib.suppress(OSError):
                while not released.wait(_BEAT_SECONDS):
                    os.utime(path)

        try:
            threading.Thread(target=beat, daemon=True).start()
            yield True
        finally:
            released.set()
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait until no other process is making or changing a file, and keep others waiting."""
    claims = _Claims(path.parent)
    for attempt in itertools.count():
        with claims.holding(path.name) as is_held:
            if is_held:
                yield
                return
        if not attempt:
            log.info(f"waiting for another process that is writing {path}")
        time.sleep(_POLL_SECONDS)


def share_out(folder: Path, names: Iterable[str], do: Callable[[str], object]) -> None:
    """Call `do` on each name, at a time when no other process is. It must skip what is done."""
    claims = _Claims(folder)
    waiting = list(names)
    while waiting:
        names = waiting
        waiting = []
        for name in names:
            with claims.holding(name) as is_held:
                if is_held:
                    do(name)
                else:
                    waiting.append(name)
        if waiting:
            time.sleep(_POLL_SECONDS)
