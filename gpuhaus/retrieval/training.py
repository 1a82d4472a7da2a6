"""Train a `Model` from pairs or groups of images."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpuhaus._core import Array, accepts_dlpack, checks, to_host
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.progress import Progress, log
from gpuhaus.allpairs.contents import contents_of
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.errors import InputError
from gpuhaus.io.labels import Labels
from gpuhaus.retrieval import alignment
from gpuhaus.retrieval.batches import Batch, for_pairs
from gpuhaus.retrieval.measures import MapCost, histograms
from gpuhaus.retrieval.model import Model, features_of

_DEFAULT_LEVELS = 6
_SMALLEST_SIDE = 4


@accepts_dlpack
def pairs_of_groups(groups: Any, most: int = 10_000) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (n, 2) of indices, and whether each is in one group.

    A class with over `most` pairs is sampled, the same way every time.
    """
    groups = to_host(groups)
    most = checks.whole_number(most, "most", 1)
    if groups.ndim != 1:
        raise InputError(f"groups must have one value for each image, not shape {groups.shape}")
    order = np.argsort(groups, kind="stable")
    places = np.arange(len(groups))
    ends = groups[order].searchsorted(groups[order], "right")
    rng = np.random.default_rng(0)
    classes = []
    for first, stop in ((places + 1, ends), (ends, len(groups))):
        running = np.cumsum(stop - first)
        total = int(running[-1]) if len(running) else 0
        numbers = (
            np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
        )
        own = running.searchsorted(numbers, "right")
        classes.append(order[np.stack([own, numbers - (running - stop)[own]], axis=1)])
    return np.concatenate(classes), np.repeat([True, False], list(map(len, classes)))


def labelled_pairs(
    labels: Labels, names: Sequence[str], gallery: Gallery
) -> tuple[np.ndarray, np.ndarray]:
    """For `train`, from `gpuhaus.io.read_labels` of `names`: the pairs that a gallery has."""
    known = {name: index for index, name in enumerate(gallery.names)}
    places = np.array([known.get(name, -1) for name in names])
    if isinstance(labels, tuple):
        kept = (places[labels.pairs] >= 0).all(axis=1)
        return places[labels.pairs[kept]], labels.similar[kept]
    if unlabelled := np.count_nonzero(labels < 0):
        log.info(f"left out, having no group: {unlabelled:,} pictures")
    log.info(f"{labels.max() + 1:,} groups")
    kept = (labels >= 0) & (places >= 0)
    pairs, similar = pairs_of_groups(labels[kept])
    return places[kept][pairs], similar


def checked_pairs(pairs: Any, first: int, second: int) -> np.ndarray:
    """On the host, rows of an index into each of two collections."""
    pairs = to_host(checks.numeric_array(pairs, "pairs"))
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise InputError(f"pairs must be integers of shape (n, 2), not {pairs.dtype} {pairs.shape}")
    if ((pairs < 0) | (pairs >= [first, second])).any():
        raise InputError("pairs holds an index past the end of its collection, or below 0")
    return pairs.astype(np.int64)


def _classes(similar: Any, count: int) -> np.ndarray:
    labels = to_host(checks.numeric_array(similar, "similar"))
    if labels.shape != (count,) or not np.isin(labels, (0, 1)).all():
        raise InputError(f"each of the {count} pairs needs a label: true or 1 if similar, else 0")
    for name, missing in (("similar", not labels.any()), ("dissimilar", labels.all())):
        if missing:
            raise InputError(f"there is no {name} pair to learn from")
    return labels != 0


def _learn(
    shares: np.ndarray, similar: np.ndarray, cumulative: bool
) -> tuple[np.ndarray, tuple[float, float]]:
    """Each class's mean histogram, and the share of each class that is nearer to its own."""
    references = np.stack([shares[similar].mean(axis=0), shares[~similar].mean(axis=0)])
    to_similar, to_dissimilar = (
        (features_of(shares - each, cumulative) ** 2).sum(axis=1) for each in references
    )
    right = (to_similar < to_dissimilar) == similar
    return references, (float(right[similar].mean()), float(right[~similar].mean()))


@accepts_dlpack
def train(
    images: Array,
    pairs: Array,
    similar: Array,
    *,
    window: PerAxis | None = None,
    step: PerAxis | None = None,
    levels: Iterable[int] | None = None,
    proportional: bool = False,
    align: bool = False,
    cumulative: bool = True,
    progress: Progress | None = None,
) -> Model:
    """Learn reference histograms at each pyramid level, and keep the level that does best.

    Parameters
    ----------
    images : array or Gallery
        Binary images, (n, height, width). The model keeps a gallery's preprocessing.
    pairs, similar : array
        Indices (pairs, 2), and whether each pair is similar. See `pairs_of_groups`.
    window, step : int, or one per axis
        As in `dissimilarity_map`: by default 10 and 1, or a gallery's own.
    levels : sequence of int
        To choose among. By default the first six with sides of 4 or more.
    proportional : bool
        Halve the window with the image, so that `window` is in pixels of level 0.
    align : bool
        Align each pair first. That works at about 128 pixels a side, so finer levels are left out.
    cumulative : bool
        Compare the histograms' running sums, not their bins as the paper does. Bins have no order,
        so by them two identical images can be nearer to the dissimilar reference.
    progress : callable
        Called with (pairs done, pairs in all).

    Returns
    -------
    Model
        For the level with the best mean of its two classes' rates; the lowest on a tie.
    """
    contents = contents_of(images, with_blanks=True)
    images = contents.masks
    preprocessing = contents.preprocessing
    window = contents.settings.get("window", 10) if window is None else window
    step = contents.settings.get("step", 1) if step is None else step
    pairs = checked_pairs(pairs, len(images), len(images))
    labels = _classes(similar, len(pairs))
    shape = images.shape[1:]
    sides = checks.whole_per_axis(window, "window", 2, checks.LARGEST_WINDOW)
    step = checks.plain_per_axis(step, "step")
    lowest = alignment.halvings(shape) if align else 0

    def window_at(level: int) -> PerAxis:
        scale = 2**level if proportional else 1
        return checks.plain_per_axis([max(1, round(side / scale)) for side in sides], "window")

    if levels is None:
        every = range(lowest, lowest + _DEFAULT_LEVELS)
        levels = [each for each in every if min(shape) >> each >= _SMALLEST_SIDE] or [lowest]
    if not isinstance(levels, Iterable) or not (levels := list(levels)):
        raise InputError(f"levels must be a list of one or more levels, not {levels!r}")
    name = "a level" + " of aligned images" * bool(lowest)
    measures = [
        MapCost(window_at(level), step, level)
        for level in sorted(
            {checks.whole_number(each, name, lowest, checks.MOST_LEVELS) for each in levels}
        )
    ]
    features = [np.empty((len(pairs), each.depth + 1)) for each in measures]

    def describe(part: slice, batch: Batch) -> None:
        for measure, out in zip(measures, features, strict=True):
            values = measure.values(batch)
            out[part] = histograms(values, measure.depth) / values[0].size

    for_pairs(images, images, pairs, describe, align=align, progress=progress)
    learnt = {
        each: _learn(own, labels, cumulative) for each, own in zip(measures, features, strict=True)
    }
    telling = [each for each in measures if np.ptp(learnt[each][0], axis=0).max() > 1e-12]
    if not telling:
        raise InputError(
            "the similar and dissimilar pairs have the same mean histogram at every level"
        )
    best = max(telling, key=lambda each: sum(learnt[each][1]))
    rates = {each.level: rate for each, (_, rate) in learnt.items()}
    settings = best.window, step, best.level, bool(align), bool(cumulative)
    return Model(shape, *settings, learnt[best][0], rates, preprocessing)
