"""Which of a gallery's pictures are worth judging against a query."""

from typing import NamedTuple

import numpy as np

from gpuhaus._backend.cpu.points import votes
from gpuhaus._backend.interface import FEATURE_LANES
from gpuhaus._backend.threads import for_each, thread_count
from gpuhaus._core import HOST
from gpuhaus._core.progress import Advance, ignore
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.scans import outlines
from gpuhaus.scans.collection import Scans

MOST_VOTED = 8

_FEWEST_VOTES = 3
_MOST_POINTS_AT_ONCE = 2**19
_DISTANCES_AT_ONCE = 2**20
_LEAST_CORRELATED = 100  # signatures, of which the best are listed


class Candidates(NamedTuple):
    """The gallery pictures to judge against one query, best first."""

    voted: np.ndarray  # those that its points vote for
    alike: np.ndarray  # those with a like outline
    likenesses: np.ndarray  # of those outlines, from -1 to 1


def _features(signatures: np.ndarray, upright: bool) -> np.ndarray:
    """Vectors that are near for like outlines. Without their phases, a turn leaves them alone."""
    values = signatures.astype(np.float32)
    if upright:
        return values.reshape(len(values), -1)
    sizes = np.sqrt(np.hypot(values[..., 0], values[..., 1])).reshape(len(values), -1)
    sizes -= sizes.mean(axis=1, keepdims=True)
    return sizes / np.maximum(np.linalg.norm(sizes, axis=1, keepdims=True), np.float32(1e-6))


def _in_lanes(features: np.ndarray) -> np.ndarray:
    padded = np.pad(features, ((0, -len(features) % FEATURE_LANES), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, FEATURE_LANES, padded.shape[1]).swapaxes(1, 2))


def _nearest(distances: np.ndarray, count: int) -> np.ndarray:
    """The places of the smallest finite values, of which the first win a tie."""
    count = min(count, len(distances))
    last = np.partition(distances, count - 1)[count - 1]
    near = np.flatnonzero((distances <= last) & (distances < np.inf))
    return near[np.argsort(distances[near], kind="stable")[:count]]


class Shortlister:
    """Lists candidates from a gallery. Ties go by `order`, which no file name affects."""

    def __init__(self, gallery: Scans, order: np.ndarray, upright: bool) -> None:
        self._gallery = gallery
        self._order = order
        self._upright = upright
        # What each gallery picture voted for, kept from calls that passed over only itself.
        self._voted_for: dict[int, np.ndarray] = {}
        self._features = _in_lanes(_features(gallery.signatures[order], upright))

    def _voted(
        self, queries: Scans, chosen: np.ndarray, own: np.ndarray, labels: np.ndarray
    ) -> list[np.ndarray]:
        found = votes(queries.points_of(chosen), own, self._gallery.points, self._order, labels)
        listed = []
        for pictures, counts in found:
            best = np.argsort(-counts, kind="stable")[:MOST_VOTED]
            listed.append(pictures[best[counts[best] >= _FEWEST_VOTES]])
        return listed

    def _alike(
        self, signatures: np.ndarray, own: np.ndarray, labels: np.ndarray, count: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        listed = []
        labels = labels[self._order]
        for part in blocks(len(own), max(1, _DISTANCES_AT_ONCE // len(labels))):
            features = _features(signatures[part], self._upright)
            distances = HOST.backend.squared_distances(features, self._features)[:, : len(labels)]
            distances[own[part, None] == labels] = np.inf
            for signature, row in zip(signatures[part], distances, strict=True):
                near = self._order[_nearest(row, max(_LEAST_CORRELATED, 2 * count))]
                found = outlines.correlations(signature, self._gallery.signatures[near])
                likenesses = found[:, 0] if self._upright else found.max(axis=1)
                best = np.argsort(-likenesses, kind="stable")[:count]
                listed.append((near[best], likenesses[best]))
        return listed

    def candidates(
        self,
        queries: Scans,
        chosen: np.ndarray,
        own: np.ndarray,
        labels: np.ndarray,
        count: int,
        advance: Advance = ignore,
    ) -> list[Candidates]:
        """The candidates of the `chosen` queries.

        Each gallery picture has a label. Those that have a query's `own` label are passed over.
        """
        is_usual = queries is self._gallery and np.array_equal(labels, np.arange(len(labels)))
        usual_points = len(queries.points.codes) // len(queries) + 1
        per_thread = -(-len(chosen) // thread_count())
        per_task = min(max(1, _MOST_POINTS_AT_ONCE // usual_points), per_thread)
        found: list[Candidates] = [None] * len(chosen)  # type: ignore[list-item]

        def work(part: slice) -> None:
            asked = chosen[part].tolist()
            if is_usual and all(each in self._voted_for for each in asked):
                voted = [self._voted_for[each] for each in asked]
            else:
                voted = self._voted(queries, chosen[part], own[part], labels)
            if is_usual:
                self._voted_for.update(zip(asked, voted, strict=True))
            alike = self._alike(queries.signatures[chosen[part]], own[part], labels, count)
            found[part] = [Candidates(a, *b) for a, b in zip(voted, alike, strict=True)]
            advance(len(voted))

        for_each(work, blocks(len(chosen), max(per_task, 1)))
        return found
