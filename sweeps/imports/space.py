"""The space that a table's cells were taken from, as far as their values show it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.design import Axis
from sweeps.errors import about
from sweeps.imports.values import EMPTY, Levels
from sweeps.study.fields import Field, recognise
from sweeps.study.ranges import Log, extent

EXPORT_PREFIX = re.compile(r"\w*(config|params?|hp)[./](?=.)|params_(?=.)")
LEAST_FILL = 0.25  # of all combinations of the axes' values, for the cells to be a grid with gaps
MOST_IRREGULAR = 32  # values on an axis of a grid, unless they are evenly spaced
MOST_LISTED = 12  # values on an axis of scattered cells, for it not to be a range
LEAST_RATIO = 4  # between an axis's ends, for a logarithm to make a difference
CLEARLY = 0.6  # of the unevenness on the plain scale, for another scale to be preferred


class Space(NamedTuple):
    axes: tuple[Axis, ...]
    is_grid: bool


def infer(columns: Mapping[str, Levels], ranges: Mapping[str, Axis], logs: Mapping[str, Any]) -> Space:
    """`columns` have an entry for each cell. The source may declare `ranges`, and the user `logs`."""
    numeric = {name: each.values for name, each in columns.items() if each.are_numbers}
    scales = {name: _scale(values, ranges.get(name)) for name, values in numeric.items()}
    for typed, log in logs.items():
        with about(f"--set space.{typed}.log"):
            values = columns[name := recognise("axis", typed, columns)].values
            scales[name] = extent({"values": values[:: max(len(values) - 1, 1)], "log": log}, Field()).log
    is_grid = all(_fits_a_grid(values, scales[name]) for name, values in numeric.items()) and _fills_a_grid(columns)
    axes, prefix = [], _shared_prefix(list(columns))
    for name, (values, codes) in columns.items():
        axis = Axis(name, log=scales.get(name, False), prefix=prefix)
        if is_grid or name not in numeric or len(values) <= np.clip(np.sum(codes != EMPTY) // 2, 3, MOST_LISTED):
            axes.append(replace(axis, values=tuple(values.tolist())))
        else:
            axes.append(_as_range(axis, values, ranges.get(name)))
    return Space(tuple(axes), is_grid)


def _shared_prefix(names: list[str]) -> str:
    """Exports put a word such as "config." before all parameters, and a report reads better without it."""
    heads = [found[0] for name in names if (found := EXPORT_PREFIX.match(name))]
    if len(set(heads)) != 1 or len({name.removeprefix(heads[0]) for name in names}) < len(names):
        return ""
    return heads[0]


def _fills_a_grid(columns: Mapping[str, Levels]) -> bool:
    """In a whole grid, an axis multiplies only the cells to which it applies."""
    if not columns:
        return True
    codes = pd.DataFrame({name: each.codes for name, each in columns.items()})
    blocks = codes.groupby([each.codes == EMPTY for each in columns.values()]).nunique()
    return bool(len(codes) / sum(map(prod, blocks.to_numpy().tolist())) >= LEAST_FILL)


def _fits_a_grid(values: Floats, log: Log) -> bool:
    return len(values) <= MOST_IRREGULAR or _unevenness(values, log) < 0.1 / len(values)


def _as_range(axis: Axis, values: Floats, declared: Axis | None) -> Axis:
    low, high = float(values[0]), float(values[-1])
    if declared and declared.log == axis.log and declared.low is not None and declared.high is not None:
        low, high = min(low, declared.low), max(high, declared.high)
    elif axis.log is True and high > 100 * low:
        low, high = _rounded(low, low, ROUND_FLOOR), _rounded(high, high, ROUND_CEILING)
    elif not axis.log:
        low, high = _rounded(low, (high - low) / 10, ROUND_FLOOR), _rounded(high, (high - low) / 10, ROUND_CEILING)
    kind = int if values.dtype.kind == "i" else float
    return replace(axis, low=kind(low), high=kind(high))


def _rounded(end: float, precision: float, outward: str) -> float:
    """A sample falls just short of its range's ends, which were most likely round numbers."""
    unit = Decimal(1).scaleb(Decimal(repr(precision)).adjusted())
    return float(Decimal(repr(end)).quantize(unit, outward)) + 0.0


def _scale(values: Floats, declared: Axis | None) -> Log:
    """Returns the scale on which the values are clearly the most evenly spread."""
    if declared or len(values) < 3:
        return bool(declared and declared.log and values[0] > 0)
    unevenness: dict[Log, float] = {False: CLEARLY * _unevenness(values, False)}
    if 0 < LEAST_RATIO * values[0] <= values[-1]:
        unevenness[True] = _unevenness(values, True)
    if values[0] >= 0 and 0 < LEAST_RATIO * (1 - values[-1]) <= 1 - values[0]:
        unevenness["complement"] = _unevenness(values, "complement")
    return min(unevenness, key=unevenness.__getitem__)


def _unevenness(values: Floats, log: Log) -> float:
    """Returns how far the sorted values lie from evenly spaced ones, on average and as a share of the axis."""
    places = -np.log1p(-values) if log == "complement" else np.log(values) if log else values
    return float(np.mean(np.abs((places - places[0]) / np.ptp(places) - np.linspace(0, 1, len(values)))))
