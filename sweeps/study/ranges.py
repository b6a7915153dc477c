"""The values of an axis, from a list or from { from = ..., to = ... }."""

import json
from collections import Counter
from decimal import Context, Decimal
from typing import Any, NamedTuple

from sweeps.errors import InputError, about
from sweeps.study.fields import Field, respelled, shown

MOST_VALUES = 1_000_000
SPACED = Context(prec=12)  # digits kept of a value that `count` puts between round numbers


class Interval(NamedTuple):
    """A continuous axis; of whole numbers, if its ends are."""

    low: float
    high: float
    log: bool


class Choices(NamedTuple):
    values: tuple[Any, ...]
    log: bool = False


def extent(given: Any, field: Field) -> Choices | Interval:
    if isinstance(given, dict):
        return _range(respelled(given, ("from", "to", "step", "count", "log")), field)
    listed = given.tolist() if hasattr(given, "tolist") else given
    values = listed if isinstance(listed, list | tuple | range) else [listed]
    _limit(len(values))
    if field.kind is tuple and not all(isinstance(value, list | tuple) for value in values):
        raise InputError("this parameter is itself a list, so its axis is a list of lists, such as [[0, 2], [1, 1]]")
    return Choices(_checked(values, field))


def _limit(count: int | Decimal) -> None:
    if count > MOST_VALUES:
        raise InputError(f"{count:,.0f} values are more than the limit of {MOST_VALUES:,}")


def _checked(given: Any, field: Field) -> tuple[Any, ...]:
    values = [field.check(value) for value in given]
    if not values:
        raise InputError("there are no values")
    kinds = {type(value) for value in values}
    if kinds <= {int, float}:
        whole = int in kinds and all(float(value).is_integer() for value in values)  # [64, 1e2] are counts
        values = sorted(map(int if whole else float, values))
    value, times = Counter(map(label, values)).most_common(1)[0]
    if times > 1:
        raise InputError(f"{value} is there {times} times")
    return tuple(values)


def _range(table: dict[str, Any], field: Field) -> Choices | Interval:
    if "from" not in table or "to" not in table or ("step" in table and "count" in table):
        raise InputError("a range has `from` and `to`, and at most one of `step` and `count`")
    if field.kind not in (int, float, Any):
        raise InputError("this parameter is not a number, so list its values")
    given = {}
    for key, value in table.items():
        with about(key):
            given[key] = Field({"log": bool, "count": int}.get(key, float)).check(value)
    whole = field.kind is int or (
        field.kind is Any and all(type(table.get(key)) is int for key in ("from", "to", "step"))
    )
    number = field if field.kind is not Any else Field(int if whole else float)
    low, high = sorted((number.check(table["from"]), number.check(table["to"])))
    log = given.get("log", False)
    if log and (low <= 0 or "step" in given):
        raise InputError("a range with log = true needs ends above 0, and takes `count`, not `step`")
    if "step" in given:
        values = _stepped(Decimal(repr(low)), Decimal(repr(high)), given["step"], given["from"] < given["to"])
    elif "count" in given:
        values = _spaced(Decimal(repr(low)), Decimal(repr(high)), given["count"], log)
        values = [value.to_integral_value() for value in values] if whole else values
    elif low == high:
        raise InputError(f"the range is empty: both ends are {shown(low)}")
    else:
        return Interval(low, high, log)
    return Choices(_checked(map(float, values), number), log)


def _stepped(low: Decimal, high: Decimal, step: float, upward: bool) -> list[Decimal]:
    if step == 0 or (step < 0 and upward):
        raise InputError(f"a step of {step:g} never leads from {low} to {high}")
    size = abs(Decimal(repr(step)))
    steps = (high - low) / size
    _limit(steps)
    if steps != steps.to_integral_value():
        raise InputError(f"steps of {size} do not lead from {low} exactly to {high}; change one, or use `count`")
    return [low + index * size for index in range(int(steps) + 1)]


def _spaced(low: Decimal, high: Decimal, count: int, log: bool) -> list[Decimal]:
    _limit(count)
    if count < 2:
        raise InputError(f"count must be at least 2, for the two ends, but is {count}")
    shares = [Decimal(index) / (count - 1) for index in range(1, count - 1)]
    between = [low * (high / low) ** share if log else low + (high - low) * share for share in shares]
    return [low, *map(SPACED.plus, between), high]


def label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
