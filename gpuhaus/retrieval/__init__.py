"""Find twins among scans in any pose, show where they differ, and learn what is similar."""

import importlib
from typing import TYPE_CHECKING, Any

from gpuhaus.allpairs.saved import SavedGallery
from gpuhaus.retrieval.alignment import Aligned
from gpuhaus.retrieval.groups import duplicate_groups
from gpuhaus.retrieval.model import Model
from gpuhaus.retrieval.searching import Searcher, explain, score_pairs
from gpuhaus.retrieval.training import labelled_pairs, pairs_of_groups, train

if TYPE_CHECKING:
    from gpuhaus.retrieval.classifier import PairClassifier
    from gpuhaus.retrieval.differences import Differences, compare
    from gpuhaus.retrieval.figure import draw_differences
    from gpuhaus.retrieval.regions import Region
    from gpuhaus.retrieval.registering import Registration, register
    from gpuhaus.retrieval.report.page import write_report
    from gpuhaus.retrieval.results import Twins, write_groups
    from gpuhaus.retrieval.twins import TwinFinder

__all__ = [
    "Aligned",
    "Differences",
    "Model",
    "PairClassifier",
    "Region",
    "Registration",
    "SavedGallery",
    "Searcher",
    "TwinFinder",
    "Twins",
    "compare",
    "draw_differences",
    "duplicate_groups",
    "explain",
    "labelled_pairs",
    "pairs_of_groups",
    "register",
    "score_pairs",
    "train",
    "write_groups",
    "write_report",
]


_SLOW_TO_IMPORT = {
    "PairClassifier": "classifier",
    "write_report": "report.page",
    "TwinFinder": "twins",
    "Twins": "results",
    "write_groups": "results",
    "compare": "differences",
    "Differences": "differences",
    "Region": "regions",
    "draw_differences": "figure",
    "register": "registering",
    "Registration": "registering",
}


def __getattr__(name: str) -> Any:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_SLOW_TO_IMPORT[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
