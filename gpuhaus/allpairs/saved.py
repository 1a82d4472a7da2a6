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
from gpuhaus.io.preparing import Preprocessing, pixels

if TYPE_CHECKING:
    from gpuhaus.scans.collection import Scans

_KIND = "gallery"
_VERSION = 2  # version 1 has no shape, settings or scans, and always has names and preprocessing


@dataclass(frozen=True, eq=False, repr=False)
class SavedGallery:
    """The content of a gallery's file. It can be extended and saved, but not searched.

    `gpuhaus.Gallery` does all of this and searches too, so most programs need only that.

    Attributes
    ----------
    images : packed masks
        At one bit a pixel. Indexing them gives what a bool (m, height, width) array would.
    names : sequence of str
        Each image's name.
    preprocessing : Preprocessing or None
        How its pictures were made into masks. None for a gallery of arrays.
    settings : dict
        The window, step and level, if it has any.
    scans : object or None
        What a search in any pose needs of its pictures. None if it has only their masks.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.retrieval.SavedGallery.of(gh.io.load_pictures(gh.synthetic.prints(4)))
    <SavedGallery of 4 images of 64x64>
    """

    images: Bits
    names: Sequence[str]
    preprocessing: Preprocessing | None
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    scans: "Scans | None" = None

    @classmethod
    def of(cls, loaded: Loaded) -> "SavedGallery":
        """Make one from loaded pictures, leaving out any that are blank or were skipped.

        Parameters
        ----------
        loaded : Loaded
            What `gpuhaus.io.load_pictures` returned.

        Returns
        -------
        SavedGallery
            Their masks, names and preprocessing.
        """
        return cls(*loaded.usable(), loaded.preprocessing)

    def __repr__(self) -> str:
        return f"<SavedGallery of {len(self):,} images of {pixels(self.images.shape[1:])}>"

    def __len__(self) -> int:
        return len(self.images)

    def prepare(
        self, source: Any, *, skip_bad: bool = False, progress: Progress | None = None
    ) -> Loaded:
        """Read pictures in the way that the gallery's were, as queries or to add.

        Parameters
        ----------
        source : path, array, or iterable
            A folder, or any other source of `gpuhaus.io.load_pictures`.
        skip_bad : bool, default False
            Leave the mask of an unreadable picture blank, in place of raising an error.
        progress : callable, optional
            Called with (pictures done, pictures in all).

        Returns
        -------
        Loaded
            Their masks and names.

        Raises
        ------
        InputError
            If a picture cannot be read, or has another size where the gallery has no fit.
        """
        return load_like(source, self.preprocessing or self.images, skip_bad, progress)

    def extended(self, more: "SavedGallery") -> "SavedGallery":
        """Make a gallery with more pictures at its end.

        Parameters
        ----------
        more : SavedGallery
            The pictures to add. One that is already there under the same name is passed over.

        Returns
        -------
        SavedGallery
            A new gallery. This one is not changed.

        Raises
        ------
        InputError
            If the two were preprocessed differently, or different pictures have one name.
        """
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
        """Write the gallery to a file, which appears whole or not at all.

        Parameters
        ----------
        path : path
            The file. It may have any suffix.

        Raises
        ------
        InputError
            If the path cannot be written, or holds a saved model or colour index.
        """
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
        """Open a gallery that `save` or ``gpuhaus index`` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        SavedGallery
            The images, names and settings that were saved.

        Raises
        ------
        InputError
            If the file is missing or damaged, is not a gallery, or needs a later gpuhaus.
        """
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

                scans = Scans.from_arrays(saved)
                if len(scans) != len(names):
                    raise ValueError("its inks do not fit its names")
            settings = saved.get("settings", {})
            return cls(Bits(rows, (height, width)), names, preprocessing, settings, scans)
