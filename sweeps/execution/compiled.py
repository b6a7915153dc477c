"""Runs of an agent in an environment, in rlcore's compiled loop."""

import json
import os
import random
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import psutil

from rlcore import contracts, loop, training
from rlcore.tasks import as_annotated, make_task
from sweeps.code.ingredients import refusing_files
from sweeps.code.references import BuiltIn, Code
from sweeps.execution.batches import CONVERGED, DIVERGED, ERROR, EXHAUSTED, UNKNOWN, Batch, Outcomes, merged

# Tables may grow to half of the machine's memory, shared between the workers on it.
SPARE_BYTES = psutil.virtual_memory().total // 2 // int(os.environ.get("RLSWEEP_WORKERS") or os.cpu_count() or 1)


def params_of(part: Any, values: dict[str, Any]) -> Any:
    """The part's NamedTuple of parameters, from the values in a cell's settings."""
    return _params(part.params, tuple((key, _frozen(value)) for key, value in values.items()))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@lru_cache(maxsize=256)
def _params(cls: Any, values: tuple[tuple[str, Any], ...]) -> Any:
    given = {key if key in cls._fields else f"{key}_": value for key, value in values}
    return as_annotated(cls(**given))


@lru_cache(maxsize=256)
def _task(env: Code, params: Any) -> contracts.Task:
    loaded = env.load()
    with nullcontext() if isinstance(env, BuiltIn) or loaded.specialise else refusing_files():
        return make_task(loaded, params, SPARE_BYTES)


@dataclass(frozen=True)
class CompiledProgram:
    env: Code
    agent: Code
    rule: Code
    episodes: int
    stop: bool

    def experiment(self) -> training.Experiment:
        return _experiment(self)

    def set_up(self, settings: str) -> training.Setup:
        experiment, values = self.experiment(), json.loads(settings)
        task = _task(self.env, params_of(experiment.env, values["env"][1]))
        agent, rule = (
            params_of(experiment.agent, values["agent"][1]),
            params_of(experiment.rule, values["convergence"][1]),
        )
        return training.set_up(experiment, task, agent, rule)

    def inspect(self, settings: str) -> tuple[Hashable, int]:
        setup = self.set_up(settings)
        return setup.shape, 1 if self.experiment().env.close else setup.lanes

    def warm_up(self, settings: Sequence[str]) -> None:
        training.train(self.experiment(), [self.set_up(settings[0])], [], [])

    def execute(self, batch: Batch) -> list[Outcomes]:
        experiment, setups = self.experiment(), [self.set_up(each) for each in batch.settings]
        if experiment.env.close:
            return one_by_one(batch, lambda choice, seed: _alone(experiment, setups[choice], seed))
        began = time.thread_time()
        results = training.train(experiment, setups, batch.choices, batch.seeds, seconds=batch.seconds)
        return [outcomes_of(experiment, results, time.thread_time() - began)]


def one_by_one(batch: Batch, run: Callable[[int, int], Outcomes]) -> list[Outcomes]:
    """Calls run(choice, seed) until the batch's seconds are over."""
    outcomes, began = [], time.perf_counter()
    for choice, seed in zip(batch.choices.tolist(), batch.seeds.tolist(), strict=True):
        random.seed(seed)  # for code that draws from the global generators
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        outcomes.append(run(choice, seed))
        if time.perf_counter() - began > batch.seconds:
            break
    return merged(outcomes)


def _alone(experiment: training.Experiment, setup: training.Setup, seed: int) -> Outcomes:
    """On an instance of its own, of an environment that lives in Python."""
    assert experiment.env.close
    experiment.env.close()
    began = time.perf_counter()
    results = training.train(experiment, [setup], [0], [seed])
    return outcomes_of(experiment, results, time.perf_counter() - began)


@lru_cache(maxsize=64)
def _experiment(program: CompiledProgram) -> training.Experiment:
    agent = program.agent.load()
    if not isinstance(program.agent, BuiltIn):
        agent = replace(agent, prepare=refusing_files()(agent.prepare))
    return training.Experiment(program.env.load(), agent, program.rule.load(), program.episodes, program.stop)


def outcomes_of(experiment: training.Experiment, results: training.Results, seconds: float) -> Outcomes:
    fault, steps = results.totals[:, loop.FAULT], results.totals[:, loop.STEPS]
    converged = (fault == 0) & (results.totals[:, loop.CONVERGED_AT] > 0)
    status = np.select([converged, fault == contracts.DIVERGED, fault < 0], [CONVERGED, DIVERGED, ERROR], EXHAUSTED)
    counts = results.totals[:, [loop.CONVERGED_AT, loop.CONVERGED_STEPS, loop.EPISODES, loop.STEPS]]
    counts[~converged, :2] = UNKNOWN

    episodes = results.totals[:, loop.EPISODES]
    bins = np.where(episodes, np.searchsorted(results.edges, episodes) + 1, 0)
    reached = np.arange(len(results.edges)) < bins[:, None]
    sums = results.curves[reached]
    means = (sums / sums[:, loop.ENDINGS :].sum(axis=1, keepdims=True)).T
    with np.errstate(over="ignore"):
        curves = {name: column.astype(np.float32) for name, column in zip(experiment.curves, means, strict=True)}
    return Outcomes(
        status.astype(np.int8),
        counts,
        seconds * (steps + 1) / (steps + 1).sum(),  # runs share the processor, so each is charged by its steps
        {
            int(run): training.ERRORS.get(fault[run], training.ERRORS[loop.BAD_ACTION])
            for run in np.flatnonzero(status == ERROR)
        },
        dict(zip(experiment.metrics, results.metrics.T, strict=True)),
        bins,
        {"episode": np.broadcast_to(results.edges, reached.shape)[reached], **curves},
    )
