"""Tables that people type, as spreadsheets save them."""

import csv
import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gpuhaus.errors import InputError
from gpuhaus.io.output import as_text, printable
from gpuhaus.io.pictures import naming_faults

FILE_HEADINGS = ("file", "filename", "file name", "path", "file path", "image", "picture", "name")

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20


class Row(NamedTuple):
    place: str  # the file and line, for a message
    cells: list[str]


def folded(text: str) -> str:
    """Text without the differences that typing makes: letter case, spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_text(path: Path) -> str:
    with naming_faults(path):
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
        return text


def rows_of(path: Path, text: str, delimiter: str) -> list[Row]:
    """The rows that are not blank, with their cells stripped."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    with naming_faults(path):
        rows = [
            Row(f"{path}, line {reader.line_num}", [cell.strip() for cell in row]) for row in reader
        ]
    return [row for row in rows if any(row.cells)]


def _heading(cell: str) -> str:
    return folded(cell.replace("_", " ").rstrip(":* "))


def named_columns(path: Path, text: str, columns: Sequence[Sequence[str]]) -> list[Row] | None:
    """The cells under the first row that has a heading for each column, best heading first."""
    opening = "\n".join(text.split("\n", 10 * _MOST_TITLE_ROWS)[: 10 * _MOST_TITLE_ROWS])
    for delimiter in _DELIMITERS:
        for number, row in enumerate(rows_of(path, opening, delimiter)[:_MOST_TITLE_ROWS]):
            headings = list(map(_heading, row.cells))
            found = [next((name for name in names if name in headings), "") for names in columns]
            if not all(found):
                continue
            for name in found:
                if headings.count(name) > 1:
                    raise InputError(f"{row.place}: two columns are called {name}")
            places = list(map(headings.index, found))
            body = []
            for each in rows_of(path, text, delimiter)[number + 1 :]:
                if any(each.cells[len(headings) :]):
                    raise InputError(f"{each.place}: it has more cells than there are headings")
                cells = [each.cells[i] if i < len(each.cells) else "" for i in places]
                if any("\n" in cell for cell in cells):
                    raise InputError(
                        f"{each.place}: a quotation mark before this line is not closed"
                    )
                if any(cells) and list(map(_heading, cells)) != found:
                    body.append(Row(each.place, cells))
            return body
    return None


class NameFinder:
    """Finds a typed name among pictures' names: as it is, else loosely if only one fits."""

    def __init__(self, names: Sequence[str], where: str | os.PathLike[str]) -> None:
        self._names = names
        self._where = where
        # A report spells out the stray bytes of a name.
        self._exact = {as_text(printable(name)): index for index, name in enumerate(names)}
        self._exact |= {name: index for index, name in enumerate(names)}
        self._loose: list[Mapping[str, list[int]]] = []
        for shorten in (
            str,
            lambda path: str(path.with_suffix("")),
            lambda path: path.name,
            lambda path: path.stem,
        ):
            table = defaultdict(list)
            for index, name in enumerate(names):
                table[shorten(PurePosixPath(folded(name)))].append(index)
            self._loose.append(table)

    def __call__(self, typed: str, place: str) -> int:
        if typed in self._exact:
            return self._exact[typed]
        key = str(PurePosixPath(folded(typed.replace("\\", "/"))))
        for table in self._loose:
            if len(found := table.get(key, [])) > 1:
                first, second = (self._names[index] for index in found[:2])
                raise InputError(f"{place}: {typed} could be {first} or {second}")
            if found:
                return found[0]
        raise InputError(f"{place}: there is no picture {typed!r} in {self._where}")
