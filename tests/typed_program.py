"""A user's program, which mypy checks and nothing runs.

Each `type: ignore` marks a mistake that must be caught: mypy fails on one that is not needed.
"""

from pathlib import Path
from typing import Any, assert_type

import numpy as np
import torch
from numpy.typing import NDArray

import gpuhaus as gh


def maps(mask: NDArray[np.bool_], tensor: torch.Tensor) -> None:
    assert_type(gh.dissimilarity_map(mask, mask, spacing=np.ones(2)), NDArray[Any])
    assert_type(gh.dissimilarity_map(tensor, mask, spacing=torch.ones(2)), torch.Tensor)
    assert_type(gh.difference_map([[1, 0]], [[0, 1]], axes=np.arange(2)), NDArray[Any])
    assert_type(gh.adaptive_dissimilarity_map(mask, mask, spacing=np.float32(2)), NDArray[Any])
    assert_type(gh.median_pyramid(tensor, 2), list[torch.Tensor])
    assert_type(gh.pairwise_histograms([tensor, tensor]), torch.Tensor)
    assert_type(gh.graph.node_distances(gh.graph.signatures([[0, 1]], tensor)), torch.Tensor)


def galleries(masks: NDArray[np.bool_], tensors: torch.Tensor) -> None:
    assert_type(gh.Gallery(masks).search().scores, NDArray[Any])
    assert_type(gh.Gallery(tensors).search(k=3).indices, torch.Tensor)
    assert_type(gh.Gallery(Path().glob("*.png")).search(tensors).scores, torch.Tensor)
    assert_type(gh.Gallery.load("scans.gallery").search("new/").scores, NDArray[Any])


def mistakes(mask: NDArray[np.bool_]) -> None:
    gh.dissimilarity_map("a.png", mask)  # type: ignore[arg-type]
    gh.dissimilarity_map(mask, mask, spacing="2")  # type: ignore[arg-type]
    gh.dissimilarity_map(mask, mask, metric="manhattan")  # type: ignore[arg-type]
    gh.dissimilarity_map(mask, mask).cuda()  # type: ignore[attr-defined]
    gh.disimilarity_map(mask, mask)  # type: ignore[attr-defined]
