"""What a person has said of some pairs, which outranks any score."""

import numpy as np

from gpuhaus.errors import InputError
from gpuhaus.io.labels import Pairs
from gpuhaus.scans.collection import Scans

ACCEPTED = 1
REJECTED = -1


class Decided(dict[tuple[int, int], int]):
    """An answer for each (query, gallery picture). Without queries, both are the gallery's.

    The decisions count the gallery's pictures, and then the queries.
    """

    def __init__(
        self, decisions: Pairs | None, gallery: Scans, queries: Scans | None = None
    ) -> None:
        if decisions is None:
            return
        first_query = 0 if queries is None else len(gallery)
        digests = np.concatenate([each.digests() for each in (gallery, queries) if each])
        pairs = np.asarray(decisions[0]).reshape(-1, 2)
        if pairs.size and not 0 <= pairs.min() <= pairs.max() < len(digests):
            raise InputError(f"the decisions must be on these {len(digests):,} pictures")
        for pair, is_similar in zip(pairs.tolist(), decisions[1], strict=True):
            for a, b in (pair, pair[::-1]):
                if first_query <= a != b < len(gallery) and digests[a] and digests[b]:
                    self[a - first_query, b] = ACCEPTED if is_similar else REJECTED

    def accepted(self) -> np.ndarray:
        pairs = [pair for pair, answer in self.items() if answer == ACCEPTED]
        return np.array(pairs, np.int64).reshape(-1, 2)

    def answers(self, pairs: np.ndarray) -> np.ndarray:
        """For each row, `ACCEPTED`, `REJECTED` or 0."""
        return np.array([self.get((a, b), 0) for a, b in pairs.tolist()], np.int8)
