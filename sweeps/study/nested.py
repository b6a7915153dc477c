"""Dotted keys, which reach into nested tables. No function here changes the table that it is given."""

from collections.abc import Iterator, Mapping
from typing import Any

from sweeps.errors import InputError
from sweeps.study.fields import is_none, shown


def is_table(value: object) -> bool:
    return isinstance(value, Mapping) and not is_none(value)


def walk(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields every table and value at any depth, with its dotted key."""
    for key, value in table.items():
        yield str(key), value
        if is_table(value):
            yield from ((f"{key}.{inner}", item) for inner, item in walk(value))


def leaves(value: object) -> Iterator[object]:
    """Yields the plain values in any nest of tables and lists."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def with_value(table: Mapping[str, Any], key: str, value: object) -> dict[str, Any]:
    head, dot, rest = key.partition(".")
    if not dot:
        return {**table, key: value}
    if not (head and rest):
        raise InputError("a dot in a key needs a name on each side")
    if not is_table(inner := table.get(head, {})):
        raise InputError(f'cannot reach into "{head}", which is {shown(inner)} and not a table')
    return {**table, head: with_value(inner, rest, value)}


def without(table: Mapping[str, Any], key: str) -> dict[str, Any]:
    head, dot, rest = key.partition(".")
    if dot and is_table(table.get(head)):
        return {**table, head: without(table[head], rest)}
    return {each: value for each, value in table.items() if each != key}
