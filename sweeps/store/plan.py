"""A plan: which runs make up a study. It is plain data, so a report needs neither the study file nor its code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from analysis.arrays import Ints
from analysis.design import Design
from sweeps.store.columns import equals
from sweeps.store.format_1 import id_columns
from sweeps.store.inputs import Expected
from sweeps.store.pruning import WHOLE, Pruning

MISSING = -1


class Runs(NamedTuple):
    """An entry for each run."""

    cell: Ints  # its place in the plan's cells
    turn: Ints
    seed: Ints
    confirming: NDArray[np.bool_]
    cutoff: Ints | None = None  # with early stopping


class RuleConfig(NamedTuple):
    name: str
    params: dict[str, Any]
    during_run: bool  # as opposed to afterwards, from the record


@dataclass(frozen=True)
class Plan:
    design: Design
    rule: RuleConfig | None
    cells: pa.Table  # cell_id, origin, and a column for each axis
    seeds: Ints  # the study's
    turns: Ints  # by cell: how many of those seeds it gets
    confirmations: Ints  # by cell: how many fresh seeds it gets besides
    complete: bool = True  # False while the sampler may still ask for more
    inputs: Expected = field(default_factory=Expected)  # a stored run that has read anything else does not count
    listed: Runs | None = None  # imported runs, whose seeds follow no rule; in the order of their cells
    pruning: Pruning | None = None
    proposals: Mapping[str, Any] = field(default_factory=dict)  # of a guided search, so that a rerun can look them up

    @cached_property
    def runs(self) -> Runs:
        return self.listed or self.runs_since(None)

    def runs_since(self, earlier: "Plan | None") -> Runs:
        """Those that this plan adds to an earlier one of the same sampler."""
        begun = np.zeros((2, len(self.turns)), np.int64)
        if earlier:
            begun[:, : len(earlier.turns)] = earlier.turns, earlier.confirmations
        if earlier and earlier.pruning and self.pruning:  # on another rung, a cell's runs have other cut-offs
            begun[0, np.flatnonzero(earlier.pruning.rung != self.pruning.rung[: len(earlier.turns)])] = 0
        ends = np.concatenate([self.turns, self.confirmations])
        counts = ends - begun.ravel()
        group = np.repeat(np.arange(len(counts)), counts)
        turn = np.arange(len(group)) - (np.cumsum(counts) - ends)[group]
        confirming, cell = group >= len(self.turns), group % max(len(self.turns), 1)
        cutoff = None
        if self.pruning:
            cutoff = np.where(confirming, WHOLE, self.pruning.cutoffs(cell, turn))
            turn = np.where(confirming, turn, self.pruning.order.take(turn, mode="clip"))
        seed = np.where(confirming, self.seeds.max() + 1 + turn, self.seeds.take(turn, mode="clip"))
        if not self.design.paired:
            # Scattered points have few seeds each. Were these shared, every conclusion would hang on those few.
            # Cantor's pairing keeps them distinct and small; NumPy's and others' seeding takes only 32 bits.
            seed = ((cell + seed) * (cell + seed + 1) // 2 + seed) % 2**32
        return Runs(cell, turn, seed, confirming, cutoff)

    def places(self, stored: pa.Table) -> pa.ChunkedArray:
        """Returns the place of each stored run's cell among the plan's, or null."""
        return pc.coalesce(*(pc.index_in(stored[name], self.cells["cell_id"]) for name in id_columns(stored)))

    def match(self, stored: pa.Table, runs: Runs | None = None) -> Ints:
        """Returns for each run, or each of `runs`, the row of `stored` that records it, or MISSING.

        A pruned record counts only for a cut-off that it reached. There the first such record counts before all others,
        so that what was once decided by it stands, even if training it again has given another curve.
        """
        runs, pruned = runs or self.runs, equals(stored, "status", "pruned")
        rows = self._among(stored, ~pruned, runs)
        if self.pruning and runs.cutoff is not None:
            reached = stored[self.pruning.clock].fill_null(0).to_numpy()
            for cutoff in np.setdiff1d(runs.cutoff, WHOLE):
                found = self._among(stored, pruned & (reached >= cutoff), runs)
                rows = np.where((runs.cutoff == cutoff) & (found != MISSING), found, rows)
        return rows

    def own(self, stored: pa.Table) -> pa.Table:
        """Returns the rows that record the plan's runs."""
        rows = self.match(stored)
        return stored.take(rows[rows != MISSING])

    def _among(self, stored: pa.Table, eligible: NDArray[np.bool_], runs: Runs) -> Ints:
        if not eligible.any():
            return np.full(len(runs.seed), MISSING)
        planned = pa.array(runs.seed).dictionary_encode()
        seeds, seed = planned.dictionary, planned.indices.to_numpy()
        stored_seed = pc.index_in(stored["seed"], seeds).fill_null(MISSING).to_numpy()
        rows = np.flatnonzero(usable := eligible & (stored_seed != MISSING))
        stored = stored.select([*id_columns(stored), "status"])
        stored = stored if usable.all() else stored.filter(usable)  # in a late round, few are left
        stored_cell = self.places(stored).fill_null(MISSING).to_numpy()
        if not len(rows):
            return np.full(len(seed), MISSING)
        keys = stored_cell.astype(np.int64) * len(seeds) + stored_seed[rows]  # negative for other studies' cells
        order = np.argsort(keys, kind="stable")
        if not np.diff(keys[order]).all():  # only a run that is stored twice needs the dearer sort
            order = np.lexsort((*precedence(stored), keys))
        wanted = runs.cell * len(seeds) + seed
        found = order.take(np.searchsorted(keys[order], wanted), mode="clip")
        return np.where(keys[found] == wanted, rows[found], MISSING)


def ended_in_error(rows: Ints, stored: pa.Table) -> NDArray[np.bool_]:
    """Marks the runs that are stored as errors, given their rows as `Plan.match` does."""
    return np.append(equals(stored, "status", "error"), False)[rows]


def precedence(stored: pa.Table) -> tuple[Ints, Ints]:
    """Returns keys for `np.lexsort` that put first the latest result, then the latest error, then the first pruned."""
    pruned, row = equals(stored, "status", "pruned"), np.arange(len(stored))
    return np.where(pruned, row, -row), 2 * pruned + equals(stored, "status", "error")
