"""A sweep: for each plan of the study's sampler, run what the folder lacks. Starting and resuming are the same."""

from collections.abc import Callable, Iterator
from importlib import import_module

import numpy as np
import pyarrow as pa

from analysis.arrays import Ints
from analysis.text import counted
from analysis.verdicts import seeds_needed
from rlcore.native.calls import CompileError
from sweeps.cells import Cells
from sweeps.errors import InputError
from sweeps.execution.backends import Backend
from sweeps.execution.backlog import Backlog
from sweeps.execution.scheduler import work_through
from sweeps.journal.keeper import Keeper
from sweeps.plan import MISSING, Plan, has_status
from sweeps.progress import Progress
from sweeps.provenance import changes, provenance
from sweeps.samplers.planning import Rounds
from sweeps.store.folder import Folder, listing
from sweeps.store.writer import Writer

HOPELESS_AFTER = 12  # errors without a single result


def plans(first: Plan, sampler: Rounds, folder: Folder) -> Iterator[Plan]:
    """Each next plan is made from what the folder holds by the time it is asked for."""
    plan = first
    while True:
        yield plan
        try:
            plan = sampler.send(folder.summaries())
        except StopIteration:
            return


def failed(rows: Ints, stored: pa.Table) -> Ints:
    """The runs, given their rows, that are stored as errors."""
    return np.flatnonzero(np.append(has_status(stored, "error"), False)[rows])


def compile_for(cells: Cells, backlog: Backlog) -> None:
    """Here and not in a worker, so that code which cannot be compiled is refused before any work."""
    for kind, settings in backlog.samples():
        try:
            kind.program.warm_up([settings])
        except CompileError as error:
            raise InputError(f"{cells.study.origin}: {error}") from None


class Sweep:
    def __init__(
        self, cells: Cells, writer: Writer, progress: Progress, backend: Callable[[], Backend], journal: Keeper
    ) -> None:
        self.cells, self.writer, self.progress, self.backend = cells, writer, progress, backend
        self.journal, self.provenance = journal, provenance(cells.study)
        self.done = self.errors = 0
        self.announced = False

    def run(self, plans: Iterator[Plan], retry_failed: bool) -> Plan:
        """Returns the last plan."""
        old_rows, earlier, has_results = len(self.writer.summaries()), None, False
        for plan in plans:
            stored, runs, earlier = self.writer.summaries(), plan.runs_since(earlier), plan
            rows = plan.match(stored, runs)
            errors = failed(rows, stored)
            has_results |= int(np.count_nonzero(rows != MISSING)) > len(errors)
            retried = errors[rows[errors] < old_rows] if retry_failed else errors[:0]
            if len(missing := np.union1d(np.flatnonzero(rows == MISSING), retried)):
                backlog = Backlog(self.cells, runs, missing)
                self._announce(plan, len(missing))
                compile_for(self.cells, backlog)
                backend = self.backend()
                self.writer.write_plan(plan, self.provenance)
                if not self._fill(plan, backlog, backend, has_results):
                    self.progress.say(f"Stopped early: the first {self.done} runs all ended in errors.")
                    return plan
        self._announce(plan, 0)
        self.writer.write_plan(plan, self.provenance)
        return plan

    def _announce(self, plan: Plan, missing: int) -> None:
        if not self.announced:
            self.announced = True
            if missing and (reasons := changes(self.writer.earlier_provenance(), self.provenance)):
                self.progress.say(f"Training afresh, because {listing(reasons)}. The earlier runs stay in the folder.")
            for line in outlook(plan, missing):
                self.progress.say(line)

    def _fill(self, plan: Plan, backlog: Backlog, backend: Backend, has_results: bool) -> bool:
        """False if the study is hopeless."""
        total = self.done + len(backlog)
        try:
            for tables in work_through(backlog, backend):
                import_module("sweeps.results")  # slow the first time, which is best spent while the workers start
                for table in tables:
                    self.writer.add(table)
                    self.done += len(table)
                    self.errors += len(table) - table["error"].null_count
                self.writer.flush_if_due()
                self.journal.update_if_due(plan)
                self.progress.show(self.done, total, self.errors, backend.describe())
                if not has_results and HOPELESS_AFTER <= self.errors == self.done < total:
                    return False
        finally:
            self.writer.flush()
        return True


def outlook(plan: Plan, missing: int) -> Iterator[str]:
    design, total = plan.design, int(plan.turns.sum() + plan.confirmations.sum())
    size = f"{counted(len(plan.cells), 'cell')}, {counted(total, 'run')}{'' if plan.complete else ' so far'}"
    yield f"{design.name}: {size}: {total - missing:,} stored, {missing:,} new."
    if not design.guided and design.seeds < (needed := seeds_needed(design)):
        yield f"With {counted(design.seeds, 'seed')}, no cell can be marked inside the region; {needed} would do."
        if not design.paired:
            yield "Scattered points can still prove a region together, as a box."
