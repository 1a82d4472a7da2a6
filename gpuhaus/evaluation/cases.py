"""Pair the files of predictions and references by their names."""

import os
import re
import shlex
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io.pictures import by_number, files_under
from gpuhaus.io.volumes import SUFFIXES, data_files, suffix_of

ANY_NAME = "{case}"

_MOST_NAMED = 8


class Case(NamedTuple):
    """The files that share one case's name.

    Attributes
    ----------
    name : str
        The part of the files' paths that ``{case}`` stands for.
    predictions, references : list of Path
        The files of each side. A case can be scored only if each list has exactly one.
    """

    name: str
    predictions: list[Path]
    references: list[Path]

    def files(self) -> list[Path]:
        """List every file that the case's scores depend on.

        Returns
        -------
        list of Path
            The predictions, the references, and then any files in which their headers keep voxels.
        """
        headers = self.predictions + self.references
        return headers + [each for path in headers for each in data_files(path)]


def _stem(name: str) -> str:
    return name[: len(name) - len(suffix_of(name))]


def _by_case(folder: Path, pattern: str) -> tuple[dict[str, list[Path]], list[Path]]:
    """The files of each case, and all of the folder's files."""
    if pattern.count(ANY_NAME) != 1:
        raise InputError(
            f"a pattern needs {ANY_NAME} once, as in '{ANY_NAME}_mask', not {pattern!r}"
        )
    before, after = (
        re.escape(part).replace(r"\*", ".*") for part in _stem(pattern).split(ANY_NAME)
    )
    expression = re.compile(f"{before}(.+?){after}", re.DOTALL)
    everything = sorted(files_under(folder))
    files = [path for path in everything if suffix_of(path.name)]
    cases = defaultdict(list)
    if not files:
        only = f", only {_listing(everything, folder)}" if everything else ""
        raise InputError(f"{folder} holds no masks ({' '.join(SUFFIXES)}){only}")
    for path in files:
        found = expression.fullmatch(_stem(path.relative_to(folder).as_posix()))
        if found and suffix_of(pattern) in ("", suffix_of(path.name)):
            cases[found[1]].append(path)
    if not cases:
        raise InputError(
            f"no file in {folder} fits {pattern!r}; one is {files[0].relative_to(folder)}"
        )
    return cases, everything


def _listing(files: list[Path], folder: Path) -> str:
    """The first few of each kind, so that many of one kind do not hide another."""
    kinds = defaultdict(list)
    for path in files:
        kinds[suffix_of(path.name) or path.suffix.lower()].append(str(path.relative_to(folder)))
    parts = []
    for names in kinds.values():
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        parts.append(", ".join(names[:_MOST_NAMED]) + more)
    return "; ".join(parts)


def _name_the_rest(cases: list[Case], listed: dict[Path, list[Path]]) -> None:
    """Log each folder's files that are in no case."""
    masks = [path for case in cases for path in case.predictions + case.references]
    used = {os.path.normpath(path) for path in masks}
    for folder, files in listed.items():
        rest = [path for path in files if os.path.normpath(path) not in used]
        if misfits := [path for path in rest if suffix_of(path.name)]:
            listing = _listing(misfits, folder)
            log.info(f"not scored in {folder}, as they do not fit the pattern: {listing}")
        if others := [path for path in rest if not suffix_of(path.name)]:
            voxels = {os.path.normpath(each) for path in files for each in data_files(path)}
            others = [path for path in others if os.path.normpath(path) not in voxels]
        if others:
            listing = _listing(others, folder)
            log.info(f"not scored in {folder}, as they are not in a format for masks: {listing}")


def _pair_segmentations(cases: dict[str, list[Path]], others: dict[str, list[Path]]) -> None:
    """3D Slicer saves a.seg.nrrd, which belongs with the other side's a.nii.gz."""
    for name in list(cases):
        plain = name.removesuffix(".seg")
        if plain in others and name not in others and plain not in cases:
            cases[plain] = cases.pop(name)


def _likely_pattern(names: list[str]) -> str:
    """Guess a pattern from the whole words that all the names start and end with."""
    start = re.sub(r"[^\W_]*$", "", os.path.commonprefix(names))  # noqa: RUF071
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    return start + ANY_NAME + re.sub(r"^[^\W_]*", "", end)


def find_cases(
    predictions: str | os.PathLike[str],
    references: str | os.PathLike[str],
    patterns: tuple[str, str] = (ANY_NAME, ANY_NAME),
) -> list[Case]:
    """Pair the files of predictions and references. Files that are in no case are logged.

    Parameters
    ----------
    predictions, references : path
        Two files, which are one case, or two folders.
    patterns : two str, default ("{case}", "{case}")
        The form of the predictions' paths and of the references', below their folders.
        ``{case}`` stands for the case's name, and ``*`` for any text. The suffix may be left out.

    Returns
    -------
    list of Case
        In order of name. A case that lacks a file is listed too, and fails when it is scored.

    Raises
    ------
    InputError
        If a path does not exist, a folder has no masks, or no names agree.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("7_pred.png", "7_true.png"):
    ...         Path(folder, name).touch()
    ...     [case.name for case in find_cases(folder, folder, ("{case}_pred", "{case}_true"))]
    ['7']
    """
    predictions = Path(predictions)
    references = Path(references)
    for path in (predictions, references):
        if not path.exists():
            raise InputError(f"{path} does not exist")
    if predictions.is_dir() != references.is_dir():
        raise InputError(f"give two files or two folders, not {predictions} and {references}")
    if not references.is_dir():
        if patterns != (ANY_NAME, ANY_NAME):
            raise InputError(
                "patterns pair the files of two folders, and have no use with two files"
            )
        return [Case(_stem(references.name), [predictions], [references])]
    listed = {}
    predicted, listed[predictions] = _by_case(predictions, patterns[0])
    actual, listed[references] = _by_case(references, patterns[1])
    _pair_segmentations(predicted, actual)
    _pair_segmentations(actual, predicted)
    if predicted.keys().isdisjoint(actual):
        guesses = [_likely_pattern(list(each)) for each in (predicted, actual)]
        if patterns != (ANY_NAME, ANY_NAME) or guesses[0] == guesses[1]:
            guesses = ["{case}_pred", "{case}_seg"]
        raise InputError(
            f"no names agree: the predictions start with {min(predicted)}, and the references with "
            f"{min(actual)}. Say where the case is in each name, as in --prediction-pattern "
            f"{shlex.quote(guesses[0])} --reference-pattern {shlex.quote(guesses[1])}"
        )
    names = sorted(predicted.keys() | actual.keys(), key=lambda name: (by_number(name), name))
    cases = [Case(name, predicted.get(name, []), actual.get(name, [])) for name in names]
    _name_the_rest(cases, listed)
    return cases
