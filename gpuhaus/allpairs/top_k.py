"""Keep each query's k best matches.

A key is a pair's total cost times the number of images, plus the matched image's index. So one
order serves for scores and ties, and it does not depend on the order of tiles.
"""

import threading
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from gpuhaus._core import Array, ArrayT, Device, checks, namespace
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.tiling import Tile
from gpuhaus.allpairs.walking import Walk
from gpuhaus.errors import InputError

NO_MATCH = np.iinfo(np.int64).max  # the key of a spare place


class _Arrays(NamedTuple, Generic[ArrayT]):
    scores: ArrayT
    indices: ArrayT


class Matches(_Arrays[ArrayT]):
    """Each query's best matches, lowest score first.

    It unpacks as ``scores, indices = matches``. Where a query has no match, as a blank picture has
    none, the score is inf and the index is -1.

    Attributes
    ----------
    scores : array of float64, shape (queries, k)
        Lower is more alike. From a `Gallery`, it is the mean of the dissimilarity map, in pixels.
    indices : array of int64, shape (queries, k)
        The matches' places in the collection that was searched.
    recall : float
        The share of the true k best that it holds, as measured on a sample. 1 if it is exact.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> matches = gh.Gallery(gh.synthetic.prints(4)).search(k=1)
    >>> scores, indices = matches
    >>> indices.ravel().tolist(), matches.recall
    ([1, 0, 3, 2], 1.0)
    """

    recall: float = 1.0


def spare_matches(shape: tuple[int, int]) -> Matches:
    """On the host, to be filled in. A spare place holds inf and -1."""
    return Matches(np.full(shape, np.inf), np.full(shape, -1))


def without_matches(matches: Matches, rows: Sequence[int]) -> Matches:
    """The same matches, with some rows emptied."""
    if rows:
        matches.scores[rows] = np.inf
        matches.indices[rows] = -1
    return matches


def checked_k(k: Any, images: int, within: bool) -> int:
    """How many matches a query gets: `k`, or all that there are."""
    possible = images - 1 if within else images
    if possible < 1:
        raise InputError("there is no other image, so there is nothing to match it to")
    return min(checks.whole_number(k, "k", 1), possible)


class TopK:
    """The smallest keys so far of some queries, among `images` images. Threads may share it."""

    def __init__(self, device: Device, queries: int, k: int, images: int) -> None:
        self._device = device
        self._images = images
        self._heaps = device.xp.full((queries, k), NO_MATCH, np.int64)
        self._lock = threading.Lock()
        self.no_match = NO_MATCH // images - 1  # as a pair's total, this leaves the pair out

    def offer(self, rows: slice, totals: Array, first: int, skip_diagonal: bool = False) -> None:
        """The totals of some queries against the images from `first` on."""
        with self._lock:
            self._device.backend.keep_smallest(
                self._heaps[rows], totals, first, self._images, skip_diagonal=skip_diagonal
            )

    def limits(self, rows: slice) -> Array:
        """For each query, the total past which a pair is of no use to it."""
        with self._lock:
            return self._heaps[rows, 0] // self._images

    def keys(self) -> Array:
        """(queries, k), rising."""
        xp = self._device.xp
        keys = xp.where(self._heaps < self.no_match * self._images, self._heaps, NO_MATCH)
        return xp.sort(keys, axis=1) if len(keys) else keys


def merged(keys: Sequence[np.ndarray], k: int) -> np.ndarray:
    """Each row's k smallest of the keys from several `TopK`s."""
    return np.sort(np.concatenate(keys, axis=1), axis=1)[:, :k]


def matches_of(keys: Array, images: int, costs: Costs) -> Matches:
    """The scores and indices that some keys stand for. A spare place holds inf and -1."""
    xp = namespace(keys)
    is_spare = keys == NO_MATCH
    scores = xp.where(is_spare, np.inf, costs.scores(keys // images))
    return Matches(scores, xp.where(is_spare, -1, keys % images))


def best_keys(
    walk: Walk, k: int, images: int, costs: Costs, both_ways: bool = False
) -> list[Array]:
    """The k smallest keys of each image of x; and of y too if `both_ways`."""
    x = walk.x
    y = walk.other
    sides = [x, y] if both_ways and walk.y is not None else [x]
    tops = [TopK(walk.device, side.size, k, images) for side in sides]
    is_mutual = both_ways or walk.y is None

    def offer(tile: Tile, tails: Array) -> None:
        totals = costs.totals(tails)
        for view, side, part in ((totals, x, tile.rows), (totals.T, y, tile.columns)):
            if side.left_out is not None and side.left_out[part].any():
                view[walk.device.xp.asarray(np.flatnonzero(side.left_out[part]))] = tops[0].no_match
        tops[0].offer(tile.rows, totals, y.first + tile.columns.start, tile.is_diagonal)
        if is_mutual and not tile.is_diagonal:
            tops[-1].offer(tile.columns, totals.T, x.first + tile.rows.start)

    def limits(tile: Tile) -> Array:
        own = tops[0].limits(tile.rows)[:, None]
        return walk.device.xp.maximum(own, tops[-1].limits(tile.columns)) if is_mutual else own

    walk.for_each(offer, summed=not costs.is_weighted, limits=limits)
    return [top.keys() for top in tops]


def best_listed(rows: np.ndarray, columns: np.ndarray, scores: np.ndarray, out: Matches) -> None:
    """Of listed pairs with float scores, put each row's best into `out`. `rows` must be sorted."""
    order = np.lexsort((columns, scores, rows))
    ranks = np.arange(len(rows)) - rows.searchsorted(rows)
    is_kept = ranks < out.scores.shape[1]
    places = rows[is_kept], ranks[is_kept]
    out.scores[places] = scores[order[is_kept]]
    out.indices[places] = columns[order[is_kept]]
