"""MetaImage files, as ITK writes them: `.mha`, and `.mhd` with its voxels in other files."""

import math
import os
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpuhaus.io.volumes.volume import (
    LPS_TO_RAS,
    Volume,
    affine_of,
    require_plain_file,
    require_room,
)

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_SYNONYMS = {
    "position": "offset",
    "origin": "offset",
    "orientation": "transformmatrix",
    "rotation": "transformmatrix",
    "elementbyteordermsb": "binarydatabyteordermsb",
}
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


class _Header(dict[str, str]):
    """The fields by their names in lower case. The file is left just after them."""

    def __init__(self, file: BinaryIO) -> None:
        for line in file:
            name, _, value = map(str.strip, os.fsdecode(line).partition("="))
            self[_SYNONYMS.get(name.lower(), name.lower())] = value
            if "elementdatafile" in self:
                break
        if not {"dimsize", "elementtype", "elementdatafile"} <= self.keys():
            raise ValueError("its header lacks DimSize, ElementType or ElementDataFile")

    def is_set(self, name: str, default: str = "false") -> bool:
        return self.get(name, default).lower() in ("true", "t", "1")

    def numbers(self, name: str, default: np.ndarray) -> np.ndarray:
        values = np.array(self[name].split(), float) if name in self else default
        if values.size != default.size:
            raise ValueError(f"its {name} has {values.size} numbers, not {default.size}")
        return values.reshape(default.shape)


def _data_files(path: Path, header: _Header, file: BinaryIO) -> list[Path]:
    """One name, a LIST of names on the next lines, or a pattern with its first, last and step."""
    text = header["elementdatafile"]
    pattern, *ends = text.rsplit(maxsplit=3) or [""]
    if text.upper() == "LOCAL":
        names = []
    elif pattern == "LIST":
        names = [os.fsdecode(line).strip() for line in file if line.strip()]
    elif "%" in pattern and len(ends) == 3:
        first, last, step = map(int, ends)
        numbers = range(first, last + 1, step)[: int(header["dimsize"].split()[-1])]
        names = [pattern % number for number in numbers]
    else:
        names = [text]
    return [path.parent / name for name in names]


def metaimage_data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        return _data_files(path, _Header(file), file)


def _voxel_bytes(file: BinaryIO, header: _Header, size: int) -> bytes:
    from isal import isal_zlib

    if (skipped := int(header.get("headersize", 0))) > 0:
        file.seek(skipped)
    if header.is_set("compresseddata"):
        inflater = isal_zlib.decompressobj(_ZLIB_OR_GZIP)
        data = inflater.decompress(file.read(), size + 1)
        is_whole = inflater.eof
    else:
        if skipped < 0:  # the voxels are the file's last bytes
            file.seek(max(file.tell(), os.fstat(file.fileno()).st_size - size))
        data = file.read(size)
        is_whole = file.read(3) in (b"", b"\n", b"\r\n")
    if len(data) != size or not is_whole:
        raise ValueError("its voxels do not fit its DimSize and ElementType; it may be truncated")
    return data


def read_metaimage(path: Path) -> Volume:
    with path.open("rb") as file:
        header = _Header(file)
        shape = tuple(map(int, header["dimsize"].split()))
        require_room(shape)
        if header.get("elementnumberofchannels", "1") != "1":
            raise ValueError("it holds several channels; save it as one label map")
        if header["elementtype"].upper() not in _TYPES or not header.is_set("binarydata", "true"):
            raise ValueError(
                f"its voxels are text, or of an unknown type ({header['elementtype']})"
            )
        order = ">" if header.is_set("binarydatabyteordermsb") else "<"
        dtype = np.dtype(order + _TYPES[header["elementtype"].upper()])
        size = math.prod(shape) * dtype.itemsize
        files = _data_files(path, header, file)
        parts = [] if files else [_voxel_bytes(file, header, size)]
    for each in files:
        require_plain_file(each, f"its data file {each.name}")
        with each.open("rb") as file:
            parts.append(_voxel_bytes(file, header, size // len(files)))
    labels = np.frombuffer(bytearray().join(parts), dtype).reshape(shape, order="F")
    axes = len(shape)
    spacing = header.numbers("elementspacing", header.numbers("elementsize", np.ones(axes)))
    steps = header.numbers("transformmatrix", np.eye(axes)).T * spacing
    origin = header.numbers("offset", np.zeros(axes))
    affine = LPS_TO_RAS @ affine_of(steps[:3, :3], origin[:3])
    return Volume(labels, tuple(spacing.tolist()), "mm", affine, x_first=True)
