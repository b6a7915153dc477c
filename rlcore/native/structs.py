"""Numba sees `layout.Structs` as a pointer whose attributes are loads and stores at fixed offsets."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, Signature
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from rlcore.native.layout import ArrayLayout, Layout, StructLayout, TupleLayout, size_of

WORD = ir.IntType(64)
SCALARS: dict[Layout, types.Type] = {bool: types.boolean, int: types.int64, float: types.float64}


def type_of(layout: Layout) -> types.Type:
    if isinstance(layout, TupleLayout):
        return types.BaseTuple.from_types([type_of(item) for item in layout.items], layout.cls)
    if isinstance(layout, ArrayLayout):
        return types.Array(from_dtype(layout.dtype), 1 + len(layout.trailing), "C", layout.readonly)
    return SCALARS.get(layout) or cpu_target.typing_context.resolve_value_type(layout)


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, layout: StructLayout) -> None:
        self.layout = layout
        sizes = itertools.accumulate(map(size_of, layout.fields.items), initial=0)
        self.fields = dict(zip(layout.fields.by_name, zip(layout.fields.items, sizes, strict=False), strict=True))
        super().__init__(f"{layout.fields.cls.__name__}{hash(layout) % 2**32:x}")

    @property
    def key(self) -> StructLayout:
        return self.layout

    def words(self, builder: ir.IRBuilder, struct: ir.Value, field: str) -> Iterator[ir.Value]:
        """Yields pointers to the field's words, and to those after them."""
        for offset in itertools.count(self.fields[field][1]):
            yield builder.gep(struct, [WORD(offset * self.layout.word_stride)], inbounds=True)


@register_model(StructType)
class StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: object, struct: StructType) -> None:
        super().__init__(manager, struct, WORD.as_pointer())


@infer_getattr
class Fields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, field: str) -> types.Type | None:
        return type_of(struct.fields[field][0]) if field in struct.fields else None


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_neighbour(context: object) -> Callable[[types.Type, types.Type], StructType | None]:
    return lambda struct, index: struct if isinstance(struct, StructType) and isinstance(index, types.Integer) else None


@lower_builtin(operator.getitem, StructType, types.Integer)  # type: ignore[untyped-decorator]
def _neighbour(context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]) -> ir.Value:
    index = context.cast(builder, args[1], sig.args[1], types.int64)
    return builder.gep(args[0], [builder.mul(index, WORD(sig.args[0].layout.struct_stride))], inbounds=True)


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _read(context: BaseContext, builder: ir.IRBuilder, kind: StructType, struct: ir.Value, field: str) -> ir.Value:
    words = kind.words(builder, struct, field)

    def read(layout: Layout) -> ir.Value:
        result = type_of(layout)
        if isinstance(layout, TupleLayout):
            return context.make_tuple(builder, result, [read(item) for item in layout.items])
        if isinstance(layout, ArrayLayout):
            array = context.make_array(result)(context, builder)
            data = builder.load(builder.bitcast(next(words), array.data.type.as_pointer()))
            shape = [builder.load(next(words)), *map(WORD, layout.trailing)]
            strides = list(itertools.accumulate(reversed(layout.trailing), operator.mul, initial=layout.dtype.itemsize))
            context.populate_array(
                array,
                data=data,
                shape=shape,
                strides=[*map(WORD, reversed(strides))],
                itemsize=layout.dtype.itemsize,
                meminfo=None,
            )
            return array._getvalue()
        if layout is bool:
            return cgutils.is_not_null(builder, builder.load(next(words)))
        if layout in SCALARS:
            return builder.load(builder.bitcast(next(words), context.get_value_type(result).as_pointer()))
        if isinstance(layout, str):
            return context.get_constant_generic(builder, result, layout)
        return context.get_dummy_value()

    return read(kind.fields[field][0])


@lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _write(context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value], field: str) -> None:
    words = sig.args[0].words(builder, args[0], field)

    def write(layout: Layout, given: types.Type, value: ir.Value) -> None:
        if isinstance(layout, TupleLayout):
            for item in zip(layout.items, given, cgutils.unpack_tuple(builder, value, len(given)), strict=True):
                write(*item)
        elif isinstance(layout, ArrayLayout):
            array = context.make_array(given)(context, builder, value)
            builder.store(builder.ptrtoint(array.data, WORD), next(words))
            builder.store(builder.extract_value(array.shape, 0), next(words))
        elif layout in SCALARS:
            value = context.cast(builder, value, given, SCALARS[layout])
            value = builder.zext(value, WORD) if layout is bool else value
            builder.store(value, builder.bitcast(next(words), value.type.as_pointer()))

    write(sig.args[0].fields[field][0], sig.args[1], args[1])
