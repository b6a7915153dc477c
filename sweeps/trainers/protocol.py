"""What every kind of trainer offers, and the batches of runs that it is given."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from analysis.arrays import Ints
from sweeps.code.references import UsersCode
from sweeps.identity.spec import Config, RunSpec
from sweeps.store.artifacts import Artifacts
from sweeps.store.pruning import Cutoff
from sweeps.store.record import Records
from sweeps.study.nested import leaves


class BatchKey(NamedTuple):
    """Runs may share a batch if they have the same key."""

    trainer: "Trainer"
    shape: Hashable = None
    lanes: int = 1  # how many train at once


class Trainer(Hashable, Protocol):
    """A trainer turns run specs into records. It can be pickled and hashed."""

    @property
    def own_code(self) -> tuple[UsersCode, ...]:
        """Returns its parts that are not built in. A worker records what they read."""

    @property
    def runs_per_process(self) -> int:
        """Returns how many runs it takes at once, if it `is_isolated`."""

    def batch_key(self, config: Config) -> BatchKey:
        """Raises a ValueError that says why, if the config cannot be trained."""

    def warm_up(self, config: Config) -> None:
        """Loads and compiles, which is not counted against any run's time."""

    def train(self, batch: "Batch") -> list[Records]:
        """Trains as many of the batch's first runs as are started within its seconds, and at least one.

        A trainer that `is_isolated` gets one process's runs, and returns a record for each or raises.
        """


@dataclass(frozen=True)
class Batch:
    trainer: Trainer
    configs: Sequence[Config]
    choices: Ints  # by run: its place in `configs`
    seeds: Ints
    seconds: float  # after which no further run is started
    timeout: float | None  # for one run
    study_folder: Path | None = None  # from which the files that runs read are named
    artifacts: Path | None = None  # where isolated runs have their folders
    cutoff: Cutoff | None = None  # at which early stopping prunes the runs
    starts: Sequence[bytes | None] = ()  # by run: the checkpoint of the stage before, where one is stored

    def __len__(self) -> int:
        return len(self.seeds)

    def __iter__(self) -> Iterator[RunSpec]:
        return map(RunSpec, (self.configs[choice] for choice in self.choices.tolist()), self.seeds.tolist())

    def values(self) -> set[str]:
        """Returns the runs' seeds and parameters as text, as they might stand in the name of a file."""
        params = [part.params for config in self.configs for part in config.parts.values()]
        return set(map(str, leaves([params, self.seeds.tolist()])))

    def folders(self) -> list[Artifacts]:
        assert self.artifacts
        return [Artifacts(self.artifacts / spec.id) for spec in self]

    def part(self, start: int, end: int) -> "Batch":
        used, choices = np.unique(self.choices[start:end], return_inverse=True)
        configs = [self.configs[i] for i in used]
        return replace(
            self, configs=configs, choices=choices, seeds=self.seeds[start:end], starts=self.starts[start:end]
        )


def is_isolated(trainer: Trainer) -> bool:
    """Says whether each run needs a process of its own, since the user's Python runs in it."""
    return any(code.runs_in_python for code in trainer.own_code)
