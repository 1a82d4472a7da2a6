"""Put one picture on another."""

from typing import Any, NamedTuple

import numpy as np

from gpuhaus.allpairs.collections import Named
from gpuhaus.errors import InputError
from gpuhaus.io.cleaning import Print
from gpuhaus.io.inks import ink_of
from gpuhaus.io.preparing import checked_grey
from gpuhaus.io.sources import one_picture
from gpuhaus.retrieval.results import Twins
from gpuhaus.retrieval.twins import TwinFinder
from gpuhaus.scans.collection import Scans
from gpuhaus.scans.reading import print_of


class Registration(NamedTuple):
    """The move that takes one print onto another, and whether the two are twins.

    `register` returns it. The move means little unless `twin` is true.

    Attributes
    ----------
    matrix : array of float64, shape (2, 3)
        The affine map from the first picture's (x, y, 1) to the second's (x, y), in pixels.
    score : float
        0 for identical prints, and about 1 for unrelated ones.
    twin : bool
        Whether the two show one design, which is when the score is under 0.55.
    turn : float
        The move's anticlockwise turn, in degrees, made after any mirror.
    scale : float
        How many times larger the second print is.
    mirrored : bool
        Whether the move starts with a left-right mirror.
    overlap : float
        The share of the smaller print that both show, from 0 to 1.
    box : array of float64, shape (4,)
        That part's left, top, right and bottom in the first picture. NaN unless they are twins.
    """

    matrix: np.ndarray
    score: float
    twin: bool
    turn: float
    scale: float
    mirrored: bool
    overlap: float
    box: np.ndarray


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
    upright : bool, default False
        Allow no mirror, and a turn of at most 25 degrees.

    Returns
    -------
    Registration
        The move, the score, and whether they are twins, as a search gives them for this pair.

    Raises
    ------
    InputError
        If a picture is blank or cannot be read, or a file holds several.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> first, second = gh.synthetic.prints(2, 200)
    >>> found = gh.retrieval.register(first, second[:, ::-1])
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
