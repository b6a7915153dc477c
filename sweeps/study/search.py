"""The [search] table: how a study chooses its cells and spends its seeds."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Interval as Within

from sweeps.errors import InputError
from sweeps.study.ranges import Choices, Interval
from sweeps.study.space import Axis


class Search(NamedTuple):
    sampler: Literal["grid", "sobol", "lhs"] = "grid"
    points: Annotated[int, Within(ge=0)] = 0
    seed: Annotated[int, Within(ge=0, lt=2**32)] = 0  # of the sampler itself

    def check(self, axes: Sequence[Axis], seeds: int) -> None:
        continuous = [axis.name for axis in axes if isinstance(axis.extent, Interval)]
        if self.sampler == "grid" and continuous:
            raise InputError(
                f'space.{continuous[0]}: a grid needs `step` or `count`; or set [search] sampler = "sobol"'
            )
        if self.sampler == "grid" and self.points:
            raise InputError("search.points: has no effect on a grid, whose points are those of [space]")
        if self.sampler != "grid" and not (self.points and axes):
            raise InputError(f'search.points: sampler = "{self.sampler}" needs points = N, and axes in [space]')

    def most_cells(self, axes: Sequence[Axis]) -> int:
        sizes = [len(axis.extent.values) for axis in axes if isinstance(axis.extent, Choices)]
        return math.prod(sizes) if self.sampler == "grid" else self.points

    def most_runs(self, axes: Sequence[Axis], seeds: int) -> int:
        return self.most_cells(axes) * seeds

    def table(self) -> dict[str, Any]:
        """The keys that have an effect."""
        return {"sampler": "grid"} if self.sampler == "grid" else self._asdict()
