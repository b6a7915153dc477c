"""Turns a sampler's cells and counts of seeds into plans."""

import platform
from collections.abc import Callable, Generator
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import tomli_w
from numpy.typing import ArrayLike

from analysis.arrays import Ints
from analysis.design import Design
from analysis.text import printable
from sweeps.samplers.cells import Cells
from sweeps.store.plan import Plan, RuleConfig
from sweeps.study.model import Study
from sweeps.study.ranges import ABSENT, label

LIBRARIES = ("rlsweep", "numba", "llvmlite", "numpy", "scipy", "pandas", "pyarrow", "optuna")


class Stored(NamedTuple):
    """This is what a sampler may read of the results folder."""

    runs: pa.Table  # judged
    records: Callable[[Ints], pa.Table]  # those at some locations, with their curves
    last_plan: Callable[[], Plan | None]


Rounds = Generator[Plan, Stored, None]


def make_design(study: Study, most_cells: int, command: str) -> Design:
    return Design(
        name=study.name,
        axes=tuple(axis.described() for axis in study.axes),
        sampler=study.search.sampler,
        seeds=len(study.seeds),
        adaptive=study.search.adaptive,
        probability=study.region.probability,
        confidence=study.region.confidence,
        tolerance=study.region.tolerance,
        planned_cells=most_cells,
        budget=study.budget.amount if study.budget else None,
        clock=study.budget.clock if study.budget else "episodes",
        resolution=study.resolution,
        has_verdict=study.rule is not None,
        stops_early=bool(study.stop),
        statistic=study.search.statistic,
        objective=study.search.objective,
        maximise=study.search.maximises,
        **study.compare._asdict(),
        budgets=study.budgets,
        stages=[stage.budget.amount for stage in study.stages],
        study_text=tomli_w.dumps(study.document()),
        command=printable(command),
        versions=versions(),
        confirm_cells=study.search.confirmed_cells,
        confirm_seeds=study.search.fresh_seeds(len(study.seeds)),
    )


def make_plan(design: Design, cells: Cells, turns: ArrayLike, complete: bool) -> Plan:
    """`turns` is a count of seeds: for each cell, or one for all."""
    columns: dict[str, list[Any]] = {"cell_id": [each.id for each in cells], "origin": [each.origin for each in cells]}
    for index, axis in enumerate(cells.study.axes):
        values, as_text = (cell.point[index] for cell in cells), axis.as_text
        columns[axis.name] = [None if each is ABSENT else label(each) if as_text else each for each in values]
    counts = np.broadcast_to(turns, len(cells)).astype(np.int64)
    study = cells.study
    rule = RuleConfig(study.rule.code.name, study.rule_params, study.rule_acts) if study.rule else None
    return Plan(design, rule, pa.table(columns), np.array(study.seeds), counts, np.zeros_like(counts), complete)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
