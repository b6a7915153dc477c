"""Python lacks these operations, or Numba compiles them badly. The definitions here say what they mean, in Python;
`rlcore.native` gives each its machine instructions.

A `Vector` is float32 values in runs of WIDTH, whatever the processor offers, and is summed in a fixed order.
With no fast-math anywhere, that is why results have the same bits whichever instructions they are compiled to.
"""

import struct
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

WIDTH = 16
Vector = NDArray[np.float32]
Number = TypeVar("Number", float, Vector)
Nest = TypeVar("Nest")
Function = TypeVar("Function", bound=Callable[..., object])
Items = TypeVar("Items", bound=tuple[object, ...])


def outlined(function: Function) -> Function:
    """Marks a long function to be compiled once, as opposed to into each caller. It may not create or return an
    array."""
    vars(function)["is_outlined"] = True
    return function


def multiply_add(a: int, b: int, c: int) -> int:
    """Returns a * b + c, wrapped to a signed 64-bit integer."""
    return (int(a) * int(b) + int(c) + 2**63) % 2**64 - 2**63


def bits_of(x: float) -> int:
    return int(struct.unpack("q", struct.pack("d", x))[0])


def from_bits(bits: int) -> float:
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def replaced(items: Items, index: int, item: object) -> Items:
    return (*items[:index], item, *items[index + 1 :])  # type: ignore[return-value]


def with_status(answer: tuple[Any, int] | int) -> tuple[Any, int]:
    """Returns an answer as (action, status). Alone, a negative number is a status and any other is an action."""
    return answer if isinstance(answer, tuple) else (answer, min(answer, 0))


def leaves(nest: object) -> list[Any]:
    """Returns what a nest of tuples holds, in order. This and `refilled` are for Python alone."""
    return [leaf for part in nest for leaf in leaves(part)] if isinstance(nest, tuple) else [nest]


def refilled(nest: Nest, new: Callable[[Any], object]) -> Nest:
    """Returns the nest with `new(leaf)` in the place of each leaf."""
    if isinstance(nest, tuple):
        return tuple.__new__(type(nest), [refilled(part, new) for part in nest])
    return new(nest)  # type: ignore[return-value]


def flattened(nest: object) -> tuple[Any, ...]:
    """Returns the numbers in a nest of tuples and arrays, in order. Compiled, they are integers."""
    return tuple(number for leaf in leaves(nest) for number in (leaf.flat if isinstance(leaf, np.ndarray) else [leaf]))


def shaped_like(example: Nest, numbers: Iterable[float]) -> Nest:
    """This is the reverse of `flattened`."""
    remaining = iter(numbers)

    def fill(leaf: Any) -> object:
        if isinstance(leaf, np.ndarray):
            return np.fromiter(remaining, leaf.dtype, leaf.size).reshape(leaf.shape)
        return type(leaf)(next(remaining))

    return refilled(example, fill)


def copied(nest: Nest) -> Nest:
    """Returns the nest with a copy of each array."""
    return refilled(nest, lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf)


def kept(nest: Nest, home: Nest) -> Nest:
    """Returns the nest with its arrays copied into those of `home`. A struct can hold only arrays that outlive it."""
    places = iter(leaves(home))

    def keep(leaf: object) -> object:
        if isinstance(place := next(places), np.ndarray):
            place[...] = leaf
            return place
        return leaf

    return refilled(nest, keep)


def same(first: Nest, second: Nest) -> bool:
    return all(map(np.array_equal, leaves(first), leaves(second)))


def load(array: NDArray[np.float32], index: tuple[int, ...], like: NDArray[np.float32]) -> Vector:
    """Returns the start of the row array[index], as wide as the rows of `like`. Both are fields of a record."""
    return np.array(array[index][: like.shape[-1]])


def store(array: NDArray[np.float32], index: tuple[int, ...], vector: Vector | float) -> None:
    """A Vector fills the start of the row array[index], and a number all of it."""
    array[index][: len(vector) if isinstance(vector, np.ndarray) else None] = vector


def fma(a: Number, b: Number | float, c: Number | float) -> Number:
    """Returns a * b + c, of floats or Vectors. Compiled, it is rounded only once."""
    return a * b + c


def clamp(x: Vector, limit: float) -> Vector:
    """NaN stays NaN."""
    return np.clip(x, np.float32(-limit), np.float32(limit))


def where_positive(test: Vector, x: Vector) -> Vector:
    """Returns x where the test is above 0, and 0 elsewhere."""
    return np.where(test > 0, x, np.float32(0))


def add_products(sums: Vector, a: Vector, b: Vector) -> Vector:
    """Adds up to WIDTH products to the first of the WIDTH sums."""
    return sums + np.pad(a * b, (0, WIDTH - len(a)))


def sum_rows(rows: NDArray[np.float32], totals: NDArray[np.float32]) -> None:
    """Sums each row of WIDTH values by adding halves."""
    while (half := rows.shape[1] // 2) > 0:
        rows = rows[:, :half] + rows[:, half:]
    totals[:] = rows[:, 0]
