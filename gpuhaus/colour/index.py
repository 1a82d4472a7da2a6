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

_KIND = "colour index"
_VERSION = 1


@accepts_dlpack
class ColourIndex:
    """A collection of pictures that can be searched by colour.

    Make one from histograms, from files with `from_pictures`, or from a saved index with `load`.

    Parameters
    ----------
    histograms : array, shape (n, blocks, 72)
        The pictures' `ring_histograms`.
    names : sequence of str, optional
        A name for each picture. By default, their indices.

    Attributes
    ----------
    histograms : array, shape (n, blocks, 72)
        The histograms, as they were given.
    names : sequence of str
        Each picture's name.
    faults : list of str
        For each picture that `from_pictures` skipped, the reason.

    Raises
    ------
    InputError
        If the array is not of ring histograms, or there is not one name for each.

    Examples
    --------
    >>> pictures = np.uint8([[200, 0, 0], [0, 0, 200], [250, 9, 9]]).reshape(3, 1, 1, 3)
    >>> index = ColourIndex(ring_histograms(pictures))
    >>> index
    <ColourIndex: pictures=3, rings=3>
    >>> index.search(k=1).indices.ravel()
    array([2, 0, 0])
    """

    def __init__(self, histograms: AnyArray, names: Sequence[str] | None = None) -> None:
        self.histograms = checked_histograms(histograms, "histograms")
        count = len(self.histograms)
        self.names = Numbers(count) if names is None else checked_names(names, count)
        self.faults: list[str] = []

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<ColourIndex: pictures={len(self)}, rings={self.rings}>"

    @property
    def rings(self) -> int:
        """How many rings each picture was cut into."""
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
        """Make an index by reading picture files, in parallel.

        Parameters
        ----------
        source : path, or list of paths
            A folder, a picture, a text file that lists pictures, or a list of picture files.
        rings : int, default 3
            How many rings of equal area to cut each picture into, from 0 to 64.
        skip_bad : bool, default False
            Leave out the pictures that cannot be read, and list the reasons in ``faults``.
        progress : callable, optional
            Called with (pictures done, pictures in all).

        Returns
        -------
        ColourIndex
            The index, with the pictures named by their paths.

        Raises
        ------
        InputError
            If there are no pictures, or one cannot be read and `skip_bad` is off.
        """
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
        """Find the pictures whose colours are most like each query's.

        Parameters
        ----------
        queries : array, shape (n, blocks, 72), optional
            The queries' `ring_histograms`. By default each picture of the index is a query, and is
            left out of its own matches.
        k : int, default 10
            How many matches to return for each query, or all if there are fewer.
        weights : sequence of float, optional
            A weight for each block, from the middle out. They are scaled to sum to 1. By default
            the middle block counts twice as much as each of the others.
        metric : {"hellinger", "euclidean"}, default "hellinger"
            ``"euclidean"`` is the root of the weighted sum of each block's squared distance, as in
            the paper of Xu and others. ``"hellinger"`` is the same on the square roots of the
            shares, and is scaled to run from 0 to 1.
        stop_below : float, optional
            Go through the index in order, and stop at the first distance below this, as the paper
            does. Only the pictures seen so far are ranked. By default the search is exact.

        Returns
        -------
        Matches
            ``(scores, indices)``, each (n, k), nearest first. The scores are distances. After an
            early stop, unfilled places hold inf and -1.

        Raises
        ------
        InputError
            If the queries have another number of rings, or an option is out of range.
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
        """Make a larger index, with another's pictures at the end.

        Parameters
        ----------
        more : ColourIndex
            The pictures to add. One that is already here under the same name is passed over.

        Returns
        -------
        ColourIndex
            A new index. This one is not changed.

        Raises
        ------
        InputError
            If the numbers of rings differ, or two different pictures have one name.
        """
        if more.rings != self.rings:
            raise InputError(f"the index has {self.rings} rings, not {more.rings}")
        kept = unseen(self.names, self.histograms, more.names, more.histograms)
        names = [more.names[index] for index in kept]
        with Device.of(more.histograms) as device:
            new = more.histograms.take(device.xp.asarray(kept, np.intp), axis=0)
            return ColourIndex(device.xp.concatenate([self.histograms, new]), [*self.names, *names])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to a file. If that fails, any earlier file is left as it was.

        Parameters
        ----------
        path : path
            The file to write, for `load` or ``gpuhaus colour search``.
        """
        archive.save(
            path, _KIND, _VERSION, {"names": list(self.names)}, histograms=to_host(self.histograms)
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "ColourIndex":
        """Open a saved index.

        Parameters
        ----------
        path : path
            A file that `save` or ``gpuhaus colour index`` wrote.

        Returns
        -------
        ColourIndex
            The index, with its names.

        Raises
        ------
        InputError
            If the file is damaged, or is not a colour index.
        """
        with archive.opened(path, _KIND, _VERSION) as saved:
            return cls(saved["histograms"], saved["names"])
