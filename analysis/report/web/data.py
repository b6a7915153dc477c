"""The data inside the page. It is bounded, so that a page of any study can be sent and opens at once."""

import gzip
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from analysis.arrays import Ints, floats
from analysis.report.charts import choosing, learning
from analysis.report.charts.maps import MOST_CELLS
from analysis.report.charts.spec import plain
from analysis.report.sentences.phrases import subject, summed_up
from analysis.report.tables import Tables
from analysis.space import scales
from analysis.statistics.curves import RunCurves
from analysis.statistics.evidence import cell_of, stopped_early
from analysis.text import stated

BEST_CELLS = 1000  # that the page has, whatever its sample of the others
MOST_RUNS, MOST_POINTS, POINTS_PER_CURVE = 150_000, 400_000, 50
MOST_VALUES, DOWNLOAD_BYTES = 3_000_000, 3_500_000  # of one table; of all tables, compressed
Column = dict[str, Any]  # a title, a kind ("number", "share" or "text"), the values, and perhaps an interval's ends


def to_look_up(tables: Tables, curves: list[RunCurves], sharing: int) -> dict[str, Any]:
    """Returns the cells, with the best first, and their runs and curves."""
    order = choosing.ranked(tables)
    kept = np.isin(order, choosing.sample(tables, MOST_CELLS // sharing))
    rows = order[kept | (np.arange(len(order)) < BEST_CELLS // sharing)]
    return {
        "cells": rows.tolist(),
        "total": len(order),
        "setting": _setting(tables, rows),
        "results": _results(tables, rows),
        "runs": _runs(tables, rows, MOST_RUNS // sharing),
        "curves": _curves(tables, curves[0], rows, MOST_POINTS // sharing) if curves else None,
    }


def _column(title: str, values: "pd.Series[Any]", kind: str = "number", *ends: "pd.Series[Any]") -> Column:
    if kind == "text":
        return {"title": title, "kind": kind, "values": values.astype(object).where(values.notna(), None).tolist()}
    listed = [plain(floats(each), 12 if pd.api.types.is_integer_dtype(each) else 6) for each in (values, *ends)]
    return {"title": title, "kind": kind, **dict(zip(("values", "low", "high"), listed, strict=False))}


def _setting(tables: Tables, rows: Ints) -> list[Column]:
    columns = []
    for scale in scales(tables.design, tables.cells.take(rows)):
        levels, level = np.unique(scale.position, return_inverse=True)
        labels = np.array([None if np.isnan(each) else scale.label(each) for each in levels], dtype=object)
        columns.append(
            {"title": scale.title, "kind": "text", "values": labels[level].tolist(), "order": level.tolist()}
        )
    return columns


def _results(tables: Tables, rows: Ints) -> list[Column]:
    design, cells = tables.design, tables.cells.take(rows)
    ends = f" ({stated(design.confidence)} interval)"
    columns = [_column("runs", cells["runs"])]
    if design.scored:
        columns.append(
            _column(
                summed_up(design) + ends, cells["objective"], "number", cells["objective_low"], cells["objective_high"]
            )
        )
        near_best = cells["near_best"].map({True: "yes", False: "no"}).mask(stopped_early(cells))
        columns.append(_column("may be the best", near_best, "text"))
    if design.has_verdict:
        columns.append(
            _column(
                "converged" + ends, cells["probability"], "share", cells["probability_low"], cells["probability_high"]
            )
        )
        columns.append(_column("verdict", cells["verdict"], "text"))
    optional = {
        "episodes_median": "median episodes",
        "predicted": "fitted",
        "failed" if design.scored else "errors": "failed",
        "relapsed": "fell back",
        "rung": "rung reached",
        "pruned": "runs cut short",
    }
    for name, title in optional.items():
        if name in cells and cells[name].fillna(0).any():
            columns.append(
                _column(title, cells[name], "share" if name == "predicted" and not design.scored else "number")
            )
    return columns


def _runs(tables: Tables, rows: Ints, most: int) -> dict[str, Any]:
    """A study with too many runs gives each cell's first ones."""
    design, cell = tables.design, cell_of(tables.cells, tables.runs)
    own = np.flatnonzero(np.isin(cell, rows))
    own = np.sort(own[np.argsort(tables.runs["turn"].to_numpy()[own], kind="stable")[:most]])
    runs = tables.runs.take(own)
    titles = {"seed": "seed", "converged_at": "converged at episode", "episodes": "episodes", "steps": "steps"}
    titles |= {design.objective: subject(design)} if design.objective not in (*titles, "probability") else {}
    columns = [
        _column(title, runs[name]) for name, title in titles.items() if name in runs and runs[name].notna().any()
    ]
    columns.insert(1, _column("status", runs["status"], "text"))
    return {"cell": cell[own].tolist(), "columns": columns, "ids": tables.cells["cell_id"].take(rows).tolist()}


def _curves(tables: Tables, curves: RunCurves, rows: Ints, most: int) -> dict[str, Any]:
    """If not all of the sampled runs fit, the best cells' do."""
    measures = learning.worth_drawing(tables.design, curves)[:2]
    bins = np.unique(np.linspace(0, len(curves.edges) - 1, POINTS_PER_CURVE).round().astype(int))
    rank = pd.Index(rows).get_indexer(pd.Index(curves.cell))
    runs = np.flatnonzero(rank >= 0)
    runs = runs[np.argsort(rank[runs], kind="stable")[: most // len(bins) // len(measures)]]
    return {
        "spec": learning.of_cells(tables.design, curves, measures).spec,
        "x": curves.edges[bins].tolist(),
        "cell": curves.cell[runs].tolist(),
        "seed": curves.seed[runs].tolist(),
        "measures": [plain(curves.measures[name][runs][:, bins], 4) for name in measures],
    }


def downloads(tables: Tables) -> dict[str, str | None]:
    """Returns each table that has rows as gzipped CSV in Base64, or None for those that there is no room for."""
    frames, room = {name: frame for name, frame in tables.frames().items() if len(frame)}, DOWNLOAD_BYTES
    packed: dict[str, str | None] = dict.fromkeys(frames)
    for name in sorted(frames, key=lambda name: (name != "cells", frames[name].size)):
        if frames[name].size <= min(MOST_VALUES, room // 3):
            stream = pa.BufferOutputStream()
            csv.write_csv(pa.Table.from_pandas(frames[name], preserve_index=False, nthreads=1), stream)
            if len(content := gzip.compress(stream.getvalue(), 4, mtime=0)) <= room:
                packed[name], room = b64encode(content).decode(), room - len(content)
    return packed
