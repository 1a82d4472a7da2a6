"""Fill the compile cache with the loops of a job's late stage, by running them on blank images.

`compiling.ahead` starts this as a program, with the stage's name.
"""

import sys

import numpy as np

from gpuhaus._backend.cpu.chebyshev import chebyshev_maps
from gpuhaus._backend.cpu.listed import listed_tails
from gpuhaus._backend.cpu.warp import alignment_sums, warp
from gpuhaus._backend.interface import Geometry, as_words

_IMAGES = np.zeros((1, 8, 8), np.uint8)
_GEOMETRY = Geometry(shape=(8, 8), window=(3, 3), step=(1, 1))


def _judging() -> None:
    warp(_IMAGES, np.zeros(1, np.int64), np.zeros((1, 2, 3), np.int64))
    alignment_sums(_IMAGES, _IMAGES)
    chebyshev_maps(_IMAGES, _IMAGES, _GEOMETRY)


def _listing() -> None:
    words = as_words(_IMAGES)
    listed_tails(words, words, np.zeros((1, 1), np.int64), _GEOMETRY, summed=True)


if __name__ == "__main__":
    {"judging": _judging, "listing": _listing}[sys.argv[1]]()
