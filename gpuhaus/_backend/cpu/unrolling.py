"""A Numba loop that is unrolled for certain. LLVM's own limits stop short of what we need."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _plain(kind: Any) -> Any:
    """A type without literals: a state that starts at 0 must not be typed as the constant 0."""
    if isinstance(kind, types.BaseTuple):
        return types.Tuple([_plain(member) for member in kind])
    return types.unliteral(kind)


@intrinsic(prefer_literal=True)
def repeat(typing: Any, most: Any, _count: Any, step: Any, state: Any, arguments: Any) -> Any:
    """Do `state = step(t, state, *arguments)` for t in range(count), and return the state.

    `count` is at least 1. `most` is a constant: the largest `count`, to unroll the loop that far,
    or 0 for an ordinary loop.
    """
    state = _plain(state)
    step_signature = step.get_call_type(typing, (types.intp, state, *_plain(arguments)), {})

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        call, count = context.get_function(step, step_signature), args[1]
        current = cgutils.alloca_once_value(builder, args[3])
        fixed = cgutils.unpack_tuple(builder, args[4])

        def take_step(t: Any) -> None:
            builder.store(call(builder, (t, builder.load(current), *fixed)), current)

        if most.literal_value:
            done = builder.append_basic_block()
            for t in range(most.literal_value):
                take_step(count.type(t))
                onward = builder.append_basic_block()
                builder.cbranch(builder.icmp_signed("==", count, count.type(t + 1)), done, onward)
                builder.position_at_end(onward)
            builder.branch(done)
            builder.position_at_end(done)
        else:
            with cgutils.for_range(builder, count) as loop:
                take_step(loop.index)
        return builder.load(current)

    return state(most, types.intp, step, state, arguments), emit
