"""What a search in any pose finds, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.matches import write_matches


@dataclass(frozen=True, repr=False)
class Twins:
    """Each query's best matches in any pose, with the moves that lay the query on them.

    `TwinFinder.search` returns it. Each array has a row for each query and a column for each of
    its k matches, best first.

    Attributes
    ----------
    scores : array of float64, shape (queries, k)
        0 for identical prints, and about 1 for unrelated ones.
    indices : array of int64, shape (queries, k)
        The matches' places in the gallery. Where there is no match, as for a blank query, the index
        is -1 and the score is inf.
    twin : array of bool, shape (queries, k)
        Whether the two show one design: the score is under 0.55, unless a decision says otherwise.
    turn : array of float64, shape (queries, k)
        The anticlockwise turn that takes the query onto the match, in degrees, after any mirror.
    scale : array of float64, shape (queries, k)
        How many times larger the match's print is.
    mirrored : array of bool, shape (queries, k)
        Whether the move starts with a left-right mirror.
    overlap : array of float64, shape (queries, k)
        The share of the smaller print that both show, from 0 to 1.
    matrices : array of float64, shape (queries, k, 2, 3)
        The whole move, from the query's (x, y, 1) to the match's (x, y), in pixels.
    boxes : array of float64, shape (queries, k, 4)
        The left, top, right and bottom of the shared part in the query. NaN unless they are twins.
    query_names, gallery_names : sequence of str
        The names that the rows and the indices stand for.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.retrieval.TwinFinder(gh.synthetic.prints(3, 128)).search(k=2)
    <Twins: 2 of 3 queries have a twin; k=2>
    """

    scores: np.ndarray
    indices: np.ndarray
    twin: np.ndarray
    turn: np.ndarray
    scale: np.ndarray
    mirrored: np.ndarray
    overlap: np.ndarray
    matrices: np.ndarray
    boxes: np.ndarray
    query_names: Sequence[str]
    gallery_names: Sequence[str]

    def __repr__(self) -> str:
        queries, k = self.twin.shape
        return f"<Twins: {self.twin.any(axis=1).sum():,} of {queries:,} queries have a twin; k={k}>"

    def write(self, path: output.Destination) -> None:
        """Write the matches to a file, as ``gpuhaus search --out`` does.

        Parameters
        ----------
        path : path or None
            ``.npy`` gives records of score and index, and ``.npz`` a SciPy sparse matrix of scores.
            Any other suffix gives a CSV table of query, rank, match, score, twin, turn, scale,
            mirrored and overlap. None writes that table to stdout.

        Raises
        ------
        InputError
            If the path cannot be written.
        """
        answers = np.array(["no", "yes"])
        columns = {
            "twin": answers[self.twin.astype(int)],
            "turn": self.turn.round(1) + 0.0,  # adding 0 makes -0.0 print as 0.0
            "scale": self.scale.round(3),
            "mirrored": answers[self.mirrored.astype(int)],
            "overlap": self.overlap.round(3),
        }
        found = self.scores, self.indices
        write_matches(path, found, self.query_names, self.gallery_names, columns)


def places_by_name(names: Sequence[str]) -> np.ndarray:
    """Each picture's place in order of name. Numbers go by their value."""
    listed = list(names)
    keys = list(map(int, listed)) if all(map(str.isdecimal, listed)) else listed
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def write_groups(path: output.Destination, numbers: np.ndarray, names: Sequence[str]) -> None:
    """Write a CSV table of file and group, as ``gpuhaus search --groups`` does.

    The table counts groups from 1, and leaves out the pictures that are in none.

    Parameters
    ----------
    path : path or None
        The file to write, or None for stdout.
    numbers : array of int, shape (pictures,)
        Each picture's group from 0, or -1, as from `TwinFinder.groups` or `duplicate_groups`.
    names : sequence of str
        Each picture's name.

    Raises
    ------
    InputError
        If there are not as many names as numbers.

    Examples
    --------
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> gh.retrieval.write_groups(None, np.array([0, -1, 0]), ["a.png", "b.png", "c.png"])
    file,group
    a.png,1
    c.png,1
    """
    if len(names) != len(numbers):
        raise InputError(f"there are {len(names)} names for {len(numbers)} pictures")
    members = [
        index for index in np.lexsort((places_by_name(names), numbers)) if numbers[index] >= 0
    ]
    log.info(f"{len(members):,} pictures in {len(set(numbers[members].tolist())):,} groups")
    rows = ((output.as_text(names[index]), numbers[index] + 1) for index in members)
    output.write_table(path, ["file", "group"], rows)
