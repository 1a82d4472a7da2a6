"""Numba's compiler, less the work that our loops do not need. That is about a third of its time.

By default each function that a loop calls is optimised and assembled by itself, and then again
inside the loop. It is also compiled anew for each constant that it is given. Only gpuhaus's own
loops come this way, so a program's other uses of Numba are as they were.
"""

import operator
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, compiler, registry, types
from numba.extending import intrinsic

# No loop has a `with`, an inner function, or arithmetic on whole arrays.
_UNUSED_PASSES = {"with_lifting", "inline_closure_likes", "nopython_rewrites"}


class _Code(codegen.JITCodeLibrary):
    """A function's LLVM code."""

    def add_ir_module(self, module: Any) -> None:
        """Keep LLVM from unrolling loops of unknown length, which swells the code for no gain."""
        hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        loop = module.add_metadata(["loop", hint])
        loop.operands = (loop, hint)  # a loop's notes must start with themselves
        for function in module.functions:
            for block in function.blocks:
                if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                    block.terminator.set_metadata("llvm.loop", loop)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Numba's first pass, except over the wrapper for Python, which the last pass covers."""
        if module.name == "wrapper":
            module.data_layout = self._codegen._data_layout
        else:
            super()._optimize_functions(module)


class _InlinedCode(_Code):
    """A helper's code, which becomes machine code only as part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        """Numba asks `codegen` to note the function's Python globals in its machine code."""


def _extreme(beats: Any) -> Any:
    """`min` or `max` of some numbers. Numba's own compile a function for each mix of types."""

    @intrinsic
    def choose(typing: Any, *values: Any) -> Any:
        kind = typing.unify_types(*map(types.unliteral, values))

        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            compare = context.get_function(beats, types.boolean(kind, kind))
            given = zip(cgutils.unpack_tuple(builder, args[0]), values, strict=True)
            best, *others = (context.cast(builder, value, own, kind) for value, own in given)
            for other in others:
                best = builder.select(compare(builder, (other, best)), other, best)
            return best

        return kind(types.StarArgTuple.from_types(values)), emit

    return choose


_BUILT_INS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}


class LeanCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        names = _BUILT_INS | function.__globals__
        copy = FunctionType(function.__code__, names, closure=function.__closure__)
        copy.__defaults__ = function.__defaults__
        copy.__qualname__ = function.__qualname__
        copy.__name__ = function.__name__
        return super().compile_extra(copy)

    def define_pipelines(self) -> Any:
        state = self.state
        kind = _InlinedCode if state.flags.no_cpython_wrapper else _Code
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _UNUSED_PASSES]
        return [pipeline]


class Helper(registry.CPUDispatcher):
    """A function that is compiled once for each set of types. LLVM folds constant arguments."""

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), keywords)
