"""Updates a folder's journal during a sweep, at a small share of its time. Imports nothing heavy before it must."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.files import flocked
from sweeps.judging.judge import Judge
from sweeps.store.folder import Folder
from sweeps.store.plan import Plan

if TYPE_CHECKING:
    from sweeps.journal.study import Study
    from sweeps.judging.results import Results

LEAST_SECONDS = 2.0
REST = 100  # times as long as an update kept the processor busy
CELL_SECONDS = 1e-5  # a guess at the first one's cost


def keeper_lock(journal: Path, wait: bool = True) -> AbstractContextManager[bool]:
    """Not the sweep's own lock: a sweep that starts while a dashboard mends the journal waits, and is not refused."""
    return flocked(journal.with_name(".optuna.lock"), wait)


class Exporter:
    def __init__(self, folder: Folder, judge: Judge) -> None:
        self._folder, self._judge, self._updated_at = folder, judge, time.monotonic()
        self._cost, self._stored = 0.0, -1  # of the last update
        self._study: Study | None = None
        self.unfinished: Plan | None = None  # the plan that is being worked on

    def update_if_due(self, plan: Plan, time_left: str) -> None:
        self.unfinished, stored, cost = plan, len(self._judge.runs), self._cost
        if not cost or self._stored <= 0 < stored:  # The first runs show within a long sweep's first tenth.
            cost = CELL_SECONDS * len(plan.cells) * min(max(stored / max(plan.turns.sum(), 1), 0.1), 1)
        is_due = time.monotonic() - self._updated_at > max(LEAST_SECONDS, REST * cost)
        if is_due and stored != self._stored:
            self._update(plan, None, time_left)
            self._stored = stored

    def finish(self, plan: Plan, results: "Results | None" = None) -> None:
        """Leaves no trial running."""
        self._update(plan, results, None)
        self.unfinished = None

    def _update(self, plan: Plan, results: "Results | None", time_left: str | None) -> None:
        from sweeps.journal.study import Study

        self._study, began = self._study or Study(self._folder.journal, self._folder.log), time.process_time()
        try:
            self._study.update(plan, self._judge.runs, results, time_left)
        except OSError as error:  # only a view, and no reason to stop training
            self._folder.log(f"{self._folder.journal} is not up to date: {error.strerror}.")
        self._cost, self._updated_at = time.process_time() - began, time.monotonic()


@contextmanager
def exporting(folder: Folder, judge: Judge, storage: str | None) -> Iterator[Exporter]:
    """`storage` is the URL of a database that gets a copy of the journal's finished trials."""
    exporter = Exporter(folder, judge)
    with keeper_lock(folder.journal), ExitStack() as stack:
        if storage:
            from sweeps.journal.database import mirroring

            stack.enter_context(mirroring(folder, storage))
        try:
            yield exporter
        finally:
            if exporter.unfinished:
                exporter.finish(exporter.unfinished)
