"""The learnt classifier of Baudrier and others: a reference histogram for each class."""

import dataclasses
import os
from dataclasses import dataclass

import numpy as np

from gpuhaus._core import Array, checks
from gpuhaus._core.checks import PerAxis
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.preparing import Preprocessing, pixels
from gpuhaus.retrieval.measures import MapCost

_KIND = "model"
_VERSION = 2  # in version 1 the window and the step are single numbers
BOUNDARY = 0.5  # a pair is similar if its score is under this


def features_of(histograms: np.ndarray, cumulative: bool) -> np.ndarray:
    """What the classifier measures distances between."""
    return histograms.cumsum(axis=-1) if cumulative else histograms


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained classifier of pairs of images, whose score is under 0.5 for a similar pair.

    It holds the mean histogram of the dissimilarity maps of similar pairs, and that of dissimilar
    pairs. A pair scores 0 at the first and 1 at the second. Get one from `train`, `Model.load` or
    a `PairClassifier`, and give it to `Searcher` or `score_pairs`.

    Attributes
    ----------
    shape : (height, width)
        The size of the masks that it was trained on, and that it takes.
    window : int or (height, width)
        The side of the map's window, in pixels of `level`.
    step : int or (down, across)
        The distance between the pixels at which the map is taken.
    level : int
        How many times the masks are halved first.
    align : bool
        Whether each pair is aligned before its map is taken.
    cumulative : bool
        Whether histograms are compared by their running sums, in place of bin by bin.
    references : array of float64, shape (2, bins)
        The similar and the dissimilar pairs' mean histograms. Each sums to 1.
    rates : dict of int to (float, float)
        For each level that was tried, the shares of the similar and the dissimilar training pairs
        that were right.
    preprocessing : Preprocessing or None
        How its pictures were made into masks. None if it was trained on arrays.

    Examples
    --------
    >>> import tempfile
    >>> import gpuhaus as gh
    >>> pairs, similar = gh.retrieval.pairs_of_groups([0, 0, 1, 1, 2, 2])
    >>> model = gh.retrieval.train(gh.synthetic.prints(6), pairs, similar, levels=[0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/prints.model")
    ...     gh.retrieval.Model.load(f"{folder}/prints.model")
    <Model for 64x64 masks: window 10, step 1, level 0, not aligned>
    """

    shape: tuple[int, ...]
    window: PerAxis
    step: PerAxis
    level: int
    align: bool
    cumulative: bool
    references: np.ndarray
    rates: dict[int, tuple[float, float]]
    preprocessing: Preprocessing | None = None

    def __repr__(self) -> str:
        aligned = "aligned" if self.align else "not aligned"
        return (
            f"<Model for {pixels(self.shape)} masks: window {self.window}, step {self.step}, "
            f"level {self.level}, {aligned}>"
        )

    @property
    def measure(self) -> MapCost:
        """The model's settings and weights, in the form by which a `Searcher` scores pairs."""
        return MapCost(self.window, self.step, self.level, self.weights, self.align)

    @property
    def weights(self) -> list[float]:
        """A cost for each value of the map, whose mean over the map is the model's score.

        `gpuhaus.Gallery.search` takes the list as its `weights`.
        """
        features = features_of(np.eye(self.references.shape[1]), self.cumulative)
        similar, dissimilar = features_of(self.references, self.cumulative)
        between = dissimilar - similar
        return ((features - similar) @ between / (between @ between)).tolist()

    def check_shape(self, images: Array) -> None:
        """Refuse images of a size that the model was not trained on.

        Parameters
        ----------
        images : array, shape (..., height, width)
            The images to be scored.

        Raises
        ------
        InputError
            If their height and width are not the model's `shape`.
        """
        if tuple(images.shape[-2:]) != self.shape:
            raise InputError(
                f"the model is for images of shape {self.shape}, not {images.shape[-2:]}"
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its preprocessing to a file, which appears whole or not at all.

        Parameters
        ----------
        path : path
            The file. It may have any suffix.

        Raises
        ------
        InputError
            If the path cannot be written, or holds a saved gallery or colour index.
        """
        header = dataclasses.asdict(self)
        archive.save(path, _KIND, _VERSION, header, references=header.pop("references"))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Open a model that `save` or ``gpuhaus train`` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        Model
            The model as it was saved.

        Raises
        ------
        InputError
            If the file is missing or damaged, is not a model, or needs a later gpuhaus.
        """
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
