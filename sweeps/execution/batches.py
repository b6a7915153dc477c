"""What travels to a worker and back. NumPy only: a worker starts faster without Arrow and pandas."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import Ints
from analysis.text import printable

COUNTS = ("converged_at", "converged_steps", "episodes", "steps")
UNKNOWN = -1


@dataclass(frozen=True)
class Outcomes:
    """Of consecutive runs of a batch."""

    status: NDArray[np.int8]  # a place in analysis.design.STATUSES
    counts: Ints  # a column for each of COUNTS, with UNKNOWN where there is no value
    seconds: NDArray[np.float64]
    errors: dict[int, str] = field(default_factory=dict)
    metrics: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    bins: Ints | None = None  # how many each run's learning curve has
    curves: dict[str, NDArray[Any]] = field(default_factory=dict)  # the bins of all runs, end to end

    def __len__(self) -> int:
        return len(self.status)


CONVERGED, EXHAUSTED, DIVERGED, ERROR = range(4)


def failure(cause: str, seconds: float) -> Outcomes:
    cause = printable(cause)
    return Outcomes(np.array([ERROR], np.int8), np.full((1, len(COUNTS)), UNKNOWN), np.array([seconds]), {0: cause})


def merged(pieces: Sequence[Outcomes]) -> list[Outcomes]:
    """Joins neighbours that have the same columns, since the driver pays for each piece."""
    alike = groupby(pieces, lambda piece: (*piece.metrics, None, *piece.curves, piece.bins is None))
    return [_joined(list(group)) for _, group in alike]


def _joined(pieces: list[Outcomes]) -> Outcomes:
    starts = accumulate(map(len, pieces), initial=0)
    return Outcomes(
        np.concatenate([piece.status for piece in pieces]),
        np.concatenate([piece.counts for piece in pieces]),
        np.concatenate([piece.seconds for piece in pieces]),
        {
            start + run: cause
            for piece, start in zip(pieces, starts, strict=False)
            for run, cause in piece.errors.items()
        },
        {name: np.concatenate([piece.metrics[name] for piece in pieces]) for name in pieces[0].metrics},
        None if pieces[0].bins is None else np.concatenate([piece.bins for piece in pieces]),
        {name: np.concatenate([piece.curves[name] for piece in pieces]) for name in pieces[0].curves},
    )


class Program(Protocol):
    """The code that turns settings (as JSON) and a seed into an outcome."""

    def inspect(self, settings: str) -> tuple[Hashable, int]:
        """What cells must share to share a batch, and how many runs train at once. Raises on bad settings."""

    def warm_up(self, settings: Sequence[str]) -> None:
        """Loads and compiles, which is not counted against any run's time."""

    def execute(self, batch: "Batch") -> list[Outcomes]:
        """Of as many of the batch's first runs as are started within its seconds: at least one."""


@dataclass(frozen=True)
class Batch:
    program: Program
    settings: Sequence[str]
    choices: Ints  # by run: its place in `settings`
    seeds: Ints
    seconds: float  # after which no further run is started
    timeout: float | None  # for one run

    def __len__(self) -> int:
        return len(self.seeds)

    def part(self, start: int, end: int) -> "Batch":
        used, choices = np.unique(self.choices[start:end], return_inverse=True)
        return replace(self, settings=[self.settings[i] for i in used], choices=choices, seeds=self.seeds[start:end])
