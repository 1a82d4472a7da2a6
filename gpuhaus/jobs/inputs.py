"""Hold an all-pairs store to the inputs that it was made for.

A picture is the store's own if its stamp is the same, or else its bytes, or else its stored mask.
"""

import functools
import hashlib
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._backend.threads import for_each, in_order
from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import claims
from gpuhaus.io.preparing import Preprocessing, SizesDiffer
from gpuhaus.io.sources import Pictures, Source
from gpuhaus.jobs import identity, images
from gpuhaus.jobs.plan import Side
from gpuhaus.jobs.store import Store

_DIGITS = 16  # of a digest
_AT_ONCE = 256
_PIXELS_HASHED_AT_ONCE = 2**22


def fingerprint(source: Source) -> dict[str, Any]:
    """Names and stamps: one for each picture, or one for a whole stack."""
    if not isinstance(source, Pictures):
        stamps = list(map(identity.stamp, source.files))
        return {"names": None, "shape": list(source.shape), "stamps": stamps}
    stamp = functools.cache(identity.stamp)
    stamps = [stamp(page.path) for page in source.pages]
    return {"names": source.names, "shape": None, "stamps": stamps}


def _is_same(found: list[int], held: list[int]) -> bool:
    return found[: len(held)] == held  # format 1 has no inode


@functools.lru_cache(_AT_ONCE)
def _digest_at(path: Path, _stamp: tuple[int, ...]) -> str:
    """Kept, since all the pages of a file ask for it."""
    return identity.file_digest(path)[:_DIGITS]


def _file_digest(path: Path) -> str:
    return _digest_at(path, tuple(identity.stamp(path)))


def _values_digest(source: Any, indices: range) -> str:
    digest = hashlib.sha256()
    step = max(1, _PIXELS_HASHED_AT_ONCE // math.prod(source.shape[1:]))
    for first in range(0, len(indices), step):
        part = source.part(indices[first : first + step])
        for values in part if isinstance(part, list) else [part]:
            digest.update(np.ascontiguousarray(values).view(np.uint8).data)
    return digest.hexdigest()[:_DIGITS]


def digests(source: Source, side: Side) -> list[str]:
    """One for each picture's file, or for the values of each chunk of a stack."""
    if isinstance(source, Pictures):
        paths = dict.fromkeys(page.path for page in source.pages)
        found = dict(zip(paths, in_order(_file_digest, paths, _AT_ONCE), strict=True))
        return [found[page.path] for page in source.pages]
    parts = map(side.in_chunk, range(side.chunks))
    return list(in_order(functools.partial(_values_digest, source), parts, _AT_ONCE))


class Chunk(NamedTuple):
    """What some images were when the store was made. It is small enough to send to a worker."""

    side: Side
    number: int
    stamps: list[list[int]]
    digests: list[str]  # none in format 1

    def _bad_mark(self, store: Store, place: int) -> Path:
        index = self.side.in_chunk(self.number)[place]
        return store.scratch / f"{self.side.name}.{index}.unreadable"

    def note_unreadable(self, store: Store, place: int) -> None:
        """Let a picture be replaced."""
        self._bad_mark(store, place).touch()

    def unlike(self, source: Source, indices: range) -> list[range]:
        """The places in the chunk whose bytes are not known to be the same."""
        if not isinstance(source, Pictures):
            is_same = self.digests and self.digests == [_values_digest(source, indices)]
            return [] if is_same else [range(len(indices))]

        def differs(place: int) -> bool:
            path = source.pages[indices[place]].path
            if _is_same(identity.stamp(path), self.stamps[place]):
                return False
            return not self.digests or _file_digest(path) != self.digests[place]

        found = in_order(differs, range(len(indices)), _AT_ONCE)
        return [range(place, place + 1) for place, each in enumerate(found) if each]

    def require_own(self, store: Store, source: Source, indices: range) -> None:
        """Refuse changed images that have never been masks. `write_chunk` checks the others."""
        if not self.digests or store.has(f"{self.side.name}_digests", self.number, verify=True):
            return
        for places in self.unlike(source, indices):
            if any(self._bad_mark(store, place).exists() for place in places):
                continue
            if isinstance(source, Pictures):
                raise identity.changed(source.describe(indices[places.start]), store.path)
            what = f"an image from {indices[0]} to {indices[-1]} of {source.title}"
            raise identity.changed(what, store.path)


class Inputs:
    """One collection, as its store knows it and as it is now."""

    def __init__(self, store: Store, side: Side, source: Source) -> None:
        self.side = side
        self.source = source
        self._store = store
        self._held = store.note(f"{side.name}_inputs")

    def _of_chunk(self, values: list[Any], number: int) -> list[Any]:
        indices = self.side.in_chunk(number)
        return values[indices.start : indices.stop] if self._held["names"] else values

    def chunk(self, number: int) -> Chunk:
        known = self._held.get("digests", [])
        own = self._of_chunk(known, number) if self._held["names"] else known[number : number + 1]
        return Chunk(self.side, number, self._of_chunk(self._held["stamps"], number), own)

    def check(self, preprocessing: Preprocessing) -> None:
        """Refuse inputs that have changed."""
        store = self._store
        held = self._held
        found = fingerprint(self.source)
        if held["shape"] != found["shape"]:
            was, now = (
                f"a stack of {tuple(each['shape'])}" if each["shape"] else "pictures"
                for each in (held, found)
            )
            raise InputError(f"the inputs of {store.path} have changed: it has {was}, not {now}")
        identity.check_names(held["names"] or [], found["names"] or [], store.path)

        # A chunk that passes leaves a mark named for its stamps, so that no one reads it again.
        doubts = {}
        for number in range(self.side.chunks):
            stamps, own = (self._of_chunk(each["stamps"], number) for each in (found, held))
            if not stamps or len(stamps) != len(own) or not all(map(_is_same, stamps, own)):
                digest = hashlib.sha256(repr(stamps).encode()).hexdigest()[:_DIGITS]
                doubts[f"{self.side.name}.{number}.{digest}"] = number

        def check(mark: str) -> None:
            if not (store.scratch / mark).exists():
                is_settled = self._check_chunk(self.chunk(doubts[mark]), preprocessing)
                if is_settled and found["stamps"]:
                    (store.scratch / mark).touch()

        if doubts:
            claims.share_out(store.scratch, doubts, check)

    def _check_chunk(self, chunk: Chunk, preprocessing: Preprocessing) -> bool:
        """False if it must be checked again, once its masks are stored."""
        indices = self.side.in_chunk(chunk.number)
        if not (suspects := chunk.unlike(self.source, indices)):
            return True
        if (rows := self._store.read(self.side.name, chunk.number)) is None:
            chunk.require_own(self._store, self.source, indices)
            return False

        def compare(places: range) -> None:
            part = slice(places.start, places.stop)
            self._compare(indices[part], preprocessing, rows[part])

        for_each(compare, suspects)
        return True

    def _compare(self, part: range, preprocessing: Preprocessing, held: np.ndarray) -> None:
        try:
            unlike = (images.rows_of(self.source, part, preprocessing).rows != held).any(axis=1)
        except SizesDiffer:
            unlike = np.ones(len(part), bool)
        for place in np.flatnonzero(unlike).tolist():
            name = self.source.describe(part[place])
            if held[place, 0] != images.State.SKIPPED:
                raise identity.changed(name, self._store.path)
            log.info(f"{name} was skipped, and stays out of this run")
