"""Emits the LLVM instructions for the Vectors of `rlcore.primitives`.

A Vector is a row of chunks of up to WIDTH floats, which LLVM fits to the registers that the processor has. As one wide
LLVM vector it would be taken apart into single floats whenever its length is not a power of two.
"""

import operator
from collections.abc import Callable, Iterable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typeconv import Conversion
from numba.core.typing.templates import Signature
from numba.extending import lower_cast, models, register_model

from rlcore import primitives
from rlcore.native.intrinsics import INDEX, defines
from rlcore.primitives import WIDTH

CHUNK = ir.VectorType(ir.FloatType(), WIDTH)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.chunks = [ir.VectorType(ir.FloatType(), min(WIDTH, width - start)) for start in range(0, width, WIDTH)]
        super().__init__(f"Vector{width}")

    def can_convert_from(self, context: object, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: object, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.LiteralStructType(vector.chunks))


def _chunks(builder: ir.IRBuilder, *vectors: ir.Value) -> Iterable[tuple[ir.Value, ...]]:
    return zip(*(cgutils.unpack_tuple(builder, vector) for vector in vectors), strict=True)


def _by_chunk(builder: ir.IRBuilder, emit: Callable[..., ir.Value], *vectors: ir.Value) -> ir.Value:
    return cgutils.pack_struct(builder, [emit(*chunks) for chunks in _chunks(builder, *vectors)])


def pick(builder: ir.IRBuilder, x: ir.Value, places: Iterable[int]) -> ir.Value:
    chosen = list(places)
    return builder.shuffle_vector(x, x, ir.Constant(ir.VectorType(INDEX, len(chosen)), chosen))


@lower_cast(types.Number, VectorType)  # type: ignore[untyped-decorator]
def _repeat(
    context: BaseContext, builder: ir.IRBuilder, number: types.Type, vector: VectorType, x: ir.Value
) -> ir.Value:
    first = builder.insert_element(CHUNK(None), context.cast(builder, x, number, types.float32), INDEX(0))
    return cgutils.pack_struct(builder, [pick(builder, first, [0] * chunk.count) for chunk in vector.chunks])


def _of_vectors(*given: types.Type) -> Signature | None:
    """Returns the signature of an operation whose first operand is a Vector, and whose others become like it."""
    return given[0](*[given[0]] * len(given)) if isinstance(given[0], VectorType) else None


def _arithmetic(operation: Callable[..., object], instruction: str, operands: int = 2) -> None:
    emitter = defines(operation, _of_vectors, *[VectorType] * operands)
    emitter(lambda context, builder, sig, *values: _by_chunk(builder, getattr(builder, instruction), *values))


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
_arithmetic(operator.neg, "fneg", 1)


def fused(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
    kind = operands[0].type
    name = f"llvm.fma.v{kind.count}f32" if isinstance(kind, ir.VectorType) else "llvm.fma.f64"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
    return builder.call(function, operands)


@defines(primitives.fma, lambda *given: _of_vectors(*given) or types.float64(*[types.float64] * 3), *[types.Any] * 3)
def _fma(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *operands: ir.Value) -> ir.Value:
    if sig.return_type == types.float64:
        return fused(builder, *operands)
    return _by_chunk(builder, lambda *chunks: fused(builder, *chunks), *operands)


@defines(primitives.clamp, _of_vectors, VectorType, VectorType)
def _clamp(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *operands: ir.Value) -> ir.Value:
    def emit(x: ir.Value, limit: ir.Value) -> ir.Value:
        for comparison, bound in ((">", limit), ("<", builder.fneg(limit))):
            x = builder.select(builder.fcmp_ordered(comparison, x, bound), bound, x)
        return x

    return _by_chunk(builder, emit, *operands)


@defines(primitives.where_positive, _of_vectors, VectorType, VectorType)
def _where_positive(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *operands: ir.Value) -> ir.Value:
    def emit(test: ir.Value, x: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", test, x.type(None)), x, x.type(None))

    return _by_chunk(builder, emit, *operands)


@defines(primitives.add_products, lambda sums, a, b: sums(sums, a, a), *[VectorType] * 3)
def _add_products(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, sums: ir.Value, a: ir.Value, b: ir.Value
) -> ir.Value:
    total, a, b = (builder.extract_value(vector, 0) for vector in (sums, a, b))
    count = a.type.count
    added = pick(builder, fused(builder, a, b, pick(builder, total, range(count))), [*range(count)] * (WIDTH // count))
    places = [place if place < count else WIDTH + place for place in range(WIDTH)]
    merged = builder.shuffle_vector(added, total, ir.Constant(ir.VectorType(INDEX, WIDTH), places))
    return cgutils.pack_struct(builder, [merged])


def _row_type(array: types.NestedArray) -> VectorType:
    return VectorType(array.shape[-1])


def _row_addresses(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, array: ir.Value, index: ir.Value, vector: VectorType
) -> list[ir.Value]:
    places = zip(cgutils.unpack_tuple(builder, index), sig.args[1], strict=True)
    indices = [*(context.cast(builder, place, kind, types.intp) for place, kind in places), cgutils.intp_t(0)]
    array = context.make_array(sig.args[0])(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, sig.args[0], array, indices)
    starts = [builder.gep(first, [INDEX(place * WIDTH)], inbounds=True) for place in range(len(vector.chunks))]
    return [builder.bitcast(start, chunk.as_pointer()) for start, chunk in zip(starts, vector.chunks, strict=True)]


@defines(primitives.load, lambda array, index, like: _row_type(like)(array, index, like), *[types.Any] * 3)
def _load(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, array: ir.Value, index: ir.Value, like: ir.Value
) -> ir.Value:
    addresses = _row_addresses(context, builder, sig, array, index, sig.return_type)
    return cgutils.pack_struct(builder, [builder.load(address, align=4) for address in addresses])


def _storing(array: types.Type, index: types.Type, x: types.Type) -> Signature:
    return types.none(array, index, x if isinstance(x, VectorType) else _row_type(array))


@defines(primitives.store, _storing, *[types.Any] * 3)
def _store(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, array: ir.Value, index: ir.Value, x: ir.Value
) -> ir.Value:
    for place, address in enumerate(_row_addresses(context, builder, sig, array, index, sig.args[2])):
        builder.store(builder.extract_value(x, place), address, align=4)
    return context.get_dummy_value()


@defines(primitives.sum_rows, lambda rows, totals: types.none(rows, totals), types.NestedArray, types.NestedArray)
def _sum_rows(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, rows: ir.Value, totals: ir.Value
) -> ir.Value:
    def as_floats(kind: types.Type, array: ir.Value) -> ir.Value:
        data = context.make_array(kind)(context, builder, array).data
        return builder.bitcast(data, ir.VectorType(ir.FloatType(), kind.nitems).as_pointer())

    x = builder.load(as_floats(sig.args[0], rows), align=4)
    while half := x.type.count // sig.args[1].nitems // 2:  # all rows at once, which takes far fewer instructions
        firsts = [place for place in range(x.type.count) if not place & half]
        x = builder.fadd(pick(builder, x, firsts), pick(builder, x, (place + half for place in firsts)))
    builder.store(x, as_floats(sig.args[1], totals), align=4)
    return context.get_dummy_value()
