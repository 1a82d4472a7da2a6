"""Slow, literal versions of the definitions, which share nothing with the library."""

import itertools
import math
from fractions import Fraction

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.special import rel_entr
from scipy.stats import entropy


def random_masks(seed, count, shape):
    """Masks from nearly empty to nearly full, so that every level of a map occurs."""
    rng = np.random.default_rng(seed)
    densities = rng.choice([0.002, 0.01, 0.05, 0.3, 0.9], count)
    return rng.random((count, *shape)) < densities.reshape(-1, *(1,) * len(shape))


def _windows(shape, window, step):
    """Each sample's index, with its window's first corner."""
    window, step = np.broadcast_to(window, len(shape)), np.broadcast_to(step, len(shape))
    samples = tuple(-(-np.array(shape) // step))
    return window, samples, [(i, np.array(i) * step - window // 2) for i in np.ndindex(samples)]


def _inside(points, corner, window):
    return points[((points >= corner) & (points < corner + window)).all(axis=1)]


def dissimilarity_map(a, b, window, step=1, metric="chebyshev", spacing=1):
    """Window by window, with the frontier as the ring of points that it is."""
    window, samples, corners = _windows(a.shape, window, step)
    box = np.array(list(itertools.product(*(range(-1, side + 1) for side in window))))
    ring = box[((box == -1) | (box == window)).any(axis=1)]
    points_a, points_b, result = np.argwhere(a), np.argwhere(b), np.zeros(samples)
    for index, corner in corners:
        p, q = _inside(points_a, corner, window), _inside(points_b, corner, window)
        for sources, targets in ((p, q), (q, p)):
            if len(sources):
                targets = np.concatenate([targets, ring + corner])
                nearest = cdist(sources * spacing, targets * spacing, metric).min(axis=1)
                result[index] = max(result[index], nearest.max())
    return result


def difference_map(a, b, window, step=1):
    window, samples, corners = _windows(a.shape, window, step)
    differing, result = np.argwhere(a != b), np.zeros(samples, int)
    for index, corner in corners:
        result[index] = len(_inside(differing, corner, window))
    return result


def chebyshev_maps(a, b, window, step=1):
    """SciPy's filters over broadcast stacks: for sizes beyond the literal version, its check."""
    window, step = np.broadcast_to(window, 2), np.broadcast_to(step, 2)
    a, b = np.broadcast_arrays(a, b)

    def dilated(masks, sides):
        return ndimage.maximum_filter(masks, tuple(sides), mode="constant", axes=(-2, -1))

    result = np.zeros(a.shape, int)
    for k in range((min(window) + 1) // 2):
        box = (2 * k + 1,) * 2
        result += dilated((a & ~dilated(b, box)) | (b & ~dilated(a, box)), window - 2 * k)
    return result[..., :: step[0], :: step[1]]


def histograms(x, y, window, step=1):
    maps = chebyshev_maps(x[:, None], y[None], window, step)
    values = range((np.min(window) + 1) // 2 + 1)
    return np.stack([(maps == value).sum(axis=(2, 3)) for value in values], axis=-1)


def blocks(image):
    """p, q, r and s of every 2x2 block."""
    even = np.pad(image, [(0, side % 2) for side in image.shape], mode="edge")
    return even[::2, ::2], even[::2, 1::2], even[1::2, ::2], even[1::2, 1::2]


def median_step(image):
    p, q, r, s = blocks(image)
    return np.sort([p, p, q, r, s], axis=0)[2]


def threshold_counts(x, y, thresholds_x, thresholds_y, mask=True):
    kept = ~np.isnan(x) & ~np.isnan(y) & mask
    over_x, over_y = (
        signal[kept].astype(float) >= np.asarray(grid, float)[:, None]
        for signal, grid in ((x, thresholds_x), (y, thresholds_y))
    )
    return np.array([[(over_x == u) * 1.0 @ (over_y == v).T for v in (0, 1)] for u in (0, 1)], int)


def information(counts):
    """The paper's equation 3, over the first two axes."""
    joint = counts / np.maximum(counts.sum(axis=(0, 1)), 1)
    return rel_entr(joint, joint.sum(1, keepdims=True) * joint.sum(0, keepdims=True)).sum(
        axis=(0, 1)
    )


def total_correlation(signals, thresholds):
    maps = np.array(
        [np.ravel(s).astype(float) >= t for s, t in zip(signals, thresholds, strict=True)]
    )
    joint = entropy(np.unique(maps, axis=1, return_counts=True)[1])
    return sum(entropy([each.sum(), (~each).sum()]) for each in maps) - joint


def scores(seed, shape, count=2, share=0.1):
    """Signals in [0, 256) with their own noise, that are raised at the same points; and those."""
    rng = np.random.default_rng(seed)
    events = rng.random(shape) < share
    return *np.clip(rng.normal(60, 15, (count, *shape)) + 80 * events, 0, 255), events


def boundary(mask):
    return mask & ~ndimage.binary_erosion(mask)


def distance_to_foreground(mask, metric="euclidean", spacing=1):
    if not mask.any():
        return np.full(mask.shape, np.inf)
    everywhere = np.argwhere(np.ones(mask.shape)) * spacing
    return cdist(everywhere, np.argwhere(mask) * spacing, metric).min(axis=1).reshape(mask.shape)


def directed_distance(p, q, variant="classic", metric="euclidean", weights=None, **options):
    if not len(p) or len(q) < options.get("neighbour", 1):
        return np.inf if len(p) or len(q) else 0
    d = np.sort(cdist(p, q, metric), axis=1)[:, options.get("neighbour", 1) - 1]
    kept = np.sort(d)[: math.ceil(Fraction(str(options.get("fraction", 1))) * len(p))]
    if variant == "doubly_modified":
        return np.where(d <= options["radius"], d, options["penalty"]).mean()
    if variant == "weighted":
        return np.average(d, weights=weights)
    return kept.mean() if variant in ("modified", "trimmed") else kept[-1]


def point_set_distance(p, q, directed=False, weights=(None, None), **options):
    forward = directed_distance(p, q, weights=weights[0], **options)
    backward = 0 if directed else directed_distance(q, p, weights=weights[1], **options)
    return max(forward, backward)


def mask_metrics(prediction, reference, spacing=1, percentile=95, tolerance=1):
    """hd, hd_percentile, assd, masd, surface_dice, dice and iou, as Metrics Reloaded has them."""
    if not prediction.any() or not reference.any():
        return [np.inf] * 4 + [0] * 3 if prediction.any() or reference.any() else [np.nan] * 7
    apart = cdist(*(np.argwhere(boundary(mask)) * spacing for mask in (prediction, reference)))
    u, v = apart.min(axis=1), apart.min(axis=0)
    pooled, shared = np.concatenate([u, v]), (prediction & reference).sum()
    return [
        pooled.max(),
        max(np.percentile(u, percentile), np.percentile(v, percentile)),
        pooled.mean(),
        (u.mean() + v.mean()) / 2,
        np.mean(pooled <= tolerance * (1 + 1e-6)),
        2 * shared / (prediction.sum() + reference.sum()),
        shared / (prediction | reference).sum(),
    ]


def blobs(seed, shape, share=0.3):
    """A smooth random mask."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 2)
    return field >= np.quantile(field, 1 - share)
