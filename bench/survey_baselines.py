"""For the survey: the quickest way that we know to do each job with other libraries."""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import directed_hausdorff

from bench import baselines

_KINDS = {
    "chebyshev": (cv2.DIST_C, 3),
    "cityblock": (cv2.DIST_L1, 3),
    "euclidean": (cv2.DIST_L2, 0),
}
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def transform(mask, metric="euclidean"):
    if mask.ndim == 3:
        return ndimage.distance_transform_cdt(~mask)
    return cv2.distanceTransform((~mask).view(np.uint8), *_KINDS[metric])


def adaptive_map(a, b, metric="chebyshev"):
    return np.maximum(transform(a, metric), transform(b, metric)) * (a ^ b)


def windowed_map(a, b, window, metric="chebyshev"):
    """For an odd window. The distance to the frontier is the same in every metric."""
    grown, result = (
        np.minimum(adaptive_map(a, b, metric), window).astype(
            np.float32 if a.ndim == 2 else np.uint8
        ),
        0,
    )
    for cap in range((window + 1) // 2, 0, -1):
        result = np.maximum(result, np.minimum(grown, cap))
        grown = (
            cv2.dilate(grown, baselines.BOX) if a.ndim == 2 else ndimage.maximum_filter(grown, 3)
        )
    return result


def difference_map(a, b, window):
    depth = cv2.CV_8U if window < 16 else cv2.CV_16U
    return cv2.boxFilter(
        (a ^ b).view(np.uint8),
        depth,
        (window, window),
        normalize=False,
        borderType=cv2.BORDER_CONSTANT,
    )


def median_details(image):
    p = np.ascontiguousarray(image[::2, ::2])
    return [cv2.absdiff(p, image[y::2, x::2]) for y, x in ((0, 1), (1, 0), (1, 1))]


def boundary(mask):
    return mask ^ cv2.erode(mask.view(np.uint8), _CROSS, borderValue=0).view(bool)


def hausdorff_distance(a, b):
    return max(transform(b)[a].max(), transform(a)[b].max())


def modified_distances(masks):
    """All pairs, as one product of the transforms with the masks."""
    distances = np.stack([transform(mask).ravel() for mask in masks], axis=1)
    points = sparse.csr_array(masks.reshape(len(masks), -1), dtype=np.float32)
    directed = (points @ distances) / points.sum(axis=1)[:, None]
    return np.maximum(directed, directed.T)


def classic_point_distance(p, q):
    return max(directed_hausdorff(p, q)[0], directed_hausdorff(q, p)[0])


def modified_point_distance(p, q):
    options = {"balanced_tree": False, "compact_nodes": False}
    return max(cKDTree(b, **options).query(a)[0].mean() for a, b in ((p, q), (q, p)))


def label_distances(a, b):
    return [baselines.mask_metrics_edt(a == n, b == n, (1, 1))[0] for n in range(1, a.max() + 1)]


def threshold_counts(x, y):
    joint = cv2.calcHist([x, y], [0, 1], None, [256, 256], [0, 256, 0, 256])
    both = cv2.integral(cv2.flip(joint, -1), sdepth=cv2.CV_64F)[:0:-1, :0:-1].astype(np.int64)
    in_x, in_y = both[:, :1], both[:1]
    return np.array([[x.size - in_x - in_y + both, in_y - both], [in_x - both, both]])


def threshold_kapur(x):
    counts = cv2.calcHist([x], [0], None, [256], [0, 256]).ravel().astype(float)
    spread, below = counts * np.log(np.maximum(counts, 1)), counts.cumsum()[:-1]
    sides = (below, spread.cumsum()[:-1]), (x.size - below, spread.sum() - spread.cumsum()[:-1])
    return 1 + sum(np.log(np.maximum(n, 1)) - sums / np.maximum(n, 1) for n, sums in sides).argmax()


def fuse(a, b):
    both, neither = a & b, ~(a | b)
    on, off = (
        cv2.boxFilter(m.view(np.uint8), -1, (3, 3), normalize=False, borderType=0)
        for m in (both, neither)
    )
    return both | ((a ^ b) & (on > off))


def euler_number(mask):
    ink = np.pad(mask, 1).view(np.uint8)
    return (
        cv2.connectedComponents(ink, connectivity=8)[0]
        - cv2.connectedComponents(1 - ink, connectivity=4)[0]
        + 1
    )
