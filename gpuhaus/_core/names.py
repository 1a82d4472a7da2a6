"""The names of a collection's images."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, overload

from gpuhaus._backend.device import Device
from gpuhaus._backend.interface import Array
from gpuhaus.errors import InputError


class Numbers(Sequence[str]):
    """The names of a stack's images: 0, 1, 2 and so on."""

    def __init__(self, count: int) -> None:
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        found = self._numbers[index]
        return list(map(str, found)) if isinstance(found, range) else str(found)


def is_unnamed(gallery: Any) -> bool:
    """Whether a gallery, saved or not, was made from arrays and given no names."""
    return isinstance(gallery.names, Numbers) and not gallery.preprocessing


def next_numbers(names: Sequence[str], count: int) -> list[str]:
    """Names for images that have none: their indices, unless another image is called that."""
    taken = set(names)
    free = (name for name in map(str, itertools.count(len(names))) if name not in taken)
    return list(itertools.islice(free, count))


def checked_names(names: Iterable[object], count: int) -> list[str]:
    """One name for each image."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"names must be a list with a name for each image, not {names!r}")
    listed = list(map(str, names))
    if len(listed) != count:
        raise InputError(f"there are {len(listed)} names for {count} pictures")
    return listed


def distinct_names(names: Iterable[object], count: int) -> list[str]:
    """As `checked_names`, and no two are the same."""
    if len(set(listed := checked_names(names, count))) < count:
        raise InputError(
            f"{collections.Counter(listed).most_common(1)[0][0]} is the name of two images"
        )
    return listed


def unseen(
    names: Sequence[str], images: Array, new_names: Sequence[str], new_images: Array
) -> list[int]:
    """Which of some new images are not already there. A known name on another is refused."""
    known = {name: index for index, name in enumerate(names)}
    with Device.of(images, new_images):
        for index, name in enumerate(new_names):
            if name in known and (images[known[name]] != new_images[index]).any():
                raise InputError(
                    f"another picture is already called {name}; add these with a prefix"
                )
    return [index for index, name in enumerate(new_names) if name not in known]
