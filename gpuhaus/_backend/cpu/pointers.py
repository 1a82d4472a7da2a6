"""Bare pointers, which compile far more quickly than slices and are never bounds-checked."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def items(_typing: Any, array: Any) -> Any:
    """A contiguous array as a pointer to its first element."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit
