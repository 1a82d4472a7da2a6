"""Files by which processes avoid doing the same preparation. A wrong guess only costs time."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_SILENT_SECONDS = 60  # after which a claim's holder is taken for dead
_UNSIGNED_SECONDS = 2  # the same, where it died before it wrote its name
_BEAT_SECONDS = 10
_POLL_SECONDS = 0.1


class _Claims:
    def __init__(self, folder: Path) -> None:
        self._folder, self._seen = folder, dict[str, tuple[int, float]]()

    def _is_abandoned(self, path: Path) -> bool:
        host, _, process = path.read_text("utf-8", "replace").partition(" ")
        if host == socket.gethostname() and process.isdecimal() and os.name == "posix":
            try:
                os.kill(int(process), 0)
            except OSError as error:
                if isinstance(error, ProcessLookupError):
                    return True
        # Timed by our own clock, since those of a cluster's nodes differ.
        beat, now = path.stat().st_mtime_ns, time.monotonic()
        if self._seen.get(path.name, (None,))[0] != beat:
            self._seen[path.name] = beat, now
        return now - self._seen[path.name][1] > (_SILENT_SECONDS if host else _UNSIGNED_SECONDS)

    @contextlib.contextmanager
    def holding(self, name: str) -> Iterator[bool]:
        """False if another process has the claim."""
        path, released = self._folder / f".{name}.claim", threading.Event()
        with contextlib.suppress(FileNotFoundError):
            if self._is_abandoned(path):
                path.unlink()
        try:
            with path.open("x") as file:
                file.write(f"{socket.gethostname()} {os.getpid()}")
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


def share_out(folder: Path, names: Iterable[str], do: Callable[[str], object]) -> None:
    """Call `do` on each name, at a time when no other process is. It must skip what is done."""
    claims, waiting = _Claims(folder), list(names)
    while waiting:
        names, waiting = waiting, []
        for name in names:
            with claims.holding(name) as is_held:
                if is_held:
                    do(name)
                else:
                    waiting.append(name)
        if waiting:
            time.sleep(_POLL_SECONDS)
