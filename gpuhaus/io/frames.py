"""A picture, a TIFF or .npy stack, or a folder, as frames that are read when asked for."""

import copy
import os
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import frame_names
from gpuhaus.io.pictures import by_number, find_pictures
from gpuhaus.io.sources import Pictures, Stack

Pairing: TypeAlias = Literal["auto", "order", "name"]


class FrameSource:
    """The grey frames of a video, each read only when it is indexed.

    ``len(frames)`` counts them, and ``frames[i]`` is a 2-D array.

    Parameters
    ----------
    path : path
        A picture, a multi-page TIFF, a ``.npy`` array, or a folder of pictures. In a folder,
        numbers in names go by their value, so f2 comes before f10.

    Attributes
    ----------
    path : Path
        The file or folder that was given.
    files : list of Path
        The files that hold the frames.
    names : list of str
        Each frame's path below the folder, or its number in a stack.

    Raises
    ------
    InputError
        If the path holds no frames, or a frame cannot be read.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/video.npy", np.zeros((3, 8, 8)))
    ...     frames = gh.io.FrameSource(f"{folder}/video.npy")
    ...     frames.names, frames[2].shape
    (['0', '1', '2'], (8, 8))
    """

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
        self._places = list(range(count))
        self._has_own_names = path.is_dir()

    def __repr__(self) -> str:
        return f"<FrameSource: {len(self):,} frames of {self.path}>"

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._source.grey(self._places[index])

    def _only(self, places: list[int]) -> "FrameSource":
        """Some of the frames, whose names need no more checking."""
        part = copy.copy(self)
        part.names = [self.names[place] for place in places]
        part._places = [self._places[place] for place in places]
        part._has_own_names = False
        return part

    def paired_with(
        self, other: "FrameSource", by: Pairing = "auto"
    ) -> tuple["FrameSource", "FrameSource"]:
        """Line up two videos, so that frames that belong together have equal indices.

        Parameters
        ----------
        other : FrameSource
            The second video.
        by : {"auto", "order", "name"}, default "auto"
            ``auto`` pairs by order, unless the names in two folders show a dropped frame. ``order``
            does not look at names. ``name`` keeps the frames whose number or name both have.

        Returns
        -------
        first, second : FrameSource
            This video and the other, with equally many frames.

        Raises
        ------
        InputError
            If the frames do not pair in that way.

        Examples
        --------
        >>> import tempfile
        >>> import numpy as np
        >>> import gpuhaus as gh
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/a.npy", np.zeros((3, 8, 8)))
        ...     np.save(f"{folder}/b.npy", np.zeros((2, 8, 8)))
        ...     a, b = (gh.io.FrameSource(f"{folder}/{name}.npy") for name in "ab")
        >>> a.paired_with(b, "name")[0].names
        ['0', '1']
        """
        checks.one_of(by, "by", get_args(Pairing))
        if by == "name":
            own, theirs = frame_names.common_places(self.names, other.names)
            if not own:
                raise InputError(f"no frame of {self.path} has the name of one in {other.path}")
            for source in (self, other):
                if (lost := len(source) - len(own)) > 0:
                    log.info(f"left out, having no partner: {lost:,} frames of {source.path}")
            return self._only(own), other._only(theirs)
        has_names = by == "auto" and self._has_own_names and other._has_own_names
        if has_names and (fault := frame_names.out_of_step(self.names, other.names)):
            raise InputError(
                f"the frames of {self.path} and {other.path} are out of step: {fault}; "
                "give --pair name to keep those that both have, or --pair order"
            )
        if len(self) != len(other):
            raise InputError(
                f"{self.path} has {len(self)} frames, but {other.path} has {len(other)}"
            )
        every = list(range(len(self)))
        return self._only(every), other._only(every)
