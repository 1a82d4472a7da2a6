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


def transforms(mask: NDArray[np.bool_], tensor: torch.Tensor) -> None:
    assert_type(gh.distance_to_foreground(mask, spacing=np.ones(2)), NDArray[Any])
    both = gh.distance_to_foreground(tensor, return_indices=True)
    assert_type(both, tuple[torch.Tensor, torch.Tensor])
    assert_type(gh.signed_distance(tensor, dtype=np.float32), torch.Tensor)
    assert_type(gh.label_distances([[0, 2]], dtype="float32"), NDArray[Any])


def scores(mask: NDArray[np.bool_], tensor: torch.Tensor) -> list[float]:
    assert_type(gh.mask_metrics(tensor, tensor, spacing=tensor).to_reference.asd, torch.Tensor)
    assert_type(gh.label_metrics(tensor, tensor)[1].dice, torch.Tensor)
    assert_type(gh.hausdorff_distance(tensor, tensor, over="region", witness=True).a, torch.Tensor)
    assert_type(gh.pairwise_point_set_distances([mask, mask]), NDArray[Any])
    assert_type(gh.threshold_mutual_information(tensor, tensor).thresholds[0], torch.Tensor)
    assert_type(gh.thresholding.fuse(mask, mask).mask, NDArray[Any])
    assert_type(gh.colour.distances(gh.colour.ring_histograms(tensor)), torch.Tensor)
    assert_type(gh.torch.SegmentationMetrics(spacing=np.ones(3)).compute()["hd"], torch.Tensor)
    return [
        round(gh.mask_metrics(mask, mask, spacing=np.ones(2)).hd, 2),
        gh.mask_metrics(mask, mask, axes=(1, 2)).dice[1:].mean(),
        gh.point_set_distance([[0.5, 1]], [[2, 3]]),
    ]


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
    gh.mask_metrics(mask, mask).hd95  # type: ignore[attr-defined]  # noqa: B018
    gh.disimilarity_map(mask, mask)  # type: ignore[attr-defined]
