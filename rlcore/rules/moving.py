"""The mean of the latest values of a series."""

import math
from typing import Annotated, Any, NamedTuple

from annotated_types import Interval

from rlcore.contracts import Buffer

Window = Annotated[int, Interval(ge=1, le=10**6)]


class Moving(NamedTuple):
    values: Any  # a ring
    tally: Any  # their sum; how many were ever added; the highest sum of a full window


def moving(window: int) -> Moving:
    return Moving(Buffer((window,)), Buffer((3,)))


def add(series: Moving, value: float) -> float:
    """Returns the sum of the window."""
    added, window = int(series.tally[1]), len(series.values)
    place = added % window
    total = series.tally[0] + (value - series.values[place])
    series.values[place] = value
    if place == window - 1:  # start afresh, so that the rounding error of one huge value leaves with it
        total = 0.0
        for index in range(window):
            total += series.values[index]
    series.tally[0], series.tally[1] = total, added + 1
    series.tally[2] = max(series.tally[2], total) if added >= window else total
    return float(total)


def level(series: Moving) -> float:
    """NaN until the window is full."""
    return series.tally[0] / len(series.values) if series.tally[1] >= len(series.values) else math.nan


def peak(series: Moving) -> float:
    return math.nan if math.isnan(level(series)) else float(series.tally[2] / len(series.values))
