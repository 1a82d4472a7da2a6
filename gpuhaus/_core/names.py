"""The names of a collection that grows."""

from collections.abc import Sequence

import numpy as np

from gpuhaus.errors import InputError


def unseen(
    names: Sequence[str], rows: np.ndarray, new_names: Sequence[str], new_rows: np.ndarray
) -> list[int]:
    """The indices of the new pictures. A known name on another picture is refused."""
    known = {name: index for index, name in enumerate(names)}
    for name, row in zip(new_names, new_rows, strict=True):
        if name in known and not np.array_equal(rows[known[name]], row):
            raise InputError(f"another picture is already called {name}; add these with a prefix")
    return [index for index, name in enumerate(new_names) if name not in known]
