"""Sliding ORs along both axes, as LLVM code that keeps a block of windows in registers.

A vector has one bit for each of 256 pairs, and a word of it is one query by 32 gallery images.
Both passes are van Herk's: a line is cut into blocks as long as the window, and each window is a
suffix of one block OR a prefix of the next. Every block size has its code behind one switch. It is
written with LLVM's builder, since Numba would take seconds to compile each size.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuhaus._backend.cpu.jit import TARGET_FEATURES
from gpuhaus._backend.cpu.packs import broadcast

WORDS = 8  # of 32 bits, in a vector
LARGEST_BLOCK = 12  # x86 has 16 vector registers
MOST_COLUMNS = 256
# Vectors from a row to the next. Rows are overrun by a block, and end in one that stays zero.
PITCH = MOST_COLUMNS + LARGEST_BLOCK + 2

_INDEX = ir.IntType(64)
_BYTE = ir.IntType(8)
_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, WORDS)
_PIXEL = ir.VectorType(_WORD, 4)
_PICK_IN_EACH_HALF = "llvm.x86.avx.vpermilvar.ps.256"


def _picked(builder: Any, pixel: Any, code: Any) -> Any:
    """For each of eight queries, the word of a gallery's pixel that its two bits of a code name."""
    picks = builder.lshr(broadcast(builder, code, _VECTOR), _VECTOR(list(range(0, 2 * WORDS, 2))))
    if "+avx2" in TARGET_FEATURES:
        floats = ir.VectorType(ir.FloatType(), WORDS)
        kind = ir.FunctionType(floats, [floats, _VECTOR])
        pick = cgutils.get_or_insert_function(builder.module, kind, _PICK_IN_EACH_HALF)
        twice = builder.shuffle_vector(pixel, pixel, _VECTOR([0, 1, 2, 3] * 2))
        return builder.bitcast(builder.call(pick, [builder.bitcast(twice, floats), picks]), _VECTOR)

    def if_picked(word: int) -> Any:
        is_picked = builder.icmp_unsigned("!=", builder.and_(picks, _VECTOR(word)), _VECTOR(None))
        words = builder.shuffle_vector(pixel, pixel, _VECTOR(word))
        return builder.select(is_picked, words, _VECTOR(None))

    return builder.or_(if_picked(1), if_picked(2))


def _start(context: Any, builder: Any, array_type: Any, array: Any, element: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, element.as_pointer())


def _at(builder: Any, start: Any, offset: Any) -> Any:
    return builder.gep(start, [_INDEX(offset) if isinstance(offset, int) else offset], True)


@contextlib.contextmanager
def _loop(builder: Any, stop: Any, step: Any) -> Iterator[Any]:
    """From 0, and at least once."""
    entry = builder.block
    body = builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(_INDEX)
    index.add_incoming(_INDEX(0), entry)
    yield index
    following = builder.add(index, step, flags=["nsw"])
    index.add_incoming(following, builder.block)
    done = builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", following, stop), body, done)
    builder.position_at_end(done)


def _each_size(builder: Any, size: Any) -> Iterator[int]:
    """What is emitted for each value yielded runs when `size` has that value."""
    done = builder.append_basic_block()
    switch = builder.switch(size, done)
    for value in range(1, LARGEST_BLOCK + 1):
        case = builder.append_basic_block()
        switch.add_case(_INDEX(value), case)
        builder.position_at_end(case)
        yield value
        builder.branch(done)
    builder.position_at_end(done)


def _suffixes(builder: Any, values: Sequence[Any]) -> list[Any]:
    return list(itertools.accumulate(reversed(values), builder.or_))[::-1]


@intrinsic
def dilate_across(
    _typing: Any, queries: Any, gallery: Any, room: Any, _places: Any, _sizes: Any
) -> Any:
    """Find where the pairs are apart in some rows, and dilate that along them.

    Eight `queries` come as `Planes.codes`, with one group of the `gallery` as `Planes.pixels`. Or
    one comes as `Planes.addresses`, with eight groups as `Planes.words`. `places` has their first
    bytes, the first pixel, and the first vector of `room` to write. `sizes` has the window's width;
    the windows in a row, rounded up here to whole blocks; the rows; and the pixels of a row.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        query_byte, gallery_byte, first_pixel, target = cgutils.unpack_tuple(builder, args[3])
        size, length, rows, width = cgutils.unpack_tuple(builder, args[4])
        first_code = _at(builder, _start(context, builder, queries, args[0], _BYTE), query_byte)
        own = _at(builder, _start(context, builder, gallery, args[1], _BYTE), gallery_byte)
        first_out = _at(builder, _start(context, builder, room, args[2], _VECTOR), target)
        suffixes = [cgutils.alloca_once(builder, _VECTOR) for _ in range(LARGEST_BLOCK - 1)]

        def apart(first: Any, offsets: range) -> Iterator[Any]:
            codes = _at(builder, builder.bitcast(first_code, _WORD.as_pointer()), first)
            pixels = _at(builder, builder.bitcast(own, _PIXEL.as_pointer()), first)
            for offset in offsets:
                code = builder.load(_at(builder, codes, offset), align=2)
                if queries.dtype.signed:
                    yield builder.load(builder.bitcast(_at(builder, own, code), first_out.type))
                else:
                    yield _picked(builder, builder.load(_at(builder, pixels, offset)), code)

        def keep_suffixes(values: Sequence[Any]) -> None:
            for value, place in zip(_suffixes(builder, values), suffixes, strict=False):
                builder.store(value, place)

        def take_block(first: Any, out: Any, block: int) -> None:
            values, again = itertools.tee(apart(first, range(block - 1, 2 * block - 1)))
            for i, window in enumerate(itertools.accumulate(values, builder.or_)):
                if i < block - 1:
                    window = builder.or_(window, builder.load(suffixes[i]))
                builder.store(window, _at(builder, out, i))
            keep_suffixes(list(again)[1:])

        for block in _each_size(builder, size):
            with _loop(builder, rows, _INDEX(1)) as row:
                first = builder.add(first_pixel, builder.mul(row, width))
                out = _at(builder, first_out, builder.mul(row, _INDEX(PITCH)))
                keep_suffixes(list(apart(first, range(block - 1))))
                with _loop(builder, length, _INDEX(block)) as x:
                    take_block(builder.add(first, x), _at(builder, out, x), block)

    four = types.UniTuple(types.intp, 4)
    return types.none(queries, gallery, room, four, four), emit


def _carries(builder: Any, digit: Any, values: Iterator[Any]) -> Iterator[Any]:
    """Add values to the binary digit at a pointer, two at a time, and yield what is carried."""
    for first in values:
        second = next(values, _VECTOR(None))
        odd = builder.xor(first, second)
        total = builder.load(digit)
        builder.store(builder.xor(odd, total), digit)
        yield builder.or_(builder.and_(first, second), builder.and_(odd, total))


@intrinsic
def count_down(_typing: Any, room: Any, _places: Any, _sizes: Any) -> Any:
    """Dilate a block of rows downwards, and add each pair's bits to its two lowest digits.

    `places` are vectors of `room`: the rows that the windows leave one by one, the OR of the rows
    that they all cover, the rows that they enter, the digits, and where to list the fours that are
    carried. `sizes` has the windows in a column, the columns, and the step between those that
    count. Returns how many fours it listed.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        start = _start(context, builder, room, args[0], _VECTOR)
        left, core, entered, digits, fours = (
            _at(builder, start, place) for place in cgutils.unpack_tuple(builder, args[1])
        )
        size, columns, step = cgutils.unpack_tuple(builder, args[2])
        ones, twos = (
            cgutils.alloca_once_value(builder, builder.load(_at(builder, digits, i)))
            for i in (0, 1)
        )
        listed = cgutils.alloca_once_value(builder, _INDEX(0))

        def windows(x: Any, block: int) -> Iterator[Any]:
            above = _at(builder, left, x)
            below = _at(builder, entered, x)
            leaving = [builder.load(_at(builder, above, i * PITCH)) for i in range(block - 1)]
            first, *suffixes = _suffixes(builder, [*leaving, builder.load(_at(builder, core, x))])
            yield first
            entering = (builder.load(_at(builder, below, i * PITCH)) for i in range(block - 1))
            yield from map(builder.or_, suffixes, itertools.accumulate(entering, builder.or_))

        for block in _each_size(builder, size):
            with _loop(builder, columns, builder.add(step, step)) as x:
                beside = builder.add(x, step)
                is_inside = builder.icmp_signed("<", beside, columns)
                beside = builder.select(is_inside, beside, _INDEX(PITCH - 1))
                both = itertools.chain(windows(x, block), windows(beside, block))
                count = builder.load(listed)
                out = _at(builder, fours, count)
                for i, four in enumerate(_carries(builder, twos, _carries(builder, ones, both))):
                    builder.store(four, _at(builder, out, i))
                builder.store(builder.add(count, _INDEX((block + 1) // 2)), listed)
        for i, digit in enumerate((ones, twos)):
            builder.store(builder.load(digit), _at(builder, digits, i))
        return builder.load(listed)

    five, three = (types.UniTuple(types.intp, count) for count in (5, 3))
    return types.intp(room, five, three), emit


@intrinsic
def count_eights(_typing: Any, room: Any, _places: Any, _count: Any) -> Any:
    """Add some eights of vectors to three digits, and list one carry for each eight.

    `places` are vectors of `room`: the first to add, the digits, and the list.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        start = _start(context, builder, room, args[0], _VECTOR)
        source, digits, out = (
            _at(builder, start, place) for place in cgutils.unpack_tuple(builder, args[1])
        )
        places = [_at(builder, digits, i) for i in range(3)]
        held = [cgutils.alloca_once_value(builder, builder.load(place)) for place in places]
        with cgutils.for_range(builder, args[2]) as loop:
            eight = _at(builder, source, builder.mul(loop.index, _INDEX(8)))
            values: Iterator[Any] = (builder.load(_at(builder, eight, i)) for i in range(8))
            for digit in held:
                values = _carries(builder, digit, values)
            builder.store(next(values), _at(builder, out, loop.index))
        for digit, place in zip(held, places, strict=True):
            builder.store(builder.load(digit), place)

    return types.none(room, types.UniTuple(types.intp, 3), types.intp), emit
