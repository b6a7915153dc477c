"""Runs of an agent in an environment, in rlcore's compiled loop."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from rlcore import contracts
from rlcore.rules.never import never
from rlcore.tasks import as_annotated, make_task
from rlcore.training import batches, curves, loop
from rlcore.training.batches import Experiment, PreparedRun, Tallies
from rlcore.training.schedules import schedule_of
from sweeps.code.dependencies import refusing_files
from sweeps.code.references import BuiltIn, Code, UsersCode, users_code
from sweeps.code.tracing import untraced
from sweeps.identity.spec import Config, LoopConfig
from sweeps.store.record import UNKNOWN, Failure, FailureKind, Records, Status, Verdict
from sweeps.trainers.memory import spare_bytes
from sweeps.trainers.protocol import Batch, BatchKey

# Tables may grow to half of the machine's memory, shared between the workers on it.
SPARE_BYTES = spare_bytes()
MOST_BINS = 1_000_000  # in the curves of one batch


@dataclass(frozen=True)
class CompiledTrainer:
    env: Code
    agent: Code
    rule: Code | None
    loop: LoopConfig
    runs_per_process: ClassVar[int] = 1

    @property
    def experiment(self) -> Experiment:
        return _experiment(self)

    @property
    def own_code(self) -> tuple[UsersCode, ...]:
        return users_code(self.env, self.agent)

    @property
    def edges(self) -> tuple[int, ...]:
        return curves.bin_edges(self.loop.budget.amount, self.loop.resolution)

    def close(self) -> None:
        if self.experiment.env.close:
            self.experiment.env.close()

    def prepare(self, config: Config) -> PreparedRun:
        experiment, parts = self.experiment, config.parts
        env = params_of(experiment.env.params, parts["env"].params)
        agent = params_of(experiment.agent.params, parts["agent"].params)
        rule = params_of(experiment.rule.params, parts["convergence"].params) if self.rule else ()
        return batches.prepare_scheduled_run(experiment, partial(_task, self.env), env, agent, rule)

    def batch_key(self, config: Config) -> BatchKey:
        prepared = self.prepare(config)
        return BatchKey(self, prepared.shape, 1 if self.experiment.env.close else prepared.lanes)

    def warm_up(self, config: Config) -> None:
        prepared = self.prepare(config)
        with untraced():  # the compiler is no input of the user's code
            batches.train(self.experiment, [prepared], [], [])

    def train(self, batch: Batch) -> list[Records]:
        edges = self.edges
        batch = batch.part(0, max(batches.LANES, MOST_BINS // len(edges)))
        prepared, began = [self.prepare(config) for config in batch.configs], time.thread_time()
        experiment, cutoff = self.experiment, batch.cutoff.at if batch.cutoff else None
        if cutoff:  # the bins and the schedules are still those of a whole run
            experiment = experiment._replace(budget=experiment.budget._replace(amount=cutoff))
        trained = batches.train(experiment, prepared, batch.choices, batch.seeds, edges=edges, seconds=batch.seconds)
        self.close()
        return [records_of(self.experiment, prepared[0].task, trained, time.thread_time() - began, cutoff)]


def params_of(cls: Any, values: dict[str, Any]) -> Any:
    """Returns a part's NamedTuple of parameters, from the values in a config."""
    return _params(cls, tuple((key, _hashable(key, value)) for key, value in values.items()))


def _hashable(key: str, value: object) -> object:
    if isinstance(value, dict):
        return schedule_of(key, value)
    return tuple(_hashable(key, item) for item in value) if isinstance(value, list | tuple) else value


@lru_cache(maxsize=256)
def _params(cls: Any, values: tuple[tuple[str, object], ...]) -> Any:
    given = {key if key in cls._fields else f"{key}_": value for key, value in values}
    return as_annotated(cls(**given))


@lru_cache(maxsize=256)
def _task(env: Code, params: tuple[object, ...]) -> contracts.Task:
    loaded = env.load()
    with nullcontext() if isinstance(env, BuiltIn) or loaded.specialise else refusing_files():
        return make_task(loaded, params, SPARE_BYTES)


@lru_cache(maxsize=64)
def _experiment(trainer: CompiledTrainer) -> Experiment:
    agent, rule = trainer.agent.load(), trainer.rule.load() if trainer.rule else never
    if not isinstance(trainer.agent, BuiltIn):
        agent = replace(agent, prepare=refusing_files()(agent.prepare))
    return Experiment(
        trainer.env.load(), agent, trainer.loop.budget, rule, bool(trainer.loop.stop), trainer.loop.evaluation
    )


def records_of(
    experiment: Experiment, task: contracts.Task, trained: Tallies, seconds: float, cutoff: int | None = None
) -> Records:
    ending, steps = trained.totals[:, loop.STATUS], trained.totals[:, loop.STEPS]
    completed, diverged = ending == contracts.OK, ending == contracts.DIVERGED
    elapsed = steps if experiment.budget.clock == "steps" else trained.totals[:, loop.EPISODES]
    pruned = completed & (elapsed == (cutoff or UNKNOWN))
    completed &= ~pruned
    status = np.select([completed, pruned, diverged], [Status.COMPLETED, Status.PRUNED, Status.DIVERGED], Status.ERROR)
    passed, relapsed = completed & (trained.totals[:, loop.CONVERGED_STEPS] > 0), trained.totals[:, loop.RELAPSED] > 0
    cases = [~completed | (experiment.rule is never), relapsed, passed]
    verdict = np.select(cases, [Verdict.NONE, Verdict.RELAPSED, Verdict.CONVERGED], Verdict.NOT_CONVERGED)
    counts = trained.totals[:, [loop.CONVERGED_AT, loop.CONVERGED_STEPS, loop.EPISODES, loop.STEPS]].astype(np.int64)
    counts[~passed, :2] = UNKNOWN
    with np.errstate(over="ignore", invalid="ignore"):
        points = curves.means(task.env, experiment.agent.curves, trained.sums, trained.reported)
        points = points._replace(values={name: each.astype(np.float32) for name, each in points.values.items()})
    return Records(
        status.astype(np.int8),
        verdict.astype(np.int8),
        counts,
        seconds * (steps + 1) / (steps + 1).sum(),  # runs share the processor, so each is charged by its steps
        {int(run): _failure(ending[run]) for run in np.flatnonzero(status == Status.ERROR)},
        dict(zip(experiment.metrics, trained.metrics.T, strict=True)),
        points,
    )


def _failure(status: contracts.Status) -> Failure:
    kind = FailureKind.OUT_OF_MEMORY if status == contracts.OUT_OF_MEMORY else FailureKind.EXCEPTION
    return Failure(kind, batches.ERRORS.get(status, batches.ERRORS[contracts.BAD_ACTION]))
