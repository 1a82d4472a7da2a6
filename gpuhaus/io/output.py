"""Result files that appear whole or not at all."""

import contextlib
import csv
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

from gpuhaus._core.progress import log
from gpuhaus.errors import InputError

# A name that is not valid Unicode keeps its bytes, so that it still finds its file.
TABLE_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
STDOUT = Path("-")
Destination: TypeAlias = str | os.PathLike[str] | None

_FORMULA_STARTS = tuple("=+-@\t\r\n ")


def real(path: Path) -> Path:
    """Where a path leads. A loop of links is refused."""
    if (target := Path(os.path.realpath(path))).is_symlink():
        raise InputError(f"cannot write {path}: it is a loop of links")
    return target


def draft_beside(target: Path) -> Path:
    """A hidden name on the same file system, so that renaming it is atomic."""
    return target.with_name(f".gpuhaus-{secrets.token_hex(6)}")


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which must not be replaced."""
    is_descriptor = path == Path("/dev/stdout") or path.is_relative_to("/dev/fd")
    return is_descriptor or (path.exists() and not path.is_file())


def check_parent(path: Path) -> None:
    """Refuse a path whose folder is missing or cannot be written."""
    try:
        tempfile.TemporaryFile(dir=real(path).parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _saved_kind(path: Path) -> str:
    if _is_stream(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        found = re.match(rb'PK.*header\.json.*?"gpuhaus ([a-z ]+)"', file.read(128), re.DOTALL)
    return found[1].decode() if found else ""


def check_destination(path: Path, inputs: Iterable[Path], kind: str = "") -> None:
    """Refuse, before any work, an output that cannot be written or that is an input.

    A saved gallery, model or index is replaced only by one of its own `kind`.
    """
    if path == STDOUT:
        if kind:
            raise InputError(f"a {kind} must go to a file, not to stdout")
        return
    try:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.exists():
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"cannot write {path}: it is one of the inputs")
            if not os.access(path, os.W_OK):
                raise InputError(f"cannot write {path}: it is read-only")
            if (held := _saved_kind(path)) not in ("", kind):
                raise InputError(f"cannot write {path}: it is a saved {held}; delete it first")
        if not _is_stream(path):
            check_parent(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def check_destinations(
    paths: Iterable[Path | None], inputs: Sequence[Path], folder: Path | None = None
) -> None:
    """As `check_destination`, for outputs that may not meet, or go in a `folder` of ours."""
    seen = set()
    for path in filter(None, paths):
        if folder and path != STDOUT and real(path).is_relative_to(real(folder)):
            raise InputError(f"cannot write {path}: nothing else may go in {folder}")
        check_destination(path, inputs)
        if real(path) in seen:
            raise InputError(f"cannot write two results to {path}")
        seen.add(real(path))


def guard_against_other_writers(
    path: Path, inputs: Sequence[Path], kind: str, adding: bool
) -> Callable[[], None]:
    """Check a file that is to be made or added to. Call the result just before replacing it."""

    def version() -> tuple[int, int] | None:
        return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None

    def check() -> None:
        if version() != first:
            raise InputError(f"{path} was changed by something else meanwhile; run this again")

    check_destination(path, inputs, kind)
    if (first := version()) and not adding:
        raise InputError(f"{path} exists; give --add to add to it, or delete it to start again")
    return check


@contextlib.contextmanager
def naming_write_faults(path: Path) -> Iterator[None]:
    """Say what could not be written, such as when a disk is full."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


def flush_to_disk(path: Path) -> None:
    with path.open("ab") as written:
        os.fsync(written.fileno())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    if _is_stream(path):
        yield path
        return
    target = real(path)
    draft = draft_beside(target)
    try:
        with naming_write_faults(path):
            if target.exists():
                draft.touch()
                shutil.copymode(target, draft)
            yield draft
            flush_to_disk(draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `path` only if the block succeeds. No file is replaced."""
    target = real(path)
    draft = draft_beside(target)
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"cannot write {path}: it exists and is not an empty folder")
        draft.mkdir()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        if target == Path.cwd():  # replacing it would strand the user's shell
            for file in list(draft.iterdir()):
                file.rename(target / file.name)
        else:
            draft.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def printable(text: str) -> str:
    """Text with a file name's control characters and stray bytes spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def as_text(name: str) -> str:
    """A relative path that a spreadsheet will not take for a formula."""
    return f"./{name}" if name.startswith(_FORMULA_STARTS) else name


@contextlib.contextmanager
def text_file(path: Destination) -> Iterator[TextIO]:
    """A UTF-8 file that appears whole; or for None or ``-``, stdout."""
    if path is None or Path(path) == STDOUT:
        if hasattr(sys.stdout, "reconfigure"):  # a notebook's has none, and needs none
            sys.stdout.reconfigure(**TABLE_TEXT)
        yield sys.stdout
        sys.stdout.flush()
        return
    with replacing(Path(path)) as draft, draft.open("w", **TABLE_TEXT) as file:
        yield file
    log.info(f"wrote {path}")


@contextlib.contextmanager
def binary_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that appears whole."""
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        yield file
    log.info(f"wrote {path}")


def write_table(path: Destination, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table as CSV."""
    with text_file(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(rows)
