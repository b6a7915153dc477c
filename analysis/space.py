"""The cells' coordinates as numbers, whatever kind each axis is."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats, Ints, floats
from analysis.design import Axis, Design, Value
from analysis.text import number


@dataclass(frozen=True)
class Scale:
    """One axis, with each cell's position on it: its value, its category's index, or NaN where it does not apply."""

    axis: Axis
    position: Floats

    @property
    def name(self) -> str:
        return self.axis.name

    @property
    def title(self) -> str:
        return self.axis.title

    @property
    def continuous(self) -> bool:
        return self.axis.values is None

    @cached_property
    def levels(self) -> Floats:
        """The positions of a discrete axis in order, or the two ends of a continuous one."""
        if self.axis.values is None:
            return np.array([self.axis.low, self.axis.high], dtype=float)
        if self.axis.categorical:
            return np.arange(len(self.axis.values), dtype=float)
        return np.unique(np.array(self.axis.values, dtype=float))

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1 and not np.isnan(self.position).all()

    def category(self, position: float) -> Value:
        return (self.axis.values or ())[int(position)]

    def label(self, position: float) -> str:
        if not self.axis.categorical:
            return number(position, self._digits)
        text = category_text(self.category(position))
        return text if text and text == text.strip() else f'"{text}"'  # which would otherwise not be seen

    @cached_property
    def _digits(self) -> int:
        """Enough significant digits to tell a grid's values, or the thousandths of a range, apart."""
        marks = np.linspace(self.levels[0], self.levels[1], 1001)[[0, 1, -2, -1]] if self.continuous else self.levels
        apart = (digits for digits in range(4, 17) if len({number(mark, digits) for mark in marks}) == len(marks))
        return next(apart, 17)

    def equals(self, position: float) -> str:
        return f"{self.title} = {self.label(position)}"

    def unit(self, position: Floats) -> Floats:
        """Positions mapped to [0, 1], so that the search was even in them."""
        return np.interp(self._warped(position), self._warped(self.levels), np.linspace(0, 1, len(self.levels)))

    def evenly(self, count: int) -> Floats:
        """Returns positions that divide a continuous axis evenly, with its two ends."""
        if self.axis.log == "complement":
            return 1 - np.geomspace(1 - self.levels[0], 1 - self.levels[1], count)
        return np.asarray((np.geomspace if self.axis.log else np.linspace)(self.levels[0], self.levels[1], count))

    def extent_at(self, position: float) -> float:
        """Returns how long a continuous axis would be, were it everywhere as dense as here."""
        density = 1 - position if self.axis.log == "complement" else position if self.axis.log else 1.0
        return density * float(np.ptp(self._warped(self.levels)))

    def rounded(self, bound: float, outward: int) -> float:
        """Returns a continuous bound, moved outward to a round number, by less than 1% of the axis."""
        if not self.continuous:
            return bound
        low, high = self.levels
        places = -math.floor(math.log10(self.extent_at(bound) / 100))
        return float(
            np.clip(round(outward * math.ceil(outward * bound * 10.0**places) / 10.0**places, places), low, high)
        )

    def _warped(self, position: Floats) -> Floats:
        if not (self.continuous and self.axis.log):
            return position
        return -np.log1p(-position) if self.axis.log == "complement" else np.log(position)

    def bins(self, most: int) -> tuple[Ints, list[str]]:
        """Each cell's bin (-1 where the axis does not apply) and the bins' labels. Categories are never merged."""
        if self.continuous:
            edges = self.evenly(most + 1)
            starts = edges[:-1]
            labels = [f"{number(low)} to {number(high)}" for low, high in zip(starts, edges[1:], strict=True)]
        else:
            count = len(self.levels) if self.axis.categorical else min(most, len(self.levels))
            parts = np.array_split(self.levels, count)
            starts = np.array([part[0] for part in parts])
            labels = [" to ".join(self.label(end) for end in np.unique(part[[0, -1]])) for part in parts]
        index = np.searchsorted(starts[1:], self.position, side="right")
        return np.where(np.isnan(self.position), -1, index), labels


def scales(design: Design, cells: pd.DataFrame) -> list[Scale]:
    return [Scale(axis, _positions(axis, cells[axis.name])) for axis in design.axes]


def category_text(value: object) -> str:
    """A category as a study file spells it."""
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def _positions(axis: Axis, column: "pd.Series[Any]") -> Floats:
    if not axis.categorical:
        return floats(column)
    # A column of mixed kinds reaches Parquet as text, so a category is also known by its spelling.
    values = list(enumerate(axis.values or ()))
    index = {spell(value): place for spell in (str, category_text) for place, value in values}
    return np.array([np.nan if pd.isna(value) else index[category_text(value)] for value in column.tolist()], float)
