"""Picture files to one stack of masks, with every automatic choice on record."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from gpuhaus import _checks
from gpuhaus._backend.dispatch import require_memory
from gpuhaus._backend.threads import for_each
from gpuhaus._collection import Progress
from gpuhaus.errors import InputError
from gpuhaus.io import fit as fitting
from gpuhaus.io.binarise import dark_border_share, dark_pixels
from gpuhaus.io.pictures import read_grey

Foreground: TypeAlias = Literal["auto", "dark", "light"]
Fit: TypeAlias = Literal["auto", "none", "stretch", "moments"]

DEFAULT_SIZE = 256
_SAMPLE = 128  # pictures whose borders decide the foreground


@dataclass(frozen=True)
class Loaded:
    """Pictures as masks, and how they were made."""

    masks: np.ndarray  # bool (n, height, width)
    foreground: Foreground  # never auto
    fit: Fit  # never auto
    decisions: list[str]  # what was chosen and why, for people


class _Binarised:
    """A picture's dark pixels, kept at one bit each."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        dark = dark_pixels(read_grey(path))
        self.shape, self.border_share = dark.shape, dark_border_share(dark)
        self._bits = np.packbits(dark)

    def mask(self, foreground: str) -> np.ndarray:
        bits = self._bits if foreground == "dark" else ~self._bits
        return (
            np.unpackbits(bits, count=self.shape[0] * self.shape[1]).view(bool).reshape(self.shape)
        )


class _SizesDiffer(Exception):
    """Carries the index and shape of a picture that is not the size of the first."""


def _pixels(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"


def load_pictures(
    paths: Sequence[str | os.PathLike[str]],
    *,
    foreground: Foreground = "auto",
    fit: Fit = "auto",
    size: int | Sequence[int] | None = None,
    progress: Progress | None = None,
) -> Loaded:
    """Read pictures in parallel, binarise them by Otsu's threshold, and bring them to one shape.

    Parameters
    ----------
    paths : sequence of paths
        For a folder, use `find_pictures`.
    foreground : {"auto", "dark", "light"}
        ``auto`` takes the opposite of most border pixels, once for all, from up to 128 pictures.
    fit : {"auto", "none", "stretch", "moments"}
        ``moments`` normalises each foreground's centroid and spread. ``auto`` is ``none`` for
        pictures of one size, and otherwise ``moments``.
    size : int or (height, width)
        The shape to fit to, 256 by default.
    progress : callable
        Called with (pictures done, pictures in all).
    """
    if isinstance(paths, str | os.PathLike):
        raise InputError("paths must be a list of files; for a folder, use find_pictures")
    if not len(paths):
        raise InputError("there are no pictures to load")
    _checks.one_of(foreground, "foreground", get_args(Foreground))
    _checks.one_of(fit, "fit", get_args(Fit))
    if fit == "none" and size is not None:
        raise InputError("a size has no use with fit none; choose stretch or moments")
    shape = _checks.whole_per_axis(
        DEFAULT_SIZE if size is None else size, "size", 2, _checks.LONGEST_SIDE
    )

    sample: dict[int, _Binarised] = {}

    def read_sample(index: int) -> None:
        sample[index] = _Binarised(paths[index])

    for_each(read_sample, range(0, len(paths), -(-len(paths) // _SAMPLE)))
    decisions = []
    if foreground == "auto":
        share = np.mean([sample[index].border_share for index in sorted(sample)])
        foreground = "light" if share > 0.5 else "dark"
        decisions.append(f"foreground {foreground}: {share:.0%} of the border pixels are dark")

    if fit in ("auto", "none"):
        own_shape = sample[0].shape
        try:
            for index in sorted(sample):
                if sample[index].shape != own_shape:
                    raise _SizesDiffer(index, sample[index].shape)
            masks = _stack(paths, sample, foreground, "none", own_shape, progress)
        except _SizesDiffer as error:
            if fit == "none":
                index, other = error.args
                raise InputError(
                    f"the pictures differ in size: {paths[0]} is {_pixels(own_shape)} and "
                    f"{paths[index]} is {_pixels(other)}; fit them with stretch or moments"
                ) from None
            fit = "moments"
            decisions.append(f"fit moments, to {_pixels(shape)}: the pictures differ in size")
        else:
            if fit == "auto":
                unused = "" if size is None else " (to resize them, choose fit stretch or moments)"
                decisions.append(f"fit none: every picture is {_pixels(own_shape)}{unused}")
            return Loaded(masks, foreground, "none", decisions)
    elif size is None:
        decisions.append(f"size {_pixels(shape)}, the default")
    return Loaded(
        _stack(paths, sample, foreground, fit, shape, progress), foreground, fit, decisions
    )


def _stack(
    paths: Sequence[str | os.PathLike[str]],
    already_read: dict[int, _Binarised],
    foreground: str,
    fit: str,
    shape: tuple[int, ...],
    progress: Progress | None,
) -> np.ndarray:
    height, width = shape
    what = f"{len(paths):,} masks of {_pixels(shape)}"
    require_memory(len(paths) * height * width, what, "fit them to a smaller size")
    masks = np.empty((len(paths), height, width), bool)
    done, reporting = 0, threading.Lock()

    def fill(index: int) -> None:
        nonlocal done
        if index in already_read:
            mask = already_read[index].mask(foreground)
        else:
            dark = dark_pixels(read_grey(paths[index]))
            mask = dark if foreground == "dark" else ~dark
        if fit != "none":
            mask = (fitting.moments if fit == "moments" else fitting.stretch)(mask, (height, width))
        elif mask.shape != shape:
            raise _SizesDiffer(index, mask.shape)
        masks[index] = mask
        if progress is not None:
            with reporting:
                done += 1
                progress(done, len(paths))

    for_each(fill, range(len(paths)))
    return masks
