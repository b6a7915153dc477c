"""SARSA, Expected SARSA and Q-learning learn with traces on binary features (Sutton and Barto 2018, chapter 12).

A state has one feature in each layer, and an action's value is the sum of their weights. A table is one layer, whose
feature is the state itself. Features get their weights when they are first met.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, NamedTuple

from annotated_types import Interval

from rlcore import numbering, traces
from rlcore.contracts import (
    DIVERGED,
    OK,
    OUT_OF_MEMORY,
    RUNNING,
    Agent,
    Decision,
    Floats,
    Ints,
    Key,
    NonNegative,
    Share,
    Task,
    Transition,
    World,
    buffer,
)
from rlcore.randomness import choice, uniform
from rlcore.tasks import MisfitError, misfit
from rlcore.tiles import Tiling, tile

Size = Annotated[int, Interval(ge=1, le=1024)]
# The target has the value of the next action, the mean under the exploring policy, or the value of the best action.
SAMPLED, EXPECTED, MAXIMUM = range(3)


class Params(NamedTuple):
    epsilon: Share = 0.1
    gamma: Share = 0.99
    lambda_: Share = 0.0
    alpha: NonNegative = 0.1  # the share of its error by which a value moves, however many tilings there are
    initial_value: float = 0.0
    trace: Literal["replacing", "accumulating"] = "replacing"
    features: Literal["auto", "table", "tiles"] = "auto"  # auto: a table where the states are discrete
    tilings: Size = 8
    tiles: Size = 8


class Learner(NamedTuple):
    epsilon: float
    gamma: float
    decay: float
    rate: float
    initial_weight: float
    accumulate: bool
    target: int
    actions: int
    tiling: Tiling
    feature: Callable[[Tiling, World, object, int], object]  # the integers that name a state's feature in a layer


class Memory(NamedTuple):
    features: numbering.Numbering
    weights: Floats  # by feature, then by action
    traces: traces.Traces
    active: Ints  # by layer: the first weight of the present state's feature
    values: Floats  # by action, in that state


def whole_state(tiling: Tiling, world: World, state: object, layer: int) -> object:
    return state


def tile_of_state(tiling: Tiling, world: World, state: object, layer: int) -> int:
    return tile(tiling, world.observe(world.params, state), layer)


def prepare(params: Params, task: Task, target: int) -> Learner:
    on_table = params.features == "table" or (params.features == "auto" and not misfit(("discrete states",), task))
    if reason := misfit(("discrete states",) if on_table else ("observations",), task):
        raise MisfitError(
            f"the agent does not fit the environment: {'a table' if on_table else 'tile coding'} {reason}"
        )
    if on_table and (params.tilings, params.tiles) != (Params().tilings, Params().tiles):
        raise ValueError('tilings and tiles have no effect on a table; to use them, set features = "tiles"')
    layers = 1 if on_table else params.tilings
    return Learner(
        params.epsilon,
        params.gamma,
        params.gamma * params.lambda_,
        params.alpha / layers,
        params.initial_value / layers,
        params.trace == "accumulating",
        target,
        task.world.actions,
        Tiling(layers, params.tiles),
        whole_state if on_table else tile_of_state,
    )


def memory(learner: Learner, task: Task) -> Memory:
    example = task.state if learner.feature is whole_state else 0
    each = numbering.bytes_per_state(example) + learner.actions * (8 + traces.BYTES_PER_WEIGHT)
    capacity = min(task.spare_bytes // each, 2**28)
    return Memory(
        numbering.numbering(example, capacity),
        buffer((capacity * learner.actions,), zeroed=False),
        traces.traces(capacity * learner.actions),
        buffer((learner.tiling.layers,), "int64"),
        buffer((learner.actions,)),
    )


def visit(learner: Learner, memory: Memory, world: World, state: object) -> bool:
    """Makes this the present state. Returns False if there is no room for its features."""
    for layer in range(learner.tiling.layers):
        known = numbering.count(memory.features)
        number = numbering.enter(memory.features, learner.feature(learner.tiling, world, state, layer))
        if number == numbering.ABSENT:
            return False
        memory.active[layer] = first = number * learner.actions
        if number == known:
            for weight in range(first, first + learner.actions):
                memory.weights[weight], memory.traces.levels[weight] = learner.initial_weight, 0.0
    for action in range(learner.actions):
        memory.values[action] = value_of(memory, action)
    return True


def value_of(memory: Memory, action: int) -> float:
    value = 0.0
    for layer in range(len(memory.active)):
        value += memory.weights[memory.active[layer] + action]
    return value


def best_action(memory: Memory, actions: int, key: Key) -> int:
    """Each of several that tie is as likely as the others."""
    best, ties = 0, 1
    for action in range(1, actions):
        if memory.values[action] > memory.values[best]:
            best, ties = action, 1
        elif memory.values[action] == memory.values[best]:
            ties += 1
            best = best if choice(key, 1 + action, ties) else action
    return best


def explore(learner: Learner, actions: int, best: int, key: Key) -> int:
    return choice(key, 1, actions) if uniform(key, 0) < learner.epsilon else best


def expected_value(learner: Learner, memory: Memory, actions: int, best: int) -> float:
    total = 0.0
    for action in range(actions):
        total += memory.values[action]
    return float((1 - learner.epsilon) * memory.values[best] + learner.epsilon * total / actions)


def start(learner: Learner, memory: Memory, world: World, state: object, key: Key) -> Decision:
    traces.forget(memory.traces)
    if not visit(learner, memory, world, state):
        return 0, OUT_OF_MEMORY
    actions = world.available(world.params, state)
    return explore(learner, actions, best_action(memory, actions, key), key), OK


def step(learner: Learner, memory: Memory, world: World, transition: Transition, key: Key) -> Decision:
    _, action, reward, next_state, outcome, _ = transition
    error, decay, next_action = reward - value_of(memory, action), learner.decay, 0
    for layer in range(learner.tiling.layers):
        traces.mark(memory.traces, memory.active[layer] + action, learner.accumulate)
    if outcome == RUNNING:
        if not visit(learner, memory, world, next_state):
            return 0, OUT_OF_MEMORY
        actions = world.available(world.params, next_state)
        best = best_action(memory, actions, key)
        next_action = explore(learner, actions, best, key)
        if learner.target == EXPECTED:
            error += learner.gamma * expected_value(learner, memory, actions, best)
        else:
            error += learner.gamma * memory.values[best if learner.target == MAXIMUM else next_action]
        if learner.target == MAXIMUM and memory.values[next_action] < memory.values[best]:  # Watkins's cut
            decay = 0.0
    traces.apply(memory.traces, memory.weights, learner.rate * error, decay)
    return next_action, OK if math.isfinite(error) else DIVERGED


def greedy(learner: Learner, memory: Memory, world: World, state: object) -> int:
    for action in range(learner.actions):
        memory.values[action] = 0.0
    for layer in range(learner.tiling.layers):
        number = numbering.find(memory.features, learner.feature(learner.tiling, world, state, layer))
        for action in range(learner.actions):
            weight = number * learner.actions + action
            memory.values[action] += learner.initial_weight if number == numbering.ABSENT else memory.weights[weight]
    return best_action(memory, world.available(world.params, state), 0)


def measure(learner: Learner, memory: Memory) -> tuple[float]:
    return (float(numbering.count(memory.features)),)


def export(learner: Learner, memory: Memory) -> dict[str, Floats | Ints]:
    count = numbering.count(memory.features)
    weights = memory.weights[: count * learner.actions].reshape(-1, learner.actions)
    return {"features": memory.features.states[:count], "weights": weights}


def trimmed(learner: Learner, memory: Memory) -> Memory:
    used = numbering.count(memory.features) * learner.actions
    features, weights = numbering.trimmed(memory.features), memory.weights[:used]
    return memory._replace(features=features, weights=weights, traces=traces.trimmed(memory.traces, used))


sarsa = Agent(
    params=Params,
    prepare=partial(prepare, target=SAMPLED),
    memory=memory,
    start=start,
    step=step,
    greedy=greedy,
    fixed=("features", "tilings", "tiles"),
    metrics=("features_met",),
    measure=measure,
    export=export,
    trimmed=trimmed,
    revision=1,
)
expected_sarsa = replace(sarsa, prepare=partial(prepare, target=EXPECTED))
q_learning = replace(sarsa, prepare=partial(prepare, target=MAXIMUM))
