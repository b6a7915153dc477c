"""A hinged truck on its way to the dock: Figure 3 of the truck paper."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from analysis.arrays import Floats
from analysis.figures.canvas import BLUE, VERMILION, panels
from analysis.text import counted

STEPS_APART = 10  # so that trucks at the paper's speed do not overlap
MOST_TRUCKS = 40
MARGIN = 8.0


class Drive(NamedTuple):
    joints: Floats  # by moment: the (x, y) of the trailer's rear, of the hinge and of the cab's front
    ending: str


def trajectories(drives: Sequence[Drive], goal_radius: float) -> Figure:
    points = np.concatenate([[(0, 0)], *(drive.joints.reshape(-1, 2) for drive in drives)])
    low, high = points.min(axis=0) - MARGIN, points.max(axis=0) + MARGIN
    width, height = high - low
    figure, grid = panels(len(drives), 2, 3.8, 3.6 * min(height / width, 1) + 0.45)
    for panel, (joints, ending) in zip(grid, drives, strict=True):
        steps = len(joints) - 1
        moments = np.linspace(0, steps, np.clip(1 + steps // STEPS_APART, 2, MOST_TRUCKS)).round().astype(int)
        (path,) = panel.plot(*joints[:, 0].T, color="0.6", linewidth=0.7)
        trailers = panel.add_collection(LineCollection(list(joints[moments, :2]), colors=BLUE, linewidths=2.4))
        cabs = panel.add_collection(LineCollection(list(joints[moments, 1:]), colors=VERMILION, linewidths=2.4))
        panel.add_patch(Circle((0, 0), goal_radius, color="0.85"))
        (dock,) = panel.plot(0, 0, "k*", markersize=6)
        title = f"{ending.replace('_', ' ')} after {counted(steps, 'step')}"
        panel.set(title=title, xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        panel.set(xlabel="x (m)", ylabel="y (m)")
        panel.label_outer()
    names = ["trailer", "cab", "path of the rear", "dock"]
    figure.legend([trailers, cabs, path, dock], names, loc="outside lower center", ncols=4)
    return figure
