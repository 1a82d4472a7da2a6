"""The collections of one job, opened together so that their masks are made alike."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.top_k import Matches, checked_k, spare_matches
from gpuhaus.errors import InputError
from gpuhaus.io import archive, output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.loading import load_together
from gpuhaus.io.matches import write_matches
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.io.sources import Source, open_source


class Collections:
    """The queries, and perhaps a gallery to search: each a source of pictures or a saved gallery.

    No picture is decoded until `read`.

    Attributes
    ----------
    files : list of Path
        Every file that will be read.
    names : list of sequences
        For each collection, the names of all its pictures, blank or not.
    """

    def __init__(self, queries: Any, gallery: Any = None) -> None:
        self._given = [queries] if gallery is None else [queries, gallery]
        self._opened = list(map(_opened, self._given))
        self.names = self._kept = [each.names for each in self._opened]
        self.files = [
            *(Path(given) for given in self._given if archive.is_archive(given)),
            *(file for each in self._opened for file in getattr(each, "files", ())),
        ]

    def read(
        self,
        reading: Reading | None = None,
        *,
        like: dict[Any, Preprocessing | None] | None = None,
        progress: Progress | None = None,
    ) -> list[Gallery]:
        """A gallery for each collection, without its blank and skipped pictures.

        Saved galleries decide the settings and the preprocessing. `like` holds other files' own.
        """
        reading = reading or Reading()
        held = dict(like or {})
        unread = []
        settings = {}
        for given, each in zip(self._given, self._opened, strict=True):
            if isinstance(each, Gallery):
                held["the gallery" if given is each else given] = each.preprocessing
                settings = each.settings
            else:
                unread.append((given, each))
        sources = [source for _, source in unread]
        loaded = load_together(sources, reading, reading.agreed(held), progress)
        for (given, _), masks in zip(unread, loaded, strict=True):
            if masks.bits.blank().all():
                title = given if isinstance(given, str | os.PathLike) else "the collection"
                raise InputError(f"{title} has no picture with any foreground")
        made = (Gallery(each, **settings) for each in loaded)
        galleries = [each if isinstance(each, Gallery) else next(made) for each in self._opened]
        self._kept = [each.names for each in galleries]
        return galleries

    def write_matches(self, path: output.Destination, matches: Matches, k: int) -> None:
        """As `gpuhaus.io.write_matches`, for a search for `k` matches of what `read` gave.

        Pictures that were left out keep their places, as they do in a store.
        """
        rows, columns = (_places(self._kept[side], self.names[side]) for side in (0, -1))
        shape = len(self.names[0]), checked_k(k, len(self.names[-1]), len(self.names) == 1)
        whole = spare_matches(shape)
        whole.scores[rows, : matches.scores.shape[1]] = matches.scores
        whole.indices[rows, : matches.scores.shape[1]] = columns[matches.indices]
        write_matches(path, whole, self.names[0], self.names[-1])


def _opened(given: Any) -> Gallery | Source:
    if isinstance(given, Gallery):
        return given
    return Gallery.load(given) if archive.is_archive(given) else open_source(given)


def _places(kept: Sequence[str], names: Sequence[str]) -> np.ndarray:
    if len(kept) == len(names):
        return np.arange(len(names))
    wanted = set(kept)
    return np.flatnonzero([name in wanted for name in names])
