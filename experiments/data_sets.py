"""The public data sets, as masks with a group for each. Their folder is the first argument."""

import csv
import itertools
import sys
from pathlib import Path

import numpy as np

from gpuhaus import io


def folder(name):
    return Path(sys.argv[1], name)


def _from_table(name, column):
    with (folder(name) / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [folder(name) / row["file"] for row in rows], [row[column] for row in rows]


def _from_names(name, group_of):
    paths = io.find_pictures(folder(name))
    return paths, [group_of(path.stem) for path in paths]


_LISTS = {
    "cordel-woodcuts": lambda name: _from_table(name, "group"),
    "kimia99": lambda name: _from_table(name, "class"),
    "kimia216": lambda name: _from_names(name, lambda stem: stem.rstrip("0123456789")),
    "mpeg7-shape1": lambda name: _from_names(name, lambda stem: stem.rpartition("-")[0]),
}


def files(name):
    paths, groups = _LISTS[name](name)
    return paths, np.unique(groups, return_inverse=True)[1]


def load(name):
    paths, groups = files(name)
    return io.load_pictures(paths, fit="moments").masks, groups


def omniglot_runs():
    """Each run's 20 queries, and their true matches in the same order."""
    for table in sorted(folder("omniglot-one-shot").glob("run*/class_labels.txt")):
        sides = zip(*map(str.split, table.read_text().splitlines()), strict=True)
        yield [[table.parents[1] / name for name in side] for side in sides]


def show(headings, rows):
    for line in itertools.chain([headings, ["---"] + ["--:"] * (len(headings) - 1)], rows):
        print(f"| {' | '.join(map(str, line))} |")
    print(flush=True)
