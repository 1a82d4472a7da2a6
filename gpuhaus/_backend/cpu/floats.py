"""Float operations that Numba lacks, in forms that LLVM can vectorise."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def fma(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """a * b + c, rounded once, as on a GPU."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), emit


@intrinsic
def ordinal(_typing: Any, value: Any) -> Any:
    """A float as an integer of its own width, as `_backend/ordinals.py` describes."""
    integer = types.Integer.from_bitwidth(value.bitwidth)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], context.get_value_type(integer))
        size = builder.and_(bits, bits.type(integer.maxval))
        return builder.select(builder.icmp_signed("<", bits, bits.type(0)), builder.neg(size), size)

    return integer(value), emit


def _bit_cast(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(_typing: Any, _value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), emit

    return cast


bits_of = _bit_cast(types.float64, types.int64)
float_of = _bit_cast(types.int64, types.float64)
