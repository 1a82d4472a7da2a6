"""Our own files: a versioned JSON header and arrays in one .npz, with no pickle."""

import contextlib
import json
import math
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._core import require_memory
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.pictures import naming_faults

_HEADER = "header.json"


def check_format(header: Any, kind: str, version: int) -> None:
    """Refuse what is not a file of this kind that this release can read."""
    found = header.get("format") if isinstance(header, dict) else None
    if found != f"gpuhaus {kind}":
        raise ValueError(f"it is {f'a {found}, ' * bool(found)}not a gpuhaus {kind}")
    if header.get("version") not in range(1, version + 1):
        raise ValueError(
            f"it has format version {header.get('version')}, and this gpuhaus reads up to "
            f"{version}; upgrade gpuhaus"
        )


def save(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: dict[str, Any],
    **arrays: np.ndarray,
) -> None:
    """Write the file whole, or leave the old one."""
    output.check_destination(Path(path), [], kind)
    with output.replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
        text = json.dumps({"format": f"gpuhaus {kind}", "version": version, **header}, indent=1)
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def is_archive(path: Any) -> bool:
    """Whether it is a file that starts as ours do, even if the rest is lost."""
    if not isinstance(path, str | os.PathLike) or not Path(path).is_file():
        return False
    with naming_faults(path), Path(path).open("rb") as file:
        return file.read(4) == b"PK\3\4"


@contextlib.contextmanager
def opened(path: str | os.PathLike[str], kind: str, version: int) -> Iterator[dict[str, Any]]:
    """The header's entries and the arrays. Any fault in the block is put down to the file."""
    with naming_faults(path):
        try:
            with zipfile.ZipFile(path) as archive:
                size = math.fsum(each.file_size for each in archive.infolist())
                require_memory(int(size), "it", "open it on a larger machine")
                content = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else {}
                check_format(content, kind, version)
                for name in set(archive.namelist()) - {_HEADER}:
                    with archive.open(name) as file:
                        content[name.removesuffix(".npy")] = np.lib.format.read_array(
                            file, allow_pickle=False
                        )
            yield content
        except (zipfile.BadZipFile, KeyError) as error:
            raise InputError(f"it is damaged, or is not a gpuhaus {kind} ({error})") from error
