"""The jeep's greedy policy, as text in the paper's notation and as a picture of its trips and depots."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from analysis.drawings import jeep as drawings
from analysis.text import counted
from rlcore.contracts import Task
from rlcore.jeep import discrete, journeys, notation
from sweeps.replay.greedy import Trail

ENDINGS = {"goal": "reaches the goal in", "stranded": "is stranded after"}


def view(task: Task, episodes: Sequence[Trail]) -> tuple[list[str], dict[str, Figure]]:
    desert, (states, actions, ending) = task.world.params, episodes[0]
    heading = f"The greedy policy {ENDINGS.get(ending, 'has not finished after')} {counted(len(actions), 'action')}"
    # The policy is a function of the state, so from the first state that recurs it repeats itself for ever.
    first_met: dict[Any, int] = {}
    for count, state in enumerate(states):
        if circle := count - first_met.setdefault(state, count):
            heading = f"The greedy policy never ends: it repeats the last {circle} of these {count} actions"
            states = states[: count + 1]
            break
    policy = discrete.policy_through(desert, states)
    figure = drawing(discrete.problem(desert), policy, heading)
    return [f"{heading}:", notation.write(policy)], {"policy": figure}


def drawing(problem: journeys.Problem, policy: Sequence[notation.Action], title: str) -> Figure:
    stops: Any = journeys.follow(problem, policy)
    targets: Any = problem.targets
    if isinstance(problem.base, tuple):
        return drawings.surface(stops, targets, title)
    depots: Any = problem.depots
    return drawings.line(stops, depots, max(targets, default=None), title)
