"""A cost for each value of a map, in whole steps, so that scores are exact on every device."""

from typing import Any

import numpy as np

from gpuhaus._core import Array
from gpuhaus.errors import InputError

_STEPS = 2**22


class Costs:
    """Without weights, a value costs itself. A map has `samples` values."""

    def __init__(self, weights: Any, depth: int, samples: int = 1) -> None:
        self.steps = np.arange(depth + 1)
        self._samples = samples
        self._least = 0.0
        self._unit = 1.0
        self.is_weighted = weights is not None
        if weights is not None:
            values = np.asarray(weights.tolist() if hasattr(weights, "tolist") else weights)
            if (
                values.shape != (depth + 1,)
                or values.dtype.kind not in "buif"
                or not np.isfinite(values).all()
            ):
                raise InputError(
                    f"weights must be {depth + 1} finite numbers, for map values 0 to {depth}"
                )
            self._least = float(values.min())
            self._unit = (float(values.max()) - self._least) / _STEPS or 1.0
            self.steps = np.rint((values.astype(float) - self._least) / self._unit).astype(np.int64)
        self.largest = int(self.steps.max())

    def totals(self, tails: Array) -> Array:
        """From `count_tails`: by level, or summed if there are no weights."""
        if not self.is_weighted:
            return tails[0]
        totals = tails[0] * int(self.steps[1] - self.steps[0]) + int(self.steps[0]) * self._samples
        for tail, rise in zip(tails[1:], np.diff(self.steps[1:]).tolist(), strict=True):
            totals += tail * rise
        return totals

    def scores(self, totals: Array) -> Array:
        """The mean cost, from totals in steps."""
        return totals / self._samples * self._unit + self._least
