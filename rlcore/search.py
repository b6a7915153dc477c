"""The exact shortest way to an environment's goal, by breadth-first search through its own `step`."""

from functools import lru_cache
from typing import Any, NamedTuple

from rlcore import numbering
from rlcore.contracts import RUNNING, Buffer, World
from rlcore.native.buffers import allocate
from rlcore.native.calls import call
from rlcore.native.layout import Records

SEARCH_BYTES = 2 * 2**30
UNREACHABLE, TOO_LONG, TOO_LARGE = -1, -2, -3


class Frontier(NamedTuple):
    seen: numbering.Numbering
    parents: Any  # by state number: the state before it, and the action taken there
    result: Any  # the state from which the goal was reached, or why there is none; the action taken there


class Search(NamedTuple):
    world: World
    start: Any
    frontier: Frontier


def state_limit(state: Any) -> int:
    """How many states like this one a search may hold."""
    return SEARCH_BYTES // (numbering.bytes_per_state(state) + 8)


@lru_cache(maxsize=1024)
def shortest_actions(world: World, start: Any) -> tuple[int, ...]:
    """Raises a ValueError that says why, if there is no way or the search is too large."""
    limit = state_limit(start)
    parents = Buffer((limit, 2), "int32", zeroed=False)
    frontier = allocate(Frontier(numbering.numbering(start, limit), parents, Buffer((2,), "int64")))
    call(breadth_first, Records([Search(world, start, frontier)]))
    number, action = frontier.result
    if number < 0:
        reasons = {
            UNREACHABLE: "no sequence of actions reaches the goal",
            TOO_LONG: f"no sequence of actions reaches the goal within max_steps = {world.max_steps}",
            TOO_LARGE: f"the exact search for a shortest policy passed its limit of {limit:,} states",
        }
        raise ValueError(reasons[number])
    actions = [int(action)]
    while number:
        number, action = frontier.parents[number]
        actions.append(int(action))
    return tuple(reversed(actions))


def breadth_first(search: Search) -> None:
    result = search.frontier.result
    result[0], result[1] = explore(search.world, search.start, search.frontier)


def explore(world: World, start: Any, frontier: Frontier) -> tuple[int, int]:
    seen = frontier.seen
    number, depth, deeper = numbering.enter(seen, start), 0, 0
    while number < numbering.count(seen):  # states are numbered in the order met, so the table is the queue
        if number == deeper:
            depth, deeper = depth + 1, numbering.count(seen)
        if depth > world.max_steps:
            return TOO_LONG, 0
        state = numbering.recall(seen, number, start)
        for action in range(world.available(world.params, state)):
            following, _, outcome = world.step(world.params, state, action, 0)
            if outcome == RUNNING:
                known = numbering.count(seen)
                entered = numbering.enter(seen, following)
                if entered == numbering.ABSENT:
                    return TOO_LARGE, 0
                if entered == known:
                    frontier.parents[entered, 0], frontier.parents[entered, 1] = number, action
            elif outcome == world.success:
                return number, action
        number += 1
    return UNREACHABLE, 0
