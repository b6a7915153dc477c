"""Emits the LLVM instructions for the scalar functions of `rlcore.primitives`, which says what they mean."""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

from rlcore import primitives
from rlcore.native import callbacks

INDEX = ir.IntType(32)
Emitter = Callable[..., ir.Value]


def defines(
    function: Callable[..., object], typing: Callable[..., Signature | None], *kinds: types.Type
) -> Callable[[Emitter], Emitter]:
    """`typing(*argument types)` gives the signature; the decorated function emits code for arguments of these kinds."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: tuple[types.Type, ...], keywords: object) -> Signature | None:
            return typing(*map(types.unliteral, given)) if len(given) == len(kinds) else None

    def register(emit: Emitter) -> Emitter:
        infer_global(function)(Template)
        lower_builtin(function, *kinds)(lambda context, builder, sig, values: emit(context, builder, sig, *values))
        return emit

    return register


def fixed(function: Callable[..., object], result: types.Type, *arguments: types.Type) -> Callable[[Emitter], Emitter]:
    return defines(function, lambda *given: result(*arguments), *arguments)


@fixed(primitives.multiply_add, *[types.int64] * 4)
def _multiply_add(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, a: ir.Value, b: ir.Value, c: ir.Value
) -> ir.Value:
    return builder.add(builder.mul(a, b), c)  # Numba's own + promises LLVM that it never wraps


@fixed(callbacks.call_python, *[types.int64] * 4)
def _call_python(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *words: ir.Value) -> ir.Value:
    word = ir.IntType(64)
    entry = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [word] * 3), callbacks.SYMBOL)
    answer = builder.call(entry, words)
    with builder.if_then(builder.icmp_signed("==", answer, word(callbacks.FAILED)), likely=False):
        context.call_conv.return_user_exc(builder, RuntimeError)
    return answer


@fixed(primitives.bits_of, types.int64, types.float64)
@fixed(primitives.from_bits, types.float64, types.int64)
def _bitcast(context: BaseContext, builder: ir.IRBuilder, sig: Signature, x: ir.Value) -> ir.Value:
    return builder.bitcast(x, context.get_value_type(sig.return_type))


@defines(primitives.replaced, lambda items, index, item: items(items, types.int64, items.dtype), *[types.Any] * 3)
def _replaced(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, items: ir.Value, index: ir.Value, item: ir.Value
) -> ir.Value:
    old = cgutils.unpack_tuple(builder, items)
    new = [builder.select(builder.icmp_signed("==", index, index.type(i)), item, old[i]) for i in range(len(old))]
    return context.make_tuple(builder, sig.return_type, new)


def _decision_type(answer: types.Type) -> Signature:
    is_continuous = isinstance(answer, types.BaseTuple) and isinstance(answer[0], types.Float | types.BaseTuple)
    return types.Tuple((answer[0] if is_continuous else types.int64, types.int64))(answer)


@defines(primitives.with_status, _decision_type, types.Any)
def _with_status(context: BaseContext, builder: ir.IRBuilder, sig: Signature, answer: ir.Value) -> ir.Value:
    if isinstance(sig.args[0], types.BaseTuple):
        return context.cast(builder, answer, sig.args[0], sig.return_type)
    action = context.cast(builder, answer, sig.args[0], types.int64)
    status = builder.select(builder.icmp_signed("<", action, action.type(0)), action, action.type(0))
    return context.make_tuple(builder, sig.return_type, [action, status])
