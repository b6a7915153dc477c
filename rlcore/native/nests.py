"""Emits the LLVM instructions for those functions of `rlcore.primitives` that take a nest of tuples apart."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import lower_cast
from numpy.typing import NDArray

from rlcore import primitives
from rlcore.native.intrinsics import defines

INTEGERS = types.int64[::1]


def _kinds(nest: types.Type) -> list[types.Type]:
    return [leaf for part in nest for leaf in _kinds(part)] if isinstance(nest, types.BaseTuple) else [nest]


def _leaves(builder: ir.IRBuilder, kind: types.Type, nest: ir.Value) -> Iterator[tuple[types.Type, ir.Value]]:
    if isinstance(kind, types.BaseTuple):
        for part in zip(kind, cgutils.unpack_tuple(builder, nest, len(kind)), strict=True):
            yield from _leaves(builder, *part)
    else:
        yield kind, nest


def _nest(context: BaseContext, builder: ir.IRBuilder, kind: types.Type, leaves: Iterator[ir.Value]) -> ir.Value:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_nest(context, builder, part, leaves) for part in kind])
    return next(leaves)


def fresh(kind: types.Type) -> types.Type:
    """Returns the type of a copy, whose arrays are contiguous and may be written."""
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([fresh(part) for part in kind], getattr(kind, "instance_class", None))
    return types.Array(kind.dtype, kind.ndim, "C") if isinstance(kind, types.Array) else kind


def _apply(
    context: BaseContext,
    builder: ir.IRBuilder,
    function: Callable[..., object],
    result: types.Type,
    *arguments: tuple[types.Type, ir.Value],
) -> ir.Value:
    kinds, values = zip(*arguments, strict=True)
    return context.compile_internal(builder, function, result(*kinds), values)


@lower_cast(types.BaseNamedTuple, types.BaseAnonymousTuple)  # type: ignore[untyped-decorator]
def _without_names(
    context: BaseContext, builder: ir.IRBuilder, named: types.Type, plain: types.Type, value: ir.Value
) -> ir.Value:
    """Numba lets a NamedTuple index an array, but then lacks this step."""
    parts = zip(cgutils.unpack_tuple(builder, value, len(named)), named, plain, strict=True)
    return context.make_tuple(builder, plain, [context.cast(builder, *part) for part in parts])


def _flat_type(nest: types.Type) -> Signature:
    has_arrays = any(isinstance(kind, types.Array) for kind in _kinds(nest))
    result = INTEGERS if has_arrays else types.UniTuple(types.int64, len(_kinds(nest)))
    return result(nest)


def _new_integers(size: int) -> NDArray[np.int64]:
    return np.empty(size, np.int64)


def _put_array(numbers: NDArray[np.int64], start: int, array: NDArray[Any]) -> int:
    for index, number in enumerate(array.flat):
        numbers[start + index] = number
    return start + array.size


def _put_number(numbers: NDArray[np.int64], start: int, number: int) -> int:
    numbers[start] = number
    return start + 1


def _size(context: BaseContext, builder: ir.IRBuilder, kind: types.Type, leaf: ir.Value) -> ir.Value:
    is_array = isinstance(kind, types.Array)
    return context.make_array(kind)(context, builder, leaf).nitems if is_array else cgutils.intp_t(1)


@defines(primitives.flattened, _flat_type, types.Any)
def _flattened(context: BaseContext, builder: ir.IRBuilder, sig: Signature, nest: ir.Value) -> ir.Value:
    leaves = list(_leaves(builder, sig.args[0], nest))
    if sig.return_type != INTEGERS:
        words = [context.cast(builder, leaf, kind, types.int64) for kind, leaf in leaves]
        return context.make_tuple(builder, sig.return_type, words)
    size = start = cgutils.intp_t(0)
    for leaf in leaves:
        size = builder.add(size, _size(context, builder, *leaf))
    numbers = _apply(context, builder, _new_integers, INTEGERS, (types.intp, size))
    for leaf in leaves:
        put = _put_array if isinstance(leaf[0], types.Array) else _put_number
        start = _apply(context, builder, put, types.intp, (INTEGERS, numbers), (types.intp, start), leaf)
    return numbers


def _cut(like: NDArray[Any], numbers: NDArray[Any], start: int) -> NDArray[Any]:
    array = np.empty(like.shape, like.dtype)
    for index in range(array.size):
        array.flat[index] = numbers[start + index]
    return array


@defines(primitives.shaped_like, lambda like, numbers: fresh(like)(like, numbers), types.Any, types.Array)
def _shaped_like(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, example: ir.Value, numbers: ir.Value
) -> ir.Value:
    def leaves(start: ir.Value) -> Iterator[ir.Value]:
        source = sig.args[1]
        array = context.make_array(source)(context, builder, numbers)
        for kind, leaf in _leaves(builder, sig.args[0], example):
            if isinstance(kind, types.Array):
                yield _apply(context, builder, _cut, fresh(kind), (kind, leaf), (source, numbers), (types.intp, start))
            else:
                number = builder.load(cgutils.get_item_pointer(context, builder, source, array, [start]))
                yield context.cast(builder, number, source.dtype, kind)
            start = builder.add(start, _size(context, builder, kind, leaf))

    return _nest(context, builder, sig.return_type, leaves(cgutils.intp_t(0)))


def _copy(array: NDArray[Any]) -> NDArray[Any]:
    return array.copy()


@defines(primitives.copied, lambda nest: fresh(nest)(nest), types.Any)
def _copied(context: BaseContext, builder: ir.IRBuilder, sig: Signature, nest: ir.Value) -> ir.Value:
    leaves = (
        _apply(context, builder, _copy, fresh(kind), (kind, leaf)) if isinstance(kind, types.Array) else leaf
        for kind, leaf in _leaves(builder, sig.args[0], nest)
    )
    return _nest(context, builder, sig.return_type, leaves)


def _overwrite(array: NDArray[Any], home: NDArray[Any]) -> NDArray[Any]:
    if array.shape != home.shape:
        raise ValueError("an array in the state must always have the shape that `reset` first gave it")
    for index in range(home.size):
        home.flat[index] = array.flat[index]
    return home


@defines(primitives.kept, lambda nest, home: home(nest, home), types.Any, types.Any)
def _kept(context: BaseContext, builder: ir.IRBuilder, sig: Signature, nest: ir.Value, home: ir.Value) -> ir.Value:
    pairs = zip(_leaves(builder, sig.args[0], nest), _leaves(builder, sig.args[1], home), strict=True)
    leaves = (
        _apply(context, builder, _overwrite, place[0], (kind, leaf), place)
        if isinstance(kind, types.Array)
        else context.cast(builder, leaf, kind, place[0])
        for (kind, leaf), place in pairs
    )
    return _nest(context, builder, sig.return_type, leaves)


def _arrays_equal(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return np.array_equal(a, b)


@defines(primitives.same, lambda a, b: types.boolean(a, b), types.Any, types.Any)
def _same(context: BaseContext, builder: ir.IRBuilder, sig: Signature, first: ir.Value, second: ir.Value) -> ir.Value:
    result = cgutils.true_bit
    for a, b in zip(_leaves(builder, sig.args[0], first), _leaves(builder, sig.args[1], second), strict=True):
        if isinstance(a[0], types.Array):
            equal = _apply(context, builder, _arrays_equal, types.boolean, a, b)
        else:
            equal = context.generic_compare(builder, operator.eq, (a[0], b[0]), (a[1], b[1]))
        result = builder.and_(result, equal)
    return result
