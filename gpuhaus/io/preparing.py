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
    """How pictures were made into masks, once every automatic choice was made.

    A gallery or a model keeps it, so that later pictures are read in the same way.

    Parameters
    ----------
    foreground : {"auto", "dark", "light"}
        Which tone is the ink. ``auto`` decides for each picture, and needs `cleans`.
    fit : {"none", "stretch", "moments"}
        How the masks were brought to `shape`: not at all, by scaling the whole picture, or by
        centring and scaling its print.
    shape : (height, width)
        The size of every mask, in pixels.
    inverts_masks : bool, default False
        Whether the foreground of a binary stack is its zeros, in place of its non-zero values.
    cleans : bool, default False
        Whether each picture is treated as a scan, and loses its scanner border, shadows and
        stains. Otherwise the whole picture is cut at one threshold.

    Raises
    ------
    InputError
        If an option has no such value.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> print(gh.io.Preprocessing("dark", "moments", (128, 256)))
    foreground dark, fit moments, size 256x128
    """

    foreground: Foreground
    fit: Fit
    shape: tuple[int, ...]
    inverts_masks: bool = False
    cleans: bool = False

    def __post_init__(self) -> None:
        foregrounds = get_args(Foreground) if self.cleans else ("dark", "light")
        checks.one_of(self.foreground, "foreground", foregrounds)
        checks.one_of(self.fit, "fit", ("none", "stretch", "moments"))
        shape = checks.whole_per_axis(self.shape, "size", 2, checks.LONGEST_SIDE)
        object.__setattr__(self, "shape", shape)

    def __str__(self) -> str:
        text = f"foreground {self.foreground}, fit {self.fit}, size {pixels(self.shape)}"
        return f"{text}, masks inverted" if self.inverts_masks else text

    def agrees_with(self, other: "Preprocessing | None") -> bool:
        """Tell whether masks made in the two ways can be compared.

        Parameters
        ----------
        other : Preprocessing or None
            None stands for masks that were given as arrays, which agree with any.

        Returns
        -------
        bool
            True if the fit, the shape and the inversion are equal, and the foregrounds are not
            opposite.
        """
        if other is None:
            return True
        own, theirs = ((each.fit, each.shape, each.inverts_masks) for each in (self, other))
        return own == theirs and {self.foreground, other.foreground} != {"dark", "light"}


class BadPicture(InputError):
    """One picture of a collection cannot be read. With `skip_bad` it would have been left out."""


class SizesDiffer(InputError):
    """An image is not of the shape that fit none needs."""


def pixels(shape: Sequence[int]) -> str:
    """A (height, width) as people write it: WIDTHxHEIGHT."""
    return f"{shape[1]}x{shape[0]}"


def holds_masks(source: Source) -> bool:
    return isinstance(source, Stack) and source.is_binary


def checked_grey(
    source: Source, index: int, stored: np.ndarray | None = None, *, deep: bool = True
) -> np.ndarray:
    """One image or mask of a source, checked. `stored` is that image, if it is already read."""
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
    usual, other = ("light", "dark") if len(light) > len(dark) else ("dark", "light")
    odd = dark if other == "dark" else light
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
    run_length = per_task or min(len(indices) // 64 + 1, _MOST_PICTURES_PER_TASK)
    faults = {}

    def fill(first: int) -> None:
        part = indices[first : first + run_length]
        if isinstance(read := reader(part), np.ndarray):
            out[first : first + run_length] = read
        else:
            for place, index in enumerate(part, first):
                try:
                    out[place] = read(index)
                except InputError as error:
                    if isinstance(error, SizesDiffer):
                        raise
                    if not skip_bad:
                        raise BadPicture(*error.args) from error
                    faults[index] = str(error)
        advance(len(part))

    for_each(fill, range(0, len(indices), run_length))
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
    """A message for each image that is left out, because it is blank or was skipped."""
    blanks = [indices[place] for place in np.flatnonzero(bits.blank()).tolist()]
    return left_out_lines(source, blanks, faults)


def left_out_lines(source: Source, blanks: list[int], faults: dict[int, str]) -> list[str]:
    lines = [f"skipped: {fault}" for fault in faults.values()]
    return lines + [
        f"left out, being blank: {source.describe(i)}" for i in blanks if i not in faults
    ]
