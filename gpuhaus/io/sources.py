"""Where a collection's images come from: a folder, a list file, a picture's pages or a stack."""

import contextlib
import functools
import importlib
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from gpuhaus._backend.device import find_cupy_a_cache
from gpuhaus._core import HOST, Device, checks
from gpuhaus._core.dlpack import from_caller
from gpuhaus._core.names import Numbers
from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import archive, pdf, pictures, typed_tables

_SAMPLED_MASKS = 16
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")


def load_zarr() -> Any:
    """Zarr, which is slow to import, and imports CuPy if it finds it."""
    find_cupy_a_cache()
    return importlib.import_module("zarr")


class Page(NamedTuple):
    path: Path
    number: int | None  # among a file's pages, where it has several pictures


def file_of(path: Path) -> Path:
    """The file that holds a picture, which may be named as its page: book.pdf#2."""
    named = re.fullmatch(r"(.+\.(?:pdf|tiff?))#[0-9]+", path.name, re.IGNORECASE)
    return path.with_name(named[1]) if named and not os.path.lexists(path) else path


def _one_page(path: Path) -> Page:
    file = file_of(path)
    numbers: Sequence[int | None] = pictures.page_numbers(file) or [None]
    place = int(path.name.rpartition("#")[2])
    if not 1 <= place <= len(numbers) and file.exists():
        raise InputError(f"there is no {path}: its pages are 1 to {len(numbers)}")
    return Page(file, numbers[min(place, len(numbers)) - 1])


def _identity(path: Path) -> Any:
    """What all the links to a file share."""
    with contextlib.suppress(OSError):  # it is named when it is read
        if (status := path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return path


class Pictures:
    """Picture files. Each page of a TIFF or PDF with several is one, named as in scan.tif#2."""

    def __init__(
        self, paths: Sequence[str | os.PathLike[str]], names: Sequence[str] | None = None
    ) -> None:
        given = list(map(Path, paths))
        self.files = [file_of(path) for path in given]
        self.pages: list[Page] = []
        self.names: list[str] = []
        self._listed = list(zip(names or map(str, given), given, strict=True))
        for name, path in self._listed:
            if file_of(path) != path:
                self.pages.append(_one_page(path))
                self.names.append(name)
                continue
            numbers = pictures.page_numbers(path)
            self.pages += [Page(path, number) for number in numbers] or [Page(path, None)]
            self.names += [f"{name}#{place}" for place in range(1, len(numbers) + 1)] or [name]
        self._held = threading.local()
        self.passed_over: list[str] = []  # a message for each file that is not read

    @classmethod
    def once_each(cls, listed: dict[str, Path], passed_over: Sequence[str] = ()) -> "Pictures":
        """Files by their names. Links to one file are one picture, called as the file itself is."""
        lines = list(passed_over)
        firsts: dict[Any, str] = {}
        for name in sorted(listed, key=lambda name: (listed[name].is_symlink(), name)):
            if (first := firsts.setdefault(_identity(listed[name]), name)) != name:
                lines.append(f"passed over, being a link to {first}: {name}")
        for line in lines:
            log.info(line)
        kept = set(firsts.values())
        names = [name for name in listed if name in kept]
        source = cls([listed[name] for name in names], names)
        source._listed = list(listed.items())
        source.passed_over = lines
        return source

    def named(self, names: Sequence[str]) -> "Pictures":
        """The pictures as a store of format 1 lists them: with links, without later formats."""
        known = {*names, *(name.rpartition("#")[0] for name in names)}
        files = [
            (name, path)
            for name, path in self._listed
            if name in known or path.suffix.lower() not in pictures.LATER_SUFFIXES
        ]
        return Pictures([path for _, path in files], [name for name, _ in files])

    def __len__(self) -> int:
        return len(self.pages)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_held"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _held=threading.local())

    def portable(self, indices: range) -> tuple["Pictures", range]:
        """Just some pictures, and their new indices, for a process in another folder."""
        part = Pictures([])
        part.pages = [Page(self.pages[i].path.absolute(), self.pages[i].number) for i in indices]
        part.names = self.names[indices.start : indices.stop]
        return part, range(len(indices))

    def describe(self, index: int) -> str:
        path, number = self.pages[index]
        return str(path) if number is None else f"{path}#{self.names[index].rpartition('#')[2]}"

    @contextlib.contextmanager
    def opened(self, index: int) -> Iterator[Image.Image]:
        """A picture that is not yet decoded. Failing to decode it names it."""
        path, number = self.pages[index]
        with pictures.naming_faults(self.describe(index)):
            if pdf.is_pdf(path):
                yield pdf.page_image(path, number or 0)
                return
            if number is None:
                with pictures.opened(path) as image:
                    pictures.refuse_animation(image)
                    yield image
                return
            # Opening a file again would mean finding every earlier page again.
            if getattr(self._held, "path", None) != path:
                self._held.file = _HeldOpen(path)
                self._held.path = path
            if pictures.planes_in_one_directory(self._held.file.image):
                with pictures.opened(path) as image:
                    pictures.go_to_plane(image, number)
                    yield image
                return
            self._held.file.image.seek(number)
            pictures.require_room(self._held.file.image)
            yield self._held.file.image

    def grey(self, index: int, deep: bool = True) -> np.ndarray:
        with self.opened(index) as image:
            return pictures.grey_of(image, deep)

    def other_shape(self, shape: tuple[int, ...]) -> tuple[int, tuple[int, ...]] | None:
        """The first picture of another shape, and that shape. Most need only their header read."""
        for index in range(len(self)):
            with contextlib.suppress(InputError):  # it is named when it is prepared
                with self.opened(index) as image:
                    upright = pictures.upright_shape(image)
                if upright != shape and (own := self.grey(index).shape) != shape:
                    return index, own
        return None


class _HeldOpen:
    def __init__(self, path: Path) -> None:
        self._stack = contextlib.ExitStack()
        self.image = self._stack.enter_context(pictures.opened(path))

    def __del__(self) -> None:
        self._stack.close()


class Stack:
    """An (n, height, width) array: in memory, or a .npy or Zarr file, read a part at a time.

    With `or_one`, a 2-D file is a stack of one.
    """

    def __init__(self, source: Any, *, or_one: bool = False) -> None:
        self._or_one = or_one
        self.files = [source] if isinstance(source, Path) else []
        self._source = source
        self.title = str(source) if self.files else "the array"
        array = self._array()
        checks.numeric_array(np.empty(0, array.dtype), self.title)
        if array.ndim != 3 or 0 in array.shape:
            raise InputError(
                f"{self.title} must have shape (images, height, width), not {array.shape}"
            )
        if array.shape[2] in (3, 4) and array.shape[1] > 4:  # or it would pass for narrow images
            raise InputError(
                f"{self.title} looks like a colour picture, {array.shape}; save one channel"
            )
        checks.check_sides(array.shape[1:])
        self.shape = array.shape
        self.names = Numbers(array.shape[0])

    def _array(self) -> Any:
        """Opened for each read, so that a long job keeps no mapped pages."""
        if not self.files:
            return self._source
        with pictures.naming_faults(self._source):
            if not self._source.is_dir():
                array = np.lib.format.open_memmap(self._source, mode="r")
                return array[None] if self._or_one and array.ndim == 2 else array
            return load_zarr().open_array(self._source, mode="r")

    def __len__(self) -> int:
        return len(self.names)

    def describe(self, index: int) -> str:
        return f"image {index} of {self.title}"

    @functools.cached_property
    def is_binary(self) -> bool:
        """Whether it holds masks, going by a few of them."""
        try:
            for index in range(0, len(self), -(-len(self) // _SAMPLED_MASKS)):
                checks.check_binary(self.grey(index), self.title)
        except InputError:
            return False
        return True

    def portable(self, indices: range) -> tuple["Stack", range]:
        """As `Pictures.portable`."""
        return Stack(self._source.absolute()), indices

    def other_shape(self, shape: tuple[int, ...]) -> tuple[int, tuple[int, ...]] | None:
        return None if self.shape[1:] == shape else (0, self.shape[1:])

    def grey(self, index: int, deep: bool = True) -> np.ndarray:
        return self.part(range(index, index + 1))[0]

    def part(self, indices: range) -> Any:
        array = self._array()
        with pictures.naming_faults(self.title):
            return np.asarray(array[indices.start : indices.stop : indices.step])


class Arrays(Stack):
    """A list of 2-D arrays, which may differ in shape."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.files = []
        self.title = "the list"
        self.names = Numbers(len(arrays))
        self._source = [checks.numeric_array(_on_the_host(each), self.title) for each in arrays]
        for index, array in enumerate(self._source):
            if array.ndim != 2 or not array.size:
                which = self.describe(index) if len(arrays) > 1 else "a picture's array"
                raise InputError(f"{which} must be (height, width), not {array.shape}")
            checks.check_sides(array.shape)
        self.shape = (len(arrays), *self._source[0].shape)

    def other_shape(self, shape: tuple[int, ...]) -> tuple[int, tuple[int, ...]] | None:
        odd = (
            (index, each.shape) for index, each in enumerate(self._source) if each.shape != shape
        )
        return next(odd, None)

    def part(self, indices: range) -> Any:
        return [self._source[index] for index in indices]


def _on_the_host(array: Any) -> Any:
    if Device.of(array := from_caller(array)) != HOST:
        raise InputError("pictures are prepared on the host; pass a host array, or files")
    return array


Source = Pictures | Stack


def one_picture(given: Any) -> Source:
    """A file, one page of a file, or a 2-D array."""
    source = open_source([given])
    if len(source) > 1:
        raise InputError(f"{given} holds {len(source)} pages; name one, as in {given}#1")
    return source


def _listed(path: Path) -> Pictures:
    """A list file's pictures, which are relative to its own folder."""
    text = typed_tables.read_text(path)
    rows = typed_tables.named_columns(path, text, [typed_tables.FILE_HEADINGS])
    if rows is None:
        rows = typed_tables.rows_of(path, text, "," if path.suffix.lower() == ".csv" else "\t")
    seen: dict[str, None] = {}
    for place, (typed, *_) in rows:
        name = typed if (path.parent / typed).exists() else typed.replace("\\", "/").rstrip(";")
        if not name or (name.startswith("#") and not (path.parent / name).exists()):
            continue
        if not (path.parent / name).is_file() and (not seen or (path.parent / name).exists()):
            raise InputError(f"{place}: there is no file {typed!r}, counting from {path.parent}")
        if (name := Path(name).as_posix()) in seen:
            raise InputError(f"{place}: {typed} is listed twice")
        seen[name] = None
    if not seen:
        raise InputError(f"{path} lists no pictures")
    source = Pictures.once_each({name: path.parent / name for name in seen})
    source.files.append(path)
    return source


def open_source(source: Any) -> Source:
    """A path to any kind of collection, an array, or any iterable of picture files or arrays."""
    if isinstance(source, Pictures | Stack):
        return source
    if hasattr(source, "shape"):
        return Stack(_on_the_host(source))
    if hasattr(source, "preprocessing"):
        raise InputError("these pictures are masks already; pass their files, or an array")
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable) or not (listed := list(source)):
            raise InputError(f"there are no pictures to load in {source!r}")
        files = sum(isinstance(each, str | os.PathLike) for each in listed)
        if 0 < files < len(listed):
            raise InputError("a list must hold only picture files, or only arrays")
        return Pictures(listed) if files else Arrays(listed)
    if archive.is_archive(source):
        raise InputError(f"{source} is a saved gallery or another archive, and holds no pictures")
    path = Path(source)
    if file_of(path) != path:
        return Pictures([path], [path.name])
    if path.is_dir() and any((path / name).exists() for name in ("zarr.json", ".zarray")):
        return Stack(path)
    if path.is_dir() or not path.exists():
        paths, passed_over = pictures.account_for(path)
        named = {each.relative_to(path).as_posix(): each for each in paths}
        return Pictures.once_each(named, passed_over)
    if not path.is_file():
        raise InputError(f"cannot read {path}: it is a pipe or a device")
    if path.suffix.lower() == ".npy":
        return Stack(path)
    return _listed(path) if path.suffix.lower() in _LIST_SUFFIXES else Pictures([path], [path.name])
