"""Pair the files of predictions and references by their names."""

import os
import re
import shlex
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from gpuhaus.errors import InputError
from gpuhaus.io.pictures import by_number, files_under
from gpuhaus.io.volumes import SUFFIXES, suffix_of

ANY_NAME = "{case}"


class Case(NamedTuple):
    """The files with one case's name. A sound case has one of each."""

    name: str
    predictions: list[Path]
    references: list[Path]


def _stem(name: str) -> str:
    return name[: len(name) - len(suffix_of(name))]


def _by_case(folder: Path, pattern: str) -> dict[str, list[Path]]:
    if pattern.count(ANY_NAME) != 1:
        raise InputError(
            f"a pattern needs {ANY_NAME} once, as in '{ANY_NAME}_mask', not {pattern!r}"
        )
    before, after = (
        re.escape(part).replace(r"\*", ".*") for part in _stem(pattern).split(ANY_NAME)
    )
    expression = re.compile(f"{before}(.+?){after}", re.DOTALL)
    files = sorted(path for path in files_under(folder) if suffix_of(path.name))
    cases = defaultdict(list)
    if not files:
        raise InputError(f"{folder} holds no masks ({' '.join(SUFFIXES)})")
    for path in files:
        found = expression.fullmatch(_stem(path.relative_to(folder).as_posix()))
        if found and suffix_of(pattern) in ("", suffix_of(path.name)):
            cases[found[1]].append(path)
    if not cases:
        raise InputError(
            f"no file in {folder} fits {pattern!r}; one is {files[0].relative_to(folder)}"
        )
    return cases


def _likely_pattern(names: list[str]) -> str:
    """What all names start and end with, in whole words, round the case."""
    start = re.sub(r"[^\W_]*$", "", os.path.commonprefix(names))  # noqa: RUF071
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    return start + ANY_NAME + re.sub(r"^[^\W_]*", "", end)


def find_cases(
    predictions: str | os.PathLike[str],
    references: str | os.PathLike[str],
    patterns: tuple[str, str] = (ANY_NAME, ANY_NAME),
) -> list[Case]:
    """Two files are one case. In two folders, a case is what each pattern's `{case}` stands for."""
    predictions, references = Path(predictions), Path(references)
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
    predicted, actual = _by_case(predictions, patterns[0]), _by_case(references, patterns[1])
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
    return [Case(name, predicted.get(name, []), actual.get(name, [])) for name in names]
