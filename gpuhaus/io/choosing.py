"""The automatic choices of foreground, fit and size."""

import contextlib
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core import checks
from gpuhaus._core.bits import Bits
from gpuhaus.errors import InputError
from gpuhaus.io.binarise import dark_border_share
from gpuhaus.io.preparing import (
    Fit,
    Foreground,
    Preprocessing,
    SizesDiffer,
    dark_images,
    holds_masks,
    pixels,
)
from gpuhaus.io.sources import Pictures, Source

DEFAULT_SIZE = 256
_SAMPLE = 128  # pictures whose borders decide the foreground


class Sample:
    """Images from all through some sources, kept so that they are decoded once."""

    def __init__(self, sources: Sequence[Source], skip_bad: bool) -> None:
        self._sources, total = sources, sum(map(len, sources))
        step, self.dark = -(-total // _SAMPLE), dict[tuple[int, int], Bits]()
        self._shares: dict[tuple[int, int], float] = {}
        faults = list[InputError]()

        def read(key: tuple[int, int]) -> None:
            source, one = sources[key[0]], range(key[1], key[1] + 1)
            (dark,) = dark_images(source, one)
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
        shape = checks.whole_per_axis(size or DEFAULT_SIZE, "size", 2, checks.LONGEST_SIDE)
        shares = [self._shares[key] for key in shapes if not holds_masks(self._sources[key[0]])]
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
        folders = [each for each in sources if isinstance(each, Pictures)]
        for_each(check, ((each, i) for each in folders for i in range(len(each)) if not odd))
    return sample.choose(foreground, fit, size, sizes_differ=True) if odd else (chosen, decisions)


def check_request(foreground: Any, fit: Any, size: Any) -> None:
    """Refuse options that no images could make right."""
    checks.one_of(foreground, "foreground", get_args(Foreground))
    checks.one_of(fit, "fit", get_args(Fit))
    if size is not None:
        checks.whole_per_axis(size, "size", 2, checks.LONGEST_SIDE)
        if fit == "none":
            raise InputError("a size has no use with fit none; choose stretch or moments")
