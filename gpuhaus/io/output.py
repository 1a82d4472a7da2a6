"""Result files that appear whole or not at all."""

import contextlib
import csv
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import claims
from gpuhaus.io.drafts import draft_beside
from gpuhaus.io.pictures import SUFFIXES

# A name that is not valid Unicode keeps its bytes, so that it still finds its file.
TABLE_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
STDOUT = Path("-")
Destination: TypeAlias = str | os.PathLike[str] | None

_NOT_TABLES = SUFFIXES | {".pdf", ".svg", ".xlsx"}
_FORMULA_STARTS = tuple("=+-@\t\r\n ")

_versions: dict[Path, tuple[int, ...]] = {}  # of the files in `sole_writer`, as they were found


def real(path: Path) -> Path:
    """Where a path leads. A loop of links is refused."""
    if (target := Path(os.path.realpath(path))).is_symlink():
        raise InputError(f"cannot write {path}: it is a loop of links")
    return target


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
    paths: Sequence[Path | None],
    inputs: Sequence[Path],
    folder: Path | None = None,
    figure: Path | None = None,
) -> None:
    """As `check_destination`, for outputs that may not meet, or go in a `folder` of ours.

    Only the `figure` may be named as a picture, so that a table never takes a scan's place.
    """
    seen = set()
    for path in filter(None, [figure, *paths]):
        if folder and path != STDOUT and real(path).is_relative_to(real(folder)):
            raise InputError(f"cannot write {path}: nothing else may go in {folder}")
        check_destination(path, inputs)
        if real(path) in seen:
            raise InputError(f"cannot write two results to {path}")
        seen.add(real(path))
    for path in filter(None, paths):
        if path.suffix.lower() in _NOT_TABLES:
            raise InputError(f"cannot write {path}: this result is not a {path.suffix} file")


def _version(target: Path) -> tuple[int, ...]:
    try:
        status = target.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextlib.contextmanager
def sole_writer(path: Path, inputs: Sequence[Path], kind: str, adding: bool) -> Iterator[None]:
    """Make a saved file, or read it and add to it, while others who would do so wait.

    If something else changes the file meanwhile, it is not replaced.
    """
    check_destination(path, inputs, kind)
    if _is_stream(path):
        yield
        return
    target = real(path)
    with claims.in_turn(target):
        if (version := _version(target)) and not adding:
            raise InputError(f"{path} exists; give --add to add to it, or delete it to start again")
        _versions[target] = version
        try:
            yield
        finally:
            del _versions[target]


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
        with contextlib.suppress(BrokenPipeError):  # its reader has had enough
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
            if target in _versions and _versions[target] != _version(target):
                raise InputError(f"{path} was changed by something else meanwhile; run this again")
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


class _Outlet:
    """A standard stream that drops what is written once its reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        with contextlib.suppress(BrokenPipeError):
            self.stream.write(text)
        return len(text)

    def flush(self) -> None:
        try:
            self.stream.flush()
        except BrokenPipeError:  # Python would try what is left again as it exits
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())


@contextlib.contextmanager
def outliving_closed_pipes() -> Iterator[None]:
    """Let a command finish its files when the reader of stdout or stderr goes away."""
    with contextlib.ExitStack() as stack:
        redirects = {"stdout": contextlib.redirect_stdout, "stderr": contextlib.redirect_stderr}
        for name, redirect in redirects.items():
            stream = getattr(sys, name) or stack.enter_context(Path(os.devnull).open("w"))
            stack.callback(stack.enter_context(redirect(_Outlet(stream))).flush)
        yield


@contextlib.contextmanager
def text_file(path: Destination) -> Iterator[TextIO]:
    """A UTF-8 file that appears whole; or for None or ``-``, stdout."""
    if path is None or Path(path) == STDOUT:
        stream = sys.stdout.stream if isinstance(sys.stdout, _Outlet) else sys.stdout
        if hasattr(stream, "reconfigure"):  # a notebook's has none, and needs none
            stream.reconfigure(**TABLE_TEXT)
        with contextlib.suppress(BrokenPipeError):  # as under head: the rest is not wanted
            yield stream
            stream.flush()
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
