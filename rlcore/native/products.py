"""Emits the LLVM instructions for `rlcore.matrices`.

A product is computed a tile at a time, with the tile's sums in registers. Each element is one chain of fused
multiply-adds in the order of the inner index, so the shape of the tiles may suit the processor and change no bit.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic, overload, register_jitable

from rlcore import matrices
from rlcore.matrices import Matrix
from rlcore.native.calls import target
from rlcore.native.intrinsics import INDEX, defines, fixed
from rlcore.native.vectors import CHUNK, VectorType, fused, pick
from rlcore.primitives import WIDTH

ROW, MATRIX, STRIDED = types.float32[::1], types.float32[:, ::1], types.float32[:, :]
WORD, FLOAT_BYTES = cgutils.intp_t, 4
BLOCK = 8  # the side of the squares that are transposed in registers
OPTIONS = {"_nrt": False, "forceinline": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# The rows of a tile, and the columns of the wide tiles that are tried before those of one WIDTH. A tile has to fit in
# the registers: 32 of 16 floats with AVX-512, and 16 of 8 with AVX2.
TILES = ((4, 64), (1, 64)) if "+avx512f" in target()[1] else ((6, 16), (4, 16), (1, 64))
Cover = Callable[..., None]


class _Array:
    """Gives the addresses in a matrix or a row."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder, kind: types.Array, value: ir.Value) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data = builder, array.data
        self.shape, self.strides = (cgutils.unpack_tuple(builder, each) for each in (array.shape, array.strides))
        if kind.layout == "C":
            self.strides[-1] = WORD(FLOAT_BYTES)

    def at(self, kind: ir.Type, *places: tuple[ir.Value, int]) -> ir.Value:
        """Each place is an index and a constant to add to it, which the processor can add for nothing."""
        address = self.builder.bitcast(self.data, cgutils.voidptr_t)
        for part in (1, 0):
            for place, stride in zip(places, self.strides, strict=True):
                offset = self.builder.mul(WORD(place[1]) if part else place[0], stride)
                address = self.builder.gep(address, [offset], inbounds=True)
        return self.builder.bitcast(address, kind.as_pointer())

    def load(self, kind: ir.Type, *places: tuple[ir.Value, int]) -> ir.Value:
        return self.builder.load(self.at(kind, *places), align=FLOAT_BYTES)

    def store(self, value: ir.Value, *places: tuple[ir.Value, int]) -> None:
        self.builder.store(value, self.at(value.type, *places), align=FLOAT_BYTES)


def _arrays(context: BaseContext, builder: ir.IRBuilder, sig: Signature, values: Sequence[ir.Value]) -> list[Any]:
    pairs = zip(sig.args, values, strict=True)
    return [_Array(context, builder, *pair) if isinstance(pair[0], types.Array) else pair[1] for pair in pairs]


@fixed(matrices.matrix, MATRIX, ROW, types.intp, types.intp, types.intp)
def _matrix(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *values: ir.Value) -> ir.Value:
    flat, start, rows, columns = _arrays(context, builder, sig, values)
    view, strides = context.make_array(MATRIX)(context, builder), [builder.mul(columns, WORD(4)), WORD(4)]
    data = flat.at(ir.FloatType(), (start, 0))
    context.populate_array(view, data=data, shape=[rows, columns], strides=strides, itemsize=FLOAT_BYTES, meminfo=None)
    return view._getvalue()


@defines(matrices.dot, lambda a, b: types.float64(ROW, ROW), types.Array, types.Array)
def _dot(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *values: ir.Value) -> ir.Value:
    a, b = _arrays(context, builder, sig, values)
    sums = cgutils.alloca_once_value(builder, CHUNK(None))
    with cgutils.for_range_slice(builder, WORD(0), a.shape[0], WORD(WIDTH)) as (index, _):
        builder.store(fused(builder, a.load(CHUNK, (index, 0)), b.load(CHUNK, (index, 0)), builder.load(sums)), sums)
    x = builder.load(sums)
    while half := x.type.count // 2:
        x = builder.fadd(pick(builder, x, range(half)), pick(builder, x, range(half, 2 * half)))
    return builder.fpext(builder.extract_element(x, INDEX(0)), ir.DoubleType())


@fixed(matrices.transpose, types.none, MATRIX, MATRIX)
def _transpose(context: BaseContext, builder: ir.IRBuilder, sig: Signature, *values: ir.Value) -> ir.Value:
    out, a = _arrays(context, builder, sig, values)
    half, line = BLOCK // 2, ir.VectorType(ir.FloatType(), BLOCK)
    zips = [[start + i // 2 + i % 2 * BLOCK for i in range(BLOCK)] for start in (0, half)]
    with (
        cgutils.for_range_slice(builder, WORD(0), a.shape[0], WORD(BLOCK)) as (row, _),
        cgutils.for_range_slice(builder, WORD(0), a.shape[1], WORD(BLOCK)) as (column, _),
    ):
        lines = [a.load(line, (row, i), (column, 0)) for i in range(BLOCK)]
        for _ in range(half.bit_length()):  # a perfect shuffle for each bit of an index
            masks = [ir.Constant(ir.VectorType(INDEX, BLOCK), each) for each in zips]
            lines = [builder.shuffle_vector(lines[i], lines[i + half], mask) for i in range(half) for mask in masks]
        for i, each in enumerate(lines):
            out.store(each, (column, i), (row, 0))
    return context.get_dummy_value()


def _emitting(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    return lambda context, builder, sig, values: emit(builder, *_arrays(context, builder, sig, values))


def _tile_product(rows: int, columns: int) -> Any:
    """Returns the operation that computes a tile of this shape, as a Vector for each of its rows."""
    tile, starts = types.UniTuple(VectorType(columns), rows), range(0, columns, WIDTH)

    @_emitting
    def multiply(builder: ir.IRBuilder, a: _Array, b: _Array, row: ir.Value, column: ir.Value) -> ir.Value:
        sums = [[cgutils.alloca_once_value(builder, CHUNK(None)) for _ in starts] for _ in range(rows)]
        with cgutils.for_range(builder, b.shape[0]) as loop:
            for i, totals in enumerate(sums):
                factor = builder.insert_element(CHUNK(None), a.load(CHUNK.element, (row, i), (loop.index, 0)), INDEX(0))
                for j, total in zip(starts, totals, strict=True):  # LLVM merges the loads that repeat
                    factors = pick(builder, factor, [0] * WIDTH), b.load(CHUNK, (loop.index, 0), (column, j))
                    builder.store(fused(builder, *factors, builder.load(total)), total)
        vectors = [cgutils.pack_struct(builder, [builder.load(total) for total in totals]) for totals in sums]
        return cgutils.pack_array(builder, vectors)

    return intrinsic(lambda typing, a, b, row, column: (tile(a, b, types.intp, types.intp), multiply))


@intrinsic  # type: ignore[untyped-decorator]
def _read(typing: Any, array: Any, row: Any, column: Any, like: VectorType) -> Any:
    """A matrix of one row stands for as many as are needed."""

    def read(builder: ir.IRBuilder, array: _Array, row: ir.Value, column: ir.Value, _: ir.Value) -> ir.Value:
        array.strides[0] = builder.select(builder.icmp_signed(">", array.shape[0], WORD(1)), array.strides[0], WORD(0))
        chunks = [array.load(CHUNK, (row, 0), (column, WIDTH * place)) for place in range(len(like.chunks))]
        return cgutils.pack_struct(builder, chunks)

    return like(array, types.intp, types.intp, like), _emitting(read)


@intrinsic  # type: ignore[untyped-decorator]
def _write(typing: Any, array: Any, row: Any, column: Any, value: VectorType) -> Any:
    def write(builder: ir.IRBuilder, array: _Array, row: ir.Value, column: ir.Value, value: ir.Value) -> ir.Value:
        for place, chunk in enumerate(cgutils.unpack_tuple(builder, value)):
            array.store(chunk, (row, 0), (column, WIDTH * place))
        return row

    return types.intp(array, types.intp, types.intp, value), _emitting(write)


def _covering(rest: Cover, shape: tuple[int, int]) -> Cover:
    """Returns a function that covers what it can of a product with tiles of this shape, and leaves `rest` the rest.

    The rows from `top` to `bottom` are done as far as the column `left`, and the rows below them not at all.
    """
    rows, columns = shape
    product, is_narrow = _tile_product(rows, columns), columns == WIDTH

    def cover(
        out: Matrix, a: Matrix, b: Matrix, finish: Any, operand: Matrix, setting: int, top: int, left: int
    ) -> None:
        bottom = len(out) - (len(out) - top) % rows
        while left + columns <= out.shape[1]:  # a panel of b stays in the nearest cache while the rows of a pass
            for first in range(top, bottom, rows):
                tile = product(a, b, first, left)
                for row in range(rows):  # finishing a whole tile at once would take more registers than there are
                    sums = tile[row]
                    _write(out, first + row, left, finish(sums, _read(operand, first + row, left, sums), setting))
            left += columns
        if is_narrow:
            top, left = bottom, 0
        if top < len(out):
            rest(out, a, b, finish, operand, setting, top, left)

    return register_jitable(**OPTIONS)(cover)  # type: ignore[no-any-return]


def _shapes() -> Iterator[tuple[int, int]]:
    for rows, columns in TILES:
        yield from dict.fromkeys([(rows, columns), (rows, WIDTH)])


_cover = reduce(_covering, reversed(list(_shapes())), register_jitable(**OPTIONS)(lambda *arguments: None))
# With its strides left open, a matrix and a transposed one share their machine code.
_strided = intrinsic(lambda typing, a: (STRIDED(STRIDED), lambda context, builder, sig, values: values[0]))
_word = intrinsic(lambda typing, a: (types.intp(types.intp), lambda context, builder, sig, values: values[0]))


@overload(matrices.multiply, jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _multiply(out: Any, a: Any, b: Any, finish: Any, operand: Any, setting: Any) -> Cover:
    return lambda out, a, b, finish, operand, setting: _cover(
        out, _strided(a), b, finish, operand, _word(setting), _word(0), _word(0)
    )
