"""Write the results of any search, as a table, as records or as a sparse matrix."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from gpuhaus._core import to_host
from gpuhaus._core.dlpack import from_caller
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.archive import write_npy_header

Found: TypeAlias = tuple[np.ndarray, np.ndarray]  # scores and indices, with -1 in a spare place

_RECORD = np.dtype([("score", np.float64), ("index", np.int64)])


def format_of(path: output.Destination) -> str:
    """``.npy``, ``.npz`` or ``.csv``."""
    suffix = Path(path or "").suffix.lower()
    return suffix if suffix in (".npy", ".npz") else ".csv"


def sparse_graph(matches: Found, columns: int) -> Any:
    """A SciPy CSR matrix of each query's scores, best first. A score of 0 is stored."""
    from scipy.sparse import csr_matrix

    scores, indices = matches
    is_match = indices >= 0
    starts = np.concatenate([[0], is_match.sum(axis=1).cumsum()])
    return csr_matrix((scores[is_match], indices[is_match], starts), shape=(len(scores), columns))


def _rows(
    strips: Iterable[Found], queries: Sequence[str], gallery: Sequence[str], more: list[np.ndarray]
) -> Iterator[Any]:
    names = list(map(output.as_text, gallery))
    each_query = itertools.chain.from_iterable(zip(*strip, strict=True) for strip in strips)
    for row, (scores, indices) in enumerate(each_query):
        query = output.as_text(queries[row])
        cells = (each.tolist() for each in (indices, scores, *(column[row] for column in more)))
        ranked = enumerate(zip(*cells, strict=True), 1)
        yield from (
            (query, rank, names[each[0]], *each[1:]) for rank, each in ranked if each[0] >= 0
        )


def _checked(parts: Iterable[Found], queries: int, images: int) -> Iterator[Found]:
    """The parts as host arrays. If they do not fit the names, no file is put in place."""
    rows = 0
    for part in parts:
        scores, indices = (to_host(from_caller(each)) for each in part)
        rows += len(scores)
        if rows > queries:
            break
        if indices.max(initial=0) >= images:
            raise InputError(f"a match is image {indices.max()}, and there are {images} names")
        yield scores, indices
    if rows != queries:
        raise InputError(f"there are {queries} names for {rows} queries")


def write_matches(
    path: output.Destination,
    matches: Found | Iterator[Found],
    query_names: Sequence[str],
    gallery_names: Sequence[str],
    columns: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Write the matches of a search to a file, which appears whole or not at all.

    Parameters
    ----------
    path : path or None
        Its suffix decides the format. ``.npy`` gives records with the fields ``score`` and
        ``index``, and ``.npz`` a matrix for ``scipy.sparse.load_npz``. Any other gives a CSV table
        of query, rank, match and score. None writes that table to stdout.
    matches : (scores, indices), or an iterator of them
        Two arrays of shape (queries, k), with the index -1 where there is no match. An iterator
        gives the queries a part at a time, in order.
    query_names, gallery_names : sequence of str
        A name for each query, and one for each image that the indices count.
    columns : dict of str to array, optional
        More columns for the CSV table, by their headings. Each has the shape of the scores.

    Raises
    ------
    InputError
        If the names do not fit the matches, or the path cannot be written.

    Examples
    --------
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> matches = np.array([[0.25, 0.5]]), np.array([[1, 0]])
    >>> gh.io.write_matches(None, matches, ["new.png"], ["a.png", "b.png"])
    query,rank,match,score
    new.png,1,b.png,0.25
    new.png,2,a.png,0.5
    """
    parts = matches if isinstance(matches, Iterator) else [matches]
    strips = _checked(parts, len(query_names), len(gallery_names))
    if path is not None:
        output.check_destination(Path(path), [])
    if path is None or format_of(path) == ".csv":
        rows = _rows(strips, query_names, gallery_names, list((columns or {}).values()))
        output.write_table(path, ["query", "rank", "match", "score", *(columns or ())], rows)
        return
    with output.binary_file(path) as file:
        if format_of(path) == ".npz":
            from scipy.sparse import save_npz

            scores, indices = map(np.concatenate, zip(*strips, strict=True))
            save_npz(file, sparse_graph((scores, indices), len(gallery_names)))
            return
        for number, (scores, indices) in enumerate(strips):
            if not number:
                write_npy_header(file, (len(query_names), scores.shape[1]), _RECORD)
            file.write(np.rec.fromarrays([scores, indices], _RECORD).tobytes())
