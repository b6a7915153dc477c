"""A guided search: batches of proposals, of which the hopeless stop early, and then fresh seeds for the best."""

from collections.abc import Generator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Floats, has
from analysis.design import OF_CONVERGENCE, Design
from analysis.regions.recommendation import ranking
from analysis.statistics.evidence import by_turn, stopped_early
from analysis.statistics.scores import scores, summarise
from sweeps.judging.frames import frames
from sweeps.samplers.cells import Cells
from sweeps.samplers.halving import Halving
from sweeps.samplers.planning import Rounds, Stored, make_plan
from sweeps.samplers.proposals import Proposer
from sweeps.store.plan import Plan

FIRST_RUNG = 3
RUNG_GROWTH = 3
ASKS = 4  # for each place in a batch, before the search takes a discrete space to have nothing new to offer


class Round(NamedTuple):
    """A plan whose runs are all stored, and those runs."""

    plan: Plan
    runs: pd.DataFrame

    def losses(self, seeds: int | None = None) -> Floats:
        """Returns each cell's loss over all its seeds or its first few. It is infinite if no run has a score."""
        design, cell = self.plan.design, self.plan.runs.cell
        gains, failed = by_turn(scores(design, self.runs), self.runs, cell, len(self.plan.cells))
        gains, failed = gains[:, :seeds], failed[:, :seeds]
        return np.where((failed | np.isnan(gains)).all(axis=1), np.inf, -summarise(gains, design.summary_statistic))


class SeedPruning:
    """Gives more seeds only to the cells that are no worse than the median."""

    def __init__(self, design: Design, cells: Cells) -> None:
        self._design, self._cells, self._turns = design, cells, np.zeros(0, np.int64)
        self._rungs = rungs(design.seeds) if cells.study.search.prune else [design.seeds]

    def climb(self) -> Generator[Plan, Stored, tuple[Plan, Stored]]:
        """Takes the cells that are new as far as they deserve."""
        start, cells = len(self._turns), len(self._cells)
        plan = make_plan(self._design, self._cells, np.append(self._turns, [self._rungs[0]] * (cells - start)), False)
        self._results = _round(plan, stored := (yield plan))
        for reached, rung in pairwise(self._rungs):
            going_on = (np.arange(cells) >= start) & promising(self._results, reached)
            plan = replace(plan, turns=np.where(going_on, rung, plan.turns))
            self._results = _round(plan, stored := (yield plan))
        self._turns = plan.turns
        return plan, stored

    def losses(self) -> Floats:
        return self._results.losses()


def guided_rounds(design: Design, cells: Cells) -> Rounds:
    """Every plan carries the proposals so far, so that a sweep which is cut short need not work them out again."""
    proposer, stored = Proposer(cells.study), None
    search = _search(design, cells, proposer)
    plan = next(search)
    while True:
        is_first, stored = stored is None, (yield replace(plan, proposals=dict(proposer.proposals)))
        if plan.complete:
            return
        if is_first and (last := stored.last_plan()):
            proposer.earlier = last.proposals
        plan = search.send(stored)


def _search(design: Design, cells: Cells, proposer: Proposer) -> Rounds:
    search, proposed = cells.study.search, list[int]()
    pruner = (Halving if search.early_stopping else SeedPruning)(design, cells)
    while len(cells) < search.points:
        start, size = len(cells), min(search.batch, search.points - len(cells))
        for _ in range(ASKS * search.batch):
            if len(cells) < start + size:
                proposed.append(cells.add(proposer.ask(), "guided"))
        if len(cells) == start:
            break
        plan, stored = yield from pruner.climb()
        proposer.tell(pruner.losses()[proposed].tolist())
    design, found, runs, _ = frames(plan, stored.runs)
    kept = ~stopped_early(found)
    ranked = ranking(design, runs, np.where(kept[plan.runs.cell], plan.runs.cell, -1), len(cells))
    confirmations = np.zeros_like(plan.turns)
    confirmations[ranked[kept[ranked]][: design.confirm_cells]] = design.confirm_seeds
    yield replace(plan, confirmations=confirmations, complete=True)


def rungs(seeds: int) -> list[int]:
    """Returns the counts of seeds after which a cell may be pruned, and then all of them."""
    counts, count = [], min(FIRST_RUNG, seeds // 2)
    while 2 <= count <= seeds // 2:
        counts.append(count)
        count *= RUNG_GROWTH
    return [*counts, seeds]


def promising(results: Round, seeds: int) -> Flags:
    """Marks the cells that have had this many seeds and were then no worse than the median of such cells.

    A cell that has shown nothing is hopeless even if most are: no convergence, or no value of the metric.
    """
    plan, losses = results.plan, results.losses(seeds)
    reached, converged = plan.turns >= seeds, plan.runs.cell[has(results.runs, "status", "converged")]
    by_metric = plan.design.objective not in OF_CONVERGENCE
    shown = np.isfinite(losses) & (by_metric | np.isin(np.arange(len(losses)), converged))
    return np.asarray(reached & shown & (losses <= np.quantile(losses[reached], 0.5, method="lower")))


def _round(plan: Plan, stored: Stored) -> Round:
    design, _, runs, _ = frames(plan, stored.runs)
    return Round(replace(plan, design=design), runs)
