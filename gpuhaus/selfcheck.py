"""Small jobs that between them launch every kernel, for comparing a GPU with the CPU."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpuhaus import colour, graph, retrieval, synthetic
from gpuhaus._backend.device import HOST, use_device
from gpuhaus._backend.interface import as_words
from gpuhaus.allpairs.comparison import Comparison
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.matrices import pairwise_histograms
from gpuhaus.distances import (
    distance_to_foreground,
    hausdorff_distance,
    mask_metrics,
    point_set_distance,
    signed_distance,
)
from gpuhaus.distances.pairwise import pairwise_distances
from gpuhaus.maps import difference_map, dissimilarity_map
from gpuhaus.pyramid import median_details, median_pyramid
from gpuhaus.thresholding import (
    mutual_information_surface,
    threshold_counts,
    threshold_mutual_information,
)

COLLECTION_SIZE = 512  # enough to get the kernels that large jobs get


def _listed_tails(images: np.ndarray, window: int | tuple[int, int]) -> np.ndarray:
    """Run the kernel that scores an index's short lists. No search this small would use it."""
    comparison = Comparison(images.shape[1:], window)
    with comparison.choose_device(HOST, len(images), len(images) ** 2) as device:
        words = device.send(as_words(images))
        listed = device.send(np.tile(np.arange(len(images)), (len(images), 1)))
        tails = device.backend.listed_tails(words, words, listed, comparison.geometry, summed=False)
        return device.bring(tails)


def _jobs() -> dict[str, Callable[[], Sequence[np.ndarray]]]:
    prints = synthetic.prints(COLLECTION_SIZE)
    odd = synthetic.prints(34, 101)[:, :45]
    wide = np.concatenate([prints, prints[::-1, :, :37]], axis=2)
    grey = np.random.default_rng(0).integers(-999, 999, (67, 96), np.int16)
    scores = grey / np.float32(9), (grey + grey[::-1]) / 7.0
    tree = graph.signatures([(node, node // 3) for node in range(1, 68)], scores[1][:, :2])
    return {
        "Chebyshev map": lambda: [dissimilarity_map(odd[0], odd[2], side) for side in (10, 41, 70)],
        "other maps, 3-D": lambda: [
            dissimilarity_map(odd[:6], odd[6:12], 5, metric=metric, spacing=(2, 1, 0.5))
            for metric in ("chebyshev", "euclidean")
        ],
        "difference map": lambda: [difference_map(odd[0], odd[1])],
        "median pyramid": lambda: median_pyramid(grey, 4),
        "median details": lambda: median_details(grey),
        # These run twice, since the second run gets a kernel compiled for its window.
        "all pairs, 64x64": lambda: [pairwise_histograms(prints) for _ in range(2)],
        "all pairs, in strips": lambda: [
            pairwise_distances(wide, window=(21, 5), step=(1, 2)) for _ in range(2)
        ],
        "all pairs, any shape": lambda: [pairwise_distances(odd, odd[:3], window=(7, 40), step=2)],
        "top-k search": lambda: Gallery(prints).search(k=5),
        "listed pairs": lambda: [_listed_tails(odd[:3], window) for window in (10, (7, 40))],
        "distance transform": lambda: [
            distance_to_foreground(odd[:5], spacing=(2, 1, 0.5)),
            distance_to_foreground(odd[0].reshape(9, -1)),
        ],
        "nearest sites": lambda: distance_to_foreground(odd[:5, :20, :40], return_indices=True),
        "signed distance": lambda: [signed_distance(odd[:5, :20, :40], spacing=(2, 1, 0.5))],
        "Hausdorff distances": lambda: [
            hausdorff_distance(odd[0], odd[2], over="region", variant="censored"),
            point_set_distance(scores[1][:30, :5], scores[1][30:, :5], metric="cityblock"),
        ],
        "all pairs, modified distance": lambda: [
            pairwise_distances(odd[:9], measure="modified", over="region")
        ],
        "mask metrics": lambda: [
            np.array(mask_metrics(odd[:4], odd[4:8], convention=convention)[:7])
            for convention in ("medpy", "deepmind")
        ],
        "alignment": lambda: [retrieval.score_pairs(odd, [[0, 1], [2, 4]])],
        "colour": lambda: [
            colour.distances(colour.ring_histograms(grey.view(np.uint8)[:66].reshape(2, 33, 64, 3)))
        ],
        "graph nodes": lambda: [graph.node_distances(tree)],
        "threshold counts": lambda: [
            threshold_counts(grey.view(np.uint8), grey[::-1].view(np.uint8), range(256), range(256))
        ],
        "threshold surface": lambda: mutual_information_surface(*scores, 40),
        "simplex search": lambda: (
            threshold_mutual_information(*scores, 8, method="simplex").thresholds
        ),
    }


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    alike = (found.shape, found.dtype) == (expected.shape, expected.dtype)
    return alike and np.allclose(found, expected, rtol=1e-12, atol=0)


def check_against_cpu(device: str) -> Iterator[tuple[str, str]]:
    """Each job's name, and what went wrong on the device, or "" if it agrees with the CPU."""
    for name, job in _jobs().items():
        with use_device("cpu"):
            expected = job()
        try:
            with use_device(device):
                fault = "" if all(map(_agree, job(), expected)) else "differs from the CPU"
        except Exception as error:  # report it, and go on to the other kernels
            fault = f"{type(error).__name__}: {error}"
        yield name, fault


def cpu_paths_agree() -> bool:
    """Whether the CPU's three independent ways to a Chebyshev map's mean give one answer."""
    prints = synthetic.prints(COLLECTION_SIZE)
    with use_device("cpu"):
        all_pairs = pairwise_distances(prints)[0]
        planes = dissimilarity_map(prints[0], prints, axes=(1, 2))
        volumes = dissimilarity_map(prints[:1], prints[:, None], axes=(1, 2, 3))[:, 0]
    return all(_agree(maps.mean((1, 2)), all_pairs) for maps in (planes, volumes))
