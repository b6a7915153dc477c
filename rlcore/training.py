"""Trains a batch of runs: lays out their memory, calls the compiled loop, and collects the results."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlcore import loop
from rlcore.contracts import OUT_OF_MEMORY, Agent, Environment, Rule, Task
from rlcore.curves import bin_edges
from rlcore.native import buffers
from rlcore.native.calls import call
from rlcore.native.layout import Records, layout_of
from rlcore.tasks import frozen, misfit
from rlcore.truncation import hearing_timeouts

LANES = 8
SHARED_CACHE_BYTES = 2**20  # runs that do not fit in the processor's cache together are quicker one after another
ERRORS = {
    OUT_OF_MEMORY: "the agent's table outgrew the memory of its worker",
    loop.BAD_ACTION: "the agent chose an action that the environment does not have",
    loop.BAD_OUTCOME: "the environment returned an outcome that is not among its `outcomes`",
}


class Experiment(NamedTuple):
    """What the runs of a batch have in common."""

    env: Environment
    agent: Agent
    rule: Rule
    episodes: int
    stop: bool = True

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.rule.metrics + self.agent.metrics

    @property
    def curves(self) -> tuple[str, ...]:
        """Names for the columns of a learning curve, once they are means."""
        return "steps", "return", *(f"share_{ending}" for ending in self.env.endings)


@dataclass(frozen=True)
class Results:
    """A row for each run."""

    totals: NDArray[np.int64]  # by the columns that `loop` names
    metrics: NDArray[np.float64]
    curves: NDArray[np.float64]  # sums, by bin and by the columns that `loop` names
    edges: NDArray[np.int64]
    memory: Any  # the agent's, as the first lane left it: of use after a batch of one run


class Setup(NamedTuple):
    """One setting of an experiment, checked and ready to train."""

    setting: loop.Setting
    state: Any
    request: tuple[Any, Any]  # the memory that the agent and the rule ask for

    @property
    def shape(self) -> Hashable:
        """Setups of one shape share their machine code and can take each other's lanes, so they may share a batch."""
        return layout_of((self.setting, self.state)), self.request

    @property
    def lanes(self) -> int:
        """How many such runs train side by side."""
        return LANES if LANES * buffers.full_size(self.request) <= SHARED_CACHE_BYTES else 1


def set_up(experiment: Experiment, task: Task, agent_params: Any, rule_params: Any) -> Setup:
    """Raises a ValueError that says why, if the parts do not fit or refuse their parameters."""
    for role, needs in (("agent", experiment.agent.needs), ("convergence rule", experiment.rule.needs)):
        if reason := misfit(needs, task):
            raise ValueError(f"the {role} does not fit the environment: it {reason}")
    agent, rule = frozen(experiment.agent.prepare(agent_params, task)), experiment.rule.prepare(rule_params, task)
    request = experiment.agent.memory(agent, task), experiment.rule.memory(rule, task)
    if (size := buffers.scratch_size(request)) > task.spare_bytes:
        raise ValueError(f"a run would need {size:,} bytes of memory, but there are {task.spare_bytes:,} to spare")
    return Setup(loop.Setting(task.world, agent, rule), task.state, request)


def train(
    experiment: Experiment,
    setups: Sequence[Setup],
    choices: ArrayLike,
    seeds: ArrayLike,
    *,
    edges: ArrayLike | None = None,
    seconds: float | None = None,
) -> Results:
    """Run i has `setups[choices[i]]` and `seeds[i]`, and a learning curve whose bins end at `edges`.

    After `seconds` no further run is started, so the results may cover only the first runs.
    """
    choices, seeds = np.ascontiguousarray(choices, np.int64), np.ascontiguousarray(seeds, np.int64)
    edges = np.array(bin_edges(experiment.episodes) if edges is None else edges, np.int64)
    totals, metrics = np.zeros((len(seeds), 5), np.int64), np.zeros((len(seeds), len(experiment.metrics)))
    curves = np.zeros((len(seeds), len(edges), loop.ENDINGS + len(experiment.env.endings)))
    if any(setup.request != setups[0].request for setup in setups):
        raise ValueError("the setups of a batch must have one shape")
    lanes = [_lane(setups[0]) for _ in range(setups[0].lanes if len(seeds) > 1 else 1)]
    started, closed = np.zeros(1, np.int64), np.zeros(1, np.bool_)
    job = loop.Job(
        _code(experiment),
        *(len(lanes), experiment.episodes, experiment.stop, edges, choices, seeds),
        *(totals, metrics, curves.reshape(-1, curves.shape[2]), started, closed),
    )
    records = Records([job]), Records([setup.setting for setup in setups]), Records(lanes, abreast=LANES)
    timer = threading.Timer(seconds or 0, closed.fill, [True])
    if seconds is not None:
        timer.start()
    try:
        call(loop.train_all, *records)
    finally:
        timer.cancel()
    return Results(totals[: started[0]], metrics[: started[0]], curves[: started[0]], edges, lanes[0].memory)


def _lane(setup: Setup) -> loop.Lane:
    scratch = buffers.aligned_zeros(buffers.scratch_size(setup.request))
    memory, rule_memory = buffers.allocate(setup.request, scratch)
    doubles, singles = (buffers.zeroed_arrays(setup.request[0], memory, kind) for kind in (np.float64, np.float32))
    return loop.Lane(*setup.setting, memory, rule_memory, scratch, doubles, singles, setup.state, setup.state)


def _steps_taken(params: Any, steps: int, outcome: int) -> int:
    return steps


def _code(experiment: Experiment) -> loop.Code:
    env, agent, rule, *_ = experiment
    agent, duration = hearing_timeouts(agent, env), env.duration or _steps_taken
    return loop.Code(
        agent.initialise,
        agent.start,
        loop.in_turn(agent.stages),
        agent.step,
        agent.greedy,
        agent.measure,
        rule.judge,
        rule.measure,
        duration,
    )
