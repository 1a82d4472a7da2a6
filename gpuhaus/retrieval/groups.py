"""Groups of near-duplicates, from a search of a collection against itself."""

import numbers

import numpy as np

from gpuhaus._core import Array, Device, accepts_dlpack, checks, to_host
from gpuhaus._core.dlpack import from_caller
from gpuhaus._core.progress import log
from gpuhaus.allpairs.top_k import Matches
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.retrieval.batches import pairs_in
from gpuhaus.retrieval.measures import Refined
from gpuhaus.retrieval.searching import Searcher, score_pairs
from gpuhaus.retrieval.training import pairs_of_groups

_SAMPLED_PAIRS = 400
_SHARE_OF_USUAL = 2 / 3
_FEWEST_IMAGES, _LIMIT_FOR_FEW = 10, 0.22


def usual_limit(images: Array) -> float:
    """A refined score that marks near-duplicates, where most pairs are unrelated."""
    if len(images) < _FEWEST_IMAGES:
        return _LIMIT_FOR_FEW
    pairs, _ = pairs_of_groups(np.arange(len(images)), _SAMPLED_PAIRS)
    limit = _SHARE_OF_USUAL * float(np.median(to_host(score_pairs(images, pairs))))
    return max(limit, 1e-12)  # so that exact copies always join


@accepts_dlpack
def duplicate_groups(scores: Array, indices: Array, below: float) -> Array:
    """A group number for each image, joining every match whose score is under `below`.

    Groups count from 0 in the order of their first image. An image with no such match gets -1.

    Examples
    --------
    >>> duplicate_groups([[0.9], [0.1], [0.1]], [[1], [2], [1]], below=0.5)
    array([-1,  0,  0])
    """
    from scipy.sparse import coo_array, csgraph

    given = checks.numeric_array(scores, "scores"), checks.numeric_array(indices, "indices")
    home, (scores, indices) = Device.of(*given), map(to_host, given)
    count = len(scores) if scores.ndim else 0
    if scores.ndim != 2 or indices.shape != scores.shape or indices.dtype.kind not in "iu":
        raise InputError("scores and integer indices must both have shape (images, k)")
    if not isinstance(below, numbers.Real) or below != below:
        raise InputError(f"below must be a number, not {below!r}")
    rows, ranks = np.nonzero(scores < below)
    if ((partners := indices[rows, ranks]) >= count).any() or (partners < 0).any():
        raise InputError("the matches must come from a search of one collection against itself")
    links = coo_array((np.ones(len(rows), bool), (rows, partners)), shape=(count, count))
    _, parts = csgraph.connected_components(links, directed=False)
    is_group = np.bincount(parts) > 1
    return home.asarray(np.where(is_group, is_group.cumsum() - 1, -1)[parts])


def write_groups(
    path: output.Destination, searcher: Searcher, matches: Matches, below: float | None = None
) -> None:
    """Write the `duplicate_groups` of a searcher's search of itself, as a table of file and group.

    By default, pairs are joined by their refined score, under two thirds of its usual value.
    """
    scores, indices = (to_host(from_caller(each)) for each in matches)
    images = searcher.gallery.images
    kind = "scores"
    if below is None:  # a model's boundary lets through enough strangers to chain groups together
        below = usual_limit(images)
        kind = "refined scores"
        if not isinstance(searcher.measure, Refined):
            scores = to_host(score_pairs(images, pairs_in(indices))).reshape(scores.shape)
    numbers = duplicate_groups(scores, indices, below)
    members = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :].tolist()
    log.info(
        f"{len(members):,} pictures in {numbers.max() + 1:,} groups, "
        f"joined by {kind} under {below:.4g}"
    )
    names = searcher.gallery.names
    rows = ((output.as_text(names[index]), numbers[index] + 1) for index in members)
    output.write_table(path, ["file", "group"], rows)
