"""Write an all-pairs run as CSV, .npy or a SciPy sparse matrix, a strip at a time."""

import itertools
from typing import BinaryIO, TextIO

import numpy as np

from gpuhaus.io import output
from gpuhaus.jobs.reader import Run


def write_csv(run: Run, file: TextIO, k: int | None) -> None:
    """The table of `gpuhaus pairs`."""
    writer = output.MatchWriter(file, run.gallery_names)
    for rows in run.strips(run.checked_k(k)):
        writer.write(run.query_names[rows], *run.top(k, rows))


def _write_header(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype) -> None:
    descr = np.lib.format.dtype_to_descr(dtype)
    np.lib.format.write_array_header_1_0(
        file, {"descr": descr, "fortran_order": False, "shape": shape}
    )


def write_npy(run: Run, file: BinaryIO, k: int | None) -> None:
    """The whole matrix; or for top matches, records of score and index."""
    if k or run.keep == "top":
        k, dtype = run.checked_k(k), np.dtype([("score", np.float64), ("index", np.int64)])
        _write_header(file, (run.shape[0], k), dtype)
        for rows in run.strips(k):
            records = np.empty((rows.stop - rows.start, k), dtype)
            records["score"], records["index"] = run.top(k, rows)
            file.write(records.tobytes())
        return
    read = run.scores if run.keep == "scores" else run.histograms
    entry = read(slice(1), slice(1))
    _write_header(file, run.shape + entry.shape[2:], entry.dtype)
    start = file.tell()
    for rows, columns in itertools.product(run.strips(1), run.column_blocks()):
        for row, values in enumerate(read(rows, columns), rows.start):
            file.seek(start + (row * run.shape[1] + columns.start) * entry.nbytes)
            file.write(values.tobytes())


def write_graph(run: Run, file: BinaryIO, k: int | None) -> None:
    """For `scipy.sparse.load_npz`."""
    from scipy.sparse import save_npz

    save_npz(file, run.neighbour_graph(k))
