"""Trains a batch of runs: lays out their memory, calls the compiled loop, and collects the results."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlcore.contracts import (
    BAD_ACTION,
    OUT_OF_MEMORY,
    Action,
    Agent,
    Box,
    Buffer,
    Environment,
    Floats,
    Ints,
    Rule,
    Task,
    World,
    nothing,
)
from rlcore.native import buffers
from rlcore.native.calls import call
from rlcore.native.diagnosis import at_definition, require_compilable
from rlcore.native.layout import Structs, layout_of
from rlcore.primitives import copied, leaves, refilled
from rlcore.rules.never import never
from rlcore.tasks import MisfitError, frozen, misfit
from rlcore.training import curves, loop, schedules
from rlcore.training.names import check_names
from rlcore.training.truncation import with_truncation

LANES = 8
SHARED_CACHE_BYTES = 2**20  # runs that do not fit in the processor's cache together are quicker one after another
MOST_HANDED_BYTES = 2**24  # of an agent's memory, if its unzeroed buffers are to pass between stages as bytes
MOST_CHANGES = 20_000  # of parameters, in all the schedules of a batch that may end early
MOST_SHARED = 64
Shared = tuple[object, Any, Hashable]  # the prepared rule, the memory that it asks for, and a layout
_SHARED: dict[tuple[int, ...], tuple[object, Shared]] = {}
ERRORS = {
    OUT_OF_MEMORY: "the agent's table outgrew the memory of its worker",
    BAD_ACTION: "the agent chose an action that the environment does not have",
    loop.BAD_OUTCOME: "the environment returned an outcome that is not among its `outcomes`",
}


class Budget(NamedTuple):
    """A budget says how long a whole run is."""

    amount: int
    clock: Literal["episodes", "steps"] = "episodes"


class Evaluation(NamedTuple):
    """Training pauses for some greedy episodes after `every` so much of the budget, and at its end."""

    every: int
    episodes: int = 10


class Experiment(NamedTuple):
    """An experiment is what the runs of a batch have in common."""

    env: Environment
    agent: Agent
    budget: Budget
    rule: Rule = never
    stop: bool = True
    evaluation: Evaluation | None = None

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.rule.metrics + self.agent.metrics


class Handover(NamedTuple):
    """A handover carries agents' memories from one stage of training to the next."""

    memories: NDArray[np.uint8]  # by run: the zeroed bytes of `PreparedRun.handed`, which training overwrites
    resumes: bool = False  # whether the runs start from them
    tables: Sequence[NDArray[Any]] = ()  # for a batch of one run: the other buffers, which it takes over


@dataclass(frozen=True)
class Tallies:
    """The arrays have a row for each run, and the columns that `loop` names."""

    totals: Ints
    metrics: Floats
    sums: Floats  # by run and bin, like `reported`
    reported: Floats


@dataclass(frozen=True)
class TrainedBatch(Tallies):
    memories: NDArray[np.uint8]  # those of the handover
    lanes: Structs
    params: Sequence[loop.RunParams]  # by place

    @property
    def memory(self) -> Any:
        """Returns the agent's, as the first lane left it. Like `ending`, it is of use after a batch of one run."""
        return self.lanes.values[0].memory

    @property
    def ending(self) -> tuple[loop.RunParams, object]:
        """Returns the parameters and the environment's state with which the run ended."""
        return self.params[self.lanes.read(0, "place")], self.lanes.read(0, "next_state")


class PreparedRun(NamedTuple):
    """These are an experiment's parameters for one cell, checked and ready to train with any seed."""

    task: Task
    params: loop.RunParams
    request: tuple[Any, Any]  # the memory that the agent and the rule ask for
    layout: Hashable  # of the parameters and the state
    changes: Callable[[], Iterator[tuple[int, loop.RunParams]]] | None = None  # later parameters, and from when

    @property
    def shape(self) -> Hashable:
        """Runs of one shape share their machine code and can take each other's lanes, so they may share a batch."""
        return self.layout, self.request, self.task.env.success, _sizes(self.task.state)

    @property
    def handed(self) -> Any:
        """Returns the agent's request in staged training: a small memory is zeroed whole, and so can be copied."""
        return _handed(self.request[0])

    @property
    def lanes(self) -> int:
        """Returns how many such runs train side by side."""
        return LANES if LANES * buffers.full_size(self.request) <= SHARED_CACHE_BYTES else 1


def prepare_run(experiment: Experiment, task: Task, agent_params: object, rule_params: object = ()) -> PreparedRun:
    """Raises a ValueError that says why, if the parts do not fit or refuse their parameters."""
    rule, rule_request, layout = _shared(experiment, task, rule_params)
    agent = frozen(experiment.agent.prepare(agent_params, task))
    request = experiment.agent.memory(agent, task), rule_request
    for leaf in leaves(request[0]):
        if not isinstance(leaf, Buffer | int | float):
            advice = "Write Buffer(shape, dtype) for each array, and give it its first values in `initialise`."
            raise ValueError(at_definition(experiment.agent.memory, f"It asks for a {type(leaf).__name__}. {advice}"))
    if (size := buffers.scratch_size(request)) > task.spare_bytes:
        raise ValueError(f"a run would need {size:,} bytes of memory, but there are {task.spare_bytes:,} to spare")
    params = loop.RunParams(task.world, agent, rule)
    try:
        return PreparedRun(task, params, request, (layout, layout_of(agent)))
    except TypeError:
        require_compilable(agent, experiment.agent.prepare, "agent's parameters")
        raise


def _shared(experiment: Experiment, task: Task, rule_params: object) -> Shared:
    """Returns what cells that differ only in their agent's parameters have in common, worked out once."""
    given = experiment, task, rule_params  # kept alive beside the result, so that no other objects get their ids
    if not (found := _SHARED.get(key := tuple(map(id, given)))):
        if len(_SHARED) >= MOST_SHARED:
            _SHARED.clear()
        found = _SHARED[key] = given, _fit(*given)
    return found[1]


def _fit(experiment: Experiment, task: Task, rule_params: object) -> Shared:
    check_names(experiment.agent, experiment.rule)
    for role, needs in (("agent", experiment.agent.needs), ("convergence rule", experiment.rule.needs)):
        if reason := misfit(needs, task):
            raise MisfitError(f"the {role} does not fit the environment: it {reason}")
    if type(task.world.space) not in experiment.agent.spaces:
        kind = "continuous" if isinstance(task.world.space, Box) else "discrete"
        raise MisfitError(f"the agent does not fit the environment: the actions are {kind}, and it cannot take those")
    if experiment.evaluation and not experiment.agent.greedy:
        raise MisfitError("evaluation plays the greedy policy, but the agent has no `greedy`")
    if experiment.rule.plays_policy and not experiment.agent.greedy:
        raise MisfitError("the convergence rule does not fit the agent: it plays the greedy policy, but there is none")
    rule = experiment.rule.prepare(rule_params, task)
    try:
        return rule, experiment.rule.memory(rule, task), layout_of((task.world, rule, task.state))
    except TypeError:
        require_compilable(task.world.params, task.env.prepare, "environment's parameters")
        raise


def prepare_scheduled_run(
    experiment: Experiment, task_of: Callable[[Any], Task], env_params: Any, agent_params: Any, rule_params: object = ()
) -> PreparedRun:
    """Is like `prepare_run`, for parameters that may hold Schedules. `task_of` sets the environment up."""
    moving, budget = schedules.schedules_in(env_params, agent_params), experiment.budget.amount
    if not moving:
        return prepare_run(experiment, task_of(env_params), agent_params, rule_params)
    if experiment.env.specialise and schedules.schedules_in(env_params):
        raise ValueError("a Gymnasium environment takes its parameters once, so they cannot follow a schedule")
    if "a deterministic model" in (*experiment.agent.needs, *experiment.rule.needs) and schedules.schedules_in(
        env_params
    ):
        raise ValueError("the agent or the rule relies on a model of the environment, which a schedule would outdate")

    def parts_at(moment: int) -> tuple[Task, object]:
        return task_of(schedules.at(env_params, moment, budget)), schedules.at(agent_params, moment, budget)

    def changes() -> Iterator[tuple[int, loop.RunParams]]:
        for moment in sorted({moment for each in moving for moment in each.changes(budget)}):
            task, agent = parts_at(moment)
            yield moment, first.params._replace(world=task.world, agent=frozen(experiment.agent.prepare(agent, task)))

    first, last = (prepare_run(experiment, *parts_at(moment), rule_params) for moment in (0, budget))
    if first.shape != last.shape:
        raise ValueError("a schedule cannot move a parameter on which the size or type of the memory or state depends")
    return first._replace(changes=changes)


def train(
    experiment: Experiment,
    prepared: Sequence[PreparedRun],
    choices: ArrayLike,
    seeds: ArrayLike,
    *,
    edges: ArrayLike | None = None,
    seconds: float | None = None,
    handover: Handover | None = None,
) -> TrainedBatch:
    """Run i has `prepared[choices[i]]` and `seeds[i]`, and learning curves whose bins end at `edges`.

    After `seconds` no further run is started, so the results may cover only the first runs.
    """
    if any(each.request != prepared[0].request for each in prepared):
        raise ValueError("the runs of a batch must have one shape")
    choices, seeds = np.ascontiguousarray(choices, np.int64), np.ascontiguousarray(seeds, np.int64)
    edges = np.array(curves.bin_edges(experiment.budget.amount) if edges is None else edges, np.int64)
    (budget, clock), (every, trials) = experiment.budget, experiment.evaluation or (loop.NEVER, 0)
    edges = np.union1d(edges, np.arange(every, budget, every))
    params, changes, choices = _places(prepared, choices, whole=seconds is None)
    seeds = seeds[: len(choices)]
    runs, bins = len(seeds), len(edges)
    totals, metrics = np.zeros((runs, len(loop.TOTALS)), np.int64), np.zeros((runs, len(experiment.metrics)))
    sums = np.zeros((runs * bins, loop.ENDINGS + len(experiment.env.endings)))
    reported = np.zeros((runs * bins, len(experiment.agent.curves)))
    memories, resumes, _ = handover or Handover(np.zeros((runs, 0), np.uint8))
    lanes = [_lane(prepared[0], handover) for _ in range(prepared[0].lanes if runs > 1 else 1)]
    started, closed = np.zeros(1, np.int64), np.zeros(1, np.bool_)
    job = loop.Job(
        *(_code(experiment), len(lanes), clock == "steps", budget, experiment.stop, every, trials),
        *(edges, changes, choices, seeds, totals),
        *(metrics, sums, reported),
        *(memories.ravel(), memories.shape[1], resumes),
        started,
        closed,
    )
    structs = Structs([job]), Structs(params), Structs(lanes, abreast=LANES)
    timer = threading.Timer(seconds or 0, closed.fill, [True])
    if seconds is not None:
        timer.start()
    try:
        call(loop.train_all, *structs)
    finally:
        timer.cancel()
    done = started[0]
    sums, reported = (each.reshape(runs, bins, each.shape[1])[:done] for each in (sums, reported))
    return TrainedBatch(totals[:done], metrics[:done], sums, reported, memories[:done], structs[2], params)


def _places(prepared: Sequence[PreparedRun], choices: Ints, whole: bool) -> tuple[list[loop.RunParams], Ints, Ints]:
    """Returns each cell's parameters followed by its later ones, when each gives way to the next, and each run's first.

    Schedules take time to prepare, so unless the batch must be `whole`, the runs of later cells may be left out.
    """
    if not any(each.changes for each in prepared):
        return [each.params for each in prepared], np.full(len(prepared), loop.NEVER), choices
    params, changes, firsts = list[loop.RunParams](), list[int](), dict[int, int]()
    for run, choice in enumerate(choices.tolist() or [0]):
        if choice not in firsts:
            if len(params) > MOST_CHANGES and not whole:
                choices = choices[:run]
                break
            firsts[choice], later = len(params), dict((prepared[choice].changes or dict)())
            params += prepared[choice].params, *later.values()
            changes += *later, loop.NEVER
    return params, np.array(changes), np.array([firsts[choice] for choice in choices.tolist()], np.int64)


def _sizes(state: object) -> tuple[int, ...]:
    return tuple(len(leaf) for leaf in leaves(state) if isinstance(leaf, np.ndarray))


@lru_cache(maxsize=256)
def _handed(request: buffers.Request) -> buffers.Request:
    if buffers.full_size(request) > MOST_HANDED_BYTES:
        return request
    return refilled(request, lambda leaf: Buffer(leaf.shape, leaf.dtype) if isinstance(leaf, Buffer) else leaf)


def _lane(run: PreparedRun, handover: Handover | None) -> loop.Lane:
    request = (run.handed, run.request[1]) if handover else run.request
    scratch = buffers.aligned_zeros(buffers.scratch_size(request))
    memory, rule_memory = buffers.allocate(request, scratch)
    if handover and handover.tables:
        tables, pairs = iter(handover.tables), zip(leaves(request[0]), leaves(memory), strict=True)
        taken = (next(tables) if isinstance(asked, Buffer) and not asked.zeroed else new for asked, new in pairs)
        memory = refilled(memory, lambda _: next(taken))
    doubles, singles = (buffers.zeroed_arrays(run.request[0], memory, kind) for kind in (np.float64, np.float32))
    step = copied(run.task.state), copied(run.task.state), run.task.world.example_action
    return loop.Lane(*run.params, memory, rule_memory, scratch, doubles, singles, *step)


def _steps_taken(params: object, steps: int, outcome: int) -> int:
    return steps


def _no_policy(params: object, memory: object, world: World, state: object) -> Action:
    return world.example_action


def _code(experiment: Experiment) -> loop.Code:
    env, rule = experiment.env, experiment.rule
    agent = with_truncation(experiment.agent, env)
    return loop.Code(
        agent.initialise,
        agent.start,
        loop.in_turn(agent.stages),
        agent.step,
        agent.greedy or _no_policy,
        agent.measure,
        agent.report,
        rule.judge,
        rule.relapsed,
        rule.measure,
        env.duration or _steps_taken,
        env.suspend or nothing,
        loop.evaluate if experiment.evaluation else nothing,
    )
