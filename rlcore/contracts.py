"""Defines what an environment, an agent and a convergence rule consist of.

Each is a bundle of undecorated functions over numbers, tuples and arrays, which run as they are in Python and are
compiled into the training loop. Each has a `params` NamedTuple, whose fields a study may set or sweep. Its optional
`prepare` runs in Python, once per cell: it refuses bad combinations with a ValueError, and returns the NamedTuple
of numbers that the other functions receive in place of the parameters.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Interval
from numpy.typing import DTypeLike, NDArray
from typing_extensions import TypeVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Share = Annotated[float, Interval(ge=0, le=1)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Count = Annotated[int, Interval(ge=1, le=10**9)]

ParamsT = TypeVar("ParamsT", default=Any)  # as a study gives them
PreparedT = TypeVar("PreparedT", default=Any)  # as `prepare` returns them
StateT = TypeVar("StateT", default=Any)
MemoryT = TypeVar("MemoryT", default=Any)

Key = int  # names a stream of random numbers: see `rlcore.uniform`
Action = Any  # an int in a Discrete space; in a Box, a float or a tuple of floats like its bounds
Observation = tuple[float, ...] | NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]

# An environment numbers its own outcomes from 1. An episode that ends while RUNNING has timed out.
Outcome = int
RUNNING = 0
GOAL = 1

# An agent answers with its action and a status. Any status but OK ends its run.
Status = int
OK = 0
DIVERGED = -1
OUT_OF_MEMORY = -2
BAD_ACTION = -3
Decision = tuple[Action, Status]

Need = Literal["observations", "discrete states", "a deterministic model"]


class Discrete(NamedTuple):
    """The actions are 0, 1, ..., n - 1."""

    n: int


class Box(NamedTuple):
    """An action is a float, or a tuple of floats if the bounds are tuples. One past a bound is taken as that bound."""

    low: float | tuple[float, ...]
    high: float | tuple[float, ...]


class World(NamedTuple, Generic[PreparedT, StateT]):
    """Agents and rules see an environment with its parameters as a world: `world.observe(world.params, state)`."""

    params: PreparedT
    reset: Callable[[PreparedT, Key], StateT]
    step: Callable[[PreparedT, StateT, Action, Key], tuple[StateT, float, Outcome]]
    observe: Callable[[PreparedT, StateT], Observation]
    available: Callable[[PreparedT, StateT], int]
    actions: int  # how many there are, or how many numbers a continuous one has
    max_steps: int
    success: Outcome
    restart: Callable[[PreparedT, StateT, Key], StateT]  # starts the episode after the one that ended in this state
    space: Any  # Discrete or Box
    example_action: Action
    admit: Callable[["World", Action], Decision]  # clips a continuous action, and has a status for one that is invalid


class Task(NamedTuple, Generic[PreparedT, StateT]):
    """A task is what an agent or a rule may know when it sizes its memory."""

    env: "Environment[Any, PreparedT, StateT]"
    world: World[PreparedT, StateT]
    state: StateT  # a starting state
    features: int  # length of an observation
    spare_bytes: int  # what a table that grows may take


class Transition(NamedTuple, Generic[StateT]):
    state: StateT
    action: Action
    reward: float
    next_state: StateT
    outcome: Outcome  # RUNNING after a time-out too: next_state still has a value then
    last: bool


class Episode(NamedTuple):
    number: int  # of the episodes that have finished
    reward: float
    success: bool
    finished: bool  # False if a budget of steps has cut it short
    last: bool  # of the run's budget
    state: object  # in which it ended


class Policy(NamedTuple, Generic[PreparedT, MemoryT]):
    """A policy gives an agent's greedy action: `policy.choose(policy.params, policy.memory, world, state)`."""

    choose: Callable[[PreparedT, MemoryT, World, Any], Action]
    params: PreparedT
    memory: MemoryT


class Trajectory(NamedTuple, Generic[StateT]):
    """A trajectory is one episode of a greedy policy, which may have failed."""

    states: list[StateT]  # one more than there are actions
    actions: list[Action]
    ending: str


class View(NamedTuple):
    """A view is what an environment has to say and to show about some episodes."""

    lines: list[str]
    figures: dict[str, "Figure"]


@dataclass(frozen=True, init=False)
class Buffer:
    """A buffer is an array that the loop owns, lends to one run at a time, and fills with zeros before each."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    zeroed: bool  # False for address space that a table grows into: it costs nothing until it is written

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike = "float64", zeroed: bool = True) -> None:
        lengths = tuple(shape) if isinstance(shape, Sequence | np.ndarray) else (shape,)
        if not lengths or not all(isinstance(length, int | np.integer) and length >= 0 for length in lengths):
            raise ValueError(f"a Buffer's shape is a length or a tuple of lengths, such as (21, 4), but is {shape!r}")
        vars(self).update(shape=tuple(map(int, lengths)), dtype=dtype, zeroed=zeroed)


def buffer(shape: int | Sequence[int], dtype: DTypeLike = "float64", zeroed: bool = True) -> Any:
    """Returns a Buffer that a type checker accepts as the array which will take its place."""
    return Buffer(shape, dtype, zeroed)


def unchanged(params: Any, task: Task | None = None) -> Any:
    return params


def nothing(params: object, memory: object, *rest: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Environment(Generic[ParamsT, PreparedT, StateT]):
    """An environment is pure functions of one run, whose only source of chance is a key."""

    params: type[ParamsT]  # must have `max_steps`
    reset: Callable[[PreparedT, Key], StateT]
    step: Callable[[PreparedT, StateT, Action, Key], tuple[StateT, float, Outcome]]
    actions: int | Discrete | Box | Callable[[PreparedT], int | Discrete | Box]  # a number is how many at most
    outcomes: tuple[str, ...] = ("goal",)  # names of the outcomes 1, 2, ...
    success: str = "goal"  # one of them, or "timeout"
    observe: Callable[[PreparedT, StateT], Observation] | None = None
    # Where something outlasts an episode, this starts each of a run's later episodes from the end of the one before.
    restart: Callable[[PreparedT, StateT, Key], StateT] | None = None
    available: Callable[[PreparedT, StateT], int] | None = None  # n, where only the first n actions are open
    duration: Callable[[PreparedT, int, Outcome], int] | None = None  # an episode's steps, as its `length` counts them
    deterministic: bool = False  # neither reset nor step uses its key
    prepare: Callable[[ParamsT], PreparedT] = unchanged
    view: Callable[[Task[PreparedT, StateT], Sequence[Trajectory[StateT]]], View] | None = None  # for `replay`
    revision: int = 0  # built-ins: raised by every change to a result
    # For adapters, whose state lives in Python:
    truncated: Callable[[PreparedT], bool] | None = None  # whether the latest step met a time limit of its own
    specialise: Callable[[ParamsT], tuple["Environment", ParamsT]] | None = None  # what stands in for both
    suspend: Callable[[PreparedT, bool], object] | None = None  # sets the episode in progress aside, or resumes it
    close: Callable[[], None] | None = None  # called after each run; such runs train one at a time

    @property
    def endings(self) -> tuple[str, ...]:
        """Returns the ways in which an episode ends, by outcome number."""
        return ("timeout", *self.outcomes)


@dataclass(frozen=True, kw_only=True)
class Agent(Generic[ParamsT, PreparedT, MemoryT]):
    """An agent is functions of one run that keep all they know in `memory`, a NamedTuple of arrays.

    `start` returns an episode's first action, and `step` learns and returns the next. Each returns a Decision, or
    else, with discrete actions, only the action or only a status that ends the run.
    """

    params: type[ParamsT]
    memory: Callable[[PreparedT, Task], MemoryT]  # with a Buffer in the place of each array; numbers stay as they are
    start: Callable[[PreparedT, MemoryT, World, Any, Key], Decision | Action]
    step: Callable[[PreparedT, MemoryT, World, Transition, Key], Decision | Action]
    greedy: Callable[[PreparedT, MemoryT, World, Any], Action] | None = None  # the best action, changing nothing
    # For speed, the start of `step` may be split off into these. The loop takes several runs through each in turn,
    # so that the processor need not wait for one run's long calculation.
    stages: tuple[Callable[[PreparedT, MemoryT, World, Transition], None], ...] = ()
    initialise: Callable[[PreparedT, MemoryT, Key], object] = nothing  # once per run
    fixed: tuple[str, ...] = ()  # the parameters that shape its memory or only start it, which no stage may change
    needs: tuple[Need, ...] = ()
    spaces: tuple[type[Discrete | Box], ...] = (Discrete,)  # the kinds of action that it can take
    metrics: tuple[str, ...] = ()
    measure: Callable[[PreparedT, MemoryT], tuple[float, ...]] = nothing  # each metric, when the run ends
    curves: tuple[str, ...] = ()
    report: Callable[[PreparedT, MemoryT], tuple[float, ...]] = nothing  # each curve's value, after each episode
    export: Callable[[PreparedT, MemoryT], Mapping[str, NDArray[Any]]] | None = None  # in Python: what it has learned
    # In Python: the memory, with each buffer that is not zeroed cut to the rows in use, for a stage's checkpoint.
    trimmed: Callable[[PreparedT, MemoryT], MemoryT] | None = None
    prepare: Callable[[ParamsT, Task], PreparedT] = unchanged
    revision: int = 0


@dataclass(frozen=True, kw_only=True)
class Rule(Generic[ParamsT, PreparedT, MemoryT]):
    """A rule says after each episode whether a run has converged."""

    params: type[ParamsT]
    memory: Callable[[PreparedT, Task], MemoryT]
    judge: Callable[[PreparedT, MemoryT, Episode, World, Policy, Key], bool]
    relapsed: Callable[[PreparedT, MemoryT], bool]  # whether the run ends clearly short of the rule
    least_episodes: Callable[[ParamsT], int] = lambda params: 1  # before which it cannot be met
    # The words after "A run has converged", given its level as a number and as a percentage.
    describe: Callable[[ParamsT, str, str], str] = lambda params, level, percentage: "once it meets its rule"
    plays_policy: bool = False
    needs: tuple[Need, ...] = ()
    metrics: tuple[str, ...] = ()
    measure: Callable[[PreparedT, MemoryT], tuple[float, ...]] = nothing
    prepare: Callable[[ParamsT, Task], PreparedT] = unchanged
    revision: int = 0
