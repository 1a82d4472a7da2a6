"""The collections of one job, opened together so that their masks are made alike."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuhaus._backend.device import Device
from gpuhaus._core.dlpack import from_caller
from gpuhaus._core.progress import Progress, log
from gpuhaus.allpairs.contents import contents_of, scans_in
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.top_k import Matches, checked_k, spare_matches
from gpuhaus.errors import InputError
from gpuhaus.io import archive, output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.loading import load_together
from gpuhaus.io.matches import write_matches
from gpuhaus.io.preparing import Preprocessing, left_out
from gpuhaus.io.sources import Pictures, Source, open_source

if TYPE_CHECKING:
    from gpuhaus.scans.collection import Scans


class Named(NamedTuple):
    """A collection for a search in any pose."""

    scans: "Scans"
    names: Sequence[str]
    fitted: Preprocessing | None = None  # if its scans are of fitted masks, how those were made
    source: Source | None = None  # if its pictures can be read again
    left_out: Sequence[str] = ()  # a message for each file that matches nothing
    title: str = "queries"


def joined_names(gallery: Sequence[str], queries: Sequence[str], title: str) -> list[str]:
    """The gallery's names and then the queries', which get a prefix if any name is in both."""
    if set(gallery).isdisjoint(queries):
        return [*gallery, *queries]
    log.info(f"some names are in both collections, so the queries' names start with {title}/")
    return [*gallery, *(f"{title}/{name}" for name in queries)]


class Collections:
    """The queries of a search and perhaps its gallery, opened together so that they are read alike.

    Making it lists the files, and decodes no picture. `gpuhaus.Gallery` reads a folder by itself;
    use this class to choose how pictures are read, or to choose one fit for two collections.

    Parameters
    ----------
    queries : path, array, iterable, or Gallery
        A folder or any other source of `gpuhaus.io.load_pictures`, a gallery, or a gallery's file.
    gallery : path, array, iterable, or Gallery, optional
        Where to look for matches. By default the queries are searched against themselves.

    Attributes
    ----------
    files : list of Path
        Every file that will be read.
    holds_pictures : bool
        Whether the queries are picture files, and not a stack or a gallery.
    names : list of sequences of str
        For each collection, queries first, the names of all its pictures, blank ones included.

    Raises
    ------
    InputError
        If a collection does not exist, or holds no pictures.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> prints = gh.synthetic.prints(4)
    >>> collections = gh.Collections(prints[2:3], prints)
    >>> collections
    <Collections of 1 and 4 pictures>
    >>> queries, gallery = collections.read(gh.io.Reading(skip_bad=True))
    >>> collections.write_matches(None, gallery.search(queries, k=1), k=1)
    query,rank,match,score
    0,1,2,0.0
    """

    def __init__(self, queries: Any, gallery: Any = None) -> None:
        self._given = [queries] if gallery is None else [queries, gallery]
        self._opened = list(map(_opened, self._given))
        self.names = self._kept = [each.names for each in self._opened]
        self.holds_pictures = isinstance(self._opened[0], Pictures)
        self.files = [
            *(Path(given) for given in self._given if archive.is_archive(given)),
            *(file for each in self._opened for file in getattr(each, "files", ())),
        ]

    def __repr__(self) -> str:
        counts = " and ".join(f"{len(names):,}" for names in self.names)
        return f"<Collections of {counts} pictures>"

    def read(
        self,
        reading: Reading | None = None,
        *,
        like: dict[Any, Preprocessing | None] | None = None,
        progress: Progress | None = None,
        keeps_inks: bool = False,
    ) -> list[Gallery]:
        """Read the pictures into galleries, with one foreground, fit and size for all.

        If a collection is a gallery already, its settings and preprocessing apply to the other.

        Parameters
        ----------
        reading : Reading, optional
            The foreground, fit and size, and whether to skip unreadable pictures. By default they
            are chosen from the pictures, and none is skipped.
        like : dict, optional
            The `Preprocessing` of other saved files to agree with, such as a model, by their names.
        progress : callable, optional
            Called with (pictures done, pictures in all).
        keeps_inks : bool, default False
            Also keep small grey copies of the prints, so that the galleries can be searched in any
            pose.

        Returns
        -------
        list of Gallery
            The queries, and then the gallery if there is one, without blank and skipped pictures.

        Raises
        ------
        InputError
            If a picture cannot be read, all are blank, or the options contradict a saved file.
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
        loaded = load_together(sources, reading, reading.agreed(held), progress, keeps_inks)
        for (given, _), masks in zip(unread, loaded, strict=True):
            if masks.bits.blank().all():
                _refuse_blank(given)
        made = (Gallery(each, **settings) for each in loaded)
        galleries = [each if isinstance(each, Gallery) else next(made) for each in self._opened]
        self._kept = [each.names for each in galleries]
        return galleries

    def read_scans(
        self, reading: Reading, like: Named | None = None, progress: Progress | None = None
    ) -> list[Named]:
        """Read the pictures for a search in any pose, each at its own size.

        Parameters
        ----------
        reading : Reading
            Its `foreground` and `skip_bad` are used.
        like : collection, optional
            An earlier result of this method, which these pictures are to be searched with. If it
            holds only fitted masks, these pictures are fitted in the same way.
        progress : callable, optional
            Called with (pictures done, pictures in all).

        Returns
        -------
        list of collections
            The queries, and then the gallery if there is one. `gpuhaus.retrieval.TwinFinder` takes
            each as its gallery or its queries. Blank and skipped pictures keep their places.

        Raises
        ------
        InputError
            If a picture cannot be read, or all are blank.
        """
        from gpuhaus.scans.reading import read_scans, scans_of_masks  # OpenCV is slow to import

        found = {}
        for place, each in enumerate(self._opened):
            if isinstance(each, Gallery):
                found[place] = _named(each, _title(self._given[place]))
        fits = {each.fitted for each in (*found.values(), like) if each and each.fitted}
        for place, each in enumerate(self._opened):
            if isinstance(each, Gallery):
                continue
            if fits:
                (loaded,) = load_together([each], reading, next(iter(fits)), progress)
                scans = scans_of_masks(loaded.bits)
                lines = left_out(each, range(len(each)), loaded.bits, loaded.faults)
                source = None  # its scans no longer lie as its pictures do
            else:
                scans, lines = read_scans(each, reading, progress)
                source = each
            if not scans.digests().any():
                _refuse_blank(self._given[place])
            lines = [*lines, *getattr(each, "passed_over", ())]
            found[place] = Named(scans, each.names, None, source, lines)
        return [found[place]._replace(title=self._title(place)) for place in sorted(found)]

    def _title(self, place: int) -> str:
        given = self._given[place]
        return Path(given).absolute().name if isinstance(given, str | os.PathLike) else "queries"

    def all_names(self) -> list[str]:
        """List the names in the order in which groups and decisions count pictures.

        Returns
        -------
        list of str
            The gallery's names, and then the queries'. If a name is in both collections, each
            query's name starts with that of its folder.
        """
        queries = self.names[0] if len(self.names) > 1 else []
        return joined_names(self.names[-1], queries, self._title(0))

    def in_all_places(self, matches: Matches, k: int) -> Matches:
        """Renumber a search's matches, so that they count blank and skipped pictures too.

        Parameters
        ----------
        matches : Matches
            From a search of the galleries that `read` returned.
        k : int
            How many matches that search was asked for.

        Returns
        -------
        Matches
            Its rows and indices follow `names`. A picture that was left out has inf and -1.
        """
        rows, columns = (_places(self._kept[side], self.names[side]) for side in (0, -1))
        shape = len(self.names[0]), checked_k(k, len(self.names[-1]), len(self.names) == 1)
        whole = spare_matches(shape)
        whole.scores[rows, : matches.scores.shape[1]] = matches.scores
        whole.indices[rows, : matches.scores.shape[1]] = columns[matches.indices]
        return whole

    def write_matches(self, path: output.Destination, matches: Matches, k: int) -> None:
        """Write a search's matches under the pictures' names, as ``gpuhaus pairs --out`` does.

        Rows and indices count blank and skipped pictures too.

        Parameters
        ----------
        path : path or None
            ``.npy`` gives records of score and index, and ``.npz`` a SciPy sparse matrix. Any other
            suffix gives a CSV table of query, rank, match and score. None writes that to stdout.
        matches : Matches
            From a search of the galleries that `read` returned.
        k : int
            How many matches that search was asked for.

        Raises
        ------
        InputError
            If the path cannot be written.
        """
        write_matches(path, self.in_all_places(matches, k), self.names[0], self.names[-1])


def _title(given: Any) -> str:
    return str(given) if isinstance(given, str | os.PathLike) else "the collection"


def _refuse_blank(given: Any) -> None:
    raise InputError(f"{_title(given)} has no picture with any foreground")


def _named(gallery: Gallery, title: str) -> Named:
    if gallery.scans is not None:
        return Named(gallery.scans, gallery.names)
    scans = scans_in(contents_of(gallery))
    if not gallery.preprocessing or gallery.preprocessing.fit == "none":
        gallery.scans = scans  # its masks are its pictures
        return Named(scans, gallery.names)
    log.info(
        f"{title} holds only fitted masks, so turn and scale are those between masks; index its "
        "pictures again to find prints that are turned, cut, stained or on their page"
    )
    return Named(scans, gallery.names, gallery.preprocessing)


def _opened(given: Any) -> Gallery | Source:
    if isinstance(given, Gallery):
        return given
    if hasattr(given, "preprocessing") or Device.of(from_caller(given)).gpu is not None:
        return Gallery(given)
    return Gallery.load(given) if archive.is_archive(given) else open_source(given)


def _places(kept: Sequence[str], names: Sequence[str]) -> np.ndarray:
    if len(kept) == len(names):
        return np.arange(len(names))
    wanted = set(kept)
    return np.flatnonzero([name in wanted for name in names])
