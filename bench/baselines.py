"""The CPU baselines: each job done with the fastest existing libraries, used well, on one thread.

Where a job has two baselines, the faster on that input counts.
"""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

cv2.setNumThreads(1)
BOX = np.ones((3, 3), np.uint8)


def _capped_distance_and_mask(image, cap):
    distance = cv2.distanceTransform((~image).view(np.uint8), cv2.DIST_C, 3)
    return np.minimum(distance, cap).astype(np.uint8), image.view(np.uint8) * np.uint8(255)


def _window_maxima(adaptive_map, window):
    """Yield (k, maximum over the window shrunk by k on every side), innermost first."""
    grown = cv2.dilate(adaptive_map, np.ones((2 - window % 2,) * 2, np.uint8))
    for k in reversed(range((window + 1) // 2)):
        yield k, grown
        if k:
            grown = cv2.dilate(grown, BOX)


def _histograms_from_tails(tails, pixels):
    """Turn counts of `map > k` into counts of `map == k`."""
    return -np.diff(tails, axis=-1, prepend=pixels, append=0)


def dissimilarity_map(a, b, window):
    (to_a, in_a), (to_b, in_b) = (_capped_distance_and_mask(m, (window + 1) // 2) for m in (a, b))
    result = np.zeros(a.shape, np.uint8)
    for k, grown in _window_maxima(cv2.max(to_a & in_b, to_b & in_a), window):
        result = cv2.max(result, cv2.threshold(grown, k + 1, 0, cv2.THRESH_TRUNC)[1])
    return result


def pairwise_histograms_looped(x, y, window):
    """One pair at a time; the faster form for large images."""
    cap = (window + 1) // 2
    left, right = ([_capped_distance_and_mask(m, cap) for m in stack] for stack in (x, y))
    tails = np.zeros((len(x), len(y), cap), np.int64)
    for i, (to_a, in_a) in enumerate(left):
        for j, (to_b, in_b) in enumerate(right):
            for k, grown in _window_maxima(cv2.max(to_a & in_b, to_b & in_a), window):
                tails[i, j, k] = cv2.countNonZero(cv2.threshold(grown, k, 1, cv2.THRESH_BINARY)[1])
    return _histograms_from_tails(tails, x[0].size)


def pairwise_histograms_stacked(x, y, window):
    """Many pairs as one tall image; the faster form for small images."""
    cap, (height, width) = (window + 1) // 2, x.shape[1:]
    (to_x, in_x), (to_y, in_y) = (
        np.pad(
            np.stack([_capped_distance_and_mask(m, cap) for m in stack], axis=1),
            [(0, 0), (0, 0), (0, cap), (0, 0)],
        )
        for stack in (x, y)
    )
    batch = max(1, 2**18 // to_x[0].size)
    tails = np.zeros((len(x), len(y), cap), np.int64)
    for i in range(len(x)):
        for j in range(0, len(y), batch):
            part = slice(j, j + batch)
            maps = np.maximum(to_x[i] & in_y[part], to_y[part] & in_x[i])
            for k, grown in _window_maxima(maps.reshape(-1, width), window):
                bits = np.packbits((grown > k).reshape(len(maps), -1)[:, : height * width], axis=1)
                words = bits.view(np.uint64) if bits.shape[1] % 8 == 0 else bits
                tails[i, part, k] = np.bitwise_count(words).sum(axis=1)
    return _histograms_from_tails(tails, height * width)


def median_step(image):
    """One pyramid level of an image with even sides."""
    a, b, c, d = image[::2, ::2], image[::2, 1::2], image[1::2, ::2], image[1::2, 1::2]
    return np.clip(a, np.minimum(np.minimum(b, c), d), np.maximum(np.maximum(b, c), d))


def mutual_information_thresholds(x, y):
    """Best of the thresholds 0..255 for signals in [0, 256): (threshold_x, threshold_y, nats)."""

    def n_log_n(n):
        return n * np.log(np.maximum(n, 1))

    joint = cv2.calcHist([x, y], [0, 1], None, [256, 256], [0, 256, 0, 256])
    both = cv2.integral(cv2.flip(joint, -1), sdepth=cv2.CV_64F)[:0:-1, :0:-1].copy()
    n, in_x, in_y = both[0, 0], both[:, :1], both[:1, :]
    surface = n_log_n(both) + n_log_n(in_x - both) + n_log_n(in_y - both)
    surface += n_log_n(n - in_x - in_y + both)
    surface -= n_log_n(in_x) + n_log_n(n - in_x)
    surface -= n_log_n(in_y) + n_log_n(n - in_y)
    i, j = np.unravel_index(surface.argmax(), surface.shape)
    return i, j, surface[i, j] / n + np.log(n)


def distance_transform_opencv(mask):
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def distance_transform_edt(mask, spacing=None):
    import edt

    return edt.edt(~mask, anisotropy=spacing)


def _cropped_boundaries(a, b):
    (box,) = ndimage.find_objects((a | b).view(np.uint8))
    for mask in (a[box], b[box]):
        padded, inner = np.pad(mask, 1), mask.copy()
        for axis in range(mask.ndim):
            for side in (slice(2, None), slice(None, -2)):
                inner &= padded[
                    tuple(side if i == axis else slice(1, -1) for i in range(mask.ndim))
                ]
        yield mask & ~inner


def _hd_hd95_assd(u, v):
    hd95 = max(np.percentile(u, 95), np.percentile(v, 95))
    return max(u.max(), v.max()), hd95, (u.sum() + v.sum()) / (u.size + v.size)


def mask_metrics_kdtree(a, b, spacing):
    """Fast when the masks overlap well."""
    p, q = (np.argwhere(edge) * np.asarray(spacing) for edge in _cropped_boundaries(a, b))
    options = {"leafsize": 32, "balanced_tree": False, "compact_nodes": False}
    return _hd_hd95_assd(cKDTree(q, **options).query(p)[0], cKDTree(p, **options).query(q)[0])


def mask_metrics_edt(a, b, spacing):
    """Fast when the masks are far apart."""
    import edt

    p, q = _cropped_boundaries(a, b)
    u, v = (np.sqrt(edt.edtsq(~to, anisotropy=spacing)[at]) for at, to in ((p, q), (q, p)))
    return _hd_hd95_assd(u, v)


def modified_distances_kdtree(x, y):
    """All pairs of point sets, with one tree for each set."""
    trees_x, trees_y = ([cKDTree(points) for points in sets] for sets in (x, y))
    return np.array(
        [
            [
                max(to_q.query(p)[0].mean(), to_p.query(q)[0].mean())
                for q, to_q in zip(y, trees_y, strict=True)
            ]
            for p, to_p in zip(x, trees_x, strict=True)
        ]
    )


def node_distances_looped(a, b):
    """Each node of a against all of b at once. Both list every node's (relations, neighbours)."""
    values, starts = np.concatenate(b, axis=1), np.cumsum([0, *(each.shape[1] for each in b[:-1])])
    result = np.empty((len(a), len(b)))
    for node, own in enumerate(a):
        gaps = np.abs(own[:, :, None] - values[:, None])
        forward = np.minimum.reduceat(gaps, starts, axis=2).max(axis=1)
        result[node] = np.maximum(
            forward, np.maximum.reduceat(gaps.min(axis=1), starts, axis=1)
        ).sum(0)
    return result


_SQUARES = (np.arange(256) - 127.5) ** 2
_RINGS = np.minimum((_SQUARES[:, None] + _SQUARES) * 3 // 128**2, 3).astype(np.uint8)
_RING_SIZES = np.bincount(_RINGS.ravel())[:, None]
_HSV_CODES = (
    np.uint8(
        [
            np.digitize(2 * np.arange(256), [21, 41, 76, 156, 191, 271, 296, 316]) % 8 * 9,
            np.digitize(np.arange(256), [51, 179]) * 3,
            np.digitize(np.arange(256), [51, 179]),
        ]
    )
    .T[None]
    .copy()
)


def ring_histograms(images):
    result = np.empty((len(images), 4, 72))
    for image, out in zip(images, result, strict=True):
        if image.shape[:2] != (256, 256):
            image = cv2.resize(image, (256, 256), interpolation=cv2.INTER_NEAREST)
        parts = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), _HSV_CODES)
        codes = cv2.transform(parts, np.ones((1, 3)))
        out[:] = cv2.calcHist([_RINGS, codes], [0, 1], None, [4, 72], [0, 4, 0, 72]) / _RING_SIZES
    return result
