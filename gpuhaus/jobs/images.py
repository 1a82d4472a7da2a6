"""A run's masks in its store: prepared once, and checked against the inputs on every resume."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._bits import Bits
from gpuhaus.errors import InputError
from gpuhaus.io.pictures import naming_faults
from gpuhaus.io.preparing import Preprocessing, SizesDiffer, prepare
from gpuhaus.io.sources import Numbers, Pictures, Source
from gpuhaus.jobs.plan import Side
from gpuhaus.jobs.store import Store

_SILENT_SECONDS = 60  # after which a claim's holder is taken for dead
_POLL_SECONDS = 0.1


class State(IntEnum):
    """The first byte of an image's row."""

    USABLE = 1
    BLANK = 2
    SKIPPED = 3


def _stamp(path: Path) -> list[int]:
    """A file's or a folder's size, and a number that any change to it changes."""
    with naming_faults(path):
        stats = [
            each.stat()
            for each in (filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path])
        ]
    return [sum(s.st_size for s in stats), sum(s.st_mtime_ns + s.st_ctime_ns for s in stats)]


def fingerprint(source: Source) -> dict[str, Any]:
    """Names and stamps: one for each picture, or one for a whole stack."""
    if not isinstance(source, Pictures):
        return {
            "names": None,
            "shape": list(source.shape),
            "stamps": list(map(_stamp, source.files)),
        }
    stamps = {path: _stamp(path) for path in dict.fromkeys(page.path for page in source.pages)}
    return {
        "names": source.names,
        "shape": None,
        "stamps": [stamps[page.path] for page in source.pages],
    }


def names_in(store: Store, side: Side) -> Any:
    return store.note(f"{side.name}_inputs")["names"] or Numbers(side.count)


def check_names(held: list[str], found: list[str], path: Path) -> None:
    """Refuse a list of inputs that has changed."""
    for change, names in (("gone", set(held) - set(found)), ("new", set(found) - set(held))):
        if names:
            more = f", and so are {len(names) - 1:,} more" * (len(names) > 1)
            raise InputError(f"the inputs of {path} have changed: {min(names)} is {change}{more}")
    if held != found:
        raise InputError(f"the inputs of {path} have changed: they are in another order")


def rows_of(
    source: Source,
    indices: range,
    preprocessing: Preprocessing,
    skip_bad: bool,
    advance: Callable[[int], object] = lambda _: None,
) -> tuple[np.ndarray, list[str]]:
    """Images as the store keeps them, and why any could not be read."""
    bits, faults = prepare(source, indices, preprocessing, skip_bad=skip_bad, advance=advance)
    states = np.where(bits.blank(), State.BLANK, State.USABLE).astype(np.uint8)
    states[[indices.index(index) for index in faults]] = State.SKIPPED
    return np.concatenate([states[:, None], bits.rows], axis=1), list(faults.values())


def check_inputs(
    store: Store, side: Side, source: Source, preprocessing: Preprocessing, has_results: bool
) -> None:
    """Refuse changed inputs. A file that was only copied or touched is told by its mask."""
    held, found = store.note(f"{side.name}_inputs"), fingerprint(source)
    if held["shape"] != found["shape"]:
        was, now = (
            f"a stack of {tuple(each['shape'])}" if each["shape"] else "pictures"
            for each in (held, found)
        )
        raise InputError(f"the inputs of {store.path} have changed: it has {was}, not {now}")
    check_names(held["names"] or [], found["names"] or [], store.path)

    def changed(index: int) -> InputError:
        return InputError(f"{source.describe(index)} has changed since {store.path} was started")

    def check(chunk: int) -> None:
        images = side.in_chunk(chunk)
        suspects = [images] * (not found["stamps"] or found["stamps"] != held["stamps"])
        if found["names"]:
            suspects = [range(i, i + 1) for i in images if found["stamps"][i] != held["stamps"][i]]
        rows = store.read(side.name, chunk) if suspects else None
        for part in suspects:
            if found["names"] and found["stamps"][part[0]][0] != held["stamps"][part[0]][0]:
                raise changed(part[0])
            if rows is None and has_results:
                raise InputError(
                    f"{store.path} has lost the mask of {source.describe(part[0])}, "
                    "which may have changed since"
                )
            if rows is not None:
                try:
                    now, _ = rows_of(source, part, preprocessing, skip_bad=True)
                except SizesDiffer:
                    raise changed(part[0]) from None
                if (
                    unlike := (
                        now != rows[part.start - images.start : part.stop - images.start]
                    ).any(axis=1)
                ).any():
                    raise changed(part[unlike.argmax()])

    for_each(check, range(side.chunks))


def read_block(
    store: Store, side: Side, block: int, shape: tuple[int, ...]
) -> tuple[Bits, np.ndarray]:
    """A block's usable images, and their places in it."""
    wanted = side.chunks_of(block)
    chunks = [rows for chunk in wanted if (rows := store.read(side.name, chunk)) is not None]
    if len(chunks) < len(wanted):
        raise OSError(f"some of the masks in {store.path} are damaged; run the command again")
    rows = np.concatenate(chunks)
    usable = np.flatnonzero(rows[:, 0] == State.USABLE)
    return Bits(rows[usable, 1:], shape), usable


class Claims:
    """Files by which shards avoid preparing the same chunk. A wrong guess only costs time."""

    def __init__(self, store: Store) -> None:
        self._folder, self._seen = store.path / "claims", dict[str, tuple[int, float]]()

    def _is_abandoned(self, path: Path) -> bool:
        host, _, process = path.read_text().partition(" ")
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
        return now - self._seen[path.name][1] > (_SILENT_SECONDS if host else _SILENT_SECONDS / 30)

    @contextlib.contextmanager
    def holding(self, name: str) -> Iterator[Callable[[], None] | None]:
        """A heartbeat to call while working, or None if another process has the claim."""
        path = self._folder / name
        self._folder.mkdir(exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            if self._is_abandoned(path):
                path.unlink()
        try:
            with path.open("x") as file:
                file.write(f"{socket.gethostname()} {os.getpid()}")
        except FileExistsError:
            yield None
            return
        try:
            yield path.touch
        finally:
            path.unlink(missing_ok=True)

    def share_out(
        self, work: dict[str, Callable[[Callable[[], None]], None]], is_done: Callable[[str], bool]
    ) -> None:
        """Do each piece of work that no one else does, and wait for the rest."""
        while work:
            waiting = {}
            for name, do in work.items():
                with self.holding(name) as heartbeat:
                    if heartbeat is None:
                        waiting[name] = do
                    elif not is_done(name):
                        do(heartbeat)
            if work := waiting:
                time.sleep(_POLL_SECONDS)
