"""From stored runs to every table of a report. No table depends on the order of the rows given."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats, Ints, has
from analysis.comparison.methods import Comparison, compare
from analysis.comparison.pool import as_one_task, pooled
from analysis.design import RUN_COLUMNS, Design
from analysis.regions import assessment, contour, recommendation
from analysis.regions.assessment import Assessment
from analysis.regions.contour import Fit
from analysis.space import scales
from analysis.statistics import cells as cell_table
from analysis.statistics import curves, sensitivity, tasks
from analysis.statistics.evidence import cell_of, gather, of_convergence
from analysis.text import listed

NAMES = ("runs", "cells", "regions", "candidates", "sensitivity", "recommendation", "curves")
OF_METHODS = ("methods", "differences", "tuning")
OPTIONAL = (*OF_METHODS, "surface")
LEAST_EXPLAINED = 0.1


@dataclass(frozen=True)
class Tables:
    """The frames in `NAMES`, which docs/tables.md describes, and what only the sentences and figures need."""

    design: Design
    runs: pd.DataFrame
    cells: pd.DataFrame
    regions: pd.DataFrame
    candidates: pd.DataFrame
    sensitivity: pd.DataFrame
    recommendation: pd.DataFrame
    curves: pd.DataFrame
    assessments: list[Assessment]  # of the objective, and then of convergence if that is another question
    points: pd.DataFrame | None  # of the sampled runs' curves
    fits: list[Fit] = field(default_factory=list)  # for each assessment, unless the study is a grid or small
    comparison: Comparison | None = None
    # A study of several tasks has no assessments of its own. These have them.
    by_task: "dict[str, Tables]" = field(default_factory=dict)
    across_tasks: "Tables | None" = None  # of the settings that all tasks have
    unfinished: pd.DataFrame | None = None  # the points of runs that are under way

    def frames(self) -> dict[str, pd.DataFrame]:
        """Returns the tables that a report writes."""
        compared = {name: getattr(self.comparison, name) for name in OF_METHODS} if self.comparison else {}
        views = [(None, self.across_tasks or self), *self.by_task.items()]
        fitted = [contour.table(each.fits).assign(task=task) for task, each in views if each.fits]
        surface = {"surface": _stacked(fitted).astype({"task": "str"})} if fitted else {}
        return {name: getattr(self, name) for name in NAMES} | compared | surface

    def fit_of(self, design: Design) -> Fit | None:
        """Returns the surface for one of the study's questions, unless it fits little better than a constant."""
        return next((each for each in self.fits if each.design == design and each.explained >= LEAST_EXPLAINED), None)

    def influences_on(self, design: Design) -> pd.DataFrame:
        """Returns the rows of `sensitivity` for one of the study's questions."""
        return self.sensitivity[has(self.sensitivity, "measure", design.objective)]

    def predict(self, settings: pd.DataFrame) -> Floats:
        """Returns the objective that the fitted surface gives each row. With tasks, each row must name its own."""
        if not self.design.tasks:
            if not (fit := self.fits[0] if self.fits else self._fit):
                raise ValueError("there are too few runs to fit a surface")
            return contour.predict(fit, settings)
        names, predicted = list(self.design.tasks), np.full(len(settings), np.nan)
        wanted = settings.reindex(columns=names).astype(object)
        for each in self.by_task.values():
            task = self.cells.loc[self.cells["cell_id"] == each.cells["cell_id"].iloc[0], names].iloc[0].dropna()
            if (rows := (wanted[task.index] == task).all(axis=1).to_numpy()).any():
                predicted[rows] = each.predict(
                    settings[rows].drop(columns=names, errors="ignore").dropna(axis=1, how="all")
                )
        if np.isnan(predicted).any():
            raise ValueError(f"each setting needs the {listed(names)} of one of the study's tasks")
        return predicted

    @cached_property
    def _fit(self) -> Fit | None:
        return contour.fitted(self.assessments[0])


def build(design: Design, cells: pd.DataFrame, runs: pd.DataFrame, points: pd.DataFrame | None = None) -> Tables:
    cells = _ordered_cells(design, cells)
    runs, cell = _ordered_runs(design, cells, runs)
    judged, split = cell_table.table(design, cells, runs, cell), tasks.split(design, cells, cell)
    if design.tasks:
        parts = [_of_task(each, design, judged, runs, points) for each in split]
    else:
        parts = [_assessed(design, judged, runs, cell, points)]
    if not (design.tasks or design.methods):
        return parts[0]
    pool = pooled(design, cells, split, [each.assessments[0].evidence for each in parts])
    comparison = compare(pool, cells) if design.methods else None
    if not design.tasks:
        return replace(parts[0], comparison=comparison)
    shared = as_one_task(pool, cells)
    across = build(*shared) if len(shared[2]) else None
    by_task = {task.name: part for task, part in zip(split, parts, strict=True)}
    views = [*([(None, across)] if across else []), *by_task.items()]
    stacked: dict[str, Any] = {
        name: _stacked([getattr(each, name).assign(task=task) for task, each in views]).astype({"task": "str"})
        for name in ("regions", "candidates", "sensitivity")
    }
    return Tables(
        design=design,
        runs=runs,
        cells=_with_predictions(judged, parts),
        **stacked,
        recommendation=_recommendations(design, judged, across, parts),
        curves=_stacked([each.curves for each in parts]),
        assessments=[],
        points=points,
        comparison=comparison,
        by_task=by_task,
        across_tasks=across,
    )


def with_unfinished(tables: Tables, points: pd.DataFrame) -> Tables:
    """Runs that are under way get a figure of their own, and join the table of curves. They are no evidence."""
    both = points if tables.points is None else _stacked([tables.points, points])
    return replace(tables, unfinished=points, curves=curves.table(tables.design, tables.cells, both))


def _assessed(
    design: Design, cells: pd.DataFrame, runs: pd.DataFrame, cell: Ints, points: pd.DataFrame | None
) -> Tables:
    questions = [design] * design.scored + [of_convergence(design)] * design.has_verdict
    assessed = [assessment.assess(gather(each, cells, runs, cell), cells) for each in questions]
    fits = [fit for each in assessed if contour.is_called_for(each.evidence) and (fit := contour.fitted(each))]
    if fit := fits[0] if fits else None:
        cells = cells.assign(predicted=fit.predicted, in_region=fit.in_region)
    return Tables(
        design=design,
        runs=runs,
        cells=cells,
        regions=_stacked([assessment.table(each, each.regions, cells) for each in assessed]),
        candidates=_stacked([assessment.table(each, each.candidates, cells) for each in assessed]),
        sensitivity=_stacked([sensitivity.table(each.evidence) for each in assessed]),
        recommendation=recommendation.table(assessed[0], fit, cells, runs, cell),
        curves=curves.table(design, cells, points),
        assessments=assessed,
        fits=fits,
        points=points,
    )


def _of_task(
    task: tasks.Task, whole: Design, cells: pd.DataFrame, runs: pd.DataFrame, points: pd.DataFrame | None
) -> Tables:
    others = [axis.name for axis in whole.axes if axis not in task.design.axes]
    cells, runs = (
        frame.take(rows).drop(columns=others).reset_index(drop=True)
        for frame, rows in ((cells, task.cells), (runs, task.runs))
    )
    if points is not None:
        points = points[points["cell_id"].isin(cells["cell_id"])].dropna(axis="columns", how="all")
    return _assessed(task.design, cells, runs, task.cell, points if points is not None and len(points) else None)


def _with_predictions(cells: pd.DataFrame, parts: list[Tables]) -> pd.DataFrame:
    fitted = [each.cells[["cell_id", "predicted", "in_region"]] for each in parts if each.fits]
    return cells.merge(_stacked(fitted).astype({"in_region": "boolean"}), on="cell_id", how="left") if fitted else cells


def _recommendations(design: Design, cells: pd.DataFrame, across: Tables | None, parts: list[Tables]) -> pd.DataFrame:
    """The setting for all tasks comes first. It is no one cell, and its objective is a mean over the tasks."""
    own, names = _stacked([each.recommendation for each in parts]), [axis.name for axis in design.axes]
    own = cells[["cell_id", *names]].merge(own.drop(columns=names, errors="ignore"), on="cell_id", how="right")
    shared = (
        [across.recommendation.filter([*names, "runs", "objective", "objective_low", "objective_high"])]
        if across
        else []
    )
    return _stacked([*shared, own])[own.columns]


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True)


def _ordered_cells(design: Design, cells: pd.DataFrame) -> pd.DataFrame:
    keys = [scale.position for scale in reversed(scales(design, cells))]
    return cells.take(np.lexsort([cells["cell_id"].to_numpy(str), *keys])).reset_index(drop=True)


def _ordered_runs(design: Design, cells: pd.DataFrame, runs: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """Returns the runs with their axes, and each one's place in `cells`."""
    cell, turn = cell_of(cells, runs), runs["turn"].to_numpy(np.int64)
    key = (2 * cell + has(runs, "phase", "confirm")) * (turn.max(initial=0) + 1) + turn
    own = {name: runs[name].array for name in (*RUN_COLUMNS, *cell_table.results(design, runs))}
    if (np.diff(key) < 0).any():  # a grid's runs come in order, and a copy of a million is dear
        order = np.argsort(key)
        own, cell = {name: column.take(order) for name, column in own.items()}, cell[order]
    axes = {axis.name: cells[axis.name].array.take(cell) for axis in design.axes}
    return pd.DataFrame({"run_id": own["run_id"], "cell_id": own["cell_id"]} | axes | own, copy=False), cell
