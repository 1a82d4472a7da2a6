"""The automatic choices of foreground, fit and size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, get_args

import numpy as np

from gpuhaus._backend.threads import in_order
from gpuhaus._core import checks
from gpuhaus._core.bits import Bits
from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io.binarise import dark_border_share, is_two_valued
from gpuhaus.io.preparing import (
    BadPicture,
    Fit,
    Foreground,
    Preprocessing,
    SizesDiffer,
    checked_grey,
    dark_image,
    holds_masks,
    pixels,
)
from gpuhaus.io.sources import Source

DEFAULT_SIZE = 256
_SAMPLE = 128  # pictures whose borders decide the foreground
_LARGEST_SPRITE = 64  # grey pictures of one size up to this side are taken as data, not as scans


@dataclass(frozen=True)
class Reading:
    """The options for reading pictures, as one value that can be passed on.

    `gpuhaus.Collections.read` and `gpuhaus.retrieval.TwinFinder` take it.

    Parameters
    ----------
    foreground : {"auto", "dark", "light"}, default "auto"
        Which tone is the ink. ``auto`` takes the rarer tone of each scan.
    fit : {"auto", "none", "stretch", "moments"}, default "auto"
        How the pictures get one size. ``stretch`` scales the whole picture, and ``moments``
        centres and scales its print. ``auto`` is ``none`` if the pictures have one size and are
        two-valued or at most 64x64, and otherwise ``moments``.
    size : int or (height, width), optional
        The size to fit to, in pixels. By default 256.
    skip_bad : bool, default False
        Leave out a picture that cannot be read, in place of raising an error.

    Raises
    ------
    InputError
        If an option has no such value, or a size is given with the fit ``none``.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.io.Reading(fit="stretch", size=64).shape
    (64, 64)
    """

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
        """The size as (height, width), or None if none was given."""
        if self.size is None:
            return None
        return checks.whole_per_axis(self.size, "size", 2, checks.LONGEST_SIDE)

    def agreed(self, saved: dict[Any, Preprocessing | None]) -> Preprocessing | None:
        """Find the preprocessing that saved files impose on the pictures to be read.

        Parameters
        ----------
        saved : dict
            The `Preprocessing` of each gallery or model, or None, by a name to use in messages.

        Returns
        -------
        Preprocessing or None
            None if no file has one, so that it can be chosen from the pictures.

        Raises
        ------
        InputError
            If the files disagree with each other, or with one of these options.
        """
        held = [(path, own) for path, own in saved.items() if own]
        if not held:
            return None
        first, chosen = held[0]
        for path, own in held:
            if not own.agrees_with(chosen):
                raise InputError(f"{first} has {chosen}, but {path} has {own}")
        for option, name in (("foreground", "foreground"), ("fit", "fit"), ("size", "shape")):
            fixed = getattr(chosen, name)
            asked = getattr(self, name)
            if fixed != "auto" and asked not in ("auto", None, fixed):
                raise InputError(f"{first} has {chosen}, so --{option} cannot change it")
        log.info(f"{chosen}, from {first}")
        if chosen.foreground == "auto":
            return replace(chosen, foreground=self.foreground)
        return chosen


class Choice(NamedTuple):
    preprocessing: Preprocessing
    decisions: list[str]  # what was chosen and why, for people
    known: list[dict[int, Bits]]  # for each source, the dark pixels that choosing decoded


class _Sampled(NamedTuple):
    source: int
    image: int
    shape: tuple[int, ...]
    dark: Bits | None  # None for a grey picture that is large enough to be a scan


def _sampled(sources: Sequence[Source], skip_bad: bool, at_once: int) -> Iterator[_Sampled]:
    """Readable images from all through each source."""
    step = -(-sum(map(len, sources)) // _SAMPLE)
    faults = []

    def read(place: tuple[int, int]) -> _Sampled | None:
        source = sources[place[0]]
        try:
            grey = checked_grey(source, place[1])
        except InputError as error:
            if not skip_bad:
                raise BadPicture(*error.args) from error
            faults.append(error)
            return None
        is_scan = grey.size > _LARGEST_SPRITE**2 and not is_two_valued(grey)
        dark = None if is_scan else Bits.of(dark_image(source, grey)[None])
        return _Sampled(*place, grey.shape, dark)

    for first in range(step):  # a later round is needed only if no image could be read
        places = [(n, i) for n, each in enumerate(sources) for i in range(first, len(each), step)]
        faults_before = len(faults)
        yield from filter(None, in_order(read, places, at_once))
        if len(faults) - faults_before < len(places):
            return
    raise faults[0]


def _odd_size(sources: Sequence[Source], own: _Sampled) -> str:
    """Two pictures that differ in size, if any do."""
    for source in sources:
        if (found := source.other_shape(own.shape)) is not None:
            index, shape = found
            odd = f"{source.describe(index)} is {pixels(shape)}"
            return f"{odd} and {sources[own.source].describe(own.image)} is {pixels(own.shape)}"
    return ""


def _foreground_for_all(
    sources: Sequence[Source], sample: Sequence[_Sampled], is_sparse: bool
) -> tuple[Foreground, str]:
    """One foreground for pictures that are not cleaned, and a line that says why."""
    share_of: Any = np.mean if is_sparse else dark_border_share
    darks = [each.dark for each in sample if not holds_masks(sources[each.source])]
    if not darks:  # only masks: dark then applies to pictures that are compared with them later
        return "dark", "foreground: the stack's non-zero values"
    share = np.mean([share_of(dark[0]) for dark in darks if dark is not None])
    foreground: Foreground = "light" if share > 0.5 else "dark"
    return foreground, f"foreground {foreground}: {share:.0%} of the border pixels are dark"


def choose(sources: Sequence[Source], reading: Reading, is_sparse: bool = False) -> Choice:
    """One preprocessing for all the sources. With `is_sparse`, the rarer tone is the foreground."""
    sample = [next(_sampled(sources, reading.skip_bad, 1))]
    own = sample[0].shape
    fit = reading.fit
    shape = reading.shape or (DEFAULT_SIZE, DEFAULT_SIZE)
    decisions = []
    if fit in ("auto", "none") and (odd := _odd_size(sources, sample[0])):
        if fit == "none":
            raise SizesDiffer(
                f"the pictures differ in size: {odd}; fit them with stretch or moments"
            )
        fit = "moments"
        decisions.append(f"fit moments, to {pixels(shape)}: the pictures differ in size: {odd}")
    elif fit not in ("auto", "none") and reading.size is None:
        decisions.append(f"size {pixels(shape)}, the default")

    has_pictures = not all(map(holds_masks, sources))
    cleans = has_pictures
    if has_pictures and fit in ("auto", "none"):
        if sample[0].dark is not None:
            sample = []
            for each in _sampled(sources, reading.skip_bad, _SAMPLE):
                sample.append(each)
                if each.dark is None:
                    break
        cleans = sample[-1].dark is None
    if fit == "auto" and cleans:
        fit = "moments"
        scan = sources[sample[-1].source].describe(sample[-1].image)
        decisions.append(f"fit moments, to {pixels(shape)}: {scan} is a grey or colour scan")
    elif fit == "auto":
        fit = "none"
        unused = "" if reading.size is None else " (to resize them, choose fit stretch or moments)"
        decisions.append(f"fit none: every picture is {pixels(own)}{unused}")

    foreground = reading.foreground
    if foreground == "auto" and not cleans:
        foreground, why = _foreground_for_all(sources, sample, is_sparse)
        decisions.insert(0, why)
    inverts_masks = reading.foreground == "dark" and not has_pictures
    chosen = Preprocessing(foreground, fit, own if fit == "none" else shape, inverts_masks, cleans)
    known: list[dict[int, Bits]] = [{} for _ in sources]
    for each in sample:
        if each.dark is not None:
            known[each.source][each.image] = each.dark
    return Choice(chosen, decisions, known)
