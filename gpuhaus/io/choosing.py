"""The automatic choices of foreground, fit and size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.bits import Bits
from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io.binarise import dark_border_share
from gpuhaus.io.preparing import (
    Fit,
    Foreground,
    Preprocessing,
    SizesDiffer,
    dark_image,
    holds_masks,
    pixels,
    read_each,
)
from gpuhaus.io.sources import Source

DEFAULT_SIZE = 256
_SAMPLE = 128  # pictures whose borders decide the foreground


@dataclass(frozen=True)
class Reading:
    """What a caller asks of the reading of pictures: the options of `load_pictures`."""

    foreground: Foreground = "auto"
    fit: Fit = "auto"
    size: int | Sequence[int] | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        checks.one_of(self.foreground, "foreground", get_args(Foreground))
        checks.one_of(self.fit, "fit", get_args(Fit))
        if self.shape and self.fit == "none":
            raise InputError("a size has no use with fit none; choose stretch or moments")

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The size as (height, width)."""
        if self.size is None:
            return None
        return checks.whole_per_axis(self.size, "size", 2, checks.LONGEST_SIDE)

    def agreed(self, saved: dict[Any, Preprocessing | None]) -> Preprocessing | None:
        """The preprocessing that some files hold, if they agree with each other and with this."""
        held = [(path, own) for path, own in saved.items() if own]
        if not held:
            return None
        first, chosen = held[0]
        for path, own in held:
            if own != chosen:
                raise InputError(f"{first} has {chosen}, but {path} has {own}")
        for option, name in (("foreground", "foreground"), ("fit", "fit"), ("size", "shape")):
            if getattr(self, name) not in ("auto", None, getattr(chosen, name)):
                raise InputError(f"{first} has {chosen}, so --{option} cannot change it")
        log.info(f"{chosen}, from {first}")
        return chosen


class Choice(NamedTuple):
    preprocessing: Preprocessing
    decisions: list[str]  # what was chosen and why, for people
    known: list[dict[int, Bits]]  # for each source, the dark pixels that choosing decoded


def _sample(sources: Sequence[Source], skip_bad: bool) -> list[dict[int, Bits]]:
    """The dark pixels of images from all through each source."""
    step = -(-sum(map(len, sources)) // _SAMPLE)
    places = [(n, index) for n, each in enumerate(sources) for index in range(0, len(each), step)]
    samples: list[dict[int, Bits]] = [{} for _ in sources]

    def read(place: int) -> None:
        number, index = places[place]
        samples[number][index] = Bits.of(dark_image(sources[number], index)[None])

    faults = read_each(range(len(places)), lambda _: read, {}, skip_bad=skip_bad)
    if len(faults) == len(places):
        raise InputError(faults[0])
    return [dict(sorted(each.items())) for each in samples]


def choose(sources: Sequence[Source], reading: Reading, is_sparse: bool = False) -> Choice:
    """One preprocessing for all the sources, whose foreground may be known to be the rarer tone."""
    known = _sample(sources, reading.skip_bad)
    sampled = [
        (source, *each) for source, own in zip(sources, known, strict=True) for each in own.items()
    ]
    share_of = np.mean if is_sparse else dark_border_share
    shares = [float(share_of(dark[0])) for source, _, dark in sampled if not holds_masks(source)]
    foreground = reading.foreground
    decisions = []
    if foreground == "auto" and not shares:
        foreground = "dark"  # for pictures that meet these masks later
        decisions.append("foreground: the stack's non-zero values")
    elif foreground == "auto":
        share = np.mean(shares)
        foreground = "light" if share > 0.5 else "dark"
        decisions.append(f"foreground {foreground}: {share:.0%} of the border pixels are dark")

    examples = {dark.shape[1:]: source.describe(index) for source, index, dark in reversed(sampled)}
    own = sampled[0][2].shape[1:]
    fit = reading.fit
    shape = reading.shape or (DEFAULT_SIZE, DEFAULT_SIZE)
    if fit == "none" and len(examples) > 1:
        odd = next(dark.shape[1:] for *_, dark in sampled if dark.shape[1:] != own)
        raise SizesDiffer(
            f"the pictures differ in size: {examples[own]} is {pixels(own)} and {examples[odd]} is "
            f"{pixels(odd)}; fit them with stretch or moments"
        )
    if fit == "auto" and (len(examples) > 1 or any(each.has_other_shape(own) for each in sources)):
        fit = "moments"
        decisions.append(f"fit moments, to {pixels(shape)}: the pictures differ in size")
    elif fit == "auto":
        unused = "" if reading.size is None else " (to resize them, choose fit stretch or moments)"
        fit = "none"
        decisions.append(f"fit none: every picture is {pixels(own)}{unused}")
    elif fit != "none" and reading.size is None:
        decisions.append(f"size {pixels(shape)}, the default")
    inverts_masks = reading.foreground == "dark" and not shares
    chosen = Preprocessing(foreground, fit, own if fit == "none" else shape, inverts_masks)
    return Choice(chosen, decisions, known)
