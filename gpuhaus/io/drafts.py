"""Hidden files and folders that become results, and the clearing of those that a kill leaves."""

import contextlib
import os
import re
import secrets
import shutil
import time
from pathlib import Path

from gpuhaus.io import claims

_NAME = re.compile(r"\.gpuhaus-(?:([0-9a-f]+-\d+)-)?[0-9a-f]{12}")
# A draft from another machine is taken for dead after so long without a write.
_FILE_SECONDS = 3600
_FOLDER_SECONDS = 86400


def _is_left(entry: os.DirEntry[str], writer: str) -> bool:
    if (is_running := claims.is_running(writer)) is not None:
        return not is_running
    longest = _FOLDER_SECONDS if entry.is_dir() else _FILE_SECONDS
    return entry.stat().st_mtime < time.time() - longest


def _clear(folder: Path) -> None:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not (found := _NAME.fullmatch(entry.name)):
                continue
            with contextlib.suppress(OSError):  # it is another user's, or someone was quicker
                if _is_left(entry, found[1] or ""):
                    remove = shutil.rmtree if entry.is_dir() else os.unlink
                    remove(entry.path)


def draft_beside(target: Path) -> Path:
    """A hidden name on the same file system, so that renaming it is atomic.

    The folder is first cleared of drafts whose writers are dead.
    """
    _clear(target.parent)
    return target.with_name(f".gpuhaus-{claims.this_process()}-{secrets.token_hex(6)}")
