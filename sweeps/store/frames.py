"""Stored runs as the DataFrames that `analysis` takes. Only the runs of the plan get through."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.design import RUN_COLUMNS
from sweeps.plan import MISSING, Plan
from sweeps.store import shards
from sweeps.store.folder import Folder


def run_ids(table: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(table["cell_id"], table["seed"].cast(pa.string()), "-")


def cells_frame(plan: Plan) -> pd.DataFrame:
    return plan.cells.to_pandas(use_threads=False)  # type: ignore[no-any-return]


def runs_frame(plan: Plan, stored: pa.Table) -> pd.DataFrame:
    rows = plan.match(stored)
    found = rows != MISSING
    table = stored.take(rows[found])
    added = {
        "run_id": run_ids(table),
        "turn": plan.runs.turn[found],
        "phase": pa.array(["search", "confirm"]).take(plan.runs.confirming[found].astype(np.int8)),
    }
    columns = {name: added[name] if name in added else table[name] for name in RUN_COLUMNS}
    for name in sorted(table.column_names):
        if name.startswith(shards.METRIC) and table[name].null_count < len(table):
            metric = name.removeprefix(shards.METRIC)
            columns[name if metric in plan.cells.column_names else metric] = table[name]
    frame = pa.table(columns).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get, use_threads=False)
    return frame.astype({"seed": "int64", "turn": "int64"})  # type: ignore[no-any-return]


def curves_frame(folder: Folder, wanted: pd.DataFrame) -> pd.DataFrame | None:
    """A row for each bin of each wanted run (`cell_id`, `seed`) that has a learning curve."""
    episode = f"{shards.CURVE}episode"
    ids = run_ids(pa.table({"cell_id": pa.array(wanted["cell_id"], pa.string()), "seed": wanted["seed"].to_numpy()}))
    seeds, kept = pa.array(wanted["seed"].unique()), []
    for group in _gathered(folder):
        if episode in group.column_names:
            usable = pc.and_(pc.is_in(group["seed"], seeds), pc.not_equal(group["status"], "error"))
            kept.append((group := group.filter(usable)).filter(pc.is_in(run_ids(group), ids)))
    table = shards.joined(kept)
    if not len(table):
        return None
    table = table.take(pc.index_in(ids, run_ids(table).combine_chunks()).drop_null()).combine_chunks()  # each run once
    parents = pc.list_parent_indices(table[episode]).to_numpy()
    columns = {"cell_id": table["cell_id"].take(parents), "seed": table["seed"].take(parents)}
    for name in table.column_names:
        if name.startswith(shards.CURVE) and (has := table[name].is_valid().to_numpy()[parents]).any():
            values = np.zeros(len(parents), np.int64) if name == episode else np.full(len(parents), np.nan)
            values[has] = pc.list_flatten(table[name]).to_numpy()
            columns[name.removeprefix(shards.CURVE)] = values
    return pa.table(columns).to_pandas(use_threads=False) if len(parents) else None


def _gathered(folder: Folder, most_bytes: int = 64 * 2**20) -> Iterator[pa.Table]:
    """Curves in lots: all at once may not fit in memory, and shard by shard is slow where there are thousands."""
    lot, size = [], 0
    for table in folder.tables("curves"):
        lot.append(table)
        if (size := size + table.get_total_buffer_size()) > most_bytes:
            yield pa.concat_tables(lot, promote_options="default")
            lot, size = [], 0
    if lot:
        yield pa.concat_tables(lot, promote_options="default")
