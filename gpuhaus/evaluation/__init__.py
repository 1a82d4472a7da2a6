"""Score a data set of segmentations, one pair of files at a time."""

from gpuhaus.evaluation.cases import Case, find_cases
from gpuhaus.evaluation.data_set import score_cases
from gpuhaus.evaluation.outcomes import Outcome
from gpuhaus.evaluation.settings import Settings
from gpuhaus.evaluation.tables import write_tables

__all__ = ["Case", "Outcome", "Settings", "find_cases", "score_cases", "write_tables"]
