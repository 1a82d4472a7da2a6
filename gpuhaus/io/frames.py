"""A picture, a TIFF or .npy stack, or a folder, as frames that are read when asked for."""

import os
from pathlib import Path

import numpy as np

from gpuhaus.errors import InputError
from gpuhaus.io.pictures import by_number, find_pictures
from gpuhaus.io.sources import Pictures, Stack


class FrameSource:
    """Grey frames in order. `names` are paths relative to a folder, or a stack's frame numbers."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path = Path(path)
        if not path.is_dir() and not path.is_file():
            raise InputError(f"{path} does not exist, or is neither a file nor a folder")
        found = find_pictures(path) if path.is_dir() else [path]
        self.files = sorted(found, key=lambda file: by_number(file.as_posix()))
        folder = path if path.is_dir() else path.parent
        self.names = [file.relative_to(folder).as_posix() for file in self.files]
        is_array = path.suffix.lower() == ".npy" and not path.is_dir()
        self._source = Stack(path, or_one=True) if is_array else Pictures(self.files, self.names)
        if (count := len(self._source)) > len(self.files):
            if path.is_dir():
                raise InputError(f"{path} holds a TIFF of several pages; give that file alone")
            self.names = [f"{index:0{len(str(count))}}" for index in range(count)]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._source.grey(range(len(self))[index])
