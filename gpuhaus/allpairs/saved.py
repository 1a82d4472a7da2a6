"""A gallery on disk: named masks, and the preprocessing that queries must share."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhaus._core.bits import Bits
from gpuhaus._core.names import unseen
from gpuhaus._core.progress import Progress
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.loading import Loaded, load_together
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.io.sources import open_source

_KIND, _VERSION = "gallery", 1


@dataclass(frozen=True, eq=False)
class SavedGallery:
    """Masks at one bit a pixel. `images` goes to `Searcher` or `gpuhaus.Gallery` as it is."""

    images: Bits
    names: Sequence[str]
    preprocessing: Preprocessing

    @classmethod
    def of(cls, loaded: Loaded) -> "SavedGallery":
        """The pictures of `gpuhaus.io.load_pictures`, less any that are blank or were skipped."""
        kept = np.flatnonzero(~loaded.bits.blank())
        if len(kept) == len(loaded.bits):
            return cls(loaded.bits, loaded.names, loaded.preprocessing)
        return cls(
            loaded.bits.subset(kept), [loaded.names[i] for i in kept.tolist()], loaded.preprocessing
        )

    def __len__(self) -> int:
        return len(self.images)

    def prepare(
        self, source: Any, *, skip_bad: bool = False, progress: Progress | None = None
    ) -> Loaded:
        """Load pictures the way that the gallery's were, as queries or to add."""
        return load_together([open_source(source)], self.preprocessing, skip_bad, progress)[0]

    def extended(self, more: "SavedGallery") -> "SavedGallery":
        """With more pictures at its end, less those that it has under the same name."""
        if more.preprocessing != self.preprocessing:
            raise InputError(f"the gallery has {self.preprocessing}, not {more.preprocessing}")
        new = unseen(self.names, self.images.rows, more.names, more.images.rows)
        rows = np.concatenate([self.images.rows, more.images.rows[new]])
        names = [*self.names, *(more.names[index] for index in new)]
        return SavedGallery(Bits(rows, self.preprocessing.shape), names, self.preprocessing)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole, or leave the old file."""
        header = {
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "names": list(self.names),
        }
        archive.save(path, _KIND, _VERSION, header, bits=self.images.rows)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SavedGallery":
        """Open what `save` or ``gpuhaus index`` wrote."""
        with archive.opened(path, _KIND, _VERSION) as saved:
            preprocessing, rows = Preprocessing(**saved["preprocessing"]), saved["bits"]
            height, width = preprocessing.shape
            if rows.dtype != np.uint8 or rows.shape != (
                len(saved["names"]),
                -(-height * width // 8),
            ):
                raise ValueError("its masks do not fit its names and size")
            return cls(Bits(rows, preprocessing.shape), saved["names"], preprocessing)
