"""Whole collections to masks in memory, with every automatic choice on record."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True, repr=False)
class Loaded:
    """Pictures as masks of one shape, and how they were made.

    `load_pictures` returns it. `gpuhaus.Gallery` takes it in place of an array.

    Attributes
    ----------
    bits : packed masks
        The masks at one bit a pixel. Indexing it gives bool arrays, as indexing `masks` does.
    names : sequence of str
        Each picture's path below its folder, or its number in a stack.
    preprocessing : Preprocessing
        The foreground, fit and size that were used.
    decisions : list of str
        A sentence for each automatic choice, with its reason.
    faults : dict of int to str
        For each skipped picture, by its index, why it could not be read. Its mask is blank.
    inks : list or None
        Small grey copies of the prints, which a gallery keeps for a search in any pose.
        `load_pictures` leaves it None.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.io.load_pictures(gh.synthetic.prints(4))
    <Loaded: 4 pictures, foreground dark, fit none, size 64x64>
    """

    bits: Bits
    names: Sequence[str]
    preprocessing: Preprocessing
    decisions: list[str]
    faults: dict[int, str]
    inks: list[Any] | None = None

    def __repr__(self) -> str:
        return f"<Loaded: {len(self.bits):,} pictures, {self.preprocessing}>"

    @functools.cached_property
    def masks(self) -> np.ndarray:
        """The masks as an array of bool, of shape (pictures, height, width)."""
        require_memory(self.bits.size, f"{len(self.bits):,} masks", "fit them to a smaller size")
        return self.bits.unpacked()

    def usable(self) -> tuple[Bits, Sequence[str]]:
        """Leave out the pictures that are blank or were skipped.

        Returns
        -------
        bits : packed masks
            The other pictures' masks, at one bit a pixel.
        names : sequence of str
            Their names.
        """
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
    *,
    uses_blanks: bool = False,
) -> list[Loaded]:
    """Several collections under one preprocessing: `fixed`, or else one chosen for them all.

    Blank pictures are logged as left out, unless the caller `uses_blanks`.
    """
    if not sources:
        return []
    chosen, decisions, known = (fixed, [], []) if fixed else choose(sources, reading)
    for decision in decisions:
        log.info(decision)
    total = sum(map(len, sources))
    what = f"{total:,} masks of {pixels(chosen.shape)}"
    require_memory(total * math.prod(chosen.shape) // 8, what, "fit them smaller, or use a store")
    counter = Counter(progress, total)
    loaded = []
    for source, decoded in itertools.zip_longest(sources, known):
        has_inks = keeps_inks and chosen.cleans and not holds_masks(source)
        inks = [None] * len(source) if has_inks else None
        every = range(len(source))
        bits, faults = prepare(
            source,
            every,
            chosen,
            skip_bad=reading.skip_bad,
            known=decoded,
            advance=counter.add,
            inks=inks,
        )
        loaded.append(Loaded(bits, source.names, chosen, decisions, faults, inks))
        if not uses_blanks:
            for line in left_out(source, every, bits, faults):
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

    Each automatic choice is logged to the ``gpuhaus`` logger, and kept in the result.

    Parameters
    ----------
    source : path, array, or iterable
        A folder, a list file, a picture, a TIFF or PDF of several pages, or a ``.npy`` or Zarr
        stack; an array of shape (pictures, height, width); or an iterable of picture files, or of
        2-D arrays.
    foreground : {"auto", "dark", "light"}, default "auto"
        Which tone is the ink. ``auto`` takes the rarer tone of each scan. For pictures that are
        not treated as scans (see `fit`), it takes the opposite of most border pixels, once for
        all. In a binary stack it takes the non-zero values.
    fit : {"auto", "none", "stretch", "moments"}, default "auto"
        How the pictures get one size. ``stretch`` scales the whole picture. ``moments`` puts the
        centroid of the print in the middle, and scales its spread on each axis. ``auto`` is
        ``none`` if the pictures have one size and are two-valued or at most 64x64. Otherwise they
        are treated as scans, and it is ``moments``.
    size : int or (height, width), optional
        The size to fit to, in pixels. By default 256.
    skip_bad : bool, default False
        Leave the mask of an unreadable picture blank, and give the cause in `Loaded.faults`.
    progress : callable, optional
        Called with (pictures done, pictures in all).

    Returns
    -------
    Loaded
        The masks and names of all the pictures, blank ones included.

    Raises
    ------
    InputError
        If there are no pictures, one cannot be read, or their sizes differ with the fit ``none``.
    TooLargeError
        If the masks would not fit in memory.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> loaded = gh.io.load_pictures(gh.synthetic.scans(2, 200), size=64)
    >>> loaded.masks.shape, loaded.preprocessing.fit
    ((2, 64, 64), 'moments')
    """
    reading = Reading(foreground, fit, size, skip_bad)
    return load_together([open_source(source)], reading, None, progress)[0]
