"""Search in two stages: a short list from all pairs, then a closer look at each pair on it."""

from typing import Any

import numpy as np

from gpuhaus._backend.device import gpu_of, namespace, on_gpu, require_memory, to_host
from gpuhaus._backend.interface import Array
from gpuhaus._core import checks
from gpuhaus._core.dlpack import accepts_dlpack
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, checked_stack
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.errors import InputError
from gpuhaus.retrieval.alignment import Aligned
from gpuhaus.retrieval.batches import Batch, for_pairs
from gpuhaus.retrieval.measures import MapCost, Measure, Refined
from gpuhaus.retrieval.model import Model
from gpuhaus.retrieval.training import checked_pairs

LEAST_SHORTLIST = 30


def _both(images: Array, others: Array | None, model: Any) -> tuple[Array, Array]:
    x = checked_stack(images, "images")
    y = x if others is None else checked_stack(others, "the second collection")
    Comparison(x.shape[1:], 1, 1, 0).check_shape(y)
    if model is not None:
        if not isinstance(model, Model):
            raise InputError(
                "model must be a Model, from train, Model.load or a classifier's model_"
            )
        model.check_shape(x)
    checks.check_binary(x, "images")
    if y is not x:
        checks.check_binary(y, "the second collection")
    return x, y


def _at_home(array: np.ndarray, like: Array) -> Array:
    with on_gpu(gpu_of(like)):
        return namespace(like).asarray(array)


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
    return _at_home(_measured(x, y, checked_pairs(pairs, len(x), len(y)), measure, progress), x)


@accepts_dlpack
def explain(a: Array, b: Array, *, model: Model | None = None) -> tuple[Aligned, Array]:
    """Two binary images as they were scored, and the float64 map whose mean is their score.

    The images are aligned, at about 128 pixels a side, unless the model does not align. A move
    takes (row, column) from the middle, in units of half the mean side.
    """
    a, b = checks.numeric_array(a, "a"), checks.numeric_array(b, "b")
    if a.ndim != 2 or b.ndim != 2:
        raise InputError(f"a and b must be 2-D images, not of shapes {a.shape} and {b.shape}")
    (x, y), found = _both(a[None], b[None], model), list[Array]()
    measure: Measure = Refined() if model is None else model.measure

    def keep(_: slice, batch: Batch) -> None:
        found.extend(_at_home(to_host(each[0]), a) for each in (*batch[:3], measure.maps(batch)))

    for_pairs(x, y, np.zeros((1, 2), int), keep, align=measure.align)
    return Aligned(*found[:3]), found[3]


@accepts_dlpack
class Searcher:
    """A collection prepared for two-stage searches.

    Parameters
    ----------
    images : array
        Binary images, (m, height, width). They are read again at each search.
    model : Model
        Rank by its score, at its window, step and level.
    rerank : bool
        Align each query with its short list, and score those pairs again: by the model if it was
        trained on aligned pairs, and without a model by the refined score.
    shortlist : int
        Its length: by default 30, or twice k if that is more.
    window, step, level : int
        For the first stage without a model, as in `Gallery`.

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
        window: int | None = None,
        step: int | None = None,
        level: int | None = None,
    ) -> None:
        self.images, _ = _both(images, None, model)
        given = {"window": window, "step": step, "level": level}
        given = {name: value for name, value in given.items() if value is not None}
        if model is not None and given:
            raise InputError(
                f"{' and '.join(given)} cannot be given with a model, which has its own"
            )
        whole = {name: checks.whole_number(value, name, 0) for name, value in given.items()}
        self._first = first = (
            model.measure
            if model
            else MapCost(whole.get("window", 10), whole.get("step", 1), whole.get("level", 0))
        )
        self.measure: Measure = first if model or not rerank else Refined()  # that of the scores
        if not rerank:
            self.measure = MapCost(first.window, first.step, first.level, first.weights)
        if shortlist is not None and not self.measure.align:
            raise InputError("a short list has no use without re-ranking")
        self._shortlist = (
            shortlist if shortlist is None else checks.whole_number(shortlist, "shortlist", 1)
        )
        self.gallery = Gallery(self.images, window=first.window, step=first.step, level=first.level)

    def search(
        self,
        queries: Array | None = None,
        k: int = 10,
        *,
        progress: Progress | None = None,
        reranking_progress: Progress | None = None,
    ) -> tuple[Array, Array]:
        """As `Gallery.search`, with a progress callback for each stage."""
        if not self.measure.align:
            return self.gallery.search(queries, k, weights=self._first.weights, progress=progress)
        k, possible = checks.whole_number(k, "k", 1), len(self.gallery) - (queries is None)
        if k > (length := self._shortlist or max(LEAST_SHORTLIST, 2 * k)):
            raise InputError(f"a short list of {length} cannot give {k} matches")
        length = max(k, min(length, possible))
        _, listed = self.gallery.search(
            queries, length, weights=self._first.weights, progress=progress
        )
        require_memory(64 * listed.size, "the short lists", "shorten them")
        x = self.images if queries is None else checked_stack(queries, "queries")
        listed = np.sort(to_host(listed), axis=1)
        pairs = np.stack([np.arange(len(x)).repeat(length), listed.ravel()], axis=1)
        scores = _measured(x, self.images, pairs, self.measure, reranking_progress).reshape(
            listed.shape
        )
        best = np.argsort(scores, axis=1, kind="stable")[:, :k]
        return _at_home(np.take_along_axis(scores, best, 1), x), _at_home(
            np.take_along_axis(listed, best, 1), x
        )
