"""Operations that Python lacks or Numba compiles badly. These definitions say what they mean and run in plain Python;
`rlcore.native.intrinsics` gives each its machine instructions.

A `Vector` is always WIDTH float32 values, whatever the processor offers, and `total` adds them in a fixed order.
With no fast-math anywhere, that is why results have the same bits on AVX-512, AVX2 and Arm.
"""

import struct
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

WIDTH = 16
Vector = NDArray[np.float32]
Items = TypeVar("Items", bound=tuple[Any, ...])


def multiply_add(a: int, b: int, c: int) -> int:
    """a * b + c, wrapped to a signed 64-bit integer."""
    return (int(a) * int(b) + int(c) + 2**63) % 2**64 - 2**63


def bits_of(x: float) -> int:
    return int(struct.unpack("q", struct.pack("d", x))[0])


def from_bits(bits: int) -> float:
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def replaced(items: Items, index: int, item: Any) -> Items:
    return (*items[:index], item, *items[index + 1 :])  # type: ignore[return-value]


def flattened(value: Any) -> tuple[Any, ...]:
    """The numbers in a nest of tuples, in order."""
    return tuple(leaf for item in value for leaf in flattened(item)) if isinstance(value, tuple) else (value,)


def shaped_like(example: Any, numbers: Any) -> Any:
    """The reverse of `flattened`."""
    remaining = iter(numbers)

    def fill(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple.__new__(type(part), [fill(item) for item in part])
        return type(part)(next(remaining))

    return fill(example)


def splat(x: float) -> Vector:
    return np.full(WIDTH, x, np.float32)


def load(array: NDArray[np.float32], index: tuple[int, ...]) -> Vector:
    """A copy of the vector array[index], of an array whose last axis has WIDTH values."""
    return np.array(array[index])


def store(array: NDArray[np.float32], index: tuple[int, ...], vector: Vector) -> None:
    array[index] = vector


def fma(a: Vector, b: Vector, c: Vector) -> Vector:
    """a * b + c, rounded once."""
    return (a.astype(np.float64) * b + c).astype(np.float32)


def clamp(x: Vector, limit: float) -> Vector:
    """NaN stays NaN."""
    return np.clip(x, np.float32(-limit), np.float32(limit))


def total(x: Vector) -> float:
    while len(x) > 1:
        x = x[: len(x) // 2] + x[len(x) // 2 :]
    return x[0]  # type: ignore[no-any-return]
