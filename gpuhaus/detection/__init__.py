"""The two detectors of Ó Conaire et al. (2006): foreground in two videos, and people in one."""

from gpuhaus.detection.background import (
    BackgroundModel,
    Foreground,
    background_scores,
    detect_foreground,
)
from gpuhaus.detection.boxes import Matches, match_boxes
from gpuhaus.detection.people import PersonDetector
from gpuhaus.detection.videos import ThresholdedFrame, threshold_frames

__all__ = [
    "BackgroundModel",
    "Foreground",
    "Matches",
    "PersonDetector",
    "ThresholdedFrame",
    "background_scores",
    "detect_foreground",
    "match_boxes",
    "threshold_frames",
]
