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
    """Make pairs to train on, from the group of each image.

    Parameters
    ----------
    groups : array, shape (images,)
        A number or a name for each image. Images with equal values are similar.
    most : int, default 10000
        The most similar pairs, and the most dissimilar ones. If there are more, a sample is drawn,
        which is the same every time.

    Returns
    -------
    pairs : array of int, shape (n, 2)
        Indices of images. The similar pairs come first.
    similar : array of bool, shape (n,)
        Whether the two images of each pair are in one group.

    Raises
    ------
    InputError
        If `groups` is not 1-D, or `most` is under 1.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> pairs, similar = gh.retrieval.pairs_of_groups([7, 7, 8])
    >>> pairs.tolist(), similar.tolist()
    ([[0, 1], [0, 2], [1, 2]], [True, False, False])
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
    # In sorted order, an image's partners are the rest of its group, and then all later groups.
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
    """Make pairs to train on, from the labels of a gallery's pictures.

    Pictures that the gallery lacks, such as blank ones, and pictures with no group are left out.

    Parameters
    ----------
    labels : array of int, or (pairs, similar)
        What `gpuhaus.io.read_labels` returned.
    names : sequence of str
        The names that it was given.
    gallery : Gallery
        The pictures to train on, under the same names.

    Returns
    -------
    pairs : array of int, shape (n, 2)
        Indices into the gallery, for `train`. From groups, up to 10,000 of each class are drawn.
    similar : array of bool, shape (n,)
        Whether each pair is similar.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> names = ["cats/1.png", "cats/2.png", "dogs/1.png"]
    >>> gallery = gh.Gallery(gh.synthetic.prints(3), names=names)
    >>> labels = gh.io.read_labels(None, names, "pets")
    >>> pairs, similar = gh.retrieval.labelled_pairs(labels, names, gallery)
    >>> pairs.tolist(), similar.tolist()
    ([[0, 1], [0, 2], [1, 2]], [True, False, False])
    """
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
    """Learn from labelled pairs of images what counts as similar.

    At each level of a pyramid it takes the mean histogram of the similar pairs' dissimilarity
    maps, and that of the dissimilar pairs'. A pair gets the class whose mean is nearer.

    Parameters
    ----------
    images : array of shape (n, height, width), Gallery, or path
        Binary images, or any pictures that `gpuhaus.Gallery` takes. The model keeps their
        preprocessing.
    pairs : array of int, shape (pairs, 2)
        Indices into `images`. `pairs_of_groups` makes them from a group for each image.
    similar : array of bool, shape (pairs,)
        Whether each pair is similar.
    window : int or (height, width), optional
        The side of the map's window, in pixels of each level. By default a gallery's own, or 10.
    step : int or (down, across), optional
        The distance between the pixels at which the map is taken. By default a gallery's, or 1.
    levels : iterable of int, optional
        How many times to halve the images. Each is tried. By default the first six levels whose
        sides have 4 pixels or more.
    proportional : bool, default False
        Halve the window with the images, so that `window` is in pixels of level 0.
    align : bool, default False
        Align each pair by a small affine move first. That works at about 128 pixels a side, so
        finer levels cannot be used.
    cumulative : bool, default True
        Compare histograms by their running sums. False compares them bin by bin, as Baudrier and
        others do, and then two identical images can be nearer to the dissimilar mean.
    progress : callable, optional
        Called with (pairs done, pairs in all).

    Returns
    -------
    Model
        It uses the level with the best mean of the two classes' shares of right answers, and the
        lowest such level on a tie.

    Raises
    ------
    InputError
        If an index is out of range, a class has no pair, or no level tells the classes apart.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> prints = gh.synthetic.prints(6)
    >>> pairs, similar = gh.retrieval.pairs_of_groups([0, 0, 1, 1, 2, 2])
    >>> model = gh.retrieval.train(prints, pairs, similar)
    >>> (gh.retrieval.score_pairs(prints, [[0, 1], [0, 2]], model=model) < 0.5).tolist()
    [True, False]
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
    name = "a level of aligned images" if lowest else "a level"
    distinct = {checks.whole_number(each, name, lowest, checks.MOST_LEVELS) for each in levels}
    measures = [MapCost(window_at(level), step, level) for level in sorted(distinct)]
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
