"""The curves of runs that have begun and have no result yet. They are shown, but are never evidence."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sweeps.store import artifacts, reports
from sweeps.store.folder import Folder
from sweeps.store.plan import MISSING, Plan, ended_in_error


class Unfinished(NamedTuple):
    """A run that is under way, or was when its sweep ended."""

    cell_id: str
    seed: int
    curves: dict[str, reports.Curve]
    reported_at: float


def unfinished(folder: Folder, plan: Plan, judged: pa.Table) -> list[Unfinished]:
    if not (begun := {each.path.name: each for cell in artifacts.by_cell(folder.artifacts).values() for each in cell}):
        return []
    rows, found = plan.match(judged), []
    waiting = np.flatnonzero((rows == MISSING) | ended_in_error(rows, judged))
    cell_ids = plan.cells["cell_id"].take(plan.runs.cell[waiting]).to_pylist()
    for cell_id, seed, row in zip(cell_ids, plan.runs.seed[waiting].tolist(), rows[waiting].tolist(), strict=True):
        own = begun.get(f"{cell_id}-{seed}")
        if own and (at := own.reported_at()) and (row == MISSING or at > folder.stored_at(judged, row)):
            found += [Unfinished(cell_id, seed, curves, at)] if (curves := reports.read(own.reports)) else []
    return found
