"""What an environment, an agent and a convergence rule consist of.

Each is a bundle of undecorated functions over numbers, tuples and arrays, which run as they are in Python and are
compiled into the training loop. Each has a `params` NamedTuple, whose fields a study may set or sweep. Its optional
`prepare` runs in Python, once per setting: it refuses bad combinations with a ValueError, and returns the NamedTuple
of numbers that the other functions receive in place of the parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Ge, Gt, Interval

Share = Annotated[float, Interval(ge=0, le=1)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Count = Annotated[int, Interval(ge=1, le=10**9)]

# Outcomes of a step. An environment numbers its own from 1; an episode that ends while RUNNING has timed out.
RUNNING = 0
GOAL = 1

# What an agent returns in place of an action, to end its run.
DIVERGED = -1
OUT_OF_MEMORY = -2

Need = Literal["observations", "discrete states", "a deterministic model"]


class World(NamedTuple):
    """An environment at one setting, as agents and rules see it: `world.observe(world.params, state)`."""

    params: Any
    reset: Callable[..., Any]
    step: Callable[..., Any]
    observe: Callable[..., Any]
    available: Callable[..., int]
    actions: int
    max_steps: int
    success: int


class Task(NamedTuple):
    """What an agent or a rule may know when it sizes its memory."""

    env: "Environment"
    world: World
    state: Any  # a starting state
    features: int  # length of an observation
    spare_bytes: int  # what a table that grows may take


class Transition(NamedTuple):
    state: Any
    action: int
    reward: float
    next_state: Any
    outcome: int  # RUNNING after a time-out too: next_state still has a value then
    last: bool


class Episode(NamedTuple):
    number: int  # from 1
    reward: float
    success: bool
    last: bool  # of the run's budget


class Policy(NamedTuple):
    """An agent's greedy policy: `policy.choose(policy.params, policy.memory, world, state)`."""

    choose: Callable[..., int]
    params: Any
    memory: Any


class Buffer(NamedTuple):
    """An array that the loop owns, lends to one run at a time, and fills with zeros before each."""

    shape: tuple[int, ...]
    dtype: Any = "float64"
    zeroed: bool = True  # False for address space that a table grows into: it costs nothing until it is written


def unchanged(params: Any, task: Task | None = None) -> Any:
    return params


def nothing(params: Any, memory: Any, *rest: Any) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Environment:
    """Pure functions of one run. `key` is the source of all chance: see `rlcore.uniform`."""

    params: type[Any]  # must have `max_steps`
    reset: Callable[..., Any]  # (params, key) -> state
    step: Callable[..., Any]  # (params, state, action, key) -> (state, reward, outcome)
    actions: int | Callable[[Any], int]  # how many there are at most
    outcomes: tuple[str, ...] = ("goal",)  # names of the outcomes 1, 2, ...
    success: str = "goal"  # one of them, or "timeout"
    observe: Callable[..., Any] | None = None  # (params, state) -> tuple of floats
    available: Callable[..., int] | None = None  # (params, state) -> n, where only the first n actions are open
    duration: Callable[..., int] | None = None  # (params, steps, outcome) -> the steps that the curve counts
    deterministic: bool = False  # neither reset nor step uses its key
    prepare: Callable[[Any], Any] = unchanged
    revision: int = 0  # built-ins: raised by every change to a result
    # For adapters, whose state lives in Python:
    truncation: str | None = None  # an outcome that agents hear as a time-out
    specialise: Callable[[Any], "Environment"] | None = None  # (params) -> the environment that stands in for this one
    close: Callable[[], None] | None = None  # called after each run; such runs train one at a time

    @property
    def endings(self) -> tuple[str, ...]:
        """The ways in which an episode ends, by outcome number."""
        return ("timeout", *self.outcomes)


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Functions of one run that keep all they know in `memory`, a NamedTuple of arrays."""

    params: type[Any]
    memory: Callable[[Any, Task], Any]  # (params, task) -> that NamedTuple, with a Buffer for each array
    start: Callable[..., int]  # (params, memory, world, state, key) -> an episode's first action
    step: Callable[..., int]  # (params, memory, world, transition, key): learn, and return the next action
    greedy: Callable[..., int]  # (params, memory, world, state) -> the best action, changing nothing
    # For speed, the start of `step` may be split off into functions of (params, memory, world, transition). The loop
    # takes several runs through each in turn, so that the processor need not wait for one run's long calculation.
    stages: tuple[Callable[..., None], ...] = ()
    initialise: Callable[..., Any] = nothing  # (params, memory, key), once per run
    needs: tuple[Need, ...] = ()
    metrics: tuple[str, ...] = ()
    measure: Callable[..., Any] = nothing  # (params, memory) -> a float for each metric, when the run ends
    prepare: Callable[[Any, Task], Any] = unchanged
    revision: int = 0


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Says after each episode whether a run has converged."""

    params: type[Any]
    memory: Callable[[Any, Task], Any]
    judge: Callable[..., bool]  # (params, memory, episode, world, policy, key)
    needs: tuple[Need, ...] = ()
    metrics: tuple[str, ...] = ()
    measure: Callable[..., Any] = nothing
    prepare: Callable[[Any, Task], Any] = unchanged
    revision: int = 0
