"""The collection: named images, to search, to add to and to save."""

import copy
import os
from collections.abc import Iterator, MappingView, Sequence, Set
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, overload

from numpy.typing import NDArray
from typing_extensions import TypeVar

from gpuhaus._core import (
    AnyArray,
    ArrayLike,
    ArrayT,
    accepts_dlpack,
    checks,
    require_memory,
    to_host,
)
from gpuhaus._core.bits import Bits
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.names import Numbers, distinct_names, next_numbers, unseen
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.contents import Contents, contents_of, opened, scans_in
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.holding import Holding
from gpuhaus.allpairs.matrices import close_pairs, without_rows
from gpuhaus.allpairs.recall import checked_recall, keys_at_recall
from gpuhaus.allpairs.top_k import Matches, best_keys, checked_k, matches_of, without_matches
from gpuhaus.errors import InputError

if TYPE_CHECKING:
    from gpuhaus.allpairs.saved import SavedGallery
    from gpuhaus.io.loading import Loaded

_DEFAULT_SETTINGS = {"window": 10, "step": 1, "level": 0}

_Path: TypeAlias = str | os.PathLike[str]
# Not any iterable of paths, since a type checker takes a tensor for one.
_Paths: TypeAlias = Sequence[_Path] | Iterator[_Path] | Set[_Path] | MappingView
Pictures: TypeAlias = "_Path | _Paths | Loaded | SavedGallery | Bits"
QueryT = TypeVar("QueryT", default=NDArray[Any])


@accepts_dlpack
class Gallery(Generic[ArrayT]):
    """A collection of binary images, kept at one bit a pixel and prepared once for searching.

    A pair's score is the mean of its Chebyshev `dissimilarity_map`, so images are compared as
    they lie. For scans that may be turned, mirrored or cut, use `gpuhaus.retrieval.TwinFinder`.

    Parameters
    ----------
    images : array of shape (m, height, width), path, or Gallery
        Binary images; later changes to the array do not reach the gallery. Or a folder, a list of
        picture files or a stack's file, the result of `gpuhaus.io.load_pictures`, or another
        gallery. Blank pictures are left out, but the blank images of an array are kept.
    window : int or (height, width), optional
        The side of the map's window, in pixels of `level`. By default the other gallery's, or 10.
    step : int or (down, across), optional
        The distance between the pixels at which the map is taken. By default the other's, or 1.
    level : int, optional
        How many times to halve the images before comparing them. By default the other's, or 0.
    names : sequence of str, optional
        A different name for each image. By default pictures are named by their files, and the
        images of an array by their indices.

    Attributes
    ----------
    settings : dict
        The window, step and level.
    preprocessing : Preprocessing or None
        How its pictures were made into masks. None for a gallery of arrays.
    scans : object or None
        What a search in any pose needs of its pictures. None if it has only their masks.

    Raises
    ------
    InputError
        If the images are not binary, a picture cannot be read, or all pictures are blank.

    Examples
    --------
    >>> import tempfile
    >>> import gpuhaus as gh
    >>> prints = gh.synthetic.prints(6)
    >>> gallery = gh.Gallery(prints[:4])
    >>> gallery.add(prints[4:])
    >>> scores, indices = gallery.search(k=1)
    >>> indices.ravel().tolist()
    [1, 0, 3, 2, 5, 4]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gallery.save(f"{folder}/prints.gallery")
    ...     gh.Gallery.load(f"{folder}/prints.gallery")
    <Gallery of 6 images of 64x64: window 10, step 1, level 0>
    """

    def __init__(
        self,
        images: "ArrayLike[ArrayT] | Gallery[ArrayT] | Pictures",
        window: PerAxis | None = None,
        step: PerAxis | None = None,
        level: int | None = None,
        *,
        names: Sequence[str] | None = None,
    ) -> None:
        contents = contents_of(opened(images, keeps_inks=True))
        self.scans = contents.scans
        masks = contents.masks
        self.preprocessing = contents.preprocessing
        self._names = contents.names if names is None else distinct_names(names, len(masks))
        if not len(masks):
            raise InputError("a gallery needs at least one image that is not blank")
        given = checks.given(window=window, step=step, level=level)
        self._holding = Holding(masks, _DEFAULT_SETTINGS | contents.settings | given)
        self.settings = self._holding.settings

    def __repr__(self) -> str:
        height, width = self._holding.comparison.shape
        settings = ", ".join(f"{name} {value}" for name, value in self.settings.items())
        return f"<Gallery of {len(self):,} images of {width}x{height}: {settings}>"

    def __len__(self) -> int:
        return len(self._holding)

    @property
    def images(self) -> Bits:
        """The masks, packed. Indexing them gives what a bool (m, height, width) array would."""
        return self._holding.images

    @property
    def names(self) -> Sequence[str]:
        """Each image's name. An image that has none is named by its index."""
        return Numbers(len(self)) if self._names is None else self._names

    @property
    def device(self) -> str:
        """Where the last search ran: ``cpu`` or ``cuda:N``.

        Before any search, it is where a search of the gallery against itself would run.
        """
        return self._holding.device.name

    def with_settings(
        self, window: PerAxis | None = None, step: PerAxis | None = None, level: int | None = None
    ) -> Self:
        """Make a gallery of the same images with other settings, without copying the images.

        Parameters
        ----------
        window : int or (height, width), optional
            The side of the map's window, in pixels of `level`. By default this gallery's.
        step : int or (down, across), optional
            The distance between the pixels at which the map is taken. By default this gallery's.
        level : int, optional
            How many times to halve the images before comparing them. By default this gallery's.

        Returns
        -------
        Gallery
            A new gallery. Images that are later added to one do not reach the other.

        Raises
        ------
        InputError
            If a setting is out of range.
        """
        given = checks.given(window=window, step=step, level=level)
        other = copy.copy(self)
        other._holding = self._holding.with_settings(self.settings | given)
        other.settings = other._holding.settings
        return other

    def add(self, images: Any, names: Sequence[str] | None = None, *, prefix: str = "") -> None:
        """Add images, which take the next indices.

        An image that is already there under the same name is passed over.

        Parameters
        ----------
        images : array of shape (n, height, width), path, or Gallery
            Binary images of the gallery's shape, or pictures, which are read as the gallery's were.
        names : sequence of str, optional
            A name for each new image. By default those of the files, or else numbers.
        prefix : str, default ""
            Text to put before each new name, such as ``"box2/"``.

        Raises
        ------
        InputError
            If the images do not suit the gallery, or a different image already has one's name.
        """
        like = Contents(self._holding.parts[0], self.preprocessing)
        contents = contents_of(opened(images, like, self.scans is not None), like)
        new = Bits.of(contents.masks)
        if names is not None:
            names = distinct_names(names, len(new))
        elif prefix or self._names is not None or not isinstance(contents.names, Numbers):
            names = contents.names  # or else they are a stack's indices, which are no names
        kept = list(range(len(new)))
        if names is not None or prefix or self._names is not None:
            names = [prefix + name for name in names or next_numbers(self.names, len(new))]
            if not set(names).isdisjoint(self.names):
                kept = unseen(self.names, Bits.of(self.images).rows, names, new.rows)
            names = [*self.names, *(names[index] for index in kept)]
        if self.scans is not None:
            self.scans = self.scans.extended(scans_in(contents), kept)
        self._names = names
        self._holding = self._holding.extended(new.subset(kept) if len(kept) < len(new) else new)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the gallery, with names and settings, to a file that appears whole or not at all.

        Parameters
        ----------
        path : path
            The file. It may have any suffix.

        Raises
        ------
        InputError
            If the path cannot be written, or holds a saved model or colour index.
        """
        from gpuhaus.allpairs.saved import SavedGallery  # files need more than NumPy

        bits = Bits(to_host(Bits.of(self.images).rows), self._holding.comparison.shape)
        SavedGallery(bits, self.names, self.preprocessing, self.settings, self.scans).save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a gallery that `save` or ``gpuhaus index`` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        Gallery
            The images, names and settings that were saved.

        Raises
        ------
        InputError
            If the file is missing or damaged, is not a gallery, or needs a later gpuhaus.
        """
        from gpuhaus.allpairs.saved import SavedGallery

        return cls(SavedGallery.load(path))

    def _as_queries(self, queries: Any) -> Contents | None:
        """Queries in any form as masks like the gallery's. Blank pictures keep their places."""
        if queries is None:
            return None
        like = Contents(self._holding.parts[0], self.preprocessing)
        return contents_of(queries, like, name="queries", with_blanks=True)

    @overload
    def search(
        self,
        queries: None = None,
        k: int = 10,
        recall: float = 1.0,
        *,
        weights: AnyArray | None = None,
        progress: Progress | None = None,
    ) -> Matches[ArrayT]: ...

    @overload
    def search(
        self,
        queries: "ArrayLike[QueryT] | Gallery[QueryT] | Pictures | None",
        k: int = 10,
        recall: float = 1.0,
        *,
        weights: AnyArray | None = None,
        progress: Progress | None = None,
    ) -> Matches[QueryT]: ...

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        recall: float = 1.0,
        *,
        weights: AnyArray | None = None,
        progress: Progress | None = None,
    ) -> Matches[Any]:
        """Find the images that are most like each query, without holding a score for every pair.

        The result is a `Matches`, which unpacks as two arrays and also has the measured ``recall``.

        Parameters
        ----------
        queries : array of shape (n, height, width), path, or Gallery, optional
            Binary images, on the device that the gallery's images came from; or pictures, which are
            read as the gallery's were. By default each gallery image is a query, and is left out of
            its own matches.
        k : int, default 10
            How many matches to return for each query. If there are fewer images, all are given.
        recall : float, default 1
            Under 1, an index chooses the pairs to score, so that on average at least this share of
            the true `k` best is found. Every score is still exact. The exact search runs where it
            would be as quick, or where the index cannot reach the recall.
        weights : sequence of float, optional
            A cost for each value of the map, from 0 to half the window, rounded up. The score is
            then the map's mean cost, with the costs rounded to 2^-22 of their range. A trained
            model ranks this way. By default each value is its own cost.
        progress : callable, optional
            Called with (pairs done, pairs in all), by one thread at a time.

        Returns
        -------
        scores : array of float64, shape (queries, k)
            The mean of the dissimilarity map, in pixels, lowest first: 0 for identical images, and
            at most half the window. A blank picture has inf.
        indices : array of int64, shape (queries, k)
            The matches' places in the gallery. Of tied pairs that were scored, the lowest place
            comes first. A blank picture has -1.

        Raises
        ------
        InputError
            If the queries do not suit the gallery, or `k` or `recall` is out of range.
        TooLargeError
            If the matches would not fit in memory.

        Examples
        --------
        >>> import gpuhaus as gh
        >>> gallery = gh.Gallery([[[1, 0, 0]], [[1, 0, 0]], [[0, 0, 1]]])
        >>> matches = gallery.search(k=1, recall=0.9)
        >>> matches.indices.ravel().tolist(), matches.recall
        ([1, 0, 0], 1.0)
        """
        recall = checked_recall(recall)
        asked = self._as_queries(queries)
        queries = asked and asked.masks
        blanks = asked.blanks if asked else ()
        size = len(self)
        samples = self._holding.comparison.samples
        k = checked_k(k, size, within=queries is None)
        costs = Costs(weights, self._holding.comparison.geometry.depth, samples)
        if (costs.largest * samples + 2) * size >= 2**63:
            raise InputError(f"{size:,} images of this size are too many to search with weights")
        count = size if queries is None else len(queries)
        with self._holding.walk(queries, progress) as walk:
            what = f"{count:,} x {k:,} matches"
            require_memory(5 * 8 * count * k, what, "lower k", self._holding.home, walk.device)
            found = None
            if recall < 1:
                found = keys_at_recall(walk, self.images, queries, blanks, k, recall, costs)
            keys, measured = found or (best_keys(walk, k, size, costs)[0], 1.0)
            matches = Matches(*map(walk.device.bring, matches_of(keys, size, costs)))
        matches.recall = measured
        return without_matches(matches, blanks)

    def within(
        self, queries: Any = None, score: float = 0.5, *, progress: Progress | None = None
    ) -> Any:
        """Find every pair whose score is at or under a limit.

        Parameters
        ----------
        queries : array of shape (n, height, width), path, or Gallery, optional
            Binary images, on the device that the gallery's images came from; or pictures, which are
            read as the gallery's were. By default each gallery image is a query, and is left out of
            its own matches.
        score : float, default 0.5
            The limit on the mean of the dissimilarity map, in pixels.
        progress : callable, optional
            Called with (pairs done, pairs in all), by one thread at a time.

        Returns
        -------
        scipy.sparse.csr_matrix, shape (queries, images)
            The scores of those pairs, on the host. A score of 0 is stored like any other, so take
            the pairs from the matrix's stored entries, not from its ``nonzero``.

        Raises
        ------
        InputError
            If the queries do not suit the gallery, or `score` is negative.
        TooLargeError
            If the pairs do not fit in memory.

        Examples
        --------
        >>> import gpuhaus as gh
        >>> close = gh.Gallery([[[1, 0, 0]], [[1, 0, 0]], [[0, 0, 1]]]).within(score=0).tocoo()
        >>> close.row.tolist(), close.col.tolist()
        ([0, 1], [1, 0])
        """
        score = checks.distance_option(score, "score")
        asked = self._as_queries(queries)
        with self._holding.walk(asked and asked.masks, progress) as walk:
            close = close_pairs(walk, score)
        return without_rows(close, asked.blanks) if asked and asked.blanks else close
