"""A Zarr group whose chunks are each written whole, once or again with the same bytes.

Zarr reads a missing chunk as its fill value. Here that value never starts a real chunk, and `read`
gives None for a chunk that is missing or fails its checksum.
"""

import contextlib
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._core.memory import describe_bytes
from gpuhaus.errors import InputError, TooLargeError
from gpuhaus.io import archive, claims, output
from gpuhaus.io.drafts import draft_beside
from gpuhaus.io.pictures import naming_faults
from gpuhaus.io.sources import load_zarr

_KIND = "run"
_VERSION = 2  # in version 1 no preprocessing cleans, and a link is a picture of its own
_METADATA = "zarr.json"
_LITTER_SECONDS = 3600  # after which a half-written chunk has no writer


class ArraySpec(NamedTuple):
    """An array of the store."""

    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: Any
    fill: Any


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _metadata_of(folder: Path) -> Any:
    return json.loads((folder / _METADATA).read_bytes())


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._arrays = dict[str, Any]()
        if not (self.path / _METADATA).is_file():
            why = "is not a gpuhaus store" if self.path.exists() else "does not exist"
            raise InputError(f"{path} {why}")
        with naming_faults(path):
            self.record: dict[str, Any] = _metadata_of(self.path)["attributes"]
            archive.check_format(self.record, _KIND, _VERSION)
            stated = self.record.pop("checksum")
            found = {
                name: _digest(_metadata_of(self.path / name)) for name in self.record["arrays"]
            }
            if stated != _digest(self.record) or found != self.record["arrays"]:
                raise ValueError("its metadata is damaged")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arrays": {}}

    @property
    def scratch(self) -> Path:
        """A folder for claims and marks, on which no result depends."""
        with output.naming_write_faults(self.path):
            (self.path / "scratch").mkdir(exist_ok=True)
        return self.path / "scratch"

    @staticmethod
    def is_at(path: Path) -> bool:
        """Whether there is anything at a path but an empty folder."""
        return path.exists() and (not path.is_dir() or any(path.iterdir()))

    @classmethod
    def open_or(cls, path: Path, create: Callable[[], None]) -> "Store":
        """Open a store. If there is none, one of the processes that ask calls `create`."""
        if not cls.is_at(path):
            output.check_parent(path)
            with claims.in_turn(output.real(path)):
                if not cls.is_at(path):
                    create()
        return cls(path)

    @classmethod
    def create(
        cls, path: Path, record: dict[str, Any], grids: dict[str, ArraySpec], notes: dict[str, Any]
    ) -> "Store":
        """Make it aside and rename it. Of several that try at once, one wins, and all open that.

        `notes` are JSON values too large for the record.
        """
        zarr = load_zarr()
        target = output.real(path)
        draft = draft_beside(target)
        texts = {
            name: np.frombuffer(json.dumps(note).encode(), np.uint8) for name, note in notes.items()
        }
        grids = grids | {
            name: ArraySpec(text.shape, text.shape, np.uint8, 0) for name, text in texts.items()
        }
        try:
            with output.naming_write_faults(path):
                draft.mkdir()
                group = zarr.open_group(draft, mode="w-", zarr_format=3)
                for name, grid in grids.items():
                    blosc = zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle")
                    array = group.create_array(
                        name,
                        shape=grid.shape,
                        chunks=grid.chunks,
                        dtype=grid.dtype,
                        fill_value=grid.fill,
                        compressors=(blosc, zarr.codecs.Crc32cCodec()),
                    )
                    if name in texts:
                        array[:] = texts[name]
                digests = {name: _digest(_metadata_of(draft / name)) for name in grids}
                whole = {
                    "format": f"gpuhaus {_KIND}",
                    "version": _VERSION,
                    **record,
                    "arrays": digests,
                }
                group.update_attributes(whole | {"checksum": _digest(whole)})
                for file in filter(Path.is_file, draft.rglob("*")):  # these cannot be made again
                    output.flush_to_disk(file)
                try:
                    draft.rename(target)
                except OSError:
                    if not cls.is_at(target):
                        raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return cls(path)

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            zarr = load_zarr()
            self._arrays[name] = zarr.open_array(
                zarr.storage.LocalStore(self.path), path=name, mode="r+"
            )
        return self._arrays[name]

    def _file(self, name: str, chunk: tuple[int, ...]) -> Path:
        array = self._array(name)
        place = (*chunk, *[0] * (array.ndim - len(chunk)))
        return self.path / name / array.metadata.encode_chunk_key(place)

    def has(self, name: str, *chunk: int, verify: bool = False) -> bool:
        if not self._file(name, chunk).exists():
            return False
        return not verify or self.read(name, *chunk) is not None

    def read(self, name: str, *chunk: int) -> np.ndarray | None:
        """A chunk, by its place on the leading axes."""
        array = self._array(name)
        try:
            values = array.blocks[chunk]
        except (ValueError, RuntimeError):  # its checksum, or its compression
            return None
        return None if values.flat[0] == array.fill_value else values

    def write(self, name: str, *chunk: int, values: np.ndarray) -> None:
        array = self._array(name)
        place = tuple(
            slice(i * side, (i + 1) * side) for i, side in zip(chunk, array.chunks, strict=False)
        )
        with output.naming_write_faults(self.path):
            # Zarr reads a chunk at the array's edge before it writes to it.
            if self.has(name, *chunk) and self.read(name, *chunk) is None:
                self.discard(name, *chunk)
            array[place] = values

    def discard(self, name: str, *chunk: int) -> None:
        self._file(name, chunk).unlink(missing_ok=True)

    def note(self, name: str) -> Any:
        if (text := self.read(name, 0)) is None:
            raise InputError(f"cannot read {self.path}: its list of {name} is damaged")
        return json.loads(text.tobytes())

    def files(self) -> Iterator[tuple[Path, os.stat_result]]:
        """The store's files. Other processes may add and remove some meanwhile."""
        for folder, _, names in os.walk(self.path):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    yield (path := Path(folder, name)), path.stat()

    def sweep(self) -> None:
        """Remove the half-written chunks of killed processes."""
        for path, stat in self.files():
            if path.suffix == ".partial" and stat.st_mtime < time.time() - _LITTER_SECONDS:
                path.unlink(missing_ok=True)

    def check_options(self, asked: dict[str, Any]) -> None:
        """Stop if any option differs from those that the store was started with, and say which."""
        held = self.record["options"]
        asked = json.loads(json.dumps(asked))  # tuples become lists, as in the record
        if differing := [name for name in asked if asked[name] != held.get(name)]:
            shown = differing[:1] if differing[0] == "command" else differing
            changes = "; ".join(f"{name} {held.get(name)}, not {asked[name]}" for name in shown)
            raise InputError(
                f"{self.path} was started with {changes}; use its options, or a new store"
            )


def require_disk(path: Path, size: int, files: int, remedy: str) -> None:
    """Refuse a run that has no room beside `path`."""
    folder = path if path.is_dir() else output.real(path).parent
    if size > (free := shutil.disk_usage(folder).free):
        raise TooLargeError(
            f"the store needs {describe_bytes(size)} more, "
            f"and {folder} has {describe_bytes(free)} free; {remedy}"
        )
    if (
        hasattr(os, "statvfs")
        and (system := os.statvfs(folder)).f_files
        and files > system.f_favail
    ):
        raise TooLargeError(
            f"the store needs {files:,} more files, "
            f"and {folder} has room for {system.f_favail:,}; {remedy}"
        )
