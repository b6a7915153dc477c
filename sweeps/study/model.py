"""A study whose every name and value has been checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from annotated_types import Interval as Within

from analysis.design import curve_of
from rlcore.contracts import Count
from rlcore.training.batches import Budget
from rlcore.training.curves import RESOLUTION
from sweeps.code.references import Command
from sweeps.study import grid, passthrough
from sweeps.study.comparison import Compare
from sweeps.study.document import BUNDLED
from sweeps.study.evaluation import EvaluationTable
from sweeps.study.fields import for_toml
from sweeps.study.parts import NAMING_KEYS, Part
from sweeps.study.search import Search
from sweeps.study.space import Axis
from sweeps.study.stages import Stage


class Region(NamedTuple):
    probability: Annotated[float, Within(gt=0, lt=1)] = 0.8
    confidence: Annotated[float, Within(ge=0.5, lt=1)] = 0.95
    tolerance: Annotated[float, Within(gt=0, lt=1)] = 0.1


class Resources(NamedTuple):
    """Resources are what one run of a training function takes."""

    cpus: Count = 1
    gpus: Annotated[float, Within(ge=0, le=1024)] = 0.0


@dataclass(frozen=True)
class Study:
    name: str
    origin: str  # how errors refer to it
    file: Path | None
    seeds: tuple[int, ...]
    budget: Budget | None  # the largest, where it goes by task; of all stages together
    resolution: int
    stated_stop: bool | None
    timeout: float | None
    ignore_changes: tuple[str, ...]  # dependencies whose changes do not matter
    parts: dict[str, tuple[Part, ...]]  # by role; several where an axis chooses between them
    axes: tuple[Axis, ...]
    search: Search
    region: Region
    resources: Resources
    vectorize: int | None  # the most runs in one call of a function that takes arrays
    compare: Compare
    # Where these go by task, they have an entry for each value of the first task axis, as text.
    budgets: dict[str, int]
    levels: dict[str, float]
    evaluation: EvaluationTable | None = None
    stages: tuple[Stage, ...] = ()  # the rule in `parts`, and `stated_stop`, are those of the last

    @property
    def is_bundled(self) -> bool:
        return self.file is not None and self.file.parent == BUNDLED.resolve()

    @property
    def compiled(self) -> bool:
        return "env" in self.parts

    @property
    def rule(self) -> Part | None:
        return self.parts["convergence"][0] if "convergence" in self.parts else None

    @property
    def rule_acts(self) -> bool:
        """Says whether the rule watches each run as it trains. Any other is applied afterwards, to the record."""
        return self.compiled and self.rule is not None and self.rule.code.name != "final"

    @property
    def trained_parts(self) -> dict[str, tuple[Part, ...]]:
        return {role: parts for role, parts in self.parts.items() if role != "convergence" or self.rule_acts}

    @property
    def stop(self) -> bool | None:
        """Says whether a run ends on passing its rule. By default it does, unless the objective needs it whole."""
        if not self.rule_acts:
            return None
        return not curve_of(self.search.objective) if self.stated_stop is None else self.stated_stop

    @property
    def planned_cells(self) -> int:
        """Returns the most that there can be, since points with the same config are one cell."""
        if self.search.enumerates:
            return grid.size(self.axes)
        return (self.search.points + self.search.refined_points) * grid.size(self.task_axes)

    @property
    def task_axes(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.name in self.compare.tasks]

    @property
    def rule_params(self) -> dict[str, Any]:
        return (self.rule.values if self.rule else {}) | ({"level": self.levels} if self.levels else {})

    @property
    def most_runs(self) -> int:
        seeds = len(self.seeds)
        return self.planned_cells * seeds + self.search.confirmed_cells * self.search.fresh_seeds(seeds)

    def document(self) -> dict[str, Any]:
        """Returns the study with every default written out, as a study file would give it."""
        counted = self.seeds == tuple(range(len(self.seeds)))
        limits: dict[str, Any] = {self.budget.clock: self.budgets or self.budget.amount} if self.budget else {}
        limits = {} if self.stages else limits
        limits |= {"resolution": None if self.resolution == RESOLUTION else self.resolution, "timeout": self.timeout}
        return {
            "seeds": len(self.seeds) if counted else self.seeds,
            **{key: value for key, value in limits.items() if value is not None},
            **({"ignore_changes": self.ignore_changes} if self.ignore_changes else {}),
            **{role: self._table(role) for role in self.parts if role != "convergence" or not self.stages},
            **({"stage": [stage.table() for stage in self.stages]} if self.stages else {}),
            **({"evaluation": self.evaluation.table()} if self.evaluation else {}),
            "space": self._space(),
            "search": self.search.table(),
            "region": self.region._asdict(),
            **self.compare.table([axis.described() for axis in self.axes]),
        }

    def always_swept(self, part: Part) -> set[str | None]:
        """Returns the keys that an axis sets in every cell of the part."""
        return {axis.key for axis in self.axes if axis.always_sets(part)}

    def _space(self) -> dict[str, Any]:
        """TOML writes tables after plain values, so the axes keep their order only if all have one form."""
        tables = {axis.name: axis.written() for axis in self.axes}
        are_lists = all(table.keys() == {"values"} for table in tables.values())
        return {name: table["values"] for name, table in tables.items()} if are_lists else tables

    def _table(self, role: str) -> dict[str, Any]:
        values = {part.code.name: self._fixed(part) for part in self.parts[role]}
        if any(axis.role == role and axis.key is None for axis in self.axes):
            return values
        ((name, fixed),) = values.items()
        if role == "trainer":
            vectorize = {"vectorize": self.vectorize} if self.vectorize else {}
            fixed = self.resources._asdict() | vectorize | passthrough.written(fixed)
        if isinstance(code := self.parts[role][0].code, Command):
            return {"command": code.line, "step": code.step, **fixed}
        if role == "convergence" and self.levels:
            fixed["level"] = self.levels
        if role == "convergence" and self.rule_acts:
            fixed["stop"] = self.stop
        return {NAMING_KEYS[role]: name, **fixed}

    def _fixed(self, part: Part) -> dict[str, Any]:
        swept = self.always_swept(part)
        swept |= {key for key in part.defaults.keys() - part.fixed.keys() if f"{key}.start" in swept}
        swept |= {key for stage in self.stages[:1] for role, key in stage.touched if role == part.role}
        stated = {key: value for key, value in part.values.items() if value is not None or key in part.fixed}
        return {key: for_toml(value) for key, value in stated.items() if key not in swept}
