"""Whole collections to masks in memory, with every automatic choice on record."""

import functools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhaus._backend.device import require_memory
from gpuhaus._core.bits import Bits
from gpuhaus._core.progress import Progress
from gpuhaus.io import choosing, preparing
from gpuhaus.io.preparing import Fit, Foreground, Preprocessing
from gpuhaus.io.sources import Source, open_source


@dataclass(frozen=True)
class Loaded:
    """Pictures as masks, and how they were made."""

    bits: Bits
    names: Sequence[str]
    preprocessing: Preprocessing
    decisions: list[str]  # what was chosen and why, for people
    faults: dict[int, str]  # why each skipped picture, which is left blank, could not be read

    @functools.cached_property
    def masks(self) -> np.ndarray:
        """Bool (n, height, width)."""
        require_memory(self.bits.size, f"{len(self.bits):,} masks", "fit them to a smaller size")
        return self.bits[:]


def load_together(
    sources: Sequence[Source],
    request: Preprocessing | tuple[Foreground, Fit, Any],
    skip_bad: bool,
    progress: Progress | None,
) -> list[Loaded]:
    """Several collections under one preprocessing: as given, or from (foreground, fit, size)."""
    total, reporting, sample = sum(map(len, sources)), threading.Lock(), None

    def load_all(chosen: Preprocessing, decisions: list[str]) -> list[Loaded]:
        what = f"{total:,} masks of {preparing.pixels(chosen.shape)}"
        require_memory(
            total * math.prod(chosen.shape) // 8, what, "fit them smaller, or use a store"
        )
        done, known = 0, sample.dark if sample else dict[tuple[int, int], Bits]()

        def advance(count: int) -> None:
            nonlocal done
            with reporting:
                done += count
                if progress is not None:
                    progress(done, total)

        def load(number: int, source: Source) -> Loaded:
            bits, faults = preparing.prepare(
                source,
                range(len(source)),
                chosen,
                skip_bad=skip_bad,
                known=lambda index: known.get((number, index)),
                advance=advance,
            )
            return Loaded(bits, source.names, chosen, decisions, faults)

        return [load(*each) for each in enumerate(sources)]

    if isinstance(request, Preprocessing):
        return load_all(request, [])
    choosing.check_request(*request)
    sample = choosing.Sample(sources, skip_bad)
    try:
        return load_all(*sample.choose(*request))
    except preparing.SizesDiffer:
        if request[1] != "auto":
            raise
    return load_all(*sample.choose(*request, sizes_differ=True))


def load_pictures(
    source: Any,
    *,
    foreground: Foreground = "auto",
    fit: Fit = "auto",
    size: int | Sequence[int] | None = None,
    skip_bad: bool = False,
    progress: Progress | None = None,
) -> Loaded:
    """Read pictures in parallel, binarise them by Otsu's threshold, and bring them to one shape.

    Parameters
    ----------
    source : path, or sequence of paths
        Picture files; or one folder, list file, multi-page TIFF, or .npy or Zarr stack.
    foreground : {"auto", "dark", "light"}
        ``auto`` takes the opposite of most border pixels, once for all, from up to 128 pictures.
    fit : {"auto", "none", "stretch", "moments"}
        ``moments`` normalises each foreground's centroid and spread. ``auto`` is ``none`` for
        pictures of one size, and otherwise ``moments``.
    size : int or (height, width)
        The shape to fit to, 256 by default.
    skip_bad : bool
        Leave a picture that cannot be read blank, and list it in `Loaded.faults`.
    progress : callable
        Called with (pictures done, pictures in all).
    """
    return load_together([open_source(source)], (foreground, fit, size), skip_bad, progress)[0]
