"""Our own files: a versioned JSON header and arrays in one .npz, with no pickle."""

import contextlib
import json
import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from gpuhaus._core import require_memory
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.pictures import naming_faults

_HEADER = "header.json"
_LEAST_MAPPED_BYTES = 2**25
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member: the lengths of its name and its extras


def write_npy_header(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Start an array that is written a part at a time."""
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def check_format(header: Any, kind: str, version: int) -> None:
    """Refuse what is not a file of this kind that this release can read."""
    found = header.get("format") if isinstance(header, dict) else None
    if found != f"gpuhaus {kind}":
        if found:
            raise ValueError(f"it is a {found}, not a gpuhaus {kind}")
        raise ValueError(f"it is not a gpuhaus {kind}")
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
    **arrays: np.ndarray | list[Any],
) -> None:
    """Write the file whole, or leave the old one. A list is the parts of an array of bytes."""
    output.check_destination(Path(path), [], kind)
    with output.replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
        text = json.dumps({"format": f"gpuhaus {kind}", "version": version, **header}, indent=1)
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if isinstance(array, list):
                    write_npy_header(file, (sum(map(len, array)),), np.dtype(np.uint8))
                    file.writelines(array)
                else:
                    np.lib.format.write_array(file, array, allow_pickle=False)


def is_archive(path: Any) -> bool:
    """Whether it is a file that starts as ours do, even if the rest is lost."""
    if not isinstance(path, str | os.PathLike) or not Path(path).is_file():
        return False
    with naming_faults(path), Path(path).open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _mapped(file: IO[bytes], member: zipfile.ZipInfo) -> np.ndarray:
    """An array of bytes that is stored as it is, read only when and where it is used."""
    file.seek(member.header_offset)
    file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
    np.lib.format.read_magic(file)
    shape, _, _ = np.lib.format.read_array_header_1_0(file)
    return np.asarray(np.memmap(file, np.uint8, "r", file.tell(), shape))


@contextlib.contextmanager
def opened(
    path: str | os.PathLike[str], kind: str, version: int, mapped: str = ""
) -> Iterator[dict[str, Any]]:
    """The header's entries and the arrays. Any fault in the block is put down to the file.

    The array named by `mapped` stays on disk if it is large, and its user must then check it.
    """
    with naming_faults(path):
        try:
            with Path(path).open("rb") as whole, zipfile.ZipFile(whole) as archive:
                members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
                has_header = members.pop(_HEADER, None)
                content = json.loads(archive.read(_HEADER)) if has_header else {}
                check_format(content, kind, version)
                large = members.get(mapped)
                if large and large.compress_size == large.file_size > _LEAST_MAPPED_BYTES:
                    content[mapped] = _mapped(whole, members.pop(mapped))
                size = sum(each.file_size for each in members.values())
                require_memory(size, "it", "open it on a larger machine")
                for name, member in members.items():
                    with archive.open(member) as file:
                        content[name] = np.lib.format.read_array(file, allow_pickle=False)
            yield content
        except (zipfile.BadZipFile, KeyError) as error:
            raise InputError(f"it is damaged, or is not a gpuhaus {kind} ({error})") from error
