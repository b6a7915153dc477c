"""`rlsweep plan` and `rlsweep status`: what is stored, what is left, and how long that will take."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from analysis.arrays import Ints
from analysis.design import STATUSES
from analysis.text import counted
from sweeps.backends.local import default_workers
from sweeps.backends.supervisor import Supervisor
from sweeps.driver.backlog import Backlog
from sweeps.driver.freshness import Current, adopting
from sweeps.driver.pilot import Pilot, TrialFailed
from sweeps.driver.progress import duration
from sweeps.driver.stages import parents_of, unsaved
from sweeps.driver.sweep import compile_for, outlook, plans
from sweeps.errors import about
from sweeps.judging.judge import Judge
from sweeps.judging.live import Unfinished, unfinished
from sweeps.samplers.cells import Cells
from sweeps.samplers.rounds import rounds
from sweeps.store.folder import Folder, listing
from sweeps.store.plan import MISSING, Plan
from sweeps.study.model import Study

MOST_SHOWN = 20  # of the unfinished runs


def preview(study: Study, folder: Folder, workers: int | None, estimate: bool = True) -> Iterator[str]:
    """Writes nothing to the folder. Without `estimate`, it trains nothing either."""
    folder.format()  # refuses a newer one
    sampler = rounds(cells := Cells(adopting(study, folder)[0]), "")
    judge = Judge(first := next(sampler), inputs=(inputs := Current(study))).read(folder)
    with about(study.origin):
        inputs.check_ignored()
    for plan in plans(first, sampler, judge, folder):
        rows = plan.match(judge.runs)
        if len(missing := np.flatnonzero(rows == MISSING)):
            break
    yield from outlook(plan, len(missing))
    if len(missing) and not estimate:
        compile_for(cells, Backlog(cells, plan.runs, missing, plan.pruning, folder.artifacts))
    elif len(missing):
        count = min(workers or default_workers(study.resources), len(missing))
        yield _time_needed(cells, plan, rows, judge, folder, count)
    if not plan.complete:
        yield f"Later rounds depend on these results, and bring the study to at most {study.most_runs:,} runs."


def _time_needed(cells: Cells, plan: Plan, rows: Ints, judge: Judge, folder: Folder, workers: int) -> str:
    missing = np.flatnonzero(rows == MISSING)
    parents = parents_of(cells, plan.runs, missing)
    bound, seconds, source = "About", _from_stored(plan, rows, judge.runs), "the stored runs"
    if not seconds or (parents and len(unsaved(parents, judge, folder))):  # a stored run's time is its last stage's
        with TemporaryDirectory() as scratch, closing(Supervisor(cells.study.resources.cpus, os.environ)) as supervisor:
            pilot = Pilot(supervisor, Path(scratch), judge, folder)
            try:
                pilot.try_out(cells, plan.runs, missing, missing, plan.pruning)
            except TrialFailed as failure:
                return f"No estimate of the time, because a trial run failed:\n{failure}"
        seconds, source = pilot.seconds, f"a trial of {counted(pilot.runs, 'run')}"
        if pilot.cut_short:
            bound, source = "More than", "a trial that was cut short"
    return f"{bound} {duration(seconds / workers)} on {counted(workers, 'worker')}, judging by {source}."


def status(folder: Folder) -> Iterator[str]:
    judge = Judge(plan := folder.plan(), curve_metrics=False).read(folder)
    rows = plan.match(stored := judge.runs)
    own = stored.take(rows[rows != MISSING])
    counts = {each["values"]: each["counts"] for each in own["status"].value_counts().to_pylist()}
    size = f"{counted(len(rows), 'run')}{'' if plan.complete else ' planned so far'}"
    yield f"{plan.design.name}: {len(own):,} of {size} stored, in {counted(len(plan.cells), 'cell')}."
    absent: tuple[str, ...]
    absent = ("completed",) if plan.rule or counts.keys() & {"converged", "exhausted"} else ("converged", "exhausted")
    absent += ("pruned",) * (not plan.pruning)
    yield (
        ", ".join(f"{counts.get(name, 0):,} {name}" for name in STATUSES if name in counts or name not in absent) + "."
    )
    if len(own) < len(rows) and (seconds := _from_stored(plan, rows, stored)):
        yield f"The other {counted(len(rows) - len(own), 'run')} need about {duration(seconds)} of one worker's time."
    if begun := sorted(unfinished(folder, plan, stored), key=lambda each: -each.reported_at):
        yield f"{counted(len(begun), 'unfinished run')} {'has' if len(begun) == 1 else 'have'} reported:"
        yield from map(_latest, begun[:MOST_SHOWN])
        yield from [f"  and {len(begun) - MOST_SHOWN:,} more."] * (len(begun) > MOST_SHOWN)
    if files := folder.shard_files():
        yield f"Last written {datetime.fromtimestamp(files[-1].stat().st_mtime):%Y-%m-%d %H:%M:%S}."
    if others := len(judge.all_runs) - len(own):
        yield f"The folder also keeps {counted(others, 'run')} of other settings, inputs or attempts."
    causes = Counter(text.splitlines()[-1] for text in own["error"].drop_null().to_pylist())
    yield from (f"{counted(times, 'error')}: {cause}" for cause, times in causes.most_common(3))


def _latest(run: Unfinished) -> str:
    step, ago = max(each.steps[-1] for each in run.curves.values()), duration(max(time.time() - run.reported_at, 0))
    values = listing([f"{name} = {each.values[-1]:.4g}" for name, each in run.curves.items()], most=4)
    return f"  {run.cell_id}-{run.seed} at step {step:,}, {ago} ago: {values}"


def _from_stored(plan: Plan, rows: Ints, stored: pa.Table) -> float | None:
    """Returns the worker seconds for the missing runs, each like the stored runs of its cell or else of all."""
    if not (found := rows != MISSING).any():
        return None
    seconds, cell, cells = stored["seconds"].to_numpy()[rows[found]], plan.runs.cell, len(plan.cells)
    sums, counts = np.bincount(cell[found], seconds, cells), np.bincount(cell[found], minlength=cells)
    return float(np.where(counts, sums / np.maximum(counts, 1), seconds.mean())[cell[~found]].sum())
