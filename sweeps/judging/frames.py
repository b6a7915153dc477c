"""Judged runs as the DataFrames that `analysis` takes. Only the runs of the plan get through."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.arrays import Ints
from analysis.design import RUN_COLUMNS, Design
from analysis.statistics import curves
from sweeps.judging.judge import POINTS
from sweeps.judging.live import Unfinished
from sweeps.judging.objective import column_of, resolved
from sweeps.store.columns import AT_EPISODE, AT_STEP, CURVE, METRIC, TEXT, named, point_counts, points
from sweeps.store.folder import LOCATION, Folder
from sweeps.store.plan import MISSING, Plan

MOST_POINTS = 10_000_000  # in the curves that a report draws


class Frames(NamedTuple):
    design: Design  # with what only the runs can tell, such as the default objective
    cells: pd.DataFrame
    runs: pd.DataFrame
    rows: Ints  # by run: its row among the judged ones


def frames(plan: Plan, judged: pa.Table) -> Frames:
    rows = plan.match(judged)
    found = rows != MISSING
    rows = rows[found]
    cell_id, seed = plan.cells["cell_id"].take(plan.runs.cell[found]), pa.array(plan.runs.seed[found])
    planned = {
        "run_id": pc.binary_join_element_wise(cell_id, seed.cast(pa.string()), "-"),
        "cell_id": cell_id,
        "seed": seed,
        "turn": pa.array(plan.runs.turn[found]),
        "phase": pa.array(["search", "confirm"]).take(plan.runs.confirming[found].astype(np.int8)),
    }
    columns = {name: planned[name] if name in planned else judged[name].take(rows) for name in RUN_COLUMNS}
    for name in sorted(named(judged, METRIC)):
        if (values := judged[METRIC + name].take(rows)).null_count < len(rows):
            columns[column_of(plan, name)] = values
    design = resolved(plan.design, columns["status"], columns)
    # A run that gave no verdict where others did has not converged.
    if design.has_verdict and pc.any(pc.equal(columns["status"], "completed")).as_py():
        columns["status"] = pc.replace_substring(columns["status"], "completed", "exhausted")
    for name in sorted(named(judged, TEXT)):
        if (values := judged[TEXT + name].take(rows)).null_count < len(rows):
            columns[TEXT + name if name in plan.cells.column_names or name in columns else name] = values
    options = {"types_mapper": {pa.int64(): pd.Int64Dtype()}.get, "split_blocks": True, "use_threads": False}
    runs = pa.table(columns).to_pandas(**options).astype({"seed": "int64", "turn": "int64"})
    design = replace(design, outstanding=not plan.complete or not found.all())
    climbed = {"rung": plan.pruning.rung, "stopped": plan.pruning.stopped} if plan.pruning else {}
    return Frames(design, plan.cells.to_pandas(use_threads=False).assign(**climbed), runs, rows)


def curves_frame(folder: Folder, judged: pa.Table, of: Frames) -> pd.DataFrame | None:
    """Returns a row for each point of a sample of the runs, with NaN where a curve or a clock has no value."""
    longest = judged[POINTS].to_numpy()[of.rows].max(initial=1)
    sampled = curves.sample(of.runs, int(np.clip(MOST_POINTS // longest, 1, curves.MOST_RUNS)))
    locations = judged[LOCATION].to_numpy()[of.rows[sampled.index]]
    table = folder.take(locations)
    if not (counts := point_counts(table)).any():
        return None
    run = np.repeat(pd.Index(locations).get_indexer(table[LOCATION].to_numpy()), counts)
    lists = {"episode": AT_EPISODE, "step": AT_STEP}
    lists |= {CURVE + name if name in curves.KEYS else name: CURVE + name for name in named(table, CURVE)}
    columns = {name: points(table, stored, counts) for name, stored in lists.items()}
    keys = {"cell_id": sampled["cell_id"].array.take(run), "seed": sampled["seed"].to_numpy()[run]}
    kept = {name: each.values for name, each in columns.items() if name in curves.KEYS or each.present.any()}
    return pd.DataFrame(keys | kept)


def unfinished_frame(runs: list[Unfinished]) -> pd.DataFrame:
    """Returns what these runs have reported so far, with the columns of `curves_frame`."""
    parts = []
    for run in runs[: curves.MOST_RUNS]:
        columns = {CURVE * (k in curves.KEYS) + k: pd.Series(v.values, v.steps) for k, v in run.curves.items()}
        frame = pd.DataFrame(columns).reset_index(names="step")
        parts.append(frame.assign(cell_id=run.cell_id, seed=run.seed, episode=np.nan))
    return pd.concat(parts, ignore_index=True)
