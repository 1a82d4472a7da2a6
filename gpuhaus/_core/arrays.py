"""The array types of public signatures, which tell a type checker that results come in kind.

`def f(mask: ArrayLike[ArrayT]) -> ArrayT` gives a PyTorch tensor for a tensor, and a JAX array
for a JAX array. NumPy arrays and lists leave the variable at its default, a NumPy array of any
dtype: the input's own type would wrongly pass on its dtype and shape. An array that does not decide
the result's type is an `AnyArray`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

_T_co = TypeVar("_T_co", covariant=True)


class _Foreign(Protocol[_T_co]):
    """An array of PyTorch, JAX or a library like them, which is known without importing it."""

    @property
    def ndim(self) -> int: ...

    @property
    def mT(self) -> _T_co: ...


class _SupportsArrayInterface(Protocol):
    """Such as a Pillow image."""

    @property
    def __array_interface__(self) -> Any: ...


class _SupportsToNumPy(Protocol):
    """Such as a pandas table."""

    def to_numpy(self) -> Any: ...


class _Listed(Protocol[_T_co]):
    """A list, tuple or range. A string does not fit, as its `__contains__` takes only strings."""

    def __contains__(self, value: object, /) -> bool: ...

    def __iter__(self) -> Iterator[_T_co]: ...

    def count(self, value: Any, /) -> int: ...


if TYPE_CHECKING:

    class Scores(NDArray[np.float64], float):  # type: ignore[misc]
        """A NumPy float for one pair and an array for a batch, so either use is allowed."""

else:
    Scores = np.ndarray

# An array of the caller's library.
ArrayT = TypeVar("ArrayT", default=NDArray[Any])
# The same, for a result with the batch's shape, which for one pair is a single number.
ScoreT = TypeVar("ScoreT", default=Scores)

_OnHost: TypeAlias = NDArray[Any] | np.generic | _SupportsArrayInterface | _SupportsToNumPy
_Nested: TypeAlias = _Listed["_OnHost | float | _Nested"]

ArrayLike: TypeAlias = _OnHost | _Nested | _Foreign[ArrayT] | _Listed[_Foreign[ArrayT]]
AnyArray: TypeAlias = ArrayLike[object]
