"""Find picture files, and read them as they would look."""

import collections
import contextlib
import functools
import importlib
import os
import re
from collections.abc import Iterator, Set
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from gpuhaus._core import require_memory
from gpuhaus._core.checks import check_sides
from gpuhaus.errors import InputError
from gpuhaus.io import pdf

SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jp2 .jpe .jpeg .jpg .jpx "  # noqa: SIM905
    ".pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()
)
LATER_SUFFIXES = frozenset({".heic", ".heif", ".jpx", ".pdf"})  # a store of format 1 has none
# Whatever its name, a file reaches only these decoders. Some others run outside programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF", "HEIF")
_LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_WORKING_BYTES_PER_PIXEL = 12
_ORIENTATION = 274  # an EXIF tag
_ORIENTATION_HOLDERS = frozenset({"exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"})
_TIFF_SUBFILE_TYPE = 254
_TIFF_PHOTOMETRIC = 262
_TIFF_PLANAR = 284
_MIN_IS_WHITE = 0
_TIFF_DESCRIPTION = 270
_TIFF_STRIP_BYTES = 279


def _refuse_folder(error: OSError) -> NoReturn:
    raise InputError(f"cannot list {error.filename}: {error.strerror}") from error


def files_under(folder: Path) -> Iterator[Path]:
    """Every file below a folder but hidden ones and system litter. Links are followed, once."""
    seen = {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        wanted = [name for name in folders if name[0] != "." and name not in _LITTER_FOLDERS]
        folders.clear()
        for name in sorted(wanted, key=lambda name: (Path(parent, name).is_symlink(), name)):
            if (real := Path(parent, name).resolve()) not in seen:
                seen.add(real)
                folders.append(name)
        yield from (Path(parent, name) for name in files if name[0] != ".")


def by_number(name: str) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def _sorted_out(folder: Path, suffixes: Set[str]) -> tuple[list[Path], str]:
    """The files with these suffixes, in order of path, and a text that counts the others."""
    if not folder.is_dir():
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}")
    files = sorted(files_under(folder), key=Path.as_posix)
    pictures = [path for path in files if path.suffix.lower() in suffixes]
    counts = collections.Counter(path.suffix.lower() for path in files)
    others = ", ".join(
        f"{count:,} {suffix or 'with no suffix'}"
        for suffix, count in counts.most_common()
        if suffix not in suffixes
    )
    if not pictures:
        only = f", only {others}" if others else ""
        raise InputError(f"{folder} holds no pictures ({' '.join(sorted(suffixes))}){only}")
    return pictures, others


def find_pictures(folder: str | os.PathLike[str]) -> list[Path]:
    """List the picture files in a folder and its subfolders.

    Pictures are known by their suffix, in any letter case: PNG, JPEG, TIFF, HEIC, GIF, BMP, PBM,
    PGM, PPM, WebP, AVIF and JPEG 2000. PDFs, hidden files and system folders such as ``__MACOSX``
    are passed over. Links are followed.

    Parameters
    ----------
    folder : path
        Where to look.

    Returns
    -------
    list of Path
        The files, sorted by path.

    Raises
    ------
    InputError
        If the folder does not exist, cannot be listed, or holds no pictures.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("b.PNG", "a.jpg", "notes.txt"):
    ...         pathlib.Path(folder, name).touch()
    ...     [path.name for path in gh.io.find_pictures(folder)]
    ['a.jpg', 'b.PNG']
    """
    return _sorted_out(Path(folder), SUFFIXES)[0]


def account_for(folder: Path) -> tuple[list[Path], list[str]]:
    """A folder's pictures and PDFs, and a message that counts its other files, if it has any."""
    pictures, others = _sorted_out(folder, SUFFIXES | {".pdf"})
    lines = [f"passed over in {folder}, as they are not pictures: {others}"] if others else []
    return pictures, lines


@contextlib.contextmanager
def naming_faults(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make any failure to read a file an `InputError` that names it."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise InputError(f"cannot read {path}: it is not a picture, or it is damaged") from error
    except Exception as error:  # decoders raise many types on damaged files
        cause = getattr(error, "strerror", "") or " ".join(str(error).split()) or "out of memory"
        if isinstance(error, TypeError | KeyError | IndexError | EOFError | SyntaxError):
            cause = f"it is truncated or damaged ({cause})"
        raise InputError(f"cannot read {path}: {cause}") from error


@functools.cache
def _add_heic_to_pillow() -> None:
    if "HEIF" not in Image.OPEN:  # or the caller has, and perhaps with an encoder
        importlib.import_module("pi_heif").register_heif_opener()


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """A picture that is not yet decoded, and is known to fit in memory."""
    if not Path(path).is_file() and os.path.lexists(path):  # opening a pipe would wait for ever
        raise ValueError("it is a broken link, a pipe, a device or a folder")
    Image.init()
    # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is rotated.
    with Path(path).open("rb") as file:
        if file.peek(8)[4:8] == b"ftyp":  # as HEIC and AVIF start; the decoder is slow to import
            _add_heic_to_pillow()
        with Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            require_room(image)
            yield image


def require_room(image: Image.Image) -> None:
    """Refuse a picture past our limits, before it is decoded."""
    check_sides(image.size[::-1])
    size = _WORKING_BYTES_PER_PIXEL * image.width * image.height
    require_memory(size, "decoding it", "save it at a lower resolution")


def _full_pages(image: Any) -> list[int]:
    """A TIFF's frames, less its thumbnails."""
    kinds = [image.tag_v2.get(_TIFF_SUBFILE_TYPE, 0) for _ in ImageSequence.Iterator(image)]
    image.seek(0)
    return [number for number, kind in enumerate(kinds) if not kind & 1]


def _plane_bytes(image: Any) -> int:
    return int(np.sum(image.tag_v2[_TIFF_STRIP_BYTES]))


def planes_in_one_directory(image: Any) -> int:
    """The planes in an ImageJ stack that lists only its first one. For any other picture, 0."""
    if image.format != "TIFF" or image.is_animated:
        return 0
    description = str(image.tag_v2.get(_TIFF_DESCRIPTION, ""))
    found = re.match(r"ImageJ=.*?\nimages=([0-9]+)", description, re.DOTALL)
    if not found or (count := int(found[1])) < 2:
        return 0
    end = image.tile[0][2] + count * _plane_bytes(image)
    if image.info["compression"] != "raw" or end > os.fstat(image.fp.fileno()).st_size:
        raise ValueError(f"it should hold {count:,} planes, and is truncated or damaged")
    return count


def go_to_plane(image: Any, number: int) -> None:
    """Choose a plane of a stack that `planes_in_one_directory` counted, before it is decoded."""
    skipped = number * _plane_bytes(image)
    image.tile = [tile._replace(offset=tile.offset + skipped) for tile in image.tile]


def page_numbers(path: Path) -> list[int]:
    """The pages of a TIFF or PDF that holds several pictures. For any other file, none."""
    if pdf.is_pdf(path) and path.is_file():
        with contextlib.suppress(InputError), naming_faults(path):
            return list(range(count)) if (count := pdf.page_count(path)) > 1 else []
    if path.suffix.lower() in (".tif", ".tiff"):
        # A damaged file is named when it is read.
        with contextlib.suppress(InputError), naming_faults(path), opened(path) as image:
            if count := planes_in_one_directory(image):
                return list(range(count))
            if image.format == "TIFF" and (pages := _full_pages(image)) != [0]:
                return pages
    return []


def refuse_animation(image: Image.Image) -> None:
    """Refuse a file of which only the first picture would be read."""
    # The further frames of a camera's JPEG (MPO) or HEIC are previews and depth maps.
    has_more = getattr(image, "is_animated", False) and image.format not in ("MPO", "HEIF")
    has_more = has_more and (image.format != "TIFF" or _full_pages(image) != [0])
    if has_more or planes_in_one_directory(image):
        raise ValueError("it holds several pages or frames; save each as its own file")


def upright_shape(image: Image.Image) -> tuple[int, int]:
    """(height, width) by the header alone. Pillow turns a TIFF's size itself."""
    may_be_turned = not _ORIENTATION_HOLDERS.isdisjoint(image.info)  # asking decodes a PNG
    is_turned = (
        may_be_turned
        and image.format != "TIFF"
        and image.getexif().get(_ORIENTATION, 1) in (5, 6, 7, 8)
    )
    return image.size if is_turned else (image.height, image.width)


def is_min_is_white(image: Image.Image) -> bool:
    """Whether it is a TIFF whose stored 0 shows as white."""
    return getattr(image, "tag_v2", {}).get(_TIFF_PHOTOMETRIC) == _MIN_IS_WHITE


def read_grey(path: str | os.PathLike[str]) -> np.ndarray:
    """Read the brightness of a picture, as a viewer would show it.

    Colour becomes grey, an EXIF rotation is applied, and transparency is laid on white.

    Parameters
    ----------
    path : path
        A file that holds one picture, in a format that `find_pictures` lists.

    Returns
    -------
    array, shape (height, width)
        Higher is lighter. It is uint8, unless the file has 16-bit, 32-bit or float values.

    Raises
    ------
    InputError
        If the file is missing, damaged or too large, or holds several pages or frames.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.new("RGB", (3, 1), "red").save(f"{folder}/red.png")
    ...     gh.io.read_grey(f"{folder}/red.png")
    array([[76, 76, 76]], dtype=uint8)
    """
    with naming_faults(path), opened(path) as image:
        refuse_animation(image)
        return grey_of(image)


def _planes(file: IO[bytes], page: int) -> np.ndarray:
    import tifffile

    return tifffile.imread(file, key=page)


def _with_usable_alpha(image: Any) -> Image.Image:
    """Pillow drops the alpha of a grey TIFF in planes, and cannot convert a premultiplied one."""
    if image.mode in ("LA", "La") and getattr(image, "tag_v2", {}).get(_TIFF_PLANAR) == 2:
        image.fp.seek(0)
        planes = _planes(image.fp, image.tell())
        image = Image.merge(image.mode, list(map(Image.fromarray, planes)))
    return image.convert("LA") if image.mode == "La" else image


def _deep_colours(image: Any) -> np.ndarray | None:
    """A dark 16-bit colour picture as uint16 RGB, since Pillow keeps only the high bytes."""
    if image.mode not in ("RGB", "RGBA") or ";16" not in str(getattr(image, "tile", "")):
        return None
    image.fp.seek(0)
    data = image.fp.read()
    high_bytes = np.asarray(image)  # which also finds any damage
    alpha = high_bytes[..., 3:]
    if high_bytes[..., :3].max() >= 64 or (alpha != alpha[0, 0]).any():
        return None
    if getattr(image, "tag_v2", {}).get(_TIFF_PLANAR) == 2:  # OpenCV would scramble it
        return np.moveaxis(_planes(BytesIO(data), image.tell())[:3], 0, -1)
    from gpuhaus.io.opencv import cv2

    pages = image.tell(), image.tell() + 1
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    found = cv2.imdecodemulti(np.frombuffer(data, np.uint8), flags, None, pages)[1]
    return found[0][..., ::-1] if found and found[0].dtype == np.uint16 else None


def grey_of(image: Image.Image, deep: bool = True) -> np.ndarray:
    """`read_grey` of an open picture. Unless `deep`, colour has only 8 bits."""
    if deep and (colours := _deep_colours(image)) is not None:
        return np.rint(colours @ np.array([0.299, 0.587, 0.114], np.float32)).astype(np.uint16)
    inverted = is_min_is_white(image)
    image = _with_usable_alpha(image)
    image.draft("L", None)  # a JPEG's colour need not be decoded
    ImageOps.exif_transpose(image, in_place=True)

    if image.mode.startswith(("I", "F")):  # Pillow would clip these, and does not invert them
        values = np.asarray(image)
        if not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinite values")
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if isinstance(clear := image.info.get("transparency"), int):
            values = np.where(values == clear, np.uint16(65535), values)
        if not inverted:
            return values
        return -values if image.mode == "F" else ~values
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    if image.has_transparency_data:
        grey, alpha = image.convert("RGBA").convert("LA").split()
        if (np.asarray(grey)[np.asarray(alpha) > 0] == 255).all():  # a shape in the alpha alone
            return ~np.asarray(alpha)
        return np.asarray(Image.composite(grey, Image.new("L", image.size, 255), alpha))
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def colours_of(image: Image.Image) -> np.ndarray:
    """An open picture as uint8 (height, width, 3): upright, and on white."""
    if (colours := _deep_colours(image)) is not None:
        spare_bits = max(0, int(colours.max()).bit_length() - 8)
        return (colours >> spare_bits + spare_bits % 2).astype(np.uint8)
    if image.mode.startswith(("I", "F")):
        grey = grey_of(image)
        white = 65535
        if image.mode == "F":
            white = 1 if abs(grey).max() <= 1 else 255
            if is_min_is_white(image):  # `grey_of` has negated it
                grey = grey + white
        return np.rint(np.clip(grey / white, 0, 1) * 255).astype(np.uint8)[..., None].repeat(3, 2)
    image = _with_usable_alpha(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
