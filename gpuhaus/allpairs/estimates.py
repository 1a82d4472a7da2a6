"""Rough times of a search, exact or through an index.

They come from sizes, never from a clock, so that a job takes the same way at every run.
"""

import math
from typing import NamedTuple

from gpuhaus._backend.interface import Geometry
from gpuhaus._core.progress import log
from gpuhaus.allpairs.comparison import CPU_SECONDS_PER_PIXEL
from gpuhaus.allpairs.tiling import pair_count

# Seconds on one CPU thread, rounded from bench/test_recall.py's machine.
_KEEPING_PAIR = 3e-9
_LISTED_WORD = 1e-9  # for each level
_LISTED_PAIR = 2e-8
_POOLED_PAIR = 3.5e-9
_DESCRIBED_PIXEL = 4e-10  # for each level, and for three more
_INDEXED_IMAGE = 1e-5
_STARTING_INDEX = 0.2
# A GPU against one thread, and the threads that it is taken to have beside it.
_GPU_EXACT_GAIN = 300
_GPU_LISTED_GAIN = 100
_GPU_HOST_THREADS = 8

FIRST_SAMPLE = 64  # queries that show whether an index is of any use
_MOST_AT_RISK = 0.1  # of the exact search's time, to spend on finding that out

_LONG_SECONDS = 600
_USUAL_LENGTH = 14  # of a list, for each match asked for, at a recall of 0.95
_USUAL_SAMPLE = 400


class Prices(NamedTuple):
    """Seconds, on one CPU thread or on a GPU."""

    exact_pair: float
    listed_pair: float
    pooled_pair: float
    image: float  # to describe and index
    start: float

    @classmethod
    def of(cls, geometry: Geometry, is_gpu: bool) -> "Prices":
        height, width = geometry.shape
        exact = _KEEPING_PAIR + height * width * geometry.depth * CPU_SECONDS_PER_PIXEL
        listed = _LISTED_PAIR + height * -(-width // 64) * geometry.depth * _LISTED_WORD
        image = _INDEXED_IMAGE + height * width * (geometry.depth + 3) * _DESCRIBED_PIXEL
        if not is_gpu:
            return cls(exact, listed, _POOLED_PAIR, image, _STARTING_INDEX)
        on_host = _POOLED_PAIR / _GPU_HOST_THREADS, image / _GPU_HOST_THREADS
        return cls(exact / _GPU_EXACT_GAIN, listed / _GPU_LISTED_GAIN, *on_host, _STARTING_INDEX)


def balanced_pool(geometry: Geometry, length: int) -> int:
    """The vectors to look at for a list, so that looking takes a good part of scoring's time."""
    prices = Prices.of(geometry, is_gpu=False)
    return math.ceil(length * max(4, 0.25 * prices.listed_pair / prices.pooled_pair))


class Estimates:
    """Seconds to search `images` for so many `queries`, or with None for each of its own."""

    def __init__(self, geometry: Geometry, is_gpu: bool, images: int, queries: int | None):
        self._prices = Prices.of(geometry, is_gpu)
        self._images = images
        self._queries = images if queries is None else queries
        self.exact = pair_count(images, queries) * self._prices.exact_pair
        self.indexing = self._prices.start + (images + (queries or 0)) * self._prices.image

    @property
    def is_worth_trying(self) -> bool:
        """Whether little time is lost if an index turns out to be of no use."""
        return self.indexing + self.sampling(FIRST_SAMPLE) <= _MOST_AT_RISK * self.exact

    def sampling(self, queries: int) -> float:
        """To search some of the queries exactly."""
        return queries * self._images * self._prices.exact_pair

    def searching(self, pool: int, length: int) -> float:
        """To search all the queries through the index."""
        return self._queries * (pool * self._prices.pooled_pair + length * self._prices.listed_pair)


def _spoken(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.0f} hours"


def advise_recall(
    geometry: Geometry, images: int, queries: int | None, k: int, is_gpu: bool, workers: float
) -> None:
    """Say what an index would save, if an exact search takes over ten minutes.

    `workers` is how many CPU threads or GPUs share the search.
    """
    estimates = Estimates(geometry, is_gpu, images, queries)
    length = _USUAL_LENGTH * max(k, 4)
    searching = estimates.searching(min(balanced_pool(geometry, length), images), length)
    indexed = (estimates.indexing + estimates.sampling(_USUAL_SAMPLE) + searching) / workers
    exact = estimates.exact / workers
    if exact > max(_LONG_SECONDS, 2 * indexed) and estimates.is_worth_trying:
        log.info(
            f"this exact search will take roughly {_spoken(exact)}; if the pictures have close "
            f"neighbours, --recall 0.95 finds 95% of the same matches in roughly {_spoken(indexed)}"
        )
