"""The values of an axis, from a list or from { from = ..., to = ... }."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from enum import Enum
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

from sweeps.errors import InputError, about
from sweeps.study.fields import Field, is_none, plain, respelled, shown

MOST_VALUES = 1_000_000
SPACED = Context(prec=12)  # digits kept of a value that `count` puts between round numbers
AXIS_KEYS = ("from", "to", "step", "count", "log", "integer", "values", "when")

Sampler = Literal["grid", "sobol", "lhs", "tpe", "list"]
Log = bool | Literal["complement"]  # whether an axis is even in the logarithm of x, or in that of 1 - x


class _Absent(Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT  # the value of an axis where it does not apply; None is a value like any other


class Interval(NamedTuple):
    """An interval is a continuous axis, or one of whole numbers if its ends are whole."""

    low: float
    high: float
    log: Log


class Choices(NamedTuple):
    values: tuple[Any, ...]
    log: Log = False


@dataclass(frozen=True)
class Column:
    """The values of an axis in a list of points, one for each."""

    values: list[Any]

    @cached_property
    def distinct(self) -> dict[str, Any]:
        return {repr(value): value for value in self.values if value is not ABSENT}

    def checked(self, field: Field) -> tuple[Any, ...]:
        canonical = dict(zip(self.distinct, _canonical(self.distinct.values(), field), strict=True))
        return tuple(canonical.get(repr(value), ABSENT) for value in self.values)


def is_collection(given: object) -> bool:
    return isinstance(given, list | tuple | range | Mapping) or getattr(given, "ndim", 0) > 0


def as_list(given: Any) -> Sequence[Any]:
    if isinstance(given, Column):
        return list(given.distinct.values())
    listed = given.tolist() if hasattr(given, "tolist") else given
    return listed if isinstance(listed, list | tuple | range) else [listed]


def axis_table(given: object) -> dict[str, Any]:
    """Returns any form of an axis as a table."""
    return respelled(given, AXIS_KEYS) if isinstance(given, Mapping) and not is_none(given) else {"values": given}


def extent(given: object, field: Field) -> Choices | Interval:
    table = axis_table(given)
    if "values" not in table:
        return _range(table, field)
    if extra := sorted(table.keys() - {"values", "log"}):
        raise InputError(f"`{extra[0]}` is for a range, and has no effect on `values`")
    values = as_list(table["values"])
    _limit(len(values))
    if field.kind is tuple and not all(isinstance(value, list | tuple) for value in values):
        raise InputError("this parameter is itself a list, so its axis is a list of lists, such as [[0, 2], [1, 1]]")
    values = _canonical(values, field)
    if isinstance(table["values"], Column):  # in which values recur
        values = list({repr(value): value for value in values}.values())
    choices = _choices(values, log := _log(table))
    if log:
        if not {type(value) for value in values} <= {int, float}:
            raise InputError("log: is for numbers")
        _check_scale(min(values), max(values), log)
    return choices


def _limit(count: int | Decimal) -> None:
    if count > MOST_VALUES:
        raise InputError(f"{count:,.0f} values are more than the limit of {MOST_VALUES:,}")


def _are_numbers(values: Iterable[Any]) -> bool:
    return {type(value) for value in values} <= {int, float, type(None)}


def _canonical(given: Iterable[Any], field: Field) -> list[Any]:
    values = [field.check(value) for value in given]
    if not _are_numbers(values):
        return values
    numbers = [value for value in values if value is not None]
    whole = int in map(type, numbers) and all(float(value).is_integer() for value in numbers)  # [64, 1e2] are counts
    return [value if value is None else int(value) if whole else float(value) for value in values]


def _choices(values: list[Any], log: Log) -> Choices:
    if not values:
        raise InputError("there are no values")
    if _are_numbers(values):
        values = [None] * values.count(None) + sorted(value for value in values if value is not None)
    value, times = Counter(map(label, values)).most_common(1)[0]
    if times > 1:
        raise InputError(f"{value} is there {times} times")
    return Choices(tuple(values), log)


def _log(table: Mapping[str, Any]) -> Log:
    log = table.get("log", False)
    if isinstance(log, str) and plain(log) == "complement":
        return "complement"
    try:
        return bool(Field(bool).check(log))
    except InputError:
        raise InputError(f'log: is true, false or "complement", but not {shown(log)}') from None


def _check_scale(low: float, high: float, log: Log) -> None:
    if log == "complement" and high >= 1:
        raise InputError('log = "complement" is even in the logarithm of 1 - x, so it needs ends below 1')
    if log is True and low <= 0:
        raise InputError("log = true needs ends above 0")


def _range(table: dict[str, Any], field: Field) -> Choices | Interval:
    if "from" not in table or "to" not in table or ("step" in table and "count" in table):
        raise InputError("an axis has `values`, or else `from` and `to` and at most one of `step` and `count`")
    if field.kind not in (int, float, Any):
        raise InputError("this parameter is not a number, so list its values")
    given, log = {}, _log(table)
    for key in sorted(table.keys() - {"log"}):
        with about(key):
            given[key] = Field({"integer": bool, "count": int}.get(key, float)).check(table[key])
    _check_scale(min(given["from"], given["to"]), max(given["from"], given["to"]), log)
    if log and "step" in given:
        raise InputError("a range with `log` takes `count`, not `step`")
    whole = _is_whole(table, given, field, log)
    number = field if field.kind is not Any else Field(int if whole else float)
    low, high = sorted((number.check(table["from"]), number.check(table["to"])))
    if "step" in given:
        values = _stepped(Decimal(repr(low)), Decimal(repr(high)), given["step"], given["from"] < given["to"])
    elif "count" in given:
        values = _spaced(Decimal(repr(low)), Decimal(repr(high)), given["count"], log)
        values = [value.to_integral_value() for value in values] if whole else values
        if whole and (distinct := len(set(values))) < len(values):
            raise InputError(f"count is {len(values)}, but the values round to only {distinct} whole numbers")
    elif low == high:
        raise InputError(f"the range is empty: both ends are {shown(low)}")
    else:
        return Interval(low, high, log)
    return _choices(_canonical(map(float, values), number), log)


def _is_whole(table: Mapping[str, Any], given: Mapping[str, Any], field: Field, log: Log) -> bool:
    """Where no type is declared and the study does not say, a range is whole if it needs no rounding to be so."""
    whole = given.get("integer", field.kind is int)
    if field.kind is not Any and whole != (field.kind is int):
        raise InputError(f"integer: this parameter is {'a float; use step = 1' if whole else 'a whole number'}")
    if whole and log == "complement":
        raise InputError('log = "complement" is for fractions, not whole numbers')
    typed_whole = all(isinstance(table[key], Integral) for key in ("from", "to", "step") if key in table)
    if field.kind is not Any or "integer" in given or not typed_whole or log == "complement":
        return bool(whole)
    if "count" not in given:
        return "step" in given
    spaced = _spaced(Decimal(int(table["from"])), Decimal(int(table["to"])), given["count"], log)
    return all(value == value.to_integral_value() for value in spaced)


def _stepped(low: Decimal, high: Decimal, step: float, upward: bool) -> list[Decimal]:
    if step == 0 or (step < 0 and upward):
        raise InputError(f"a step of {step:g} never leads from {low} to {high}")
    size = abs(Decimal(repr(step)))
    steps = (high - low) / size
    _limit(steps)
    if steps != steps.to_integral_value():
        raise InputError(f"steps of {size} do not lead from {low} exactly to {high}; change one, or use `count`")
    return [low + index * size for index in range(int(steps) + 1)]


def _spaced(low: Decimal, high: Decimal, count: int, log: Log) -> list[Decimal]:
    if log == "complement":
        return [1 - value for value in _spaced(1 - low, 1 - high, count, log=True)]
    _limit(count)
    if count < 2:
        raise InputError(f"count must be at least 2, for the two ends, but is {count}")
    fractions = [Decimal(index) / (count - 1) for index in range(1, count - 1)]
    between = [low * (high / low) ** each if log else low + (high - low) * each for each in fractions]
    return [low, *map(SPACED.plus, between), high]


def label(value: object) -> str:
    return str(value) if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
