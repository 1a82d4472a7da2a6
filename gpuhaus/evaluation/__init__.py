"""Score a data set of segmentations, one pair of files at a time."""

from gpuhaus.evaluation.cases import find_cases
from gpuhaus.evaluation.data_set import score_cases
from gpuhaus.evaluation.settings import Settings
from gpuhaus.evaluation.tables import write_tables

__all__ = ["Settings", "find_cases", "score_cases", "write_tables"]
