"""Explicit SIMD for Numba: a pack is a constant number of adjacent elements of an array.

LLVM vectorises neither a running minimum of floats nor a loop that is only a few vectors long.
Indices are flat, into C-contiguous arrays, and are never checked. No pack may hold NaN.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_WORD = ir.IntType(32)


class Pack(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element = element
        self.count = count
        self.is_float = isinstance(element, types.Float)
        super().__init__(f"Pack({element}, {count})")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        element = manager.lookup(pack.element).get_value_type()
        super().__init__(manager, pack, ir.VectorType(element, pack.count))


def _address(context: Any, builder: Any, array_type: Any, args: Any, pack: Pack) -> Any:
    data = context.make_array(array_type)(context, builder, args[0]).data
    start = builder.gep(data, [args[1]], inbounds=True)
    return builder.bitcast(start, context.get_value_type(pack).as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_WORD, len(lanes))(lanes))


def broadcast(builder: Any, value: Any, kind: Any) -> Any:
    return _shuffle(builder, builder.insert_element(kind(None), value, _WORD(0)), [0] * kind.count)


def _compare(builder: Any, pack: Pack, relation: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if pack.is_float else builder.icmp_unsigned)(relation, a, b)


def _call(builder: Any, pack: Pack, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [each.type for each in vectors])
    letter = "f" if pack.is_float else "i"
    symbol = f"llvm.{name}.v{vectors[0].type.count}{letter}{pack.element.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, kind, symbol)
    return builder.call(function, vectors, fastmath=("nnan", "nsz") if pack.is_float else ())


@intrinsic(prefer_literal=True)
def fetch(_typing: Any, array: Any, _index: Any, count: Any) -> Any:
    """`count` elements from an index on."""
    pack = Pack(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, pack), align=1)

    return pack(array, types.intp, count), emit


@intrinsic
def put(_typing: Any, array: Any, _index: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, pack), align=1)

    return (types.none(array, types.intp, pack), emit) if pack.element == array.dtype else None


@intrinsic
def element(_typing: Any, array: Any, _index: Any) -> Any:
    """One element, without the test for a negative index."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]], inbounds=True))

    return array.dtype(array, types.intp), emit


@intrinsic
def gather(_typing: Any, array: Any, starts: Any, _offset: Any) -> Any:
    """The elements at an offset from each of a pack of indices."""
    pack = Pack(array.dtype, starts.count)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        result = context.get_value_type(pack)(None)
        for lane in map(_WORD, range(pack.count)):
            start = builder.gep(data, [builder.extract_element(args[1], lane)], inbounds=True)
            value = builder.load(builder.gep(start, [args[2]], inbounds=True))
            result = builder.insert_element(result, value, lane)
        return result

    return pack(array, starts, types.intp), emit


@intrinsic
def word_at(_typing: Any, array: Any, _index: Any) -> Any:
    """The four bytes from an index of a uint8 array on."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        start = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(start, _WORD.as_pointer()), align=1)

    return types.uint32(array, types.intp), emit


@intrinsic
def spread(_typing: Any, _value: Any, like: Any) -> Any:
    """A number in every lane of a pack like another."""
    return like(like.element, like), lambda _c, b, _s, args: broadcast(b, args[0], args[1].type)


@intrinsic
def widened(_typing: Any, pack: Any, like: Any) -> Any:
    """Unsigned lanes as the larger integers of another pack."""
    wide = Pack(like.element, pack.count)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.zext(args[0], context.get_value_type(wide))

    return wide(pack, like), emit


@intrinsic
def lane_numbers(_typing: Any, like: Any) -> Any:
    """0, 1, 2 and so on."""

    def emit(_context: Any, _builder: Any, _signature: Any, args: Any) -> Any:
        return args[0].type(list(range(like.count)))

    return like(like), emit


def _extremes(relation: str) -> tuple[Any, Any]:
    """Intrinsics for the extreme of two packs lane by lane, and of one pack's lanes."""

    def choose(builder: Any, pack: Pack, a: Any, b: Any) -> Any:
        if pack.is_float:  # a select that is stored becomes a slow masked store
            return _call(builder, pack, "minnum" if relation == "<" else "maxnum", a, b)
        return builder.select(_compare(builder, pack, relation, a, b), a, b)

    @intrinsic
    def of_two(_typing: Any, pack: Any, _other: Any) -> Any:
        return pack(pack, pack), lambda _c, builder, _s, args: choose(builder, pack, *args)

    @intrinsic
    def of_lanes(_typing: Any, pack: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            vector = args[0]
            while half := vector.type.count // 2:
                low, high = (list(range(first, first + half)) for first in (0, half))
                halves = _shuffle(builder, vector, low), _shuffle(builder, vector, high)
                vector = choose(builder, pack, *halves)
            return builder.extract_element(vector, _WORD(0))

        return pack.element(pack), emit

    return of_two, of_lanes


lesser, least = _extremes("<")
greater, greatest = _extremes(">")


def _lanes_where(relation: str) -> Any:
    @intrinsic
    def bits(_typing: Any, pack: Any, _other: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            flags = _compare(builder, pack, relation, *args)
            return builder.zext(builder.bitcast(flags, ir.IntType(pack.count)), ir.IntType(64))

        return types.int64(pack, pack), emit

    return bits


# Each gives one bit a lane, the first lane lowest.
below = _lanes_where("<")
at_most = _lanes_where("<=")
unequal = _lanes_where("!=")


@intrinsic
def if_below(_typing: Any, pack: Any, _limit: Any, _then: Any, _otherwise: Any) -> Any:
    """`then` in the lanes where `pack < limit`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(_compare(builder, pack, "<", *args[:2]), *args[2:])

    return pack(pack, pack, pack, pack), emit


def llvm_function(name: str) -> Any:
    @intrinsic
    def apply(_typing: Any, pack: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return _call(builder, pack, name, *args)

        return pack(pack), emit

    return apply


@intrinsic
def add_square(_typing: Any, pack: Any, _value: Any) -> Any:
    """pack + value * value, rounded once."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, pack, "fma", args[1], args[1], args[0])

    return pack(pack, pack), emit


@intrinsic
def add_products(_typing: Any, pack: Any, _a: Any, _b: Any) -> Any:
    """Add to each int32 lane the products of the two int16 halves of that lane in `a` and `b`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        halves = 2 * pack.count
        narrow = (builder.bitcast(each, ir.VectorType(ir.IntType(16), halves)) for each in args[1:])
        products = builder.mul(
            *(builder.sext(each, ir.VectorType(_WORD, halves)) for each in narrow)
        )
        even, odd = (_shuffle(builder, products, list(range(i, halves, 2))) for i in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return pack(pack, pack, pack), emit


@intrinsic
def float_bits(_typing: Any, pack: Any) -> Any:
    """The bits of each int32 lane's value as a float32."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        floats = builder.sitofp(args[0], ir.VectorType(ir.FloatType(), pack.count))
        return builder.bitcast(floats, args[0].type)

    return pack(pack), emit


magnitude = llvm_function("fabs")
root = llvm_function("sqrt")


def _of_bits(count: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_typing: Any, _bits: Any) -> Any:
        return types.int64(types.int64), lambda _c, builder, _s, args: count(builder, args[0])

    return apply


lowest_bit = _of_bits(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
bit_count = _of_bits(lambda builder, bits: builder.ctpop(bits))


def _define_operator(name: str, of_integers: str) -> None:
    """Lowered in place: an `overload` would compile a function for each type of pack."""

    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, Pack) and left == right else None

    def emit(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
        instruction = f"f{name}" if signature.return_type.is_float else of_integers
        return getattr(builder, instruction)(*args)

    for function in (getattr(operator, name), getattr(operator, "i" + name.rstrip("_"))):
        type_callable(function)(lambda _typing: result_type)
        lower_builtin(function, Pack, Pack)(emit)


for _name in ("add", "sub", "mul", "or_", "and_", "xor", "lshift", "rshift"):
    _define_operator(_name, {"lshift": "shl", "rshift": "lshr"}.get(_name, _name))
