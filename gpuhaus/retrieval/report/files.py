"""A report's pictures: inside its page while they are few, and otherwise in a folder beside it."""

import base64
import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import output

MOST_EMBEDDED_BYTES = 30 * 10**6

_MARKER = "made-by-gpuhaus-report"
_SUFFIX = ".view"  # browsers go by content, and no later search takes these for scans


def _folder_beside(page: Path) -> Path:
    return page.with_name(f"{page.stem}_files")


def _is_ours(folder: Path) -> bool:
    return (folder / _MARKER).is_file() and not folder.is_symlink()


def check_room_beside(page: Path) -> None:
    """Refuse a page whose folder of pictures would replace someone else's."""
    if page != output.STDOUT and (folder := _folder_beside(page)).exists() and not _is_ours(folder):
        raise InputError(f"cannot write {page}: {folder} is in the way; choose another name")


class Views:
    """Encoded pictures, by name."""

    def __init__(self, folder: Path, page: Path) -> None:
        self._folder = folder
        self._page = page

    def path(self, name: str) -> Path:
        return self._folder / f"{name}{_SUFFIX}"

    def publish(self) -> tuple[str, dict[str, str]]:
        """Put the pictures where the page finds them.

        If they go in a folder, this gives their address, with {} for a name. Otherwise it gives an
        empty address, and each picture as a data URL.
        """
        files = sorted(self._folder.iterdir())
        is_file = self._page != output.STDOUT and (self._page.is_file() or not self._page.exists())
        target = _folder_beside(self._page)
        if is_file and _is_ours(target):
            shutil.rmtree(target)
        if not is_file or sum(each.stat().st_size for each in files) <= MOST_EMBEDDED_BYTES:
            return "", {each.stem: _as_address(each.read_bytes()) for each in files}
        (self._folder / _MARKER).touch()
        self._folder.rename(target)
        log.info(f"wrote {target}, which must stay beside the page")
        return f"{quote(target.name, errors='surrogateescape')}/{{}}{_SUFFIX}", {}


def _as_address(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


@contextlib.contextmanager
def views_for(page: Path) -> Iterator[Views]:
    check_room_beside(page)
    is_stream = page == output.STDOUT or (page.exists() and not page.is_file())
    parent = None if is_stream else page.parent
    with tempfile.TemporaryDirectory(prefix=".gpuhaus-", dir=parent) as scratch:
        folder = Path(scratch, "views")
        folder.mkdir()
        yield Views(folder, page)
