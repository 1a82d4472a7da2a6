"""A run's masks in its store: prepared once, and checked against the inputs on every resume."""

import hashlib
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core.bits import Bits
from gpuhaus._core.names import Numbers
from gpuhaus._core.progress import Advance, ignore, log
from gpuhaus.errors import InputError
from gpuhaus.io.preparing import Preprocessing, SizesDiffer, left_out, prepare
from gpuhaus.io.sources import Pictures, Source
from gpuhaus.jobs import claims
from gpuhaus.jobs.plan import Side
from gpuhaus.jobs.store import Store


class State(IntEnum):
    """The first byte of an image's row."""

    USABLE = 1
    BLANK = 2
    SKIPPED = 3


def _stamp(path: Path) -> list[int]:
    """A file's or a folder's size, and a number that any change to it changes."""
    try:
        stats = [
            each.stat()
            for each in (filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path])
        ]
    except OSError:  # it is named when it is read
        stats = []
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
    advance: Advance = ignore,
) -> tuple[np.ndarray, list[str]]:
    """Images as the store keeps them, and a line for people on each that is left out."""
    bits, faults = prepare(source, indices, preprocessing, skip_bad=skip_bad, advance=advance)
    states = np.where(bits.blank(), State.BLANK, State.USABLE).astype(np.uint8)
    states[[indices.index(index) for index in faults]] = State.SKIPPED
    return np.concatenate([states[:, None], bits.rows], axis=1), left_out(
        source, indices, bits, faults
    )


def _digest(rows: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"\1" + hashlib.sha256(rows.data).digest()[:15], np.uint8)[None]


def write_chunk(store: Store, side: Side, chunk: int, rows: np.ndarray) -> None:
    """Its digest outlives damage to it, so that masks made again can be shown to be the same."""
    known = store.read(f"{side.name}_digests", chunk)
    if known is not None and not np.array_equal(known, _digest(rows)):
        first, last = (names_in(store, side)[side.in_chunk(chunk)[end]] for end in (0, -1))
        raise InputError(f"a picture from {first} to {last} has changed since {store.path} read it")
    store.write(f"{side.name}_digests", chunk, values=_digest(rows))
    store.write(side.name, chunk, values=rows)


def check_inputs(store: Store, side: Side, source: Source, preprocessing: Preprocessing) -> None:
    """Refuse changed inputs. A file whose size or times differ is told by its mask."""
    held, found = store.note(f"{side.name}_inputs"), fingerprint(source)
    if held["shape"] != found["shape"]:
        was, now = (
            f"a stack of {tuple(each['shape'])}" if each["shape"] else "pictures"
            for each in (held, found)
        )
        raise InputError(f"the inputs of {store.path} have changed: it has {was}, not {now}")
    check_names(held["names"] or [], found["names"] or [], store.path)

    # A chunk that passes leaves a mark named for its stamps, so that no one reads it again.
    doubts: dict[str, tuple[int, list[range]]] = {}
    for chunk in range(side.chunks):
        images, stamps = side.in_chunk(chunk), found["stamps"]
        if found["names"]:
            suspects = [range(i, i + 1) for i in images if stamps[i] != held["stamps"][i]]
            stamps = stamps[images.start : images.stop]
        else:
            suspects = [images] * (not stamps or stamps != held["stamps"])
        if suspects:
            doubts[
                f"{side.name}.{chunk}.{hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]}"
            ] = chunk, suspects

    def check(mark: str) -> None:
        chunk, suspects = doubts[mark]
        if (
            not (store.scratch / mark).exists()
            and (rows := store.read(side.name, chunk)) is not None
        ):
            first = side.in_chunk(chunk).start
            for_each(
                lambda part: _compare(
                    store, source, part, preprocessing, rows[part.start - first : part.stop - first]
                ),
                suspects,
            )
            if found["stamps"]:
                (store.scratch / mark).touch()

    if doubts:
        claims.share_out(store.scratch, doubts, check)


def _compare(
    store: Store, source: Source, part: range, preprocessing: Preprocessing, held: np.ndarray
) -> None:
    try:
        unlike = (rows_of(source, part, preprocessing, skip_bad=True)[0] != held).any(axis=1)
    except SizesDiffer:
        unlike = np.ones(len(part), bool)
    for place in np.flatnonzero(unlike).tolist():
        if held[place, 0] != State.SKIPPED:
            raise InputError(
                f"{source.describe(part[place])} has changed since {store.path} was started"
            )
        log.info(f"{source.describe(part[place])} was skipped, and stays out of this run")


def read_block(
    store: Store, side: Side, block: int, shape: tuple[int, ...]
) -> tuple[Bits, np.ndarray]:
    """A block's images, and whether each is left out."""
    wanted = side.chunks_of(block)
    chunks = [rows for chunk in wanted if (rows := store.read(side.name, chunk)) is not None]
    if len(chunks) < len(wanted):
        raise OSError(f"some of the masks in {store.path} are damaged; run the command again")
    rows = np.concatenate(chunks)
    return Bits(rows[:, 1:], shape), rows[:, 0] != State.USABLE
