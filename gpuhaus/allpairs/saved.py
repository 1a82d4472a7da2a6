"""The file of a gallery."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuhaus._core.bits import Bits
from gpuhaus._core.names import Numbers, is_unnamed, unseen
from gpuhaus._core.progress import Progress
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.loading import Loaded, load_like
from gpuhaus.io.preparing import Preprocessing

if TYPE_CHECKING:
    from gpuhaus.scans.collection import Scans

_KIND = "gallery"
_VERSION = 2  # version 1 has no shape, settings or scans, and always has names and preprocessing


@dataclass(frozen=True, eq=False)
class SavedGallery:
    """What a gallery's file holds. `gpuhaus.Gallery` saves and loads through it."""

    images: Bits
    names: Sequence[str]
    preprocessing: Preprocessing | None  # None for a gallery of arrays
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    scans: "Scans | None" = None

    @classmethod
    def of(cls, loaded: Loaded) -> "SavedGallery":
        """The pictures of `gpuhaus.io.load_pictures`, less any that are blank or were skipped."""
        return cls(*loaded.usable(), loaded.preprocessing)

    def __len__(self) -> int:
        return len(self.images)

    def prepare(
        self, source: Any, *, skip_bad: bool = False, progress: Progress | None = None
    ) -> Loaded:
        """Load pictures the way that the gallery's were, as queries or to add."""
        return load_like(source, self.preprocessing or self.images, skip_bad, progress)

    def extended(self, more: "SavedGallery") -> "SavedGallery":
        """With more pictures at its end, less those that it has under the same name."""
        if self.preprocessing and not self.preprocessing.agrees_with(more.preprocessing):
            raise InputError(f"the gallery has {self.preprocessing}, not {more.preprocessing}")
        kept = unseen(self.names, self.images.rows, more.names, more.images.rows)
        images = Bits.joined([self.images, more.images.subset(kept)])
        names = [*self.names, *(more.names[index] for index in kept)]
        scans = self.scans
        if scans is not None:
            from gpuhaus.scans.reading import scans_of_masks

            scans = scans.extended(more.scans or scans_of_masks(more.images), kept)
        return dataclasses.replace(self, images=images, names=names, scans=scans)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole, or leave the old file."""
        scans = {} if self.scans is None else self.scans.arrays()
        header = {
            "preprocessing": self.preprocessing and dataclasses.asdict(self.preprocessing),
            "shape": self.images.shape[1:],
            "settings": self.settings,
            "names": None if is_unnamed(self) else list(self.names),
        }
        archive.save(path, _KIND, _VERSION, header, bits=self.images.rows, **scans)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SavedGallery":
        """Open what `save` or ``gpuhaus index`` wrote."""
        with archive.opened(path, _KIND, _VERSION, mapped="inks") as saved:
            preprocessing = saved["preprocessing"] and Preprocessing(**saved["preprocessing"])
            height, width = saved.get("shape") or preprocessing.shape
            rows = saved["bits"]
            names = Numbers(len(rows)) if saved["names"] is None else saved["names"]
            if rows.dtype != np.uint8 or rows.shape != (len(names), -(-height * width // 8)):
                raise ValueError("its masks do not fit its names and size")
            scans = None
            if "inks" in saved:
                from gpuhaus.scans.collection import Scans  # OpenCV is slow to import

                if len(scans := Scans.from_arrays(saved)) != len(names):
                    raise ValueError("its inks do not fit its names")
            settings = saved.get("settings", {})
            return cls(Bits(rows, (height, width)), names, preprocessing, settings, scans)
