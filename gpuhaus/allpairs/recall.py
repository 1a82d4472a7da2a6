"""`Gallery.search` at a recall under 1."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._core import Array
from gpuhaus._core.progress import Counter, log
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.effort import choose_effort, sample_rows
from gpuhaus.allpairs.estimates import Estimates
from gpuhaus.allpairs.shortlist import Index, reduced
from gpuhaus.allpairs.tiling import pair_count
from gpuhaus.allpairs.top_k import NO_MATCH
from gpuhaus.allpairs.walking import Walk
from gpuhaus.errors import InputError


def checked_recall(recall: Any) -> float:
    is_number = isinstance(recall, numbers.Real) and not isinstance(recall, bool)
    if not is_number or not 0 < float(recall) <= 1:
        raise InputError(f"recall must be over 0 and at most 1, such as 0.95, not {recall!r}")
    return float(recall)


def repays_an_index(estimates: Estimates) -> bool:
    """Whether to try an index. If not, the reason is logged."""
    if not estimates.is_worth_trying:
        log.info("searching exactly: the job is too small to gain from an index")
    return estimates.is_worth_trying


def keys_at_recall(
    walk: Walk,
    images: Array,
    queries: Array | None,
    blanks: Sequence[int],
    k: int,
    recall: float,
    costs: Costs,
) -> tuple[Array, float] | None:
    """The walk's `best_keys` through an index, and their recall; or None if it is to be walked.

    `images` and `queries` are what the walk has packed. `blanks` are queries that match nothing.
    """
    comparison = walk.comparison
    rows = np.delete(np.arange(walk.x.size), np.array(blanks, int))
    count = None if queries is None else len(rows)
    is_gpu = walk.device.gpu is not None
    if not repays_an_index(Estimates(comparison.geometry, is_gpu, len(images), count)):
        return None
    index = Index(reduced(images, "images", comparison), comparison, walk.device)
    asked = index.own
    if queries is not None:
        bits = reduced(queries, "queries", comparison)
        asked = index.described(bits.subset(rows) if blanks else bits)
    choice = choose_effort(index, asked, walk.other, k, recall, costs)
    if choice is None:
        return None

    pairs = pair_count(len(images), None if queries is None else len(queries))
    report = walk.progress
    progress = report and (lambda done, total: report(pairs * done // total, pairs))
    keys = np.full((walk.x.size, k), NO_MATCH)
    keys[rows] = index.best_keys(asked, choice.effort, k, costs, Counter(progress, len(rows)).add)
    keys[rows[sample_rows(len(rows), len(choice.sample_keys))]] = choice.sample_keys
    return walk.device.send(keys), choice.recall
