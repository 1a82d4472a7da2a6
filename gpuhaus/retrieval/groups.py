"""Groups of near-duplicates, from a search of a collection against itself."""

import math
import numbers

import numpy as np

from gpuhaus._core import Array, Device, accepts_dlpack, checks, to_host
from gpuhaus.errors import InputError


@accepts_dlpack
def duplicate_groups(scores: Array, indices: Array, below: float) -> Array:
    """Group near-duplicates, from a search of a collection against itself.

    Every match with a low enough score joins its two images, so a group can be a chain whose ends
    are not alike. `TwinFinder.groups` makes groups that do not chain.

    Parameters
    ----------
    scores, indices : array, shape (images, k)
        Each image's matches, as `gpuhaus.Gallery.search` or `Searcher.search` returns them.
    below : float
        A match joins two images if its score is under this.

    Returns
    -------
    array of int, shape (images,)
        Each image's group, or -1 if it is in none. Groups count from 0, in the order of their first
        image.

    Raises
    ------
    InputError
        If the shapes differ, or an index is not one of the same collection.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.retrieval.duplicate_groups([[0.9], [0.1], [0.1]], [[1], [2], [1]], below=0.5)
    array([-1,  0,  0])
    """
    from scipy.sparse import coo_array, csgraph

    given = checks.numeric_array(scores, "scores"), checks.numeric_array(indices, "indices")
    home = Device.of(*given)
    scores, indices = map(to_host, given)
    count = len(scores) if scores.ndim else 0
    if scores.ndim != 2 or indices.shape != scores.shape or indices.dtype.kind not in "iu":
        raise InputError("scores and integer indices must both have shape (images, k)")
    if not isinstance(below, numbers.Real) or math.isnan(below):
        raise InputError(f"below must be a number, not {below!r}")
    rows, ranks = np.nonzero(scores < below)
    if ((partners := indices[rows, ranks]) >= count).any() or (partners < 0).any():
        raise InputError("the matches must come from a search of one collection against itself")
    links = coo_array((np.ones(len(rows), bool), (rows, partners)), shape=(count, count))
    _, parts = csgraph.connected_components(links, directed=False)
    is_group = np.bincount(parts) > 1
    return home.asarray(np.where(is_group, is_group.cumsum() - 1, -1)[parts])
