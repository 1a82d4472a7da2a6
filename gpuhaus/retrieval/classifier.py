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
    """Says whether the two images of a pair are similar, from the histogram of their map.

    `X` is binary, (pairs, 2, height, width), and `y` is true or 1 for a similar pair. The
    parameters are those of `train`.

    Attributes
    ----------
    model_ : Model
        For `search`, and to save.
    level_ : int
    references_ : array
        The mean histograms of the similar and the dissimilar pairs, at that level.
    rates_ : dict
        For each level, the shares of the similar and the dissimilar training pairs that are right.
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
        self.model_ = model = train(*_as_pairs(X), y, **self.get_params())
        self.level_ = model.level
        self.references_ = model.references
        self.rates_ = model.rates
        self.classes_ = np.unique(to_host(checks.numeric_array(y, "y")))
        return self

    @accepts_dlpack
    def decision_function(self, X: Array) -> Array:
        """Above 0 for a similar pair: one half less the model's score."""
        check_is_fitted(self)
        images, pairs = _as_pairs(X)
        with Device.of(images):
            return BOUNDARY - score_pairs(images, pairs, model=self.model_)

    @accepts_dlpack
    def predict(self, X: Array) -> Array:
        decisions = self.decision_function(X)
        with Device.of(decisions):
            return namespace(decisions).asarray(self.classes_).take((decisions > 0).astype(np.intp))

    @accepts_dlpack
    def score(self, X: Array, y: Array, sample_weight: Any = None) -> float:
        """The mean of the two classes' rates, since similar pairs are rare."""
        from sklearn.metrics import balanced_accuracy_score

        found = to_host(self.predict(X))
        return float(balanced_accuracy_score(to_host(y), found, sample_weight=sample_weight))
