"""Images to masks of one shape, and the automatic choices that this takes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gpuhaus import _checks
from gpuhaus._backend.threads import for_each
from gpuhaus._bits import Bits
from gpuhaus.errors import InputError
from gpuhaus.io import fit as fitting
from gpuhaus.io.binarise import dark_border_share, dark_pixels
from gpuhaus.io.sources import Pictures, Source, Stack

Foreground: TypeAlias = Literal["auto", "dark", "light"]
Fit: TypeAlias = Literal["auto", "none", "stretch", "moments"]

DEFAULT_SIZE = 256
_SAMPLE = 128  # pictures whose borders decide the foreground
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
        _checks.one_of(self.foreground, "foreground", get_args(Foreground)[1:])
        _checks.one_of(self.fit, "fit", get_args(Fit)[1:])
        object.__setattr__(
            self, "shape", _checks.whole_per_axis(self.shape, "size", 2, _checks.LONGEST_SIDE)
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


def _holds_masks(source: Source) -> bool:
    return isinstance(source, Stack) and source.is_binary


def _dark_images(source: Source, indices: range) -> Iterator[np.ndarray | InputError]:
    """Each image's dark pixels, or a mask's zeros, or why it cannot be read."""
    part = source.part(indices) if isinstance(source, Stack) else np.empty(0)
    for place, index in enumerate(indices):
        try:
            if isinstance(source, Pictures):
                yield dark_pixels(source.grey(index))
            elif source.is_binary:
                _checks.check_binary(part[place], source.describe(index))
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
        _checks.check_binary(part, "it")
    except InputError:
        return None
    return part


class Sample:
    """Images from all through some sources, kept so that they are decoded once."""

    def __init__(self, sources: Sequence[Source], skip_bad: bool) -> None:
        self._sources, total = sources, sum(map(len, sources))
        step, self.dark = -(-total // _SAMPLE), dict[tuple[int, int], Bits]()
        self._shares: dict[tuple[int, int], float] = {}
        faults = list[InputError]()

        def read(key: tuple[int, int]) -> None:
            source, one = sources[key[0]], range(key[1], key[1] + 1)
            (dark,) = _dark_images(source, one)
            if not isinstance(dark, InputError):
                self.dark[key], self._shares[key] = Bits.of(dark[None]), dark_border_share(dark)
            elif skip_bad:
                faults.append(dark)
            else:
                raise dark

        for_each(
            read, ((n, i) for n, source in enumerate(sources) for i in range(0, len(source), step))
        )
        if not self.dark:
            raise faults[0]

    def choose(
        self, foreground: Foreground, fit: Fit, size: Any, *, sizes_differ: bool = False
    ) -> tuple[Preprocessing, list[str]]:
        """The preprocessing, and what was chosen and why. `sizes_differ` outside the sample."""
        shapes, decisions = {key: self.dark[key].shape[1:] for key in sorted(self.dark)}, []
        first, own = next(iter(shapes.items()))
        shape = _checks.whole_per_axis(size or DEFAULT_SIZE, "size", 2, _checks.LONGEST_SIDE)
        shares = [self._shares[key] for key in shapes if not _holds_masks(self._sources[key[0]])]
        inverts_masks = foreground == "dark" and not shares
        if foreground == "auto" and not shares:
            foreground = "dark"  # for pictures that meet these masks later
            decisions.append("foreground: the stack's non-zero values")
        elif foreground == "auto":
            share = np.mean(shares)
            foreground = "light" if share > 0.5 else "dark"
            decisions.append(f"foreground {foreground}: {share:.0%} of the border pixels are dark")
        odd = next((key for key in shapes if shapes[key] != own), None)
        if fit == "none" and odd:
            names = [self._sources[n].describe(index) for n, index in (first, odd)]
            raise SizesDiffer(
                f"the pictures differ in size: {names[0]} is {pixels(own)} and {names[1]} is "
                f"{pixels(shapes[odd])}; fit them with stretch or moments"
            )
        if fit == "auto" and (odd or sizes_differ):
            fit = "moments"
            decisions.append(f"fit moments, to {pixels(shape)}: the pictures differ in size")
        elif fit == "auto":
            unused = "" if size is None else " (to resize them, choose fit stretch or moments)"
            fit = "none"
            decisions.append(f"fit none: every picture is {pixels(own)}{unused}")
        elif fit != "none" and size is None:
            decisions.append(f"size {pixels(shape)}, the default")
        return Preprocessing(
            foreground, fit, own if fit == "none" else shape, inverts_masks
        ), decisions


def choose_by_headers(
    sources: Sequence[Source], foreground: Foreground, fit: Fit, size: Any, skip_bad: bool
) -> tuple[Preprocessing, list[str]]:
    """`Sample.choose` where a wrong guess at the sizes cannot be taken back later."""
    sample = Sample(sources, skip_bad)
    chosen, decisions = sample.choose(foreground, fit, size)

    def check(place: tuple[Pictures, int]) -> None:
        source, index = place
        with contextlib.suppress(InputError):  # it is named when it is prepared
            with source.opened(index) as image:
                stored = image.size[::-1]
            if stored != chosen.shape and source.grey(index).shape != chosen.shape:
                odd.append(index)

    odd: list[int] = []
    if fit == "auto" and chosen.fit == "none":
        for_each(
            check,
            (
                (each, i)
                for each in sources
                if isinstance(each, Pictures)
                for i in range(len(each))
                if not odd
            ),
        )
    return sample.choose(foreground, fit, size, sizes_differ=True) if odd else (chosen, decisions)


def check_request(foreground: Any, fit: Any, size: Any) -> None:
    """Refuse options that no images could make right."""
    _checks.one_of(foreground, "foreground", get_args(Foreground))
    _checks.one_of(fit, "fit", get_args(Fit))
    if size is not None:
        _checks.whole_per_axis(size, "size", 2, _checks.LONGEST_SIDE)
        if fit == "none":
            raise InputError("a size has no use with fit none; choose stretch or moments")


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
        preprocessing.inverts_masks if _holds_masks(source) else preprocessing.foreground == "dark"
    )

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
        is_plain = (
            isinstance(source, Stack)
            and source.is_binary
            and source.shape[1:] == shape
            and preprocessing.fit == "none"
        )
        if is_plain and (masks := _as_masks(source.part(part))) is not None:  # type: ignore[union-attr]
            out[:] = Bits.of(masks == 0 if takes_dark else masks).rows
        else:
            darks = (
                _dark_images(source, part)
                if isinstance(source, Stack)
                else (
                    next(_dark_images(source, range(i, i + 1)))
                    if (held := known(i)) is None
                    else held[0]
                    for i in part
                )
            )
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
