"""Shows the jeep's greedy policy as text in the paper's notation and as a picture of its trips and depots."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from rlcore.contracts import Task, Trajectory, View
from rlcore.envs.jeep import discrete, drawings, journeys, notation

ENDINGS = {"goal": "reaches the goal in", "stranded": "is stranded after"}


def describe(task: Task, episodes: Sequence[Trajectory]) -> View:
    desert, (states, actions, ending) = task.world.params, episodes[0]
    heading = f"The greedy policy {ENDINGS.get(ending, 'has not finished after')} {notation.counted(len(actions))}"
    # The policy is a function of the state, so from the first state that recurs it repeats itself for ever.
    first_met: dict[object, int] = {}
    for count, state in enumerate(states):
        if circle := count - first_met.setdefault(state, count):
            heading = f"The greedy policy never ends: it repeats the last {circle} of these {count} actions"
            states = states[: count + 1]
            break
    policy = discrete.policy_through(desert, states)
    figure = drawing(discrete.problem(desert), policy, heading)
    return View([f"{heading}:", notation.write(policy)], {"policy": figure})


def drawing(problem: journeys.Problem, policy: Sequence[notation.Action], title: str) -> Figure:
    stops: Any = journeys.follow(problem, policy)
    targets: Any = problem.targets
    if isinstance(problem.base, tuple):
        return drawings.surface(stops, targets, title)
    depots: Any = problem.depots
    return drawings.line(stops, depots, max(targets, default=None), title)
