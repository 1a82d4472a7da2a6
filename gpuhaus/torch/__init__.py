"""Losses and an accumulating metric for PyTorch, on (batch, class, ...) tensors."""

import importlib.util

if not importlib.util.find_spec("torch"):
    raise ModuleNotFoundError(
        "gpuhaus.torch needs PyTorch; install gpuhaus with its torch extra", name="torch"
    )

from gpuhaus.torch.losses import BoundaryLoss, HausdorffDTLoss
from gpuhaus.torch.metrics import SegmentationMetrics

__all__ = ["BoundaryLoss", "HausdorffDTLoss", "SegmentationMetrics"]
