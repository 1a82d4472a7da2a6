"""Set an index's effort from a sample of queries that are also searched exactly."""

import math
from typing import NamedTuple

import numpy as np

from gpuhaus._core import to_host
from gpuhaus._core.progress import log
from gpuhaus.allpairs.cells import LARGEST_POOL
from gpuhaus.allpairs.comparison import Comparison, Packed
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.descriptors import drawn, only_our_threads
from gpuhaus.allpairs.estimates import FIRST_SAMPLE, Estimates, balanced_pool
from gpuhaus.allpairs.shortlist import Effort, Index, Queries
from gpuhaus.allpairs.top_k import NO_MATCH, best_keys
from gpuhaus.allpairs.walking import Walk

LARGEST_SAMPLE = 10_240  # enough for any spread

_LEAST_SAMPLE = 256
_LEAST_MISSES = 3  # that the sample must have room for, at the recall asked for
_STANDARD_ERROR = 0.005  # of the measured recall
_MARGIN = 1.5  # standard errors by which the sample must pass the recall
_SHORTEST_LIST = 16
_GROWTH = 1.3  # of the list, from one trial to the next
_WHOLE_LENGTHS = 8  # a list costs as much as the next multiple
_MOST_OF_EXACT = 0.5  # of its time, past which the estimates are too rough to prefer the index


def sample_rows(queries: int, size: int) -> np.ndarray:
    """The queries that are searched exactly. A larger sample starts with a smaller one."""
    return drawn(queries, size, seed=2)


class Choice(NamedTuple):
    """How a job is searched through its index."""

    effort: Effort
    recall: float  # expected of all its queries, with the sample's matches being exact
    sample_keys: np.ndarray  # the exact best of `sample_rows`


class _Trial:
    """A growing sample, and what the index finds of its true matches."""

    def __init__(self, index: Index, queries: Queries, packed: Packed, k: int, costs: Costs):
        self._index = index
        self._queries = queries
        self._packed = packed
        self._costs = costs
        self._k = k
        self.keys = np.empty((0, k), np.int64)

    def _sample(self, first: int, stop: int) -> Queries:
        return self._queries.subset(sample_rows(len(self._queries.images), stop)[first:])

    def grow(self, size: int) -> None:
        device = self._index.device
        geometry = self._index.geometry
        images = self._index.size
        comparison = Comparison(geometry.shape, geometry.window, geometry.step)
        more = self._sample(len(self.keys), size)
        walk = Walk(
            device, comparison, comparison.pack(more.images, "queries", device), self._packed
        )
        keys = to_host(best_keys(walk, min(self._k + 1, images), images, self._costs)[0])
        keys = np.where(keys % images == more.selves[:, None], NO_MATCH, keys)
        self.keys = np.concatenate([self.keys, np.sort(keys, axis=1)[:, : self._k]])

    def recalls(self, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread of the queries' recall, for each length of list from 1 up."""
        sample = self._sample(0, len(self.keys))
        images = self._index.size
        sums = np.zeros((2, effort.length), np.int64)
        for rows in self._index.parts(sample, effort, self._costs):
            keys = to_host(self._index.listed_keys(sample.subset(rows), effort, self._costs))
            is_hit = keys // images <= self.keys[rows, -1:] // images
            hits = np.minimum(is_hit.cumsum(axis=1), self._k)
            sums += hits.sum(axis=0), (hits**2).sum(axis=0)
        mean, square = sums / len(self.keys)
        return mean / self._k, np.sqrt(np.maximum(square - mean**2, 0)) / self._k


def _whole(length: int) -> int:
    return length + -length % _WHOLE_LENGTHS


def _needed_sample(spread: float, recall: float, queries: int) -> int:
    endless = (spread / _STANDARD_ERROR) ** 2
    least = max(_LEAST_SAMPLE, _LEAST_MISSES / (1 - recall))  # one query may miss all k
    return min(math.ceil(max(endless / (1 + endless / queries), least)), queries, LARGEST_SAMPLE)


def choose_effort(
    index: Index, queries: Queries, packed: Packed, k: int, recall: float, costs: Costs
) -> Choice | None:
    """The least effort that reaches a recall; or None if the exact search would be as quick.

    `packed` is the index's images on its device. The lists grow until they reach the recall
    on the sample, and the sample grows until it measures the recall well.
    """
    count = len(queries.images)
    is_within = queries is index.own
    is_gpu = index.device.gpu is not None
    estimates = Estimates(index.geometry, is_gpu, index.size, None if is_within else count)
    trial = _Trial(index, queries, packed, k, costs)
    size = min(FIRST_SAMPLE, count)
    longest = max(2 * k, _SHORTEST_LIST)
    reached = 0.0
    with index.device, only_our_threads():
        while True:
            pool = min(balanced_pool(index.geometry, longest), index.size, LARGEST_POOL)
            left = estimates.sampling(size - len(trial.keys)) + estimates.searching(pool, longest)
            spent = estimates.sampling(len(trial.keys))  # which the exact search would not reuse
            if longest > pool or left > _MOST_OF_EXACT * estimates.exact + spent:
                so_far = f" (it reached {reached:.2f})" if reached < recall else ""
                log.info(
                    "searching exactly: an index would be no quicker at a recall of "
                    f"{recall:g}{so_far}"
                )
                return None
            if len(trial.keys) < size:
                trial.grow(size)
            means, spreads = trial.recalls(Effort(pool, longest))
            reached = means[-1]
            # A first, small sample only has to show that a larger one is worth its cost.
            margin = _MARGIN * spreads / math.sqrt(size) if size > FIRST_SAMPLE else 0
            passing = np.flatnonzero((means - margin >= recall)[k:]) + k + 1
            if not len(passing):
                longest = _whole(math.ceil(_GROWTH * longest))
                continue
            length = min(_whole(int(passing[0])), longest)
            needed = _needed_sample(spreads[length - 1], recall, count)
            if size >= needed:
                # A sample with no miss does not show that the other queries have none.
                missed = max(1 - means[length - 1], 0.5 / (size * k))
                expected = 1 - missed * (1 - size / count)
                return Choice(Effort(pool, length), float(expected), trial.keys)
            size = min(_whole(needed + needed // 16), 4 * size, count)
