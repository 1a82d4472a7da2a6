"""Images to masks of one shape."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core import checks
from gpuhaus._core.bits import Bits, packed_rows
from gpuhaus._core.progress import Advance, ignore, log
from gpuhaus.errors import InputError
from gpuhaus.io import fit as fitting
from gpuhaus.io.binarise import dark_pixels
from gpuhaus.io.sources import Pictures, Source, Stack

Foreground: TypeAlias = Literal["auto", "dark", "light"]
Fit: TypeAlias = Literal["auto", "none", "stretch", "moments"]

_STACK_PIXELS_PER_TASK = 2**22
_MOST_PICTURES_PER_TASK = 16
_MOST_NAMED = 5
_SMALL_PICTURES_PER_TASK = 4096
_FEWEST_PIXELS_FOR_THREADS = 2**14  # smaller pictures decode too quickly to let another thread run


@dataclass(frozen=True)
class Preprocessing:
    """How images become masks, with nothing left to choose."""

    foreground: Foreground
    fit: Fit
    shape: tuple[int, ...]  # (height, width)
    inverts_masks: bool = False  # a binary stack's foreground is otherwise its non-zero values
    cleans: bool = False  # each picture is a scan, to be freed of its paper; or else is cut whole

    def __post_init__(self) -> None:
        checks.one_of(self.foreground, "foreground", get_args(Foreground)[not self.cleans :])
        checks.one_of(self.fit, "fit", get_args(Fit)[1:])
        object.__setattr__(
            self, "shape", checks.whole_per_axis(self.shape, "size", 2, checks.LONGEST_SIDE)
        )

    def __str__(self) -> str:
        text = f"foreground {self.foreground}, fit {self.fit}, size {pixels(self.shape)}"
        return f"{text}, masks inverted" if self.inverts_masks else text

    def agrees_with(self, other: "Preprocessing | None") -> bool:
        """Whether their masks can be compared."""
        if other is None:
            return True
        own, theirs = ((each.fit, each.shape, each.inverts_masks) for each in (self, other))
        return own == theirs and {self.foreground, other.foreground} != {"dark", "light"}


class SizesDiffer(InputError):
    """An image is not of the shape that fit none needs."""


def pixels(shape: Sequence[int]) -> str:
    return f"{shape[1]}x{shape[0]}"


def holds_masks(source: Source) -> bool:
    return isinstance(source, Stack) and source.is_binary


def checked_grey(
    source: Source, index: int, stored: np.ndarray | None = None, *, deep: bool = True
) -> np.ndarray:
    """An image or a mask. A stack's may be `stored`, already read."""
    image = source.grey(index, deep) if stored is None else stored
    if holds_masks(source):
        checks.check_binary(image, source.describe(index))
    elif image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"{source.describe(index)} holds NaN or infinite values")
    return image


def dark_image(source: Source, grey: np.ndarray) -> np.ndarray:
    """An image's dark pixels, or a mask's zeros."""
    return grey == 0 if holds_masks(source) else dark_pixels(grey)


def say_tones(source: Source, tones: Mapping[int, str]) -> None:
    """Log which tone was each picture's foreground, and name the exceptions."""
    dark, light = ([i for i in sorted(tones) if tones[i] == tone] for tone in ("dark", "light"))
    usual, other, odd = (
        ("light", "dark", dark) if len(light) > len(dark) else ("dark", "light", light)
    )
    if odd:
        named = ", ".join(source.names[index] for index in odd[:_MOST_NAMED])
        more = f" and {len(odd) - _MOST_NAMED:,} more" if len(odd) > _MOST_NAMED else ""
        log.info(f"foreground {usual}, but {other} in {named}{more}")
    elif tones:
        log.info(f"foreground {usual} in every picture")


def read_each(
    indices: range,
    reader: Callable[[range], Callable[[int], Any] | np.ndarray],
    out: Any,
    *,
    skip_bad: bool,
    advance: Advance = ignore,
    per_task: int | None = None,
) -> dict[int, str]:
    """Read images into `out`, in parallel, and return why any that were skipped could not be read.

    Given a run of indices, `reader` gives their results, or a function from an index to its result.
    """
    each = per_task or min(len(indices) // 64 + 1, _MOST_PICTURES_PER_TASK)
    faults = {}

    def fill(first: int) -> None:
        part = indices[first : first + each]
        if isinstance(read := reader(part), np.ndarray):
            out[first : first + each] = read
        else:
            for place, index in enumerate(part, first):
                try:
                    out[place] = read(index)
                except InputError as error:
                    if not skip_bad or isinstance(error, SizesDiffer):
                        raise
                    faults[index] = str(error)
        advance(len(part))

    for_each(fill, range(0, len(indices), each))
    return dict(sorted(faults.items()))


def prepare(
    source: Source,
    indices: range,
    preprocessing: Preprocessing,
    *,
    skip_bad: bool,
    known: dict[int, Bits] | None = None,
    advance: Advance = ignore,
    inks: list[Any] | None = None,
) -> tuple[Bits, dict[int, str]]:
    """Some of a source's images, and the faults of those that were skipped, which are left blank.

    `known` has dark pixels that are already decoded. `inks` gets the `Ink` of each picture that is
    cleaned, at its index.
    """
    shape = preprocessing.shape
    takes_dark = (
        preprocessing.inverts_masks if holds_masks(source) else preprocessing.foreground == "dark"
    )

    tones: dict[int, str] = {}

    def cleaned(index: int, stored: np.ndarray | None) -> np.ndarray:
        from gpuhaus.io.cleaning import Print  # OpenCV is slow to import
        from gpuhaus.io.inks import ink_of

        found = Print(checked_grey(source, index, stored), preprocessing.foreground)
        if not found.is_blank:
            tones[index] = found.tone
        if inks is not None:
            inks[index] = ink_of(found)
        return found.mask(shape, preprocessing.fit)

    def cut_whole(index: int, stored: np.ndarray | None) -> np.ndarray:
        if known and index in known:
            dark = known[index][0]
        else:
            dark = dark_image(source, checked_grey(source, index, stored, deep=False))
        return dark if takes_dark else ~dark

    mask_of = cleaned if preprocessing.cleans and not holds_masks(source) else cut_whole

    by_moments = fitting.closed_moments if preprocessing.cleans else fitting.moments
    fit = fitting.stretch if preprocessing.fit == "stretch" else by_moments

    def row(index: int, stored: np.ndarray | None = None) -> np.ndarray:
        mask = mask_of(index, stored)
        if preprocessing.fit == "none" and mask.shape != shape:
            raise SizesDiffer(
                f"the pictures differ in size: {source.describe(index)} is {pixels(mask.shape)}, "
                f"and the others are {pixels(shape)}; start again from all of them "
                "with --fit moments"
            )
        if preprocessing.fit != "none":
            mask = np.ones(shape, bool) if mask.all() else fit(mask, shape)
        return np.packbits(mask)

    def reader(part: range) -> Callable[[int], np.ndarray] | np.ndarray:
        if isinstance(source, Pictures):
            return row
        stored = source.part(part)
        if source.is_binary and preprocessing.fit == "none":
            with contextlib.suppress(InputError):  # then the image at fault is found and named
                masks = checks.numeric_array(stored, source.title)
                checks.check_binary(masks, source.title)
                if masks.shape[1:] == shape:
                    return packed_rows(masks == 0 if takes_dark else masks)
        return lambda index: row(index, stored[index - part.start])

    per_task = None
    if isinstance(source, Stack) and mask_of is cut_whole:
        per_task = max(1, _STACK_PIXELS_PER_TASK // math.prod(source.shape[1:]))
    elif preprocessing.fit == "none" and math.prod(shape) < _FEWEST_PIXELS_FOR_THREADS:
        per_task = _SMALL_PICTURES_PER_TASK
    rows = np.zeros((len(indices), -(-math.prod(shape) // 8)), np.uint8)
    faults = read_each(indices, reader, rows, skip_bad=skip_bad, advance=advance, per_task=per_task)
    if preprocessing.foreground == "auto" and len(indices) == len(source):
        say_tones(source, tones)
    return Bits(rows, shape), faults


def left_out(source: Source, indices: range, bits: Bits, faults: dict[int, str]) -> list[str]:
    """A line for people on each image that is to match nothing."""
    blanks = [indices[place] for place in np.flatnonzero(bits.blank()).tolist()]
    return left_out_lines(source, blanks, faults)


def left_out_lines(source: Source, blanks: list[int], faults: dict[int, str]) -> list[str]:
    lines = [f"skipped: {fault}" for fault in faults.values()]
    return lines + [
        f"left out, being blank: {source.describe(i)}" for i in blanks if i not in faults
    ]
