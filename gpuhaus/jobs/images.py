"""A run's masks in its store, which are prepared once."""

import hashlib
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._core.bits import Bits
from gpuhaus._core.names import Numbers
from gpuhaus._core.progress import Advance, ignore
from gpuhaus.errors import InputError
from gpuhaus.io.preparing import Preprocessing, left_out, prepare
from gpuhaus.io.sources import Source
from gpuhaus.jobs.plan import Side
from gpuhaus.jobs.store import Store


class State(IntEnum):
    """The first byte of an image's row."""

    USABLE = 1
    BLANK = 2
    SKIPPED = 3


class Rows(NamedTuple):
    """Images as the store keeps them."""

    rows: np.ndarray
    faults: dict[int, str]  # why each that was skipped could not be read
    lines: list[str]  # a message for each that is left out


def names_in(store: Store, side: Side) -> Any:
    return store.note(f"{side.name}_inputs")["names"] or Numbers(side.count)


def rows_of(
    source: Source, indices: range, preprocessing: Preprocessing, advance: Advance = ignore
) -> Rows:
    """Read some images, skipping those that cannot be read."""
    bits, faults = prepare(source, indices, preprocessing, skip_bad=True, advance=advance)
    states = np.where(bits.blank(), State.BLANK, State.USABLE).astype(np.uint8)
    states[[indices.index(index) for index in faults]] = State.SKIPPED
    rows = np.concatenate([states[:, None], bits.rows], axis=1)
    return Rows(rows, faults, left_out(source, indices, bits, faults))


def _digest(rows: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"\1" + hashlib.sha256(rows.data).digest()[:15], np.uint8)[None]


def write_chunk(store: Store, side: Side, chunk: int, rows: np.ndarray) -> None:
    """Store some masks. Their digest is kept apart, to check masks that are made after damage."""
    known = store.read(f"{side.name}_digests", chunk)
    if known is not None and not np.array_equal(known, _digest(rows)):
        first, last = (names_in(store, side)[side.in_chunk(chunk)[end]] for end in (0, -1))
        raise InputError(f"a picture from {first} to {last} has changed since {store.path} read it")
    store.write(f"{side.name}_digests", chunk, values=_digest(rows))
    store.write(side.name, chunk, values=rows)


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
