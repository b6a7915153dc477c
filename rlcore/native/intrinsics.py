"""The LLVM instructions for each function of `rlcore.primitives`, which says what they mean."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import models, register_model

from rlcore import primitives
from rlcore.primitives import WIDTH

INDEX = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)


class VectorType(types.Type):  # type: ignore[misc]
    pass


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, FLOATS)


vector = VectorType("Vector")
Emitter = Callable[..., Any]


def defines(function: Any, typing: Callable[..., Any], *kinds: Any) -> Callable[[Emitter], Emitter]:
    """`typing(*argument types)` gives the signature; the decorated function emits code for arguments of these kinds."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, keywords: Any) -> Any:
            return typing(*map(types.unliteral, given)) if len(given) == len(kinds) else None

    def register(emit: Emitter) -> Emitter:
        infer_global(function)(Template)
        lower_builtin(function, *kinds)(lambda context, builder, sig, values: emit(context, builder, sig, *values))
        return emit

    return register


def fixed(function: Any, result: Any, *arguments: Any) -> Callable[[Emitter], Emitter]:
    def typing(*given: Any) -> Any:
        fits = all((actual == vector) == (wanted == vector) for actual, wanted in zip(given, arguments, strict=True))
        return signature(result, *arguments) if fits else None

    return defines(function, typing, *arguments)


@fixed(primitives.multiply_add, *[types.int64] * 4)
def _multiply_add(context: Any, builder: Any, sig: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.add(builder.mul(a, b), c)  # Numba's own + promises LLVM that it never wraps


@fixed(primitives.bits_of, types.int64, types.float64)
@fixed(primitives.from_bits, types.float64, types.int64)
def _bitcast(context: Any, builder: Any, sig: Any, x: Any) -> Any:
    return builder.bitcast(x, context.get_value_type(sig.return_type))


@defines(primitives.replaced, lambda items, index, item: items(items, types.int64, items.dtype), *[types.Any] * 3)
def _replaced(context: Any, builder: Any, sig: Any, items: Any, index: Any, item: Any) -> Any:
    old = cgutils.unpack_tuple(builder, items)
    new = [builder.select(builder.icmp_signed("==", index, index.type(i)), item, old[i]) for i in range(len(old))]
    return context.make_tuple(builder, sig.return_type, new)


def _count_leaves(kind: Any) -> int:
    return sum(map(_count_leaves, kind)) if isinstance(kind, types.BaseTuple) else 1


@defines(primitives.flattened, lambda value: types.UniTuple(types.int64, _count_leaves(value))(value), types.Any)
def _flattened(context: Any, builder: Any, sig: Any, nest: Any) -> Any:
    def leaves(kind: Any, value: Any) -> Iterator[Any]:
        if isinstance(kind, types.BaseTuple):
            for part in zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True):
                yield from leaves(*part)
        else:
            yield context.cast(builder, value, kind, types.int64)

    return context.make_tuple(builder, sig.return_type, list(leaves(sig.args[0], nest)))


@defines(primitives.shaped_like, lambda example, numbers: signature(example, example, numbers), types.Any, types.Array)
def _shaped_like(context: Any, builder: Any, sig: Any, example: Any, numbers: Any) -> Any:
    data = context.make_array(sig.args[1])(context, builder, numbers).data
    words = (builder.load(builder.gep(data, [INDEX(i)])) for i in range(_count_leaves(sig.return_type)))

    def fill(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [fill(part) for part in kind])
        return context.cast(builder, next(words), sig.args[1].dtype, kind)

    return fill(sig.return_type)


for operation, instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    fixed(operation, vector, vector, vector)(
        lambda _, builder, sig, a, b, name=instruction: getattr(builder, name)(a, b)
    )
fixed(operator.neg, vector, vector)(lambda _, builder, sig, x: builder.fneg(x))


def _shuffle(builder: Any, x: Any, places: Any) -> Any:
    return builder.shuffle_vector(x, x, ir.Constant(ir.VectorType(INDEX, len(places)), list(places)))


@fixed(primitives.splat, vector, types.float32)
def _splat(context: Any, builder: Any, sig: Any, x: Any) -> Any:
    return _shuffle(builder, builder.insert_element(FLOATS(None), x, INDEX(0)), [0] * WIDTH)


def _address(context: Any, builder: Any, sig: Any, array: Any, index: Any) -> Any:
    places = zip(cgutils.unpack_tuple(builder, index), sig.args[1], strict=True)
    indices = [context.cast(builder, place, kind, types.intp) for place, kind in places]
    array = context.make_array(sig.args[0])(context, builder, array)
    item = cgutils.get_item_pointer(context, builder, sig.args[0], array, [*indices, cgutils.intp_t(0)])
    return builder.bitcast(item, FLOATS.as_pointer())


@defines(primitives.load, lambda array, index: signature(vector, array, index), types.Array, types.BaseTuple)
def _load(context: Any, builder: Any, sig: Any, array: Any, index: Any) -> Any:
    return builder.load(_address(context, builder, sig, array, index), align=4)


@defines(primitives.store, lambda *given: signature(types.none, *given), types.Array, types.BaseTuple, vector)
def _store(context: Any, builder: Any, sig: Any, array: Any, index: Any, x: Any) -> Any:
    builder.store(x, _address(context, builder, sig, array, index), align=4)
    return context.get_dummy_value()


@fixed(primitives.fma, *[vector] * 4)
def _fma(context: Any, builder: Any, sig: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{WIDTH}f32"), operands)


@fixed(primitives.clamp, vector, vector, types.float32)
def _clamp(context: Any, builder: Any, sig: Any, x: Any, limit: Any) -> Any:
    high = _splat(context, builder, sig, limit)
    for comparison, bound in ((">", high), ("<", builder.fneg(high))):
        x = builder.select(builder.fcmp_ordered(comparison, x, bound), bound, x)
    return x


@fixed(primitives.total, types.float32, vector)
def _total(context: Any, builder: Any, sig: Any, x: Any) -> Any:
    while (width := x.type.count) > 1:
        x = builder.fadd(_shuffle(builder, x, range(width // 2)), _shuffle(builder, x, range(width // 2, width)))
    return builder.extract_element(x, INDEX(0))
