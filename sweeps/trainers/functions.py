"""Runs of a user's own training function."""

import inspect
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from analysis.arrays import Ints
from sweeps.code.references import Code, UsersCode, users_code
from sweeps.code.tracer.sitecustomize import log_file
from sweeps.identity.spec import Config, canonical
from sweeps.store.pruning import Cutoff
from sweeps.store.record import Records
from sweeps.study.nested import leaves
from sweeps.trainers.context import Run, runs_of
from sweeps.trainers.protocol import Batch, BatchKey
from sweeps.trainers.returned import pruned_record, record_of


@dataclass(frozen=True)
class FunctionTrainer:
    function: Code
    runs_per_process: int = 1

    @property
    def own_code(self) -> tuple[UsersCode, ...]:
        return users_code(self.function)

    def batch_key(self, config: Config) -> BatchKey:
        return BatchKey(self)

    def warm_up(self, config: Config) -> None:
        self.function.load()

    def train(self, batch: Batch) -> list[Records]:
        (spec,), (run,) = batch, runs_of(batch)
        call = partial(called, self.function, parameters(spec.config), spec.seed, run)
        return records_of(lambda: [call()], [run], batch.cutoff)


def parameters(config: Config) -> dict[str, Any]:
    """Returns a copy, with the keys in an order that does not depend on the study's lines."""
    return dict(json.loads(canonical(config.parts["trainer"].params)))


def called(function: Code, params: dict[str, Any], seed: int | Ints, run: Run | list[Run]) -> object:
    for value in leaves(params):
        if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113
            log_file("name", value)  # it is an input, even if native code opens it unseen
    return _given(function.load(), run)(params, seed)


def records_of(train: Callable[[], Sequence[object]], runs: Sequence[Run], cutoff: Cutoff | None) -> list[Records]:
    """`train` returns a result for each run. A library may turn `Pruned` into another exception, or swallow it."""
    began, error, results = time.perf_counter(), None, list[object]([None] * len(runs))
    try:
        results[:] = train()
    except BaseException as raised:
        error = raised
    seconds, records = (time.perf_counter() - began) / len(runs), []
    for run, returned in zip(runs, results, strict=True):
        pruned = pruned_record(curves := run.curves(), cutoff, seconds)
        if error and not pruned:
            raise error
        records.append(pruned or record_of(returned, curves, run, seconds))
    return records


def _given(function: Callable[..., Any], run: Run | list[Run]) -> Callable[[dict[str, Any], int | Ints], object]:
    """The function gets its run if it has a parameter of that name, or needs a third argument."""
    with suppress(ValueError, TypeError):  # native code may have no signature
        signature = inspect.signature(function)
        if "run" in list(signature.parameters)[2:]:
            return partial(function, run=run)
        try:
            signature.bind(None, None)
        except TypeError:
            signature.bind(None, None, run)
            return lambda params, seed: function(params, seed, run)
    return function
