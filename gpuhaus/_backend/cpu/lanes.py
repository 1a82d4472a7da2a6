"""Packs of as many bytes as a vector register holds, and the pointers that reach them.

Memory is reached through bare pointers, which are never bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuhaus._backend.cpu.jit import TARGET_FEATURES
from gpuhaus._backend.cpu.packs import Pack, broadcast, llvm_function

LANES = 64 if "+avx512bw" in TARGET_FEATURES else 32

_BYTES = ir.VectorType(ir.IntType(8), LANES)
_lanes = Pack(types.uint8, LANES)


def _data(context: Any, builder: Any, array_type: Any, array: Any, element: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, element.as_pointer())


@intrinsic
def pointer(_typing: Any, array: Any) -> Any:
    """A contiguous array as a pointer to its bytes."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _data(context, builder, array, args[0], _BYTES.element)

    return types.CPointer(types.uint8)(array), emit


@intrinsic
def load(_typing: Any, start: Any, _offset: Any) -> Any:
    """The vector at any byte offset from a `pointer`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_unaligned(builder, *args), align=1)

    return _lanes(start, types.intp), emit


@intrinsic
def store(_typing: Any, start: Any, _offset: Any, _value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _unaligned(builder, *args[:2]), align=1)

    return types.none(start, types.intp, _lanes), emit


@intrinsic
def prefetch(_typing: Any, start: Any, _offset: Any) -> Any:
    """Ask for a cache line at a byte offset from a `pointer`. It need not be in the array."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [args[0].type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.gep(args[0], [args[1]]), word(0), word(2), word(1)])

    return types.none(start, types.intp), emit


def _unaligned(builder: Any, start: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(start, [offset], inbounds=True), _BYTES.as_pointer())


@intrinsic
def skip(_typing: Any, start: Any, _count: Any) -> Any:
    """A pointer some elements further on."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]], inbounds=True)

    return start(start, types.intp), emit


@intrinsic
def splat(_typing: Any, _byte: Any) -> Any:
    """The same byte in every lane."""
    return _lanes(types.uint8), lambda _c, builder, _s, args: broadcast(builder, args[0], _BYTES)


@intrinsic
def any_set(_typing: Any, _value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        whole = ir.IntType(8 * LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], whole), whole(0))

    return types.boolean(_lanes), emit


count_bits = llvm_function("ctpop")
