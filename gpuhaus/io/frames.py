"""A picture, a TIFF or .npy stack, or a folder, as frames that are read when asked for."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpuhaus._core import checks
from gpuhaus.errors import InputError
from gpuhaus.io.pictures import by_number, find_pictures, naming_faults
from gpuhaus.io.sources import Pictures, refuse_colour_shape


def _read_array(path: Path) -> np.ndarray:
    with naming_faults(path):
        array = np.lib.format.open_memmap(path, mode="r")
    array = checks.numeric_array(array, str(path))
    if array.ndim not in (2, 3) or not array.size:
        raise InputError(
            f"{path} must be (height, width) or (frames, height, width), not {array.shape}"
        )
    refuse_colour_shape(array.shape, str(path))
    return array


class FrameSource:
    """Grey frames in order. `names` are paths relative to a folder, or a stack's frame numbers."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path = Path(path)
        self._frames: Callable[[int], np.ndarray]
        if not path.is_dir() and not path.is_file():
            raise InputError(f"{path} does not exist, or is neither a file nor a folder")
        found = find_pictures(path) if path.is_dir() else [path]
        self.files = sorted(found, key=lambda file: by_number(file.as_posix()))
        self.names = [
            file.relative_to(path).as_posix() if path.is_dir() else file.name for file in self.files
        ]
        if path.suffix.lower() == ".npy" and not path.is_dir():
            array = _read_array(path)
            self._frames = (array if array.ndim == 3 else array[None]).__getitem__
            count = len(array) if array.ndim == 3 else None
        else:
            pictures = Pictures(self.files, self.names)
            self._frames, count = pictures.grey, None
            if len(pictures) > len(self.files):
                if path.is_dir():
                    raise InputError(f"{path} holds a TIFF of several pages; give that file alone")
                count = len(pictures)
        if count is not None:
            self.names = [f"{index:0{len(str(count))}}" for index in range(count)]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._frames(index)
