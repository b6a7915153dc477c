"""Tabular TD learns state values and looks one step ahead, as in equation (6) of Plucinski's jeep paper.

The table remembers where each action of a visited state leads, so that a later visit hashes nothing.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from rlcore import numbering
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
    Share,
    Task,
    Transition,
    World,
    buffer,
)
from rlcore.randomness import choice, uniform

WON, LOST, STATES = 0, 1, 2  # rows of the table: the two kinds of terminal state, then each state by its number
NO_ROOM = -1
EDGES_PER_STATE = 4  # room reserved, on average: most states are seen from a neighbour but never visited
HERE, EDGES_USED = 0, 1


class Params(NamedTuple):
    epsilon: Share = 0.1
    gamma: Share = 0.9
    alpha: Share = 0.2
    initial_value: float = 0.5
    failure_value: float = 0.0  # of a state in which the episode has failed


class Memory(NamedTuple):
    states: numbering.Numbering
    values: Floats  # by row
    edges: Ints  # by row: its first edge and the one after its last, or 0, 0 before its first visit
    targets: Ints  # by edge: the row that the action leads to
    rewards: Floats  # by edge
    cursor: Ints


def memory(params: Params, task: Task) -> Memory:
    return table_for(task.state, task.spare_bytes)


@lru_cache(maxsize=256)
def table_for(state: object, spare_bytes: int) -> Memory:
    capacity = min(spare_bytes // (numbering.bytes_per_state(state) + 16 + 12 * EDGES_PER_STATE), 2**28)
    return Memory(
        numbering.numbering(state, capacity),
        buffer((STATES + capacity,), "float64", zeroed=False),
        buffer((STATES + capacity, 2), "int32", zeroed=False),
        buffer((EDGES_PER_STATE * capacity,), "int32", zeroed=False),
        buffer((EDGES_PER_STATE * capacity,), "float64", zeroed=False),
        buffer((2,), "int64"),
    )


def initialise(params: Params, memory: Memory, key: Key) -> None:
    memory.values[WON], memory.values[LOST] = 0.0, params.failure_value


def row_of(params: Params, memory: Memory, state: object) -> int:
    known = numbering.count(memory.states)
    number = numbering.enter(memory.states, state)
    if number == known:
        memory.values[STATES + number] = params.initial_value
        memory.edges[STATES + number, 0] = memory.edges[STATES + number, 1] = 0
    return NO_ROOM if number == numbering.ABSENT else STATES + number


def terminal_row(world: World, outcome: int) -> int:
    return WON if outcome == world.success else LOST


def expand(params: Params, memory: Memory, world: World, state: object, row: int) -> bool:
    """Notes where each action leads. Returns False if there is no room."""
    first, actions = memory.cursor[EDGES_USED], world.available(world.params, state)
    if first + actions > len(memory.targets):
        return False
    for action in range(actions):
        following, reward, outcome = world.step(world.params, state, action, 0)
        target = row_of(params, memory, following) if outcome == RUNNING else terminal_row(world, outcome)
        if target == NO_ROOM:
            return False
        memory.targets[first + action], memory.rewards[first + action] = target, reward
    memory.edges[row, 0] = first
    memory.edges[row, 1] = memory.cursor[EDGES_USED] = first + actions
    return True


def worth(params: Params, memory: Memory, edge: int) -> float:
    return float(memory.rewards[edge] + params.gamma * memory.values[memory.targets[edge]])


def best_edge(params: Params, memory: Memory, first: int, end: int, key: Key) -> int:
    """Ties are common while values are fresh, and are broken at random."""
    edge, best, ties = first, -math.inf, 0
    for candidate in range(first, end):
        value = worth(params, memory, candidate)
        ties = 1 if value > best else ties + (value == best)
        edge, best = (candidate, value) if value > best else (edge, best)
    if ties > 1:
        for _ in range(choice(key, 1, ties)):
            edge += 1
            while worth(params, memory, edge) != best:
                edge += 1
    return edge


def act(params: Params, memory: Memory, world: World, state: object, key: Key) -> Decision:
    row = memory.cursor[HERE]
    if row == NO_ROOM or not (memory.edges[row, 1] or expand(params, memory, world, state, row)):
        return 0, OUT_OF_MEMORY
    first, end = memory.edges[row, 0], memory.edges[row, 1]
    if uniform(key) < params.epsilon:
        edge = first + choice(key, 1, end - first)  # exploring changes no value
    else:
        edge = best_edge(params, memory, first, end, key)
        memory.values[row] += params.alpha * (worth(params, memory, edge) - memory.values[row])
    memory.cursor[HERE] = memory.targets[edge]
    return int(edge - first), OK if math.isfinite(memory.values[row]) else DIVERGED


def start(params: Params, memory: Memory, world: World, state: object, key: Key) -> Decision:
    memory.cursor[HERE] = row_of(params, memory, state)
    return act(params, memory, world, state, key)


def step(params: Params, memory: Memory, world: World, transition: Transition, key: Key) -> Decision:
    return (0, OK) if transition.last else act(params, memory, world, transition.next_state, key)


def greedy(params: Params, memory: Memory, world: World, state: object) -> int:
    chosen, best = 0, -math.inf
    for action in range(world.available(world.params, state)):
        following, reward, outcome = world.step(world.params, state, action, 0)
        if outcome == RUNNING:
            number = numbering.find(memory.states, following)
            value = params.initial_value if number == numbering.ABSENT else memory.values[STATES + number]
        else:
            value = memory.values[terminal_row(world, outcome)]
        if reward + params.gamma * value > best:
            chosen, best = action, reward + params.gamma * value
    return chosen


def measure(params: Params, memory: Memory) -> tuple[float]:
    return (float(numbering.count(memory.states)),)


def export(params: Params, memory: Memory) -> dict[str, Floats | Ints]:
    count = numbering.count(memory.states)
    return {"states": memory.states.states[:count], "values": memory.values[STATES:][:count]}


def trimmed(params: Params, memory: Memory) -> Memory:
    rows, edges = STATES + numbering.count(memory.states), memory.cursor[EDGES_USED]
    by_row, by_edge = (memory.values[:rows], memory.edges[:rows]), (memory.targets[:edges], memory.rewards[:edges])
    return Memory(numbering.trimmed(memory.states), *by_row, *by_edge, memory.cursor)


td_value: Agent[Params, Params, Memory] = Agent(
    params=Params,
    memory=memory,
    initialise=initialise,
    start=start,
    step=step,
    greedy=greedy,
    fixed=("failure_value",),
    needs=("discrete states", "a deterministic model"),
    metrics=("states",),
    measure=measure,
    export=export,
    trimmed=trimmed,
    revision=1,
)
