"""What the analysis must know about a study. Standard library only, so that importing it costs nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Value = float | int | str | bool

CLOCKS = ("episodes", "steps")
STATUSES = ("converged", "exhausted", "diverged", "error")
RUN_COLUMNS = (
    *("run_id", "cell_id", "seed", "turn", "phase", "status"),
    *("converged_at", "converged_steps", "episodes", "steps", "seconds", "error"),
)
_WITH_INTERVALS = ("probability", *(f"{clock}_{kind}" for clock in CLOCKS for kind in ("median", "restricted_mean")))

#: Names that an axis cannot have, because a table that holds the axes has such a column.
RESERVED_NAMES = frozenset(
    {*RUN_COLUMNS, "origin", "runs", "converged", "exhausted", "diverged", "errors", "verdict", "objective", "rate"}
    | {f"{name}{end}" for name in _WITH_INTERVALS for end in ("", "_low", "_high")}
)


@dataclass(frozen=True)
class Axis:
    """A swept parameter: `values` for a grid axis or a list of choices, else the range `low` to `high`."""

    name: str
    values: tuple[Value, ...] | None = None
    low: float | None = None
    high: float | None = None
    log: bool = False
    limits: tuple[float, ...] = ()  # values past which the parameter cannot go, such as 0 and 1 for a probability

    @property
    def categorical(self) -> bool:
        return any(isinstance(value, str | bool) for value in self.values or ())


@dataclass(frozen=True)
class Design:
    """How a study chose its runs, and what it asks of them."""

    name: str
    axes: tuple[Axis, ...] = ()
    sampler: str = "grid"
    seeds: int = 1  # planned per cell; a cap if adaptive
    adaptive: bool = False
    probability: float = 0.8
    confidence: float = 0.95
    planned_cells: int = 1  # how many verdicts the whole-map guarantee must cover
    episodes: int | None = None
    objective: str = "probability"
    maximise: bool = True
    study_text: str = ""
    command: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    confirm_cells: int = 0  # how many of a guided search's best cells get fresh seeds
    confirm_seeds: int = 0  # and how many each
    outstanding: bool = False  # whether the study has runs or rounds to come, where its seeds alone cannot show it

    @property
    def paired(self) -> bool:
        """Whether all cells share their seeds, so that runs of different cells are correlated."""
        return self.sampler == "grid"

    @property
    def guided(self) -> bool:
        """Whether every cell may have been chosen in the light of earlier results."""
        return self.sampler == "tpe"
