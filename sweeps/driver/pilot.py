"""Estimates how long runs will take by trying some of them. Their results are thrown away."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis.arrays import Ints
from sweeps.backends.supervisor import Supervisor
from sweeps.driver.backlog import Backlog
from sweeps.driver.stages import Saved, going_on, parents_of, unsaved
from sweeps.driver.sweep import compile_for
from sweeps.judging.judge import Judge
from sweeps.samplers.cells import Cells
from sweeps.store.folder import Folder
from sweeps.store.plan import Runs
from sweeps.store.pruning import Pruning
from sweeps.store.record import Failure, FailureKind

PILOT_SECONDS = 1.0  # for each stage
PILOT_TIMEOUT = 8.0


class TrialFailed(Exception):
    """A run that was tried has failed, so its time says nothing."""


class Pilot:
    def __init__(self, supervisor: Supervisor, artifacts: Path, judge: Judge, folder: Folder) -> None:
        self._supervisor, self._artifacts, self._judge, self._folder = supervisor, artifacts, judge, folder
        self.seconds = 0.0  # of one worker, for all that is missing
        self.runs = 0  # that were tried, in the last stage
        self.cut_short = False

    def try_out(self, cells: Cells, runs: Runs, places: Ints, missing: Ints, pruning: Pruning | None = None) -> Saved:
        """Tries some of the runs at `places`, and adds the time for the `missing` ones and their missing stages."""
        if parents := parents_of(cells, runs, places):
            needed = parents.of_run[np.isin(places, missing)]
            needed = np.intersect1d(needed, unsaved(parents, self._judge, self._folder))
            saved = self.try_out(parents.cells, parents.runs, np.arange(len(parents.keys)), needed)
            backlog = going_on(cells, runs, places, parents, saved, self._artifacts)
        else:
            backlog = Backlog(cells, runs, places, pruning, self._artifacts)
        return {} if self.cut_short else self._time(cells, backlog, len(missing))

    def _time(self, cells: Cells, backlog: Backlog, missing: int) -> Saved:
        compile_for(cells, backlog)
        saved, done, seconds, began = Saved(), 0, 0.0, time.monotonic()
        while backlog and (not done or time.monotonic() - began < PILOT_SECONDS):
            assignment = backlog.next_assignment(1, 1)
            result = self._supervisor.attempt(replace(assignment.batch, seconds=PILOT_SECONDS, timeout=PILOT_TIMEOUT))
            records = [] if isinstance(result, Failure) else result
            failures = [result] if isinstance(result, Failure) else [f for r in records for f in r.failures.values()]
            if failures and failures[0].kind == FailureKind.TIMEOUT:
                self.seconds += PILOT_TIMEOUT * missing / min(len(assignment.batch), assignment.queue.key.lanes)
                self.cut_short = True
                return {}
            if failures:
                raise TrialFailed(failures[0].message)
            count, took = sum(map(len, records)), sum(each.seconds.sum() for each in records)
            saved |= zip(assignment.runs.tolist(), (c for each in records for c in each.checkpoints), strict=False)
            backlog.settle(assignment, count, took)
            done, seconds = done + count, seconds + took
        self.seconds, self.runs = self.seconds + seconds * missing / done, done
        return saved
