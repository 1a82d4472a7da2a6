"""Named ring histograms, to search and to save."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._backend.device import use_device
from gpuhaus._backend.interface import COLOUR_CODES
from gpuhaus._core import (
    AnyArray,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
    to_host,
)
from gpuhaus._core.names import Numbers, checked_names, unseen
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.top_k import Matches, checked_k
from gpuhaus.colour.histograms import MOST_RINGS, ring_histograms
from gpuhaus.colour.matching import ColourMetric, Matcher, checked_histograms
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.pictures import colours_of
from gpuhaus.io.preparing import read_each
from gpuhaus.io.sources import Pictures, open_source

_KIND, _VERSION = "colour index", 1


@accepts_dlpack
class ColourIndex:
    """The `ring_histograms` of a collection, (n, blocks, 72), with a name for each.

    Examples
    --------
    >>> pictures = np.uint8([[200, 0, 0], [0, 0, 200], [250, 9, 9]]).reshape(3, 1, 1, 3)
    >>> ColourIndex(ring_histograms(pictures)).search(k=1)[1].ravel()
    array([2, 0, 0])
    """

    def __init__(self, histograms: AnyArray, names: Sequence[str] | None = None) -> None:
        self.histograms = checked_histograms(histograms, "histograms")
        count = len(self.histograms)
        self.names = Numbers(count) if names is None else checked_names(names, count)
        self.faults: list[str] = []  # why `from_pictures` skipped any

    def __len__(self) -> int:
        return len(self.names)

    @property
    def rings(self) -> int:
        return self.histograms.shape[1] - 1

    @classmethod
    def from_pictures(
        cls,
        source: Any,
        *,
        rings: int = 3,
        skip_bad: bool = False,
        progress: Progress | None = None,
    ) -> "ColourIndex":
        """Read picture files, a folder or a list file, in parallel."""
        rings = checks.whole_number(rings, "rings", 0, MOST_RINGS)
        if not isinstance(pictures := open_source(source), Pictures):
            raise InputError("a stack holds no colours; pass RGB arrays to ring_histograms")
        shape = len(pictures), rings + 1, COLOUR_CODES
        require_memory(8 * int(np.prod(shape)), "the histograms", "use fewer rings")
        histograms = np.empty(shape)

        def read(index: int) -> np.ndarray:
            with pictures.opened(index) as image:
                return ring_histograms(colours_of(image), rings)

        options: dict[str, Any] = {"skip_bad": skip_bad, "advance": Counter(progress, shape[0]).add}
        with use_device("cpu"):  # sending one picture to a GPU takes longer than counting it
            faults = read_each(range(len(pictures)), lambda _: read, histograms, **options)
        kept = [index for index in range(len(pictures)) if index not in faults]
        index = cls(histograms[kept] if faults else histograms, [pictures.names[i] for i in kept])
        index.faults = list(faults.values())
        return index

    def search(
        self,
        queries: ArrayLike[ArrayT] | None = None,
        k: int = 10,
        *,
        weights: AnyArray | None = None,
        metric: ColourMetric = "hellinger",
        stop_below: float | None = None,
    ) -> Matches[ArrayT]:
        """Each query's `k` nearest pictures, exactly, as (distances, indices), each (n, k).

        Parameters
        ----------
        queries : array
            Ring histograms. By default each picture is a query, and is left out of its matches.
        weights, metric
            As in `distances`.
        stop_below : float
            The paper's early stop: go through the index in order, and end at the first distance
            below this. Only the pictures seen so far are ranked, and spare places hold inf and -1.
        """
        x = self.histograms if queries is None else checked_histograms(queries, "queries")
        k = checked_k(k, len(self), within=queries is None)
        limit = None if stop_below is None else checks.distance_option(stop_below, "stop_below")
        matcher = Matcher(
            x, self.histograms, weights, metric, np.float32 if limit is None else np.float64
        )
        matches: Matches[Any] = matcher.nearest(k, queries is None, limit)
        return matches

    def extended(self, more: "ColourIndex") -> "ColourIndex":
        """With more pictures at its end, less those that it has under the same name."""
        if more.rings != self.rings:
            raise InputError(f"the index has {self.rings} rings, not {more.rings}")
        kept = unseen(self.names, self.histograms, more.names, more.histograms)
        names = [more.names[index] for index in kept]
        with Device.of(more.histograms) as device:
            new = more.histograms.take(device.xp.asarray(kept, np.intp), axis=0)
            return ColourIndex(device.xp.concatenate([self.histograms, new]), [*self.names, *names])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole, or leave the old file."""
        archive.save(
            path, _KIND, _VERSION, {"names": list(self.names)}, histograms=to_host(self.histograms)
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "ColourIndex":
        """Open what `save` or ``gpuhaus colour index`` wrote."""
        with archive.opened(path, _KIND, _VERSION) as saved:
            return cls(saved["histograms"], saved["names"])
