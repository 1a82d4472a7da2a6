"""Put one picture on another."""

from typing import Any, NamedTuple

import numpy as np

from gpuhaus.allpairs.collections import Named
from gpuhaus.errors import InputError
from gpuhaus.io.cleaning import Print
from gpuhaus.io.inks import ink_of
from gpuhaus.io.preparing import checked_grey
from gpuhaus.io.sources import one_picture
from gpuhaus.retrieval.twins import TwinFinder, Twins
from gpuhaus.scans.collection import Scans
from gpuhaus.scans.reading import print_of


class Registration(NamedTuple):
    """As one match of `Twins`. The matrix takes the first picture's (x, y, 1) to the second's."""

    matrix: np.ndarray
    score: float
    twin: bool
    turn: float
    scale: float
    mirrored: bool
    overlap: float
    box: np.ndarray  # left, top, right and bottom of the part that both show, in the first


def registration_at(found: Twins, query: int, rank: int) -> Registration:
    at = query, rank
    names = "scores", "twin", "turn", "scale", "mirrored", "overlap"
    figures = [getattr(found, name)[at].item() for name in names]
    return Registration._make([found.matrices[at], *figures, found.boxes[at]])


def register_prints(a: Print, b: Print, upright: bool) -> Registration:
    first, second = (Named(Scans([ink_of(each)]), ["0"]) for each in (a, b))
    return registration_at(TwinFinder(second, upright=upright).search(first, k=1), 0, 0)


def register(a: Any, b: Any, *, upright: bool = False) -> Registration:
    """Find the move that takes one picture's print onto another's, and judge the two.

    Parameters
    ----------
    a, b : path or array
        A picture file, a page such as ``book.pdf#2``, a 2-D array of grey levels, or a mask.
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
    prints = []
    for which, given in (("first", a), ("second", b)):
        source = one_picture(given)
        prints.append(print_of(source, checked_grey(source, 0), "auto"))
        if prints[-1].is_blank:
            raise InputError(f"the {which} picture is blank")
    return register_prints(prints[0], prints[1], upright)
