"""Runs of a function that trains many at once, from arrays of seeds and of the float axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sweeps.identity.spec import Config, canonical
from sweeps.store.record import Records
from sweeps.study.nested import walk, with_value
from sweeps.trainers.context import Run, runs_of
from sweeps.trainers.functions import FunctionTrainer, called, parameters, records_of
from sweeps.trainers.protocol import Batch, BatchKey


class RunList(list[Run]):
    """The third argument of a vectorised function: a `Run` for each seed, and their members as lists."""

    @property
    def id(self) -> list[str]:
        return [each.id for each in self]

    @property
    def dir(self) -> list[Path]:
        return [each.dir for each in self]

    def report(self, step: object, **metrics: object) -> None:
        """The step and each metric may have an entry for each run."""
        for run, own_step, own in zip(self, split(step, len(self)), split(metrics, len(self)), strict=True):
            run.report(own_step, **own)


@dataclass(frozen=True)
class VectorisedTrainer(FunctionTrainer):
    float_keys: tuple[str, ...] = ()  # dotted

    def batch_key(self, config: Config) -> BatchKey:
        params = config.parts["trainer"].params
        for key in self._floats(params):
            params = with_value(params, key, float.__name__)
        return BatchKey(self, canonical(params), self.runs_per_process)

    def train(self, batch: Batch) -> list[Records]:
        runs, params = RunList(runs_of(batch)), parameters(batch.configs[0])
        floats = [self._floats(config.parts["trainer"].params) for config in batch.configs]
        for key in floats[0]:
            params = with_value(params, key, np.array([each[key] for each in floats], np.float64)[batch.choices])
        call = partial(called, self.function, params, batch.seeds.copy(), runs)
        return records_of(lambda: split(call(), len(runs)), runs, batch.cutoff)

    def _floats(self, params: Mapping[str, Any]) -> dict[str, float]:
        return {key: value for key, value in walk(params) if key in self.float_keys and type(value) in (int, float)}


def split(value: Any, runs: int) -> Sequence[Any]:
    """Returns each run's part. What has an entry for each run is divided, and all get the rest."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, Mapping):
        parts = {key: split(each, runs) for key, each in value.items()}
        return [{key: each[run] for key, each in parts.items()} for run in range(runs)]
    if isinstance(value, tuple) and any(hasattr(each, "__len__") for each in value):  # several results, not runs
        return list(zip(*(split(each, runs) for each in value), strict=True))
    if hasattr(value, "shape") and tuple(value.shape)[:1] == (runs,):
        return list(value if hasattr(value, "detach") else np.asarray(value))
    return value if isinstance(value, list | tuple) and len(value) == runs else [value] * runs
