"""The two detectors of Ó Conaire et al. (2006): foreground in two videos, and people in one."""

from gpuhaus.detection.background import (
    BackgroundModel,
    Foreground,
    background_scores,
    detect_foreground,
)
from gpuhaus.detection.boxes import Matches, match_boxes
from gpuhaus.detection.people import PersonDetector

__all__ = [
    "BackgroundModel",
    "Foreground",
    "Matches",
    "PersonDetector",
    "background_scores",
    "detect_foreground",
    "match_boxes",
]
