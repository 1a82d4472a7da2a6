"""The learnt classifier of Baudrier and others: a reference histogram for each class."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.checks import PerAxis
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.retrieval.measures import MapCost

_KIND = "model"
_VERSION = 2  # in version 1 the window and the step are single numbers
BOUNDARY = 0.5


def features_of(histograms: np.ndarray, cumulative: bool) -> np.ndarray:
    """What the classifier measures distances between."""
    return histograms.cumsum(axis=-1) if cumulative else histograms


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier. Its score is 0 at the similar reference and 1 at the dissimilar one.

    So a pair is similar, being nearer to that reference, if its score is below one half.
    """

    shape: tuple[int, ...]  # of the masks that it was trained on
    window: PerAxis  # in pixels of `level`
    step: PerAxis
    level: int
    align: bool  # whether pairs are aligned before their map is taken
    cumulative: bool  # whether histograms are compared by their running sums
    references: np.ndarray  # (similar and dissimilar, R + 1), each summing to 1
    rates: dict[int, tuple[float, float]]  # by level, of similar and dissimilar training pairs
    preprocessing: Preprocessing | None = None

    @property
    def measure(self) -> MapCost:
        """The score, as a cost for each value of the map."""
        return MapCost(self.window, self.step, self.level, self.weights, self.align)

    @property
    def weights(self) -> list[float]:
        """For `Gallery.search`."""
        features = features_of(np.eye(self.references.shape[1]), self.cumulative)
        similar, dissimilar = features_of(self.references, self.cumulative)
        between = dissimilar - similar
        return ((features - similar) @ between / (between @ between)).tolist()

    def check_shape(self, images: Any) -> None:
        if tuple(images.shape[-2:]) != self.shape:
            raise InputError(
                f"the model is for images of shape {self.shape}, not {images.shape[-2:]}"
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole, with its preprocessing."""
        header = dataclasses.asdict(self)
        archive.save(path, _KIND, _VERSION, header, references=header.pop("references"))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Open what `save` or ``gpuhaus train`` wrote."""
        with archive.opened(path, _KIND, _VERSION) as saved:
            window = checks.plain_per_axis(saved["window"], "its window", checks.LARGEST_WINDOW)
            if saved["references"].shape != (2, checks.depth_of(window) + 1):
                raise ValueError("its references do not fit its window")
            return cls(
                tuple(saved["shape"]),
                window,
                checks.plain_per_axis(saved["step"], "its step"),
                saved["level"],
                saved["align"],
                saved["cumulative"],
                saved["references"],
                {int(level): tuple(rates) for level, rates in saved["rates"].items()},
                saved["preprocessing"] and Preprocessing(**saved["preprocessing"]),
            )
