"""Which pictures are alike, from a table of groups or of pairs, or from subfolders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from gpuhaus.errors import InputError
from gpuhaus.io import typed_tables

_GROUP_COLUMNS = typed_tables.FILE_HEADINGS, ("group", "class", "label", "design", "category")
_PAIR_COLUMNS = (
    ("a", "first", "query", "file a", "file1", "file 1", "image1", "image 1"),
    ("b", "second", "match", "file b", "file2", "file 2", "image2", "image 2"),
    ("similar", "same", "label", "class"),
)
_ANSWERS = dict.fromkeys(("1", "yes", "y", "true", "similar", "same"), True)
_ANSWERS |= dict.fromkeys(("0", "no", "n", "false", "dissimilar", "different"), False)
_NO_GROUP = ("", "n/a", "nan", "na", "-", "?", "null", "none", "unknown")


class Pairs(NamedTuple):
    pairs: np.ndarray
    similar: np.ndarray


Labels: TypeAlias = Pairs | np.ndarray  # or a group for each picture, -1 if it has none


def _value(cell: str) -> str:
    """A cell in a standard form, without the .0 that a spreadsheet adds to a whole number."""
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", typed_tables.folded(cell))


def _numbered(groups: Sequence[str | None]) -> Labels:
    numbers: dict[str, int] = {}
    return np.array(
        [-1 if each is None else numbers.setdefault(each, len(numbers)) for each in groups]
    )


def _from_subfolders(names: Sequence[str], folder: Path) -> Labels:
    """A picture's group is the folder that it is directly in."""
    if not any("/" in name for name in names):
        raise InputError(
            f"{folder} has no subfolders to take as classes; give a table with --labels"
        )
    return _numbered([name.rpartition("/")[0] if "/" in name else None for name in names])


def _from_table(path: Path, names: Sequence[str], folder: Path) -> Labels:
    """Columns file and group, or a, b and similar."""
    text = typed_tables.read_text(path)
    find = typed_tables.NameFinder(names, folder)
    if (rows := typed_tables.named_columns(path, text, _PAIR_COLUMNS)) is not None:
        answers: dict[tuple[int, ...], bool] = {}
        for place, (first, second, answer) in rows:
            if (similar := _ANSWERS.get(_value(answer))) is None:
                raise InputError(f"{place}: similar must be yes or no, or 1 or 0, not {answer!r}")
            pair = tuple(sorted([find(first, place), find(second, place)]))
            if answers.setdefault(pair, similar) != similar:
                raise InputError(
                    f"{place}: an earlier line says the opposite of {first} and {second}"
                )
        return Pairs(
            np.array(list(answers), int).reshape(-1, 2), np.array(list(answers.values()), bool)
        )
    if (rows := typed_tables.named_columns(path, text, _GROUP_COLUMNS)) is None:
        raise InputError(f"{path} needs a row of headings: file and group, or a, b and similar")
    groups: list[str | None] = [None] * len(names)
    for place, (name, cell) in rows:
        index = find(name, place)
        group = _value(cell)
        if re.fullmatch(r"#[a-z/0]+[!?]", group):
            raise InputError(f"{place}: the group is a spreadsheet's error, {cell}")
        if group.lstrip("#") not in _NO_GROUP:
            if groups[index] not in (None, group):
                raise InputError(f"{place}: {name} is already in group {groups[index]}")
            groups[index] = group
    return _numbered(groups)


def read_decisions(table: str | os.PathLike[str], names: Sequence[str]) -> Pairs:
    """Read which pairs of pictures a person accepted as twins, and which were rejected.

    Parameters
    ----------
    table : path
        A UTF-8 CSV table with the columns a, b and similar (yes or no), as a report saves it.
    names : sequence of str
        The names of the gallery's pictures, followed by those of any queries.
        `gpuhaus.Collections.all_names` gives them.

    Returns
    -------
    pairs : array of int, shape (n, 2)
        Indices into `names`, the lower one first.
    similar : array of bool, shape (n,)
        True for an accepted pair.

    Raises
    ------
    InputError
        If the table lacks those columns, names an unknown picture, or contradicts itself.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pathlib.Path(folder, "decisions.csv")
    ...     _ = table.write_text("a,b,similar\\ncat.png,dog.png,no")
    ...     gh.io.read_decisions(table, ["ant.png", "cat.png", "dog.png"])
    Pairs(pairs=array([[1, 2]]), similar=array([False]))
    """
    found = _from_table(Path(table), names, Path("the pictures"))
    if not isinstance(found, Pairs):
        raise InputError(f"{table} holds groups; decisions need the headings a, b and similar")
    return found


def read_labels(
    table: str | os.PathLike[str] | None, names: Sequence[str], folder: str | os.PathLike[str]
) -> Labels:
    """Read which pictures are alike, from a table or from the subfolders that hold them.

    Parameters
    ----------
    table : path or None
        A UTF-8 CSV table with the columns file and group, or with a, b and similar (yes or no).
        With None, the pictures of each subfolder make a group.
    names : sequence of str
        The pictures' paths below their folder. The table may leave out a name's subfolder and
        suffix, if only one picture fits.
    folder : path
        Where the pictures are. It is not read, and only appears in error messages.

    Returns
    -------
    array of int, or (pairs, similar)
        From groups, a group number for each name, or -1 if it has none. From a table of pairs,
        indices into `names` of shape (n, 2), and a bool for each pair.
        `gpuhaus.retrieval.labelled_pairs` takes either.

    Raises
    ------
    InputError
        If the table lacks those columns, names an unknown picture, or contradicts itself; or if
        there is neither a table nor a subfolder.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.io.read_labels(None, ["cats/1.png", "cats/2.png", "dogs/1.png", "odd.png"], "pets")
    array([ 0,  0,  1, -1])
    """
    if table is None:
        return _from_subfolders(names, Path(folder))
    return _from_table(Path(table), names, Path(folder))
