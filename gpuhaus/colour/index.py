"""Named ring histograms, to search and to save."""

import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._backend.device import namespace, require_memory, to_host, use_device
from gpuhaus._backend.interface import COLOUR_CODES, Array
from gpuhaus._backend.threads import for_each
from gpuhaus._core import checks
from gpuhaus._core.dlpack import accepts_dlpack
from gpuhaus._core.names import unseen
from gpuhaus._core.progress import Progress
from gpuhaus.colour.histograms import MOST_RINGS, ring_histograms
from gpuhaus.colour.matching import ColourMetric, Matcher, checked_histograms
from gpuhaus.distances.variants import distance_option
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.pictures import colours_of
from gpuhaus.io.sources import Numbers, Pictures, open_source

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

    def __init__(self, histograms: Array, names: Sequence[str] | None = None) -> None:
        self.histograms = checked_histograms(histograms, "histograms")
        self.names = Numbers(len(self.histograms)) if names is None else list(map(str, names))
        self.faults: list[str] = []  # why `from_pictures` skipped any
        if len(self.names) != len(self.histograms):
            raise InputError(
                f"there are {len(self.names)} names for {len(self.histograms)} pictures"
            )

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
        histograms, faults, done, reporting = np.empty(shape), {}, 0, threading.Lock()

        def read(index: int) -> None:
            nonlocal done
            try:
                with pictures.opened(index) as image:
                    colours = colours_of(image)
            except InputError as error:
                if not skip_bad:
                    raise
                faults[index] = str(error)
            else:
                histograms[index] = ring_histograms(colours, rings)
            with reporting:
                done += 1
                if progress is not None:
                    progress(done, len(pictures))

        with use_device("cpu"):  # sending one picture to a GPU takes longer than counting it
            for_each(read, range(len(pictures)))
        kept = [index for index in range(len(pictures)) if index not in faults]
        index = cls(histograms[kept] if faults else histograms, [pictures.names[i] for i in kept])
        index.faults = [faults[each] for each in sorted(faults)]
        return index

    def search(
        self,
        queries: Array | None = None,
        k: int = 10,
        *,
        weights: Sequence[float] | None = None,
        metric: ColourMetric = "hellinger",
        stop_below: float | None = None,
    ) -> tuple[Array, Array]:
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
        possible = len(self) - (queries is None)
        if (k := checks.whole_number(k, "k", 1)) > possible:
            raise InputError(
                f"k is {k}, but each query has only {max(possible, 0)} possible matches"
            )
        limit = None if stop_below is None else distance_option(stop_below, "stop_below")
        matcher = Matcher(
            x, self.histograms, weights, metric, np.float32 if limit is None else np.float64
        )
        return matcher.nearest(k, queries is None, limit)

    def extended(self, more: "ColourIndex") -> "ColourIndex":
        """With more pictures at its end, less those that it has under the same name."""
        if more.rings != self.rings:
            raise InputError(f"the index has {self.rings} rings, not {more.rings}")
        own, others = to_host(self.histograms), to_host(more.histograms)
        new = unseen(self.names, own, more.names, others)
        joined = namespace(self.histograms).asarray(np.concatenate([own, others[new]]))
        return ColourIndex(joined, [*self.names, *(more.names[index] for index in new)])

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
