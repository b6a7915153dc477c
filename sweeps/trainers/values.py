"""Reads the values that training code gives, in whichever library's types they come."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from analysis.arrays import Floats
from analysis.text import printable

MOST_DEPTH = 20  # a dict may hold itself


def flattened(values: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """Gives nested values dotted names, and leaves out those that are None."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = prefix + printable(str(key))
        if isinstance(value, Mapping) and depth < MOST_DEPTH:
            flat |= flattened(value, f"{name}.", depth + 1)
        elif value is not None:
            flat[name] = value
    return flat


def numbers(value: object) -> Floats | None:
    """Returns a number, or any array or nested list of them, as an array. A None in a list becomes NaN."""
    with suppress(Exception):  # whatever a foreign type raises, it is not numbers
        if hasattr(value, "detach"):  # PyTorch's, which may be on a GPU or have a gradient
            return np.asarray(value.detach().cpu().double().numpy())
        if isinstance(value, list | tuple) and not all(isinstance(each, Real) for each in value):
            items = [np.nan if each is None else numbers(each) for each in value]
            return None if any(each is None for each in items) else np.array(items, np.float64)
        if isinstance(value, Real) or (array := np.asarray(value)).dtype.kind in "biuf":
            return np.asarray(value, np.float64)
        return array.astype(np.float64) if "float" in array.dtype.name else None  # as JAX's bfloat16
    return None


def number(value: object) -> float | None:
    if value is None or isinstance(value, float):
        return value
    array = numbers(value)
    return float(array.item()) if array is not None and array.size == 1 else None


def count(value: object) -> int | None:
    found = number(value)
    return int(found) if found is not None and found.is_integer() and 0 <= found < 2**63 else None
