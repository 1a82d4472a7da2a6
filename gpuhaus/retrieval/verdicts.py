"""Judge many pairs in parallel, and each of them once."""

import numpy as np

from gpuhaus._backend.device import use_device
from gpuhaus._backend.threads import for_each
from gpuhaus._core import HOST
from gpuhaus._core.cost_model import choose_device
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.io import opencv
from gpuhaus.retrieval.judging import VERDICT, Picture, judge
from gpuhaus.scans.collection import Scans

_PAIRS_AT_ONCE = 48
_MAP_SECONDS_PER_PAIR = 5e-5  # the rest of the work stays on the host
_BYTES_PER_PAIR = 2**14


def as_matrices(verdicts: np.ndarray) -> np.ndarray:
    """The verdicts' moves, as (n, 3, 3)."""
    matrices = np.tile(np.eye(3), (len(verdicts), 1, 1))
    matrices[:, :2] = verdicts["matrix"]
    return matrices


def _turned_round(verdicts: np.ndarray) -> np.ndarray:
    other = verdicts.copy()
    other["matrix"] = np.linalg.inv(as_matrices(verdicts))[:, :2]
    other["shares"] = verdicts["shares"][:, ::-1]
    other["boxes"] = verdicts["boxes"][:, ::-1]
    return other


class Judge:
    """Knows pictures by digest, so a pair is judged alike in any collection, either way round."""

    def __init__(self, upright: bool) -> None:
        self.upright = upright
        self._pictures: dict[int, Picture] = {}
        self._known: dict[tuple[int, int], bytes] = {}

    def _meet(self, scans: Scans, indices: np.ndarray) -> list[int]:
        digests = [scans.inks[index].digest for index in indices.tolist()]
        for digest, index in zip(digests, indices.tolist(), strict=True):
            if digest not in self._pictures:
                self._pictures[digest] = Picture(scans, index, self.upright)
        return digests

    def _judge_all(self, keys: list[tuple[int, int]], progress: Progress | None) -> None:
        device = choose_device(
            HOST,
            cpu_seconds=len(keys) * _MAP_SECONDS_PER_PAIR,
            moved_bytes=len(keys) * _BYTES_PER_PAIR,
            gpu_bytes=2**28,
        )
        counter = Counter(progress, len(keys))

        def work(part: slice) -> None:
            pairs = [(self._pictures[a], self._pictures[b]) for a, b in keys[part]]
            with device, use_device("cpu"):  # host arrays in a batch were meant for the CPU
                verdicts = judge(pairs, self.upright, device)
            self._known.update(zip(keys[part], (each.tobytes() for each in verdicts), strict=True))
            counter.add(len(pairs))

        each = min(_PAIRS_AT_ONCE, len(keys) // 4 + 1)
        with opencv.one_thread():
            for_each(work, blocks(len(keys), each))

    def verdicts(
        self, a: Scans, b: Scans, pairs: np.ndarray, progress: Progress | None = None
    ) -> np.ndarray:
        """A `VERDICT` for `a[i]` and `b[j]`, for each row (i, j). None of them may be blank."""
        digests = list(zip(self._meet(a, pairs[:, 0]), self._meet(b, pairs[:, 1]), strict=True))
        keys = [(min(each), max(each)) for each in digests]
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            self._judge_all(new, progress)
        found = np.frombuffer(b"".join(self._known[key] for key in keys), VERDICT).copy()
        is_reversed = np.array([first > second for first, second in digests], bool)
        found[is_reversed] = _turned_round(found[is_reversed])
        return found
