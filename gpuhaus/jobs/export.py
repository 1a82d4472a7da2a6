"""Write an all-pairs run as CSV, .npy or a SciPy sparse matrix, a strip at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO, TextIO

import numpy as np

from gpuhaus.io import output
from gpuhaus.jobs.reader import Run


def write_csv(run: Run, file: TextIO, k: int | None) -> None:
    """The table of `gpuhaus pairs`."""
    writer = output.MatchWriter(file, run.gallery_names)
    for rows in run.strips():
        writer.write(run.query_names[rows], *run.top(k, rows))


def write_npy(run: Run, file: BinaryIO, k: int | None) -> None:
    """The whole matrix; or for top matches, records of score and index."""

    def strips() -> Iterator[Any]:
        for rows in run.strips():
            if k or run.keep == "top":
                scores, indices = run.top(k, rows)
                records = np.empty(scores.shape, [("score", np.float64), ("index", np.int64)])
                records["score"], records["index"] = scores, indices
                yield records
            else:
                yield run.scores(rows) if run.keep == "scores" else run.histograms(rows)

    for number, strip in enumerate(strips()):
        if not number:
            shape = run.shape[0], *strip.shape[1:]
            header = {
                "descr": np.lib.format.dtype_to_descr(strip.dtype),
                "fortran_order": False,
                "shape": shape,
            }
            np.lib.format.write_array_header_1_0(file, header)
        file.write(strip.tobytes())


def write_graph(run: Run, file: BinaryIO, k: int | None) -> None:
    """For `scipy.sparse.load_npz`."""
    from scipy.sparse import save_npz

    save_npz(file, run.neighbour_graph(k))
