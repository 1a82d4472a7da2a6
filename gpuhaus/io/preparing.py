"""Images to masks of one shape."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core import checks
from gpuhaus._core.bits import Bits
from gpuhaus.errors import InputError
from gpuhaus.io import fit as fitting
from gpuhaus.io.binarise import dark_pixels
from gpuhaus.io.sources import Pictures, Source, Stack

Foreground: TypeAlias = Literal["auto", "dark", "light"]
Fit: TypeAlias = Literal["auto", "none", "stretch", "moments"]

_STACK_PIXELS_PER_TASK = 2**22
_MOST_PICTURES_PER_TASK = 16


@dataclass(frozen=True)
class Preprocessing:
    """How images become masks, with nothing left to choose."""

    foreground: Foreground
    fit: Fit
    shape: tuple[int, ...]  # (height, width)
    inverts_masks: bool = False  # a binary stack's foreground is otherwise its non-zero values

    def __post_init__(self) -> None:
        checks.one_of(self.foreground, "foreground", get_args(Foreground)[1:])
        checks.one_of(self.fit, "fit", get_args(Fit)[1:])
        object.__setattr__(
            self, "shape", checks.whole_per_axis(self.shape, "size", 2, checks.LONGEST_SIDE)
        )

    def __str__(self) -> str:
        return (
            f"foreground {self.foreground}, fit {self.fit}, size {pixels(self.shape)}"
            + ", masks inverted" * self.inverts_masks
        )


class SizesDiffer(InputError):
    """An image is not of the shape that fit none needs."""


def pixels(shape: Sequence[int]) -> str:
    return f"{shape[1]}x{shape[0]}"


def holds_masks(source: Source) -> bool:
    return isinstance(source, Stack) and source.is_binary


def dark_images(source: Source, indices: range) -> Iterator[np.ndarray | InputError]:
    """Each image's dark pixels, or a mask's zeros, or why it cannot be read."""
    part = source.part(indices) if isinstance(source, Stack) else np.empty(0)
    for place, index in enumerate(indices):
        try:
            if isinstance(source, Pictures):
                yield dark_pixels(source.grey(index))
            elif source.is_binary:
                checks.check_binary(part[place], source.describe(index))
                yield part[place] == 0
            elif not np.isfinite(part[place]).all():
                raise InputError(f"{source.describe(index)} holds NaN or infinite values")
            else:
                yield dark_pixels(part[place])
        except InputError as error:
            yield error


def _as_masks(part: np.ndarray) -> np.ndarray | None:
    """A stack's part as it is, if it is binary."""
    try:
        checks.check_binary(part, "it")
    except InputError:
        return None
    return part


class Prepared(NamedTuple):
    bits: Bits  # an image that cannot be read is blank
    faults: dict[int, str]  # by the image's index in its source


def prepare(
    source: Source,
    indices: range,
    preprocessing: Preprocessing,
    *,
    skip_bad: bool,
    known: Callable[[int], Bits | None] = lambda _: None,
    advance: Callable[[int], object] = lambda _: None,
) -> Prepared:
    """Some of a source's images, in parallel. `known` gives dark pixels already decoded."""
    shape, (height, width) = preprocessing.shape, preprocessing.shape
    rows, faults = np.zeros((len(indices), -(-height * width // 8)), np.uint8), {}
    if isinstance(source, Stack):
        per_task = max(1, _STACK_PIXELS_PER_TASK // (source.shape[1] * source.shape[2]))
    else:
        per_task = min(len(indices) // 64 + 1, _MOST_PICTURES_PER_TASK)

    takes_dark = (
        preprocessing.inverts_masks if holds_masks(source) else preprocessing.foreground == "dark"
    )

    as_it_is = None  # a stack of masks that need no work one by one
    if isinstance(source, Stack) and source.is_binary and preprocessing.fit == "none":
        as_it_is = source if source.shape[1:] == shape else None

    def decoded(index: int) -> np.ndarray | InputError:
        held = known(index)
        return next(dark_images(source, range(index, index + 1))) if held is None else held[0]

    def fitted(dark: np.ndarray, index: int) -> np.ndarray:
        mask = dark if takes_dark else ~dark
        if preprocessing.fit == "none" and mask.shape != shape:
            raise SizesDiffer(
                f"the pictures differ in size: {source.describe(index)} is {pixels(mask.shape)}, "
                f"and the others are {pixels(shape)}; start again from all of them "
                "with --fit moments"
            )
        if preprocessing.fit == "none" or mask.all():
            return mask if mask.shape == shape else np.ones(shape, bool)
        return getattr(fitting, preprocessing.fit)(mask, shape)

    def fill(first: int) -> None:
        part, out = indices[first : first + per_task], rows[first : first + per_task]
        if as_it_is and (masks := _as_masks(as_it_is.part(part))) is not None:
            out[:] = Bits.of(masks == 0 if takes_dark else masks).rows
        else:
            darks = dark_images(source, part) if isinstance(source, Stack) else map(decoded, part)
            for row, index, dark in zip(out, part, darks, strict=True):
                if not isinstance(dark, InputError):
                    row[:] = np.packbits(fitted(dark, index))
                elif skip_bad:
                    faults[index] = str(dark)
                else:
                    raise dark
        advance(len(part))

    for_each(fill, range(0, len(indices), per_task))
    return Prepared(Bits(rows, shape), dict(sorted(faults.items())))
