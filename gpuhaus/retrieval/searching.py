"""Search in two stages: a short list from all pairs, then a closer look at each pair on it."""

from typing import Any

import numpy as np

from gpuhaus._core import Array, Device, accepts_dlpack, checks, require_memory, to_host
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.contents import contents_of, opened
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.top_k import Matches, best_listed, checked_k, spare_matches
from gpuhaus.errors import InputError
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.retrieval.alignment import Aligned
from gpuhaus.retrieval.batches import Batch, for_pairs, pairs_in
from gpuhaus.retrieval.measures import MapCost, Measure, Refined
from gpuhaus.retrieval.model import Model
from gpuhaus.retrieval.training import checked_pairs

LEAST_SHORTLIST = 30


def _check_model(model: Any, images: Array, preprocessing: Preprocessing | None) -> None:
    if model is not None:
        if not isinstance(model, Model):
            raise InputError(
                "model must be a Model, from train, Model.load or a classifier's model_"
            )
        model.check_shape(images)
        if preprocessing and not preprocessing.agrees_with(model.preprocessing):
            raise InputError(f"the model has {model.preprocessing}, not {preprocessing}")


def _both(images: Array, others: Array | None, model: Any) -> tuple[Array, Array]:
    x = contents_of(opened(images, getattr(model, "preprocessing", None)), with_blanks=True)
    y = x if others is None else contents_of(others, x, name="others", with_blanks=True)
    _check_model(model, x.masks, x.preprocessing)
    return x.masks, y.masks


def _measured(
    x: Array, y: Array, pairs: np.ndarray, measure: Measure, progress: Progress | None
) -> np.ndarray:
    """On the host, the score of `x[i]` and `y[j]` for each row of `pairs`."""
    order = np.arange(len(pairs))
    if x is y:  # a pair scores the same either way round
        keys, order = np.unique(np.sort(pairs, axis=1) @ [len(x), 1], return_inverse=True)
        pairs = np.stack(np.divmod(keys, max(len(x), 1)), axis=1)
    scores = np.empty(len(pairs))

    def keep(part: slice, batch: Batch) -> None:
        scores[part] = measure.scores(batch)

    for_pairs(x, y, pairs, keep, align=measure.align, progress=progress)
    return scores[order]


@accepts_dlpack
def score_pairs(
    images: Array,
    pairs: Array,
    others: Array | None = None,
    *,
    model: Model | None = None,
    progress: Progress | None = None,
) -> Array:
    """Align chosen pairs of images, and score them.

    Without a model this is the refined score, from 0 for identical images to 1. It is the mean of
    two dissimilarity maps at about 128 pixels a side, each as a share of its largest value: the
    ink's at window 10, and the outlines' at window 40.

    Parameters
    ----------
    images : array of shape (n, height, width), Gallery, or path
        Binary images, or any pictures that `gpuhaus.Gallery` takes.
    pairs : array of int, shape (pairs, 2)
        In each row, an index into `images` and one into `others`.
    others : array of shape (m, height, width), Gallery, or path, optional
        The second image of each pair comes from these. By default it is one of `images`.
    model : Model, optional
        Give this model's score, which is under 0.5 for a similar pair. The pairs are then aligned
        only if the model was trained on aligned pairs.
    progress : callable, optional
        Called with (pairs done, pairs in all).

    Returns
    -------
    array of float64, shape (pairs,)
        Lower is more alike.

    Raises
    ------
    InputError
        If an index is out of range, or the images are not binary or do not suit the model.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> same, twins, strangers = gh.retrieval.score_pairs(
    ...     gh.synthetic.prints(4), [[0, 0], [0, 1], [0, 2]]
    ... )
    >>> print(same == 0, twins < strangers)
    True True
    """
    x, y = _both(images, others, model)
    measure = Refined() if model is None else model.measure
    listed = checked_pairs(pairs, len(x), len(y))
    return Device.of(x).asarray(_measured(x, y, listed, measure, progress))


@accepts_dlpack
def explain(a: Array, b: Array, *, model: Model | None = None) -> tuple[Aligned, Array]:
    """Show where the score of `score_pairs` comes from, for one pair.

    Parameters
    ----------
    a, b : array, shape (height, width)
        Two binary images.
    model : Model, optional
        Explain this model's score, in place of the refined score.

    Returns
    -------
    aligned : Aligned
        The two images as they were scored, and the move between them. They are aligned at about
        128 pixels a side, unless the model was trained without alignment.
    map : array of float64, shape (rows, columns)
        What each place adds to the score. Its mean is the score.

    Raises
    ------
    InputError
        If the images are not 2-D, binary and of one shape, or do not suit the model.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> first, second = gh.synthetic.prints(2)
    >>> aligned, where = gh.retrieval.explain(first, second)
    >>> print(where.shape, where.mean() < 0.3)
    (64, 64) True
    """
    a = checks.numeric_array(a, "a")
    b = checks.numeric_array(b, "b")
    if a.ndim != 2 or b.ndim != 2:
        raise InputError(f"a and b must be 2-D images, not of shapes {a.shape} and {b.shape}")
    x, y = _both(a[None], b[None], model)
    found = list[Array]()
    measure: Measure = Refined() if model is None else model.measure

    def keep(_: slice, batch: Batch) -> None:
        parts = (*batch[:3], measure.maps(batch))
        found.extend(Device.of(a).asarray(to_host(each[0])) for each in parts)

    for_pairs(x, y, np.zeros((1, 2), int), keep, align=measure.align)
    return Aligned(*found[:3]), found[3]


@accepts_dlpack
class Searcher:
    """A search in two stages, for images that are nearly in line.

    A `gpuhaus.Gallery` gives each query a short list. Each pair on it is then aligned by a small
    affine move, and scored again as `score_pairs` does. For scans that may be turned, mirrored or
    cut, use a `TwinFinder`.

    Parameters
    ----------
    images : Gallery, array of shape (n, height, width), or path
        The images to search: a gallery, or anything that makes one.
    model : Model, optional
        Rank by this model's score, at its own window, step and level.
    rerank : bool, default True
        Align the short lists and score them again. A model that was trained without alignment
        has no second stage.
    shortlist : int, optional
        How many candidates each query gets. By default 30, or twice k if that is more.
    window : int or (height, width), optional
        The side of the first stage's window, in pixels. By default the gallery's own, or 10.
    step : int or (down, across), optional
        The distance between the pixels at which its map is taken. By default the gallery's, or 1.
    level : int, optional
        How many times it halves the images first. By default the gallery's own, or 0.

    Attributes
    ----------
    gallery : Gallery
        The searcher's own gallery. Add later images to this one.

    Raises
    ------
    InputError
        If the images do not suit the model, a window, step or level is given with a model, or
        a short list is given where there is no second stage.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> searcher = gh.retrieval.Searcher(gh.synthetic.prints(6))
    >>> searcher
    <Searcher of 6 images, re-ranked>
    >>> scores, indices = searcher.search(k=1)
    >>> indices.ravel().tolist()
    [1, 0, 3, 2, 5, 4]
    """

    def __init__(
        self,
        images: Array,
        *,
        model: Model | None = None,
        rerank: bool = True,
        shortlist: int | None = None,
        window: PerAxis | None = None,
        step: PerAxis | None = None,
        level: int | None = None,
    ) -> None:
        images = opened(images, getattr(model, "preprocessing", None))
        gallery = images if isinstance(images, Gallery) else Gallery(images, level=level)
        _check_model(model, gallery.images, gallery.preprocessing)
        if model is not None:
            if (window, step, level) != (None, None, None):
                raise InputError(
                    "window, step and level cannot be given with a model, which has its own"
                )
            window = model.window
            step = model.step
            level = model.level
        self.gallery = gallery.with_settings(window, step, level)
        self._weights = model.weights if model else None
        self.measure: Measure = MapCost(**self.gallery.settings, weights=self._weights)
        if rerank:
            self.measure = model.measure if model else Refined()
        if shortlist is not None and not self.measure.align:
            raise InputError("a short list has no use without re-ranking")
        if shortlist is not None:
            shortlist = checks.whole_number(shortlist, "shortlist", 1)
        self._shortlist = shortlist

    def __repr__(self) -> str:
        by_model = ", by a model" if self._weights else ""
        reranked = ", re-ranked" if self.measure.align else ""
        return f"<Searcher of {len(self.gallery):,} images{by_model}{reranked}>"

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        progress: Progress | None = None,
        reranking_progress: Progress | None = None,
    ) -> Matches:
        """Find the images that are most like each query.

        Parameters
        ----------
        queries : array of shape (n, height, width), Gallery, or path, optional
            By default each image of the gallery, which is left out of its own matches.
        k : int, default 10
            How many matches to return for each query. If there are fewer images, all are given.
        progress : callable, optional
            Called with (pairs done, pairs in all) during the first stage.
        reranking_progress : callable, optional
            The same for the second stage.

        Returns
        -------
        scores : array of float64, shape (queries, k)
            Lowest first. They are the model's scores, or else the refined scores from 0 to 1, or
            without re-ranking the means of the maps in pixels.
        indices : array of int64, shape (queries, k)
            The matches' places in the gallery. A blank picture file has -1 and a score of inf.

        Raises
        ------
        InputError
            If the queries do not suit the gallery, or `k` is more than the short list holds.
        """
        gallery = self.gallery
        if not self.measure.align:
            return gallery.search(queries, k, weights=self._weights, progress=progress)
        if queries is not None:
            queries = contents_of(queries, contents_of(gallery), name="queries", with_blanks=True)
        k = checked_k(k, len(gallery), within=queries is None)
        length = self._shortlist or max(LEAST_SHORTLIST, 2 * k)
        if k > length:
            raise InputError(f"a short list of {length} cannot give {k} matches")
        _, listed = gallery.search(queries, length, weights=self._weights, progress=progress)
        require_memory(64 * listed.size, "the short lists", "shorten them")
        x = gallery.images if queries is None else queries.masks
        pairs = pairs_in(to_host(listed))
        pairs = pairs[pairs[:, 1] >= 0]
        scores = _measured(x, gallery.images, pairs, self.measure, reranking_progress)
        best = spare_matches((len(x), k))
        best_listed(pairs[:, 0], pairs[:, 1], scores, best)
        return Matches(*map(Device.of(x).asarray, best))
