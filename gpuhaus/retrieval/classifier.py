"""The classifier as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from gpuhaus._core import Array, Device, accepts_dlpack, checks, namespace, to_host
from gpuhaus._core.checks import PerAxis
from gpuhaus.errors import InputError
from gpuhaus.retrieval.model import BOUNDARY
from gpuhaus.retrieval.searching import score_pairs
from gpuhaus.retrieval.training import train


def _as_pairs(X: Any) -> tuple[Array, np.ndarray]:
    X = checks.numeric_array(X, "X")
    if X.ndim != 4 or X.shape[1] != 2:
        raise InputError(f"X must have shape (pairs, 2, height, width), not {X.shape}")
    with Device.of(X):
        return X.reshape(2 * len(X), *X.shape[2:]), np.arange(2 * len(X)).reshape(-1, 2)


class PairClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that says whether the two images of a pair are similar.

    It takes the histogram of each pair's dissimilarity map, and learns the mean histogram of each
    class. A new pair gets the class whose mean is nearer.

    Parameters
    ----------
    window : int or (height, width), default 10
        The side of the map's window, in pixels of each level.
    step : int or (down, across), default 1
        The distance between the pixels at which the map is taken.
    levels : iterable of int, optional
        How many times to halve the images. Each is tried, and the best is kept. By default the
        first six levels whose sides have 4 pixels or more.
    proportional : bool, default False
        Halve the window with the images, so that `window` is in pixels of level 0.
    align : bool, default False
        Align each pair by a small affine move first, at about 128 pixels a side.
    cumulative : bool, default True
        Compare histograms by their running sums, in place of bin by bin.

    Attributes
    ----------
    model_ : Model
        What was learnt. It can be saved, or given to a `Searcher`.
    level_ : int
        The level that was kept.
    references_ : array of float64, shape (2, bins)
        The mean histograms of the similar and the dissimilar pairs, at that level.
    rates_ : dict of int to (float, float)
        For each level, the shares of the similar and the dissimilar training pairs that are right.
    classes_ : array
        The two values of `y`, the dissimilar one first.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> pairs, similar = gh.retrieval.pairs_of_groups([0, 0, 1, 1, 2, 2])
    >>> X = gh.synthetic.prints(6)[pairs]
    >>> classifier = gh.retrieval.PairClassifier(levels=[0]).fit(X, similar)
    >>> classifier.predict(X[:4]).tolist(), classifier.score(X, similar)
    ([True, True, True, False], 1.0)
    """

    def __init__(
        self,
        window: PerAxis = 10,
        *,
        step: PerAxis = 1,
        levels: Iterable[int] | None = None,
        proportional: bool = False,
        align: bool = False,
        cumulative: bool = True,
    ) -> None:
        self.window = window
        self.step = step
        self.levels = levels
        self.proportional = proportional
        self.align = align
        self.cumulative = cumulative

    @accepts_dlpack
    def fit(self, X: Array, y: Array) -> "PairClassifier":
        """Learn the mean histogram of each class, at the level that tells them apart best.

        Parameters
        ----------
        X : array, shape (pairs, 2, height, width)
            The two binary images of each pair.
        y : array, shape (pairs,)
            True or 1 for a similar pair, and False or 0 for a dissimilar one.

        Returns
        -------
        PairClassifier
            This classifier.

        Raises
        ------
        InputError
            If the shapes do not fit, a class has no pair, or no level tells the classes apart.
        """
        self.model_ = model = train(*_as_pairs(X), y, **self.get_params())
        self.level_ = model.level
        self.references_ = model.references
        self.rates_ = model.rates
        self.classes_ = np.unique(to_host(checks.numeric_array(y, "y")))
        return self

    @accepts_dlpack
    def decision_function(self, X: Array) -> Array:
        """Measure how similar each pair is.

        Parameters
        ----------
        X : array, shape (pairs, 2, height, width)
            The two binary images of each pair.

        Returns
        -------
        array of float64, shape (pairs,)
            Above 0 for a similar pair. It is 0.5 at the similar pairs' mean histogram, and -0.5 at
            the dissimilar pairs'.

        Raises
        ------
        InputError
            If the images are not binary, or not of the size that it was fitted to.
        sklearn.exceptions.NotFittedError
            If `fit` was not called.
        """
        check_is_fitted(self)
        images, pairs = _as_pairs(X)
        with Device.of(images):
            return BOUNDARY - score_pairs(images, pairs, model=self.model_)

    @accepts_dlpack
    def predict(self, X: Array) -> Array:
        """Say whether each pair is similar.

        Parameters
        ----------
        X : array, shape (pairs, 2, height, width)
            The two binary images of each pair.

        Returns
        -------
        array, shape (pairs,)
            True or 1 for a similar pair, in the type that `fit` was given.

        Raises
        ------
        InputError
            If the images are not binary, or not of the size that it was fitted to.
        sklearn.exceptions.NotFittedError
            If `fit` was not called.
        """
        decisions = self.decision_function(X)
        with Device.of(decisions):
            return namespace(decisions).asarray(self.classes_).take((decisions > 0).astype(np.intp))

    @accepts_dlpack
    def score(self, X: Array, y: Array, sample_weight: Any = None) -> float:
        """Measure the balanced accuracy, since similar pairs are usually rare.

        Parameters
        ----------
        X : array, shape (pairs, 2, height, width)
            The two binary images of each pair.
        y : array, shape (pairs,)
            True or 1 for a similar pair, and False or 0 for a dissimilar one.
        sample_weight : array, shape (pairs,), optional
            How much each pair counts within its class. By default all count alike.

        Returns
        -------
        float
            The mean, over the two classes, of the share of pairs that are predicted rightly.

        Raises
        ------
        InputError
            If the images are not binary, or not of the size that it was fitted to.
        sklearn.exceptions.NotFittedError
            If `fit` was not called.
        """
        from sklearn.metrics import balanced_accuracy_score

        found = to_host(self.predict(X))
        return float(balanced_accuracy_score(to_host(y), found, sample_weight=sample_weight))
