"""A sweep: for each plan of the study's sampler, run what the folder lacks. Starting and resuming are the same."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from analysis.statistics.verdicts import seeds_needed
from analysis.text import counted
from rlcore.native.calls import CompileError
from sweeps.backends.protocol import Backend
from sweeps.code.inputs import Digests, Input
from sweeps.driver.backlog import Backlog
from sweeps.driver.freshness import Current, changed_in_mid_sweep, format_1_edits
from sweeps.driver.interrupts import Interrupt, deferring_interrupt
from sweeps.driver.progress import Progress
from sweeps.driver.scheduler import work_through
from sweeps.driver.stages import backlogs
from sweeps.errors import InputError, about
from sweeps.identity.provenance import changes, provenance
from sweeps.journal.exporter import Exporter
from sweeps.judging import objective
from sweeps.judging.judge import Judge
from sweeps.samplers.cells import Cells
from sweeps.samplers.planning import Rounds, Stored
from sweeps.store import artifacts
from sweeps.store.folder import LOCATION, Folder, listing
from sweeps.store.inputs import INPUTS, Expected, names_of
from sweeps.store.plan import MISSING, Plan, ended_in_error
from sweeps.store.writer import Writer

HOPELESS_AFTER = 12  # errors without a single result


def plans(first: Plan, sampler: Rounds, judge: Judge, folder: Folder) -> Iterator[Plan]:
    """Each next plan is made from what the folder holds by the time it is asked for."""
    plan = first
    while True:
        yield plan
        try:
            plan = sampler.send(Stored(judge.runs, folder.take, lambda: folder.earlier_plan()[0]))
        except StopIteration:
            return


def compile_for(cells: Cells, backlog: Backlog) -> None:
    """Compiles here and not in a worker, so that code which cannot be compiled is refused before any work."""
    for key, config in backlog.samples():
        try:
            key.trainer.warm_up(config)
        except CompileError as error:
            raise InputError(f"{cells.study.origin}: {error}") from None


class Sweep:
    def __init__(
        self,
        cells: Cells,
        writer: Writer,
        judge: Judge,
        progress: Progress,
        backend: Callable[[], Backend],
        journal: Exporter,
        inputs: Current,
        format_1_code: dict[str, Any],
    ) -> None:
        self.cells, self.writer, self.judge, self.progress, self.backend = cells, writer, judge, progress, backend
        self.journal, self.provenance = journal, provenance(cells.study) | {"format_1_code": format_1_code}
        self.inputs, self.written_inputs = inputs, Digests()
        self.format_1_edits = format_1_edits(cells.study, format_1_code)
        self.unsorted_artifacts = artifacts.by_cell(writer.artifacts)
        self.old_rows = len(judge.all_runs)
        self.done = self.errors = 0
        self.announced = False
        self.objective_known = cells.study.compiled  # whose metrics were checked with the study

    def run(self, plans: Iterator[Plan], retry_failed: bool) -> Plan:
        """Returns the last plan."""
        last_old = self.judge.all_runs[LOCATION].to_numpy().max(initial=-1)
        earlier, has_results = None, False
        for plan in plans:
            judged, runs, earlier = self.judge.runs, plan.runs_since(earlier), plan
            rows = plan.match(judged, runs)
            errors = np.flatnonzero(ended_in_error(rows, judged))
            has_results |= int(np.count_nonzero(rows != MISSING)) > len(errors)
            retried = errors[judged[LOCATION].to_numpy()[rows[errors]] <= last_old] if retry_failed else errors[:0]
            self._check_objective(plan)
            self._sort_artifacts(plan)
            if len(missing := np.union1d(np.flatnonzero(rows == MISSING), retried)):
                self._announce(plan, len(missing))
                for backlog in backlogs(self.cells, runs, missing, plan.pruning, self.judge, self.writer):
                    compile_for(self.cells, backlog)
                    backend = self.backend()
                    self._write(plan)
                    if not self._fill(plan, backlog, backend, has_results):
                        self.progress.log(f"Stopped early: the first {self.done} runs all ended in errors.")
                        return self._write(plan)
        self._check_objective(plan, finished=True)
        self._announce(plan, 0)
        return self._write(plan)

    def _sort_artifacts(self, plan: Plan) -> None:
        for cell_id in plan.cells["cell_id"].to_pylist() if self.unsorted_artifacts else ():
            for each in self.unsorted_artifacts.pop(cell_id, ()):
                self.inputs.sort_out(each)

    def _write(self, plan: Plan) -> Plan:
        """Stores the plan with what its runs must have read, and with the changes that it passes over."""
        ignored = self._differences(plan, self.judge.runs) if self.inputs.ignored else []
        names = {each.name for differences in ignored for each in differences} | self.format_1_edits
        design = replace(plan.design, ignored_changes=[name for name in self.inputs.ignored if name in names])
        self.written_inputs = dict(self.inputs.digests)
        plan = replace(plan, design=design, inputs=Expected(self.written_inputs, self.inputs.ignored))
        self.writer.write_plan(plan, self.provenance)
        return plan

    def _differences(self, plan: Plan, judged: pa.Table) -> list[set[Input]]:
        return self.judge.differences(plan.own(judged)) if INPUTS in judged.column_names else []

    def _objections(self, differences: list[set[Input]]) -> set[Input]:
        return {each for found in differences for each in self.inputs.objections(found)}

    def _changed_meanwhile(self) -> set[Input]:
        """Returns the inputs that this sweep's own runs found other than they should be."""
        if len(self.judge.runs) == len(self.judge.all_runs):
            return set()
        return self._objections(self.judge.differences(self.judge.all_runs.slice(self.old_rows)))

    def _judge(self, plan: Plan, stored: list[pa.Table]) -> None:
        self.judge.extend(stored)
        if self.inputs.digests != self.written_inputs:
            self._write(plan)

    def _check_objective(self, plan: Plan, finished: bool = False) -> None:
        """What a function gives is known only from its runs, which stay stored if the study asks for anything else."""
        if not self.objective_known:
            with about(self.cells.study.origin):
                self.objective_known = objective.check(plan, plan.own(self.judge.runs), finished)

    def _announce(self, plan: Plan, missing: int) -> None:
        if self.announced:
            return
        self.announced, (earlier, before) = True, self.writer.earlier_plan()
        if earlier and missing and (reasons := self._changed_inputs(plan, earlier) + changes(before, self.provenance)):
            was, now, study = earlier.design, plan.design, self.cells.study
            only_stop_changed = len(reasons) == 1 and was.stops_early != now.stops_early
            if only_stop_changed and was.objective != now.objective and study.stated_stop is None and study.rule_acts:
                raise InputError(
                    f"{study.origin}: the stored runs {'stopped when' if was.stops_early else 'went on after'} they "
                    f"converged, and this objective would train them again. Set convergence.stop = false to "
                    f"{'train them to the end, as it needs' if was.stops_early else 'keep them'}"
                )
            self.progress.log(f"Training afresh, because {listing(reasons)}. The earlier runs stay in the folder.")
        for line in outlook(plan, missing):
            self.progress.log(line)

    def _changed_inputs(self, plan: Plan, earlier: Plan) -> list[str]:
        changed = self.inputs.changed_since(earlier.inputs)
        changed = changed or self._objections(self._differences(plan, self.judge.all_runs))
        return [f"{name} has changed" for name in names_of(changed)]

    def _fill(self, plan: Plan, backlog: Backlog, backend: Backend, has_results: bool) -> bool:
        """Returns False if the study is hopeless."""
        with deferring_interrupt() as interrupt:
            try:
                if not self._store_runs(plan, backlog, backend, has_results, interrupt):
                    return False
            finally:
                self._judge(plan, self.writer.flush())
        if changed := self._changed_meanwhile():
            raise changed_in_mid_sweep(changed)
        self._check_objective(plan)
        backlog.on_hold = False
        return not backlog or self._fill(plan, backlog, backend, has_results)

    def _store_runs(
        self, plan: Plan, backlog: Backlog, backend: Backend, has_results: bool, interrupt: Interrupt
    ) -> bool:
        total = self.done + len(backlog)
        for tables in work_through(backlog, backend, interrupt):
            import_module("sweeps.judging.results")  # slow the first time, which is best spent while workers start
            for table in tables:
                self.writer.add(table)
                self.done += len(table)
                self.errors += len(table) - table["error"].null_count
            if stored := self.writer.flush_if_due():
                self._judge(plan, stored)
                self._check_objective(plan)
                # The runs in flight still finish. One of them may show that the file in question is an output.
                if (changed := self._changed_meanwhile()) and not backlog.on_hold:
                    self.progress.log(f"{listing(names_of(changed))} has changed; waiting for the runs under way.")
                backlog.on_hold = bool(changed)
            self.journal.update_if_due(plan, self.progress.time_left(self.done, total))
            self.progress.show(self.done, total, self.errors, backend.describe())
            if not has_results and HOPELESS_AFTER <= self.errors == self.done < total:
                return False
        return True


def outlook(plan: Plan, missing: int) -> Iterator[str]:
    design, total = plan.design, int(plan.turns.sum() + plan.confirmations.sum())
    size = f"{counted(len(plan.cells), 'cell')}, {counted(total, 'run')}{'' if plan.complete else ' so far'}"
    yield f"{design.name}: {size}: {total - missing:,} stored, {missing:,} new."
    if design.has_verdict and not design.guided and design.seeds < (needed := seeds_needed(design)):
        yield f"With {counted(design.seeds, 'seed')}, no cell can be marked inside the region; {needed} would do."
        if not design.paired:
            yield "Scattered points can still prove a region together, as a box."
