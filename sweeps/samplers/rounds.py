"""Chooses a study's sampler, and turns its cells into plans."""

import platform
from collections.abc import Callable, Generator
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import tomli_w
from numpy.typing import ArrayLike

from analysis.design import Design
from sweeps.cells import Cells
from sweeps.plan import Plan
from sweeps.samplers.points import planned_points
from sweeps.study.space import label

if TYPE_CHECKING:
    import pandas as pd

Rounds = Generator[Plan, Callable[[], "pd.DataFrame"], None]
LIBRARIES = ("rlsweep", "numba", "llvmlite", "numpy", "scipy", "pandas", "pyarrow", "optuna")


def rounds(cells: Cells, command: str) -> Rounds:
    for point in planned_points(cells.study):
        cells.add(point)
    yield make_plan(make_design(cells, command), cells, len(cells.study.seeds))


def make_design(cells: Cells, command: str) -> Design:
    study = cells.study
    return Design(
        name=study.name,
        axes=tuple(axis.described() for axis in study.axes),
        sampler=study.search.sampler,
        seeds=len(study.seeds),
        probability=study.region.probability,
        confidence=study.region.confidence,
        planned_cells=len(cells),
        episodes=study.episodes,
        study_text=tomli_w.dumps(study.document()),
        command=command,
        versions=_versions(),
    )


def make_plan(
    design: Design, cells: Cells, turns: ArrayLike, confirmations: ArrayLike = 0, complete: bool = True
) -> Plan:
    """`turns` and `confirmations` are counts of seeds: for each cell, or one for all."""
    columns: dict[str, list[Any]] = {"cell_id": [each.id for each in cells], "origin": [each.origin for each in cells]}
    for index, axis in enumerate(cells.study.axes):
        values = [cell.point[index] for cell in cells]
        columns[axis.name] = [each if each is None else label(each) for each in values] if axis.as_text else values
    counts = [np.broadcast_to(each, len(cells)).astype(np.int64) for each in (turns, confirmations)]
    return Plan(design, pa.table(columns), np.array(cells.study.seeds), counts[0], counts[1], complete)


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
