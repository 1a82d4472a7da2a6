"""Put one picture on another."""

from typing import Any, NamedTuple

import numpy as np

from gpuhaus.errors import InputError
from gpuhaus.retrieval.twins import TwinFinder


class Registration(NamedTuple):
    """As one match of `Twins`. The matrix takes the first picture's (x, y, 1) to the second's."""

    matrix: np.ndarray
    score: float
    twin: bool
    turn: float
    scale: float
    mirrored: bool
    overlap: float


def register(a: Any, b: Any, *, upright: bool = False) -> Registration:
    """Find the move that takes one picture's print onto another's, and judge the two.

    Parameters
    ----------
    a, b : path or array
        A picture file, a 2-D array of grey levels, or a mask.
    upright : bool
        As in `TwinFinder`.

    Returns
    -------
    Registration
        What a search gives for this pair. The move means little unless `twin` is true.

    Examples
    --------
    >>> from gpuhaus import synthetic
    >>> first, second = synthetic.prints(2, 200)
    >>> found = register(first, second[:, ::-1])
    >>> found.twin, found.mirrored, round(found.scale, 1)
    (True, True, 1.0)
    """
    finder = TwinFinder([b], upright=upright)
    found = finder.search([a], k=1)
    if (len(found.query_names), len(finder.names)) != (1, 1):
        raise InputError("register takes two pictures, and a file here holds several pages")
    figures = (getattr(found, name).item() for name in ("scores", *Registration._fields[2:]))
    return Registration(found.matrices[0, 0], *figures)
