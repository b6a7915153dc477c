"""The points of `sampler = "list"`. Each column becomes an axis that has a value, or none, for every row."""

import csv
import re
from collections.abc import Mapping, Sequence
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

from sweeps.errors import InputError, about
from sweeps.study.document import parse_value, read_text
from sweeps.study.fields import as_table, plain, shown, spelled
from sweeps.study.ranges import ABSENT, MOST_VALUES, Column, axis_table
from sweeps.study.space import SWEPT_ROLES, chosen_role

MOST_BYTES = 256 * 2**20
MISSING_MARKS = re.compile(r"#.*[!?]|#?n/?a|<na>|[-?–—]", re.IGNORECASE)  # noqa: RUF001
DECORATED_NUMBER = re.compile(r"[^\w./]*\d[\d\s.,'’]*[^\w./]*")  # noqa: RUF001


def take_columns(search: dict[str, Any], folder: Path) -> dict[str, Column]:
    """Removes the listed points from the [search] table, which gives them as a file or as tables."""
    given = {spelled(key, ("sampler", "points", "rows")): key for key in search}
    points = search.get(given.get("points", ""))
    if plain(str(search.get(given.get("sampler", "")))) != "list":
        if isinstance(points, Path) or (isinstance(points, str) and points.lower().endswith(".csv")):
            raise InputError('search.points: a file of points needs sampler = "list"')
        return {}
    with about("search.points"):
        sources = [search.pop(given[key]) for key in ("points", "rows") if key in given]
        if not sources or not isinstance(sources[0], str | Path | list | tuple):
            raise InputError('sampler = "list" needs points = "FILE.csv", with a column for each axis')
        if isinstance(sources[0], list | tuple):
            return _from_tables(sources[0])
        with about(path := folder / Path(str(sources[0]).replace("\\", "/")).expanduser()):
            return _from_file(path)


def add_columns(space: dict[str, Any], columns: Mapping[str, Column]) -> list[str]:
    """A column takes the place of its axis in [space], but keeps its scale and condition. Returns those axes."""
    replaced = []
    for name, column in columns.items():
        if (typed := next((each for each in space if _is_same(each, name)), None)) is None:
            space[name] = {"values": column}
            continue
        with about(f"space.{typed}"):
            old = axis_table(space[typed])
            if isinstance(old.get("values"), Column):
                raise InputError("search.points has two columns for it")
        space[typed] = {key: old[key] for key in ("log", "when") if key in old} | {"values": column}
        replaced.append(typed)
    return replaced


def _is_same(one: str, other: str) -> bool:
    if role := chosen_role(one, SWEPT_ROLES):
        return role == chosen_role(other, SWEPT_ROLES)
    short, long = sorted((one, other), key=len)
    return bool(spelled(long, [short, *(f"{role}.{short}" for role in SWEPT_ROLES)]))


def _from_tables(rows: Sequence[Any]) -> dict[str, Column]:
    _check_count(len(rows))
    tables = list(map(as_table, rows))
    names = dict.fromkeys(name for table in tables for name in table)
    if not names:
        raise InputError("the points have no values")
    return {name: Column([table.get(name, ABSENT) for table in tables]) for name in names}


def _from_file(path: Path) -> dict[str, Column]:
    (_, header), *rows = _lines(path) or [(0, [])]
    names = [name.strip() for name in header]
    if odd := [name for name in names if not re.fullmatch(r"(?!\d*\.?\d+$|\d+e)[\w.:/-]*", name)]:
        raise InputError(f"the first line names the axes, with commas between them, but has {shown(odd[0])}")
    _check_count(len(rows))
    for line, row in rows:
        if len(row) != len(names):
            raise InputError(f"line {line} has {len(row)} values, but the first line names {len(names)} axes")
    columns, value = {}, cache(_value)
    for place, name in enumerate(names):
        values = []
        for line, row in rows:
            try:
                values.append(value(row[place].strip()))
            except InputError as error:
                raise InputError(f"line {line}: {name} = {row[place]}: {error}") from None
        if all(each is ABSENT for each in values):
            continue
        if {int, float} & set(map(type, values)):  # a word such as "auto" may stand among numbers
            for (line, _), each in zip(rows, values, strict=True):
                if isinstance(each, str) and not re.fullmatch(r"[a-zA-Z][\w.-]*", each):
                    raise InputError(f"line {line}: {name} = {each}: is not a number, as others in its column are")
        if not name:
            raise InputError(f"column {place + 1} has no name; if it is an index, leave it out")
        if name in columns:
            raise InputError(f'there are two columns "{name}"')
        columns[name] = Column(values)
    return columns


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """Returns the rows that are not empty, each with the number of its line."""
    reader, lines = csv.reader(StringIO(read_text(path, MOST_BYTES)), skipinitialspace=True), []
    try:
        for row in reader:
            if "".join(row).strip():
                lines.append((reader.line_num, row))
                _check_count(max(len(lines) - 1, 1))
        return lines
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}") from None


def _check_count(points: int) -> None:
    if not points:
        raise InputError("there are no points")
    if points > MOST_VALUES:
        raise InputError(f"there are more points than the limit of {MOST_VALUES:,}")


def _value(text: str) -> Any:
    if not text:
        return ABSENT
    if MISSING_MARKS.fullmatch(text):
        raise InputError("leave a value empty where the axis does not apply, or write None")
    if isinstance(value := parse_value(text), str) and value == text and DECORATED_NUMBER.fullmatch(text):
        raise InputError("write a number with digits and a point alone, such as 0.05 or 10000")
    return value
