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
from gpuhaus.retrieval.alignment import Aligned
from gpuhaus.retrieval.batches import Batch, for_pairs, pairs_in
from gpuhaus.retrieval.measures import MapCost, Measure, Refined
from gpuhaus.retrieval.model import Model
from gpuhaus.retrieval.training import checked_pairs

LEAST_SHORTLIST = 30


def _check_model(model: Any, images: Array, preprocessing: Any) -> None:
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
    """The refined score, or a model's, of `images[i]` and `others[j]` for each pair (i, j).

    Without `others`, both indices are into `images`. Lower is more alike.
    """
    x, y = _both(images, others, model)
    measure = Refined() if model is None else model.measure
    listed = checked_pairs(pairs, len(x), len(y))
    return Device.of(x).asarray(_measured(x, y, listed, measure, progress))


@accepts_dlpack
def explain(a: Array, b: Array, *, model: Model | None = None) -> tuple[Aligned, Array]:
    """Two binary images as they were scored, and the float64 map whose mean is their score.

    The images are aligned, at about 128 pixels a side, unless the model does not align. A move
    takes (row, column) from the middle, in units of half the mean side.
    """
    a = checks.numeric_array(a, "a")
    b = checks.numeric_array(b, "b")
    if a.ndim != 2 or b.ndim != 2:
        raise InputError(f"a and b must be 2-D images, not of shapes {a.shape} and {b.shape}")
    (x, y) = _both(a[None], b[None], model)
    found = list[Array]()
    measure: Measure = Refined() if model is None else model.measure

    def keep(_: slice, batch: Batch) -> None:
        parts = (*batch[:3], measure.maps(batch))
        found.extend(Device.of(a).asarray(to_host(each[0])) for each in parts)

    for_pairs(x, y, np.zeros((1, 2), int), keep, align=measure.align)
    return Aligned(*found[:3]), found[3]


@accepts_dlpack
class Searcher:
    """Re-ranks a gallery's matches: it aligns each query with a short list, and scores those again.

    Parameters
    ----------
    images : Gallery
        Or anything that makes one. Later additions go to the searcher's own `gallery`.
    model : Model
        Rank by its score, at its window, step and level.
    rerank : bool
        Score the short lists again: by the model if it was trained on aligned pairs, and without a
        model by the refined score.
    shortlist : int
        Its length: by default 30, or twice k if that is more.
    window, step, level
        For the first stage without a model, in place of the gallery's own.

    Examples
    --------
    >>> from gpuhaus import synthetic
    >>> scores, indices = Searcher(synthetic.prints(6)).search(k=1)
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
        self._shortlist = (
            None if shortlist is None else checks.whole_number(shortlist, "shortlist", 1)
        )

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        progress: Progress | None = None,
        reranking_progress: Progress | None = None,
    ) -> Matches:
        """As `Gallery.search`, with a progress callback for each stage."""
        gallery = self.gallery
        if not self.measure.align:
            return gallery.search(queries, k, weights=self._weights, progress=progress)
        if queries is not None:
            queries = contents_of(queries, contents_of(gallery), name="queries", with_blanks=True)
        k = checked_k(k, len(gallery), within=queries is None)
        if k > (length := self._shortlist or max(LEAST_SHORTLIST, 2 * k)):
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
