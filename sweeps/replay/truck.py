"""The truck's view: its greedy paths, as in Figure 3 of the paper."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from analysis.drawings.truck import Drive, trajectories
from rlcore.contracts import Task
from rlcore.envs.truck import Params, State, front
from sweeps.replay.greedy import Trail

DRAWN = 6


def view(task: Task, episodes: Sequence[Trail]) -> tuple[list[str], dict[str, Figure]]:
    params = task.world.params
    drives = [Drive(np.array([joints(params, s) for s in each.states]), each.ending) for each in episodes[:DRAWN]]
    return [], {"trajectories": trajectories(drives, params.goal_radius)}


def joints(params: Params, state: State) -> list[tuple[float, float]]:
    """The trailer's rear, the hinge and the cab's front."""
    return [(state.x, state.y), front(params._replace(cab_length=0.0), state), front(params, state)]
