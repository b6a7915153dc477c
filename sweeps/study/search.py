"""The [search] table: how a study chooses its cells and spends its seeds."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Interval as Within
from annotated_types import MinLen

from analysis.design import OF_CONVERGENCE, RESERVED_NAMES, RUN_COLUMNS, maximises
from sweeps.errors import InputError
from sweeps.study.fields import for_toml
from sweeps.study.ranges import Interval, Sampler
from sweeps.study.space import Axis

AUTOMATIC = -1  # a default that follows from other keys; a study cannot give this value
LEAST_FRESH_SEEDS = 32  # enough to mark a confirmed cell inside, at the default threshold and confidence
Natural = Annotated[int, Within(ge=0)]
Count = Annotated[int, Within(ge=1)]


class Search(NamedTuple):
    sampler: Sampler = "grid"
    points: Natural = 0
    seed: Annotated[int, Within(ge=0, lt=2**32)] = 0  # of the sampler itself
    adaptive: bool = False
    early_stopping: bool = False
    refine: Natural = AUTOMATIC
    objective: Annotated[str, MinLen(1)] = ""  # by default it follows from what the runs give
    statistic: Literal["mean", "median", "iqm"] = "mean"
    direction: Literal["auto", "maximize", "minimize"] = "auto"
    batch: Count = 16
    prune: bool = True
    confirm_cells: Count = 3
    confirm_seeds: Count = AUTOMATIC
    rows: tuple[dict[str, Any], ...] = ()  # the points of a list, so that a resolved study needs no other file

    @property
    def enumerates(self) -> bool:
        """Says whether the study itself gives every cell."""
        return self.sampler in ("grid", "list")

    @property
    def refined_points(self) -> int:
        if "refine" in self._idle_keys():
            return 0
        return self.points // 2 if self.refine == AUTOMATIC else self.refine

    @property
    def maximises(self) -> bool:
        return maximises(self.objective, self.direction)

    @property
    def confirmed_cells(self) -> int:
        return min(self.confirm_cells, self.points) if self.sampler == "tpe" else 0

    def fresh_seeds(self, seeds: int) -> int:
        """Returns how many each confirmed cell gets."""
        if self.sampler != "tpe":
            return 0
        return max(seeds, LEAST_FRESH_SEEDS) if self.confirm_seeds == AUTOMATIC else self.confirm_seeds

    def check(self, axes: Sequence[Axis], seeds: int) -> None:
        continuous = [axis.name for axis in axes if isinstance(axis.extent, Interval)]
        if self.enumerates and continuous:
            raise InputError(
                f'space.{continuous[0]}: a grid needs `step` or `count`; or set [search] sampler = "sobol"'
            )
        for key, reason in self._idle_keys().items():
            if getattr(self, key) != self._field_defaults[key]:
                raise InputError(f"search.{key}: has no effect {reason}")
        if not self.enumerates and not (self.points and axes):
            raise InputError(f'search.points: sampler = "{self.sampler}" needs points = N, and axes in [space]')
        if self.objective in {*RESERVED_NAMES, *(axis.name for axis in axes)} - set(OF_CONVERGENCE):
            is_renamed = self.objective in {*RUN_COLUMNS, *(axis.name for axis in axes)}
            advice = f'is called "metric.{self.objective}"' if is_renamed else "needs another"
            raise InputError(
                f'search.objective: is "probability", "episodes" or "steps" (the time to converge), '
                f'or the name of a metric, but not "{self.objective}": the tables have such a column already, '
                f"so a metric of that name {advice}"
            )

    def table(self) -> dict[str, Any]:
        """Returns the keys that have an effect."""
        idle = self._idle_keys()
        kept = {key: value for key, value in self._asdict().items() if key not in idle and value not in (AUTOMATIC, "")}
        return dict(for_toml(kept))

    def _idle_keys(self) -> dict[str, str]:
        """Returns the keys without an effect, and why they have none."""
        idle: dict[str, str] = {}
        if self.sampler == "tpe":
            idle |= dict.fromkeys(("adaptive", "refine"), 'with sampler = "tpe", which spends its seeds by pruning')
        else:
            idle |= dict.fromkeys(("batch", "prune", "confirm_cells", "confirm_seeds"), 'without sampler = "tpe"')
            idle |= {} if self.adaptive else {"refine": "without adaptive = true"}
        if self.early_stopping:
            idle |= dict.fromkeys(("adaptive", "refine", "prune"), "with early_stopping, which spends the seeds itself")
        if self.sampler == "grid":
            idle |= dict.fromkeys(("points", "seed", "refine"), "on a grid, whose points are those of [space]")
        if self.sampler == "list":
            idle |= dict.fromkeys(("points", "seed", "refine"), "on a list, whose points are all given")
        else:
            idle |= {"rows": 'without sampler = "list"'}
        return idle
