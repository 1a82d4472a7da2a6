"""Retrieval past the plain map: a learnt classifier, re-ranking, groups and saved galleries."""

from typing import Any

from gpuhaus.allpairs.saved import SavedGallery
from gpuhaus.retrieval.alignment import Aligned
from gpuhaus.retrieval.groups import duplicate_groups
from gpuhaus.retrieval.model import Model
from gpuhaus.retrieval.searching import Searcher, explain, score_pairs
from gpuhaus.retrieval.training import pairs_of_groups, train

__all__ = [
    "Aligned",
    "Model",
    "PairClassifier",
    "SavedGallery",
    "Searcher",
    "duplicate_groups",
    "explain",
    "pairs_of_groups",
    "score_pairs",
    "train",
]


def __getattr__(name: str) -> Any:
    if name != "PairClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gpuhaus.retrieval.classifier import PairClassifier  # scikit-learn is slow to import

    return PairClassifier
