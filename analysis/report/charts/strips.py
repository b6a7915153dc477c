"""An axis of the study as a row of tiles, each one unit wide."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from analysis.arrays import Floats, Ints
from analysis.report.charts.spec import Spec, round_numbers, ruled
from analysis.space import Scale
from analysis.text import brief, number

MOST_TICKS = 11


@dataclass(frozen=True)
class Strip:
    """Cells to which the axis does not apply get a last tile of their own."""

    scale: Scale
    tile: Ints
    labels: list[str]
    bins: int

    @classmethod
    def of(cls, scale: Scale, continuous_bins: int, most_levels: int = 100) -> "Strip":
        tile, labels = scale.bins(continuous_bins if scale.continuous else most_levels)
        return cls(scale, np.where(tile < 0, len(labels), tile), labels + ["n/a"] * bool((tile < 0).any()), len(labels))

    @property
    def title(self) -> str:
        notes = {False: "", True: " (log scale)", "complement": " (1 - x on a log scale)"}
        return brief(self.scale.title, 36) + notes[self.scale.axis.log]

    @property
    def centres(self) -> Floats:
        return np.arange(0.5, len(self.labels), dtype=np.float64)

    @property
    def places(self) -> Floats:
        """Where each cell lies along the strip."""
        if not self.scale.continuous:
            return self.centres[self.tile]
        return np.nan_to_num(self.scale.unit(self.scale.position) * self.bins, nan=self.bins + 0.5)

    def ticks(self) -> tuple[Floats, list[str]]:
        if not self.scale.continuous:
            every = ceil(len(self.labels) / MOST_TICKS)
            return self.centres[::every], [brief(label) for label in self.labels[::every]]
        low, high = self.scale.levels
        if self.scale.axis.log == "complement":
            values = 1 - round_numbers(1 - high, 1 - low, log=True)[::-1]
        else:
            values = round_numbers(low, high, bool(self.scale.axis.log))
        places = np.append(self.scale.unit(values) * self.bins, self.centres[self.bins :])
        return places, [*(number(each, 6) for each in values), *self.labels[self.bins :]]

    def channel(self, name: str, width: float = 0) -> Spec:
        """`width` is the panel's, for a strip that runs across it."""
        return ruled(name, self.title, (0, len(self.labels)), *self.ticks(), room=int(width / 6))
