"""What a training function is told about its run."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from sweeps.store import reports
from sweeps.store.artifacts import Artifacts
from sweeps.store.pruning import Cutoff
from sweeps.trainers.protocol import Batch
from sweeps.trainers.values import count, flattened, number


class Pruned(BaseException):
    """Ends a run that early stopping has cut off. It is no Exception, so that `except Exception` lets it pass."""


@dataclass(frozen=True)
class Run:
    """The third argument of `train(params, seed, run)`. It may be passed on to the run's threads and processes."""

    id: str
    _artifacts: Artifacts = field(repr=False)
    _cutoff: Cutoff | None = field(repr=False)
    _going: set[str] = field(repr=False)  # the runs of its process that have not reached the cut-off

    @property
    def dir(self) -> Path:
        """The run's own folder. After a kill or an error, the next attempt finds there what this one saved."""
        self._artifacts.files.mkdir(exist_ok=True)
        return self._artifacts.files

    def report(self, step: object, **metrics: object) -> None:
        """Adds a point to the curve of each metric. A value that is not a number goes to the run's log.

        With early stopping, this is where a run ends.
        """
        if (at := count(step)) is None:
            raise ValueError(f"the step of a report must be a whole number from 0 up, but is {step!r:.80}")
        values = {}
        for name, given in flattened(metrics).items():
            if (value := number(given)) is not None:
                values[name] = value
            else:
                print(f"step {at}: {name} = {given!r}", file=sys.stderr)
        self.add_point(at, values)

    def add_point(self, step: int, values: dict[str, float]) -> None:
        """Every report of every kind of trainer passes here."""
        reports.append(self._artifacts.reports, step, values)
        if self._cutoff and self._cutoff.curve in values and self._cutoff.ends(step):
            self._going.discard(self.id)
            if not self._going:
                raise Pruned

    def curves(self) -> dict[str, reports.Curve]:
        """Returns what the run has reported so far, also in earlier attempts."""
        return reports.read(self._artifacts.reports)


def runs_of(batch: Batch) -> list[Run]:
    going = {spec.id for spec in batch}
    return [Run(each.path.name, each, batch.cutoff, going) for each in batch.folders()]
