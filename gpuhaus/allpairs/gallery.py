"""The collection: named images, to search, to add to and to save."""

import contextlib
import copy
import os
from collections.abc import Iterator, MappingView, Sequence, Set
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, overload

from numpy.typing import NDArray
from typing_extensions import TypeVar

from gpuhaus._backend.device import requested_device
from gpuhaus._core import (
    AnyArray,
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
    to_host,
)
from gpuhaus._core.bits import Bits
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.names import Numbers, distinct_names, next_numbers, unseen
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, Packed, checked_settings
from gpuhaus.allpairs.contents import Contents, contents_of, opened, scans_in
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.matrices import close_pairs, without_rows
from gpuhaus.allpairs.recall import checked_recall, keys_at_recall
from gpuhaus.allpairs.tiling import pair_count
from gpuhaus.allpairs.top_k import Matches, best_keys, checked_k, matches_of, without_matches
from gpuhaus.allpairs.walking import Walk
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

    Parameters
    ----------
    images : array, or pictures
        Binary images, (m, height, width); later changes to the array do not reach the gallery. Or
        picture files in any collection, the result of `gpuhaus.io.load_pictures`, or another
        gallery. Blank pictures are left out.
    window, step, level
        As in `pairwise_histograms`: by default 10, 1 and 0, or the other gallery's.
    names : sequence of str
        One for each image of an array. Pictures bring their own.

    Attributes
    ----------
    names : sequence of str
        For images that have none, their indices.
    settings : dict
        The window, step and level.
    preprocessing : Preprocessing or None
        How pictures became its masks.
    scans
        What a search in any pose needs of its pictures, or None if it has only their masks.

    Examples
    --------
    >>> gallery = Gallery([[[1, 0, 0, 0, 0]], [[0, 0, 0, 0, 1]], [[0, 1, 0, 0, 0]]], window=5)
    >>> scores, indices = gallery.search(k=1)
    >>> indices.ravel().tolist()
    [2, 0, 0]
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
        self._home = Device.of(masks)
        self._parts = [masks]
        given = checks.given(window=window, step=step, level=level)
        self._configure(**_DEFAULT_SETTINGS | contents.settings | given)
        # Made under a setting other than auto, it stays on that device.
        self._fixed: Device | None = None
        if requested_device() != "auto":
            self._fixed = self._device_for(None)
        is_too_large = self.settings["level"] and masks.size // 8 > self._home.free_bytes() // 2
        if is_too_large:  # only the reduced images are kept
            with self._device_for(None) as self._fixed:
                self._packed_on(self._fixed)
        else:
            self._parts = [Bits.of(masks)]

    def _configure(self, **settings: Any) -> None:
        self.settings = checked_settings(**settings)
        self._comparison = Comparison(self._parts[0].shape[1:], **self.settings)
        self._packed: dict[Device, Packed] = {}
        self._last_device: Device | None = None
        self._pairs_on_cpu = 0

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    @property
    def images(self) -> Bits:
        """The masks, which index like a bool (m, height, width) array."""
        if len(parts := self._parts) > 1:
            self._parts = parts = [Bits.joined(list(map(Bits.of, parts)))]
        return parts[0]

    @property
    def names(self) -> Sequence[str]:
        """Each image's name, or else its index."""
        return Numbers(len(self)) if self._names is None else self._names

    @property
    def device(self) -> str:
        """Where the last search ran, or a search of itself would: ``cpu`` or ``cuda:N``."""
        return (self._last_device or self._device_for(None)).name

    def with_settings(
        self, window: PerAxis | None = None, step: PerAxis | None = None, level: int | None = None
    ) -> Self:
        """A gallery of the same images, with the settings that are given in place of its own."""
        other = copy.copy(self)
        other._configure(**self.settings | checks.given(window=window, step=step, level=level))
        if other.settings == self.settings:
            other._packed = dict(self._packed)
        return other

    def add(self, images: Any, names: Sequence[str] | None = None, *, prefix: str = "") -> None:
        """Add images, which take the next indices. Pictures are read as the gallery's were.

        An image that is already there under the same name is passed over, and another image under
        a known name is refused. `prefix` is put before each new name.
        """
        like = Contents(self._parts[0], self.preprocessing)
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
        self._parts = [*self._parts, new.subset(kept) if len(kept) < len(new) else new]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole, with its names and settings, or leave the old file."""
        from gpuhaus.allpairs.saved import SavedGallery  # files need more than NumPy

        bits = Bits(to_host(Bits.of(self.images).rows), self._comparison.shape)
        SavedGallery(bits, self.names, self.preprocessing, self.settings, self.scans).save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` or ``gpuhaus index`` wrote."""
        from gpuhaus.allpairs.saved import SavedGallery

        return cls(SavedGallery.load(path))

    def _as_queries(self, queries: Any) -> Contents | None:
        """Queries in any form as masks like the gallery's. Blank pictures keep their places."""
        if queries is None:
            return None
        like = Contents(self._parts[0], self.preprocessing)
        return contents_of(queries, like, name="queries", with_blanks=True)

    def _device_for(self, queries: Array | None) -> Device:
        if self._fixed is not None:
            return self._fixed
        count = None if queries is None else len(queries)
        is_on_a_gpu = any(device.gpu is not None for device in list(self._packed))
        # Many small searches repay starting a GPU, as one large search does.
        pairs = pair_count(len(self), count) + (0 if is_on_a_gpu else self._pairs_on_cpu)
        moved = (count or 0) + (0 if is_on_a_gpu else len(self))
        return self._comparison.choose_device(self._home, moved, pairs)

    def _packed_on(self, device: Device) -> Packed:
        """Kept from the last search there. Only what was added since then is packed."""
        old = self._packed.get(device)
        if old is None or old.size < len(self):
            groups = old.size // device.backend.LANES if old else 0
            rest = slice(groups * device.backend.LANES, None)
            images = self.images.subset(rest) if groups else self.images
            bits = self._comparison.pack(images, "images", device).bits
            if old and groups:
                bits = device.xp.concatenate([old.bits[:groups], bits])
            device.wait()  # another stream may read it next
            self._packed[device] = Packed(bits, len(self))
        return self._packed[device]

    @contextlib.contextmanager
    def _walk(self, queries: Array | None, progress: Progress | None) -> Iterator[Walk]:
        with self._device_for(queries) as device:
            self._last_device = device
            if device.gpu is None:
                self._pairs_on_cpu += pair_count(
                    len(self), None if queries is None else len(queries)
                )
            own = self._packed_on(device)
            if queries is None:
                yield Walk(device, self._comparison, own, None, progress)
            else:
                packed = self._comparison.pack(queries, "queries", device)
                yield Walk(device, self._comparison, packed, own, progress)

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
        """Each query's `k` best matches, without ever holding a score for every pair.

        Parameters
        ----------
        queries : array, Gallery, or pictures
            Binary images, (n, height, width), on the device that `images` was on. Pictures are read
            as the gallery's were, and each gets a row: inf and -1 if it is blank. By default each
            gallery image is a query, and is left out of its own matches.
        k : int
            If there are fewer possible matches, all are given.
        recall : float, default 1
            Under 1, an index chooses the pairs to score, so that on average at least this share of
            the true `k` best is found. Every score is still exact. The exact search runs where it
            would be as quick, or where the index cannot reach the recall.
        weights : sequence of float
            A cost for each value of the map, 0 to R. The score is then the map's mean cost, with
            the costs rounded to 2^-22 of their range. A trained model ranks this way.
        progress : callable
            As in `pairwise_histograms`.

        Returns
        -------
        scores : array
            float64 (n, k), best (lowest) first: the ``map_mean`` of `pairwise_distances`.
        indices : array
            int64 (n, k), into the gallery. Ties go to the lowest index.

        Notes
        -----
        The result's ``recall`` is the share measured on a sample of these queries, or 1.

        Raises
        ------
        InputError
            If the queries do not suit the gallery, or `k` or `recall` is out of range.

        Examples
        --------
        >>> matches = Gallery([[[1, 0, 0]], [[1, 0, 0]], [[0, 0, 1]]]).search(k=1, recall=0.9)
        >>> matches.indices.ravel().tolist(), matches.recall
        ([1, 0, 0], 1.0)
        """
        recall = checked_recall(recall)
        asked = self._as_queries(queries)
        queries = asked and asked.masks
        blanks = asked.blanks if asked else ()
        size = len(self)
        samples = self._comparison.samples
        k = checked_k(k, size, within=queries is None)
        costs = Costs(weights, self._comparison.geometry.depth, samples)
        if (costs.largest * samples + 2) * size >= 2**63:
            raise InputError(f"{size:,} images of this size are too many to search with weights")
        count = size if queries is None else len(queries)
        with self._walk(queries, progress) as walk:
            what = f"{count:,} x {k:,} matches"
            require_memory(5 * 8 * count * k, what, "lower k", self._home, walk.device)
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
        """Every pair at or under a score, as a SciPy CSR matrix (queries, gallery) on the host.

        A score of 0 is stored. The other arguments are those of `search`, so without queries no
        image meets itself.

        Examples
        --------
        >>> Gallery([[[1, 0, 0]], [[1, 0, 0]], [[0, 0, 1]]]).within(score=0).indices.tolist()
        [1, 0]
        """
        score = checks.distance_option(score, "score")
        asked = self._as_queries(queries)
        with self._walk(asked and asked.masks, progress) as walk:
            close = close_pairs(walk, score)
        return without_rows(close, asked.blanks) if asked and asked.blanks else close
