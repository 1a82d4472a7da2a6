"""Whole collections to masks in memory, with every automatic choice on record."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuhaus._core import Array, require_memory
from gpuhaus._core.bits import Bits
from gpuhaus._core.progress import Counter, Progress, log
from gpuhaus.io.binarise import dark_border_share
from gpuhaus.io.choosing import Reading, choose
from gpuhaus.io.preparing import (
    Fit,
    Foreground,
    Preprocessing,
    holds_masks,
    left_out,
    pixels,
    prepare,
)
from gpuhaus.io.sources import Source, open_source

_BORDERS_CHECKED = 16
_SPARSE = 0.35


@dataclass(frozen=True)
class Loaded:
    """Pictures as masks, and how they were made."""

    bits: Bits
    names: Sequence[str]
    preprocessing: Preprocessing
    decisions: list[str]  # what was chosen and why, for people
    faults: dict[int, str]  # why each skipped picture, which is left blank, could not be read
    inks: list[Any] | None = field(default=None, repr=False)  # for a gallery, if they were kept

    @functools.cached_property
    def masks(self) -> np.ndarray:
        """Bool (n, height, width)."""
        require_memory(self.bits.size, f"{len(self.bits):,} masks", "fit them to a smaller size")
        return self.bits.unpacked()

    def usable(self) -> tuple[Bits, Sequence[str]]:
        """The masks and the names, less those of pictures that are blank or were skipped."""
        kept = np.flatnonzero(~self.bits.blank())
        if len(kept) == len(self.bits):
            return self.bits, self.names
        return self.bits.subset(kept), [self.names[index] for index in kept.tolist()]


def load_together(
    sources: Sequence[Source],
    reading: Reading,
    fixed: Preprocessing | None,
    progress: Progress | None,
    keeps_inks: bool = False,
) -> list[Loaded]:
    """Several collections under one preprocessing: `fixed`, or else chosen for them all."""
    if not sources:
        return []
    chosen, decisions, known = (fixed, [], []) if fixed else choose(sources, reading)
    for decision in decisions:
        log.info(decision)
    total = sum(map(len, sources))
    what = f"{total:,} masks of {pixels(chosen.shape)}"
    require_memory(total * math.prod(chosen.shape) // 8, what, "fit them smaller, or use a store")
    options: dict[str, Any] = {
        "skip_bad": reading.skip_bad,
        "advance": Counter(progress, total).add,
    }
    loaded = []
    for source, decoded in itertools.zip_longest(sources, known):
        has_inks = keeps_inks and chosen.cleans and not holds_masks(source)
        inks = [None] * len(source) if has_inks else None
        bits, faults = prepare(
            source, range(len(source)), chosen, known=decoded, inks=inks, **options
        )
        loaded.append(Loaded(bits, source.names, chosen, decisions, faults, inks))
        for line in left_out(source, range(len(source)), bits, faults):
            log.info(line)
        sample = bits[:: -(-len(bits) // _BORDERS_CHECKED)]
        edges = [dark_border_share(mask) for mask in sample if not mask.all()]
        if reading.foreground == "auto" and not chosen.cleans and np.median(edges or [0]) > 0.9:
            log.info(
                f"warning: {source.names[0]} has foreground all round its edge; is it inverted?"
            )
    return loaded


def load_like(
    source: Any,
    like: Preprocessing | Array | None,
    skip_bad: bool = False,
    progress: Progress | None = None,
    keeps_inks: bool = False,
) -> Loaded:
    """Load pictures as a gallery's were, or to suit the masks of one that was made from arrays."""
    sources = [open_source(source)]
    if like is None or isinstance(like, Preprocessing):
        return load_together(sources, Reading(skip_bad=skip_bad), like, progress, keeps_inks)[0]
    # Where masks are sparse, a picture's foreground is its rarer tone, whatever its border has.
    is_sparse = float((like[:: -(-len(like) // _BORDERS_CHECKED)] != 0).mean()) < _SPARSE
    chosen = choose(sources, Reading(fit="none", skip_bad=skip_bad), is_sparse).preprocessing
    reading = Reading(chosen.foreground, skip_bad=skip_bad)
    return load_together(sources, reading, chosen, progress)[0]


def load_pictures(
    source: Any,
    *,
    foreground: Foreground = "auto",
    fit: Fit = "auto",
    size: int | Sequence[int] | None = None,
    skip_bad: bool = False,
    progress: Progress | None = None,
) -> Loaded:
    """Read pictures in parallel, find their ink, and bring them to one shape.

    Parameters
    ----------
    source : path, array, or iterable
        A folder, list file, multi-page TIFF, or .npy or Zarr stack; an (n, height, width) array; or
        any iterable of picture files, or of 2-D arrays.
    foreground : {"auto", "dark", "light"}
        ``auto`` decides for each scan. For two-valued pictures that are not fitted it takes the
        opposite of most border pixels, once for all.
    fit : {"auto", "none", "stretch", "moments"}
        ``moments`` normalises the centroid and spread of each print's area. ``auto`` is ``none``
        for two-valued pictures of one size, and otherwise ``moments``.
    size : int or (height, width)
        The shape to fit to, 256 by default.
    skip_bad : bool
        Leave a picture that cannot be read blank, and list it in `Loaded.faults`.
    progress : callable
        Called with (pictures done, pictures in all).
    """
    reading = Reading(foreground, fit, size, skip_bad)
    return load_together([open_source(source)], reading, None, progress)[0]
