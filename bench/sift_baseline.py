"""The peer for `gpuhaus search`: RootSIFT, one FLANN index, votes and RANSAC, and mirror images."""

import cv2
import numpy as np

LEAST_POINTS = 15
_SIDE = 320
_MOST_VOTED = 10


def _features(grey):
    found, vectors = cv2.SIFT_create(500).detectAndCompute(grey, None)
    if not found:
        return np.zeros((0, 2), np.float32), np.zeros((0, 128), np.float32)
    roots = np.sqrt(vectors / (vectors.sum(1, keepdims=True) + 1e-6))
    return np.float32([each.pt for each in found]), roots


def _both_ways(grey):
    scale = _SIDE / np.sqrt(grey.size)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=method)
    return _features(grey), _features(grey[:, ::-1].copy())


def _agreeing_points(a, b):
    if min(len(a[0]), len(b[0])) < 5:
        return 0
    alike = a[1] @ b[1].T
    rows = np.arange(len(a[0]))
    nearest = alike.argmax(1)
    best = alike[rows, nearest]
    is_mutual = alike.argmax(0)[nearest] == rows
    alike[rows, nearest] = -1
    clear = is_mutual & (1 - best < 0.72 * (1 - alike.max(1)))
    if clear.sum() < 4:
        return 0
    move, agree = cv2.estimateAffinePartial2D(
        a[0][clear], b[0][nearest[clear]], ransacReprojThreshold=5, maxIters=500
    )
    return 0 if move is None else int(agree.sum())


class Index:
    def __init__(self, greys):
        cv2.setNumThreads(1)
        self._pictures = [_both_ways(each) for each in greys]
        vectors = [plain[1] for plain, _ in self._pictures]
        self._owners = np.repeat(np.arange(len(vectors)), list(map(len, vectors)))
        self._vectors = np.vstack(vectors)
        self._index = cv2.flann_Index(self._vectors, {"algorithm": 1, "trees": 2})

    def _agreeing(self, sides, own=-1):
        points = np.zeros(len(self._pictures), int)
        for query in (side for side in sides if len(side[0]) >= 5):
            nearest = self._index.knnSearch(query[1], 5, params={"checks": 24})[0].ravel()
            votes = np.bincount(self._owners[nearest], minlength=len(points))
            votes[np.arange(len(votes)) == own] = -1
            for other in np.argsort(-votes)[:_MOST_VOTED]:
                found = _agreeing_points(query, self._pictures[other][0])
                points[other] = max(points[other], found)
        return points

    def agreeing(self, grey):
        """For each picture, how many of a query's points agree on a move onto it."""
        return self._agreeing(_both_ways(grey))

    def twins(self):
        """Pairs (i, j), with i < j."""
        return {
            (min(own, other), max(own, other))
            for own, sides in enumerate(self._pictures)
            for other in np.flatnonzero(self._agreeing(sides, own) >= LEAST_POINTS).tolist()
        }
