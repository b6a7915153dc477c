"""What a study's cells are as Optuna trials."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution, distribution_to_json
from optuna.trial import FrozenTrial, TrialState

from analysis.arrays import Flags, has
from analysis.design import Axis, Design
from analysis.statistics import verdicts
from analysis.statistics.evidence import stopped_early
from sweeps.journal.file import MARK
from sweeps.store.plan import Plan

OF_SCORE = ("failed", "objective", "objective_low", "objective_high", "near_best")
ATTRIBUTES = (  # of which a study has those that its questions call for
    *("cell_id", "origin", "phase", "partial", "runs", "converged", "diverged", "errors", "pruned", "rung", *OF_SCORE),
    *("probability", "probability_low", "probability_high", "verdict"),
)
MOST_CHOICES = 32  # every trial repeats them


def trials(plan: Plan, cells: pd.DataFrame, sweeping: bool) -> pd.DataFrame:
    """Returns a row for each cell that has runs, indexed by its place in the plan.

    `cells` is the report's table. A cell that awaits more runs is running only while a sweep is; otherwise it
    counts with what it has.
    """
    places = pd.Index(cells["cell_id"]).get_indexer(pd.Index(plan.cells["cell_id"].to_pandas()))
    cells = cells.take(places).reset_index(drop=True)
    # The dashboard ranks all trials together, so tasks need their common scale.
    value = cells["objective_normalized" if plan.design.normalizes else "objective"].to_numpy(float)
    partial = ~_settled(plan, cells)
    pruned = plan.design.guided & ~partial & (plan.turns < plan.design.seeds) & has(cells, "phase", "search")
    stopped = stopped_early(cells) & (cells["errors"] < cells["runs"])
    cases = [partial & sweeping, stopped, ~np.isfinite(value), pruned]
    state = np.select(
        cases, [TrialState.RUNNING, TrialState.PRUNED, TrialState.FAIL, TrialState.PRUNED], TrialState.COMPLETE
    )
    cells = cells.drop(columns=[] if plan.design.scored else list(OF_SCORE), errors="ignore").assign(partial=partial)
    rows = cells.filter(ATTRIBUTES).assign(state=state, value=value)
    if not (sweeping and plan.design.guided):  # Proposals become trials at once, and so in their order.
        rows = rows[cells["runs"] > 0]
    # Less the last bits, which depend on the order in which cells are summed.
    coarse = rows.astype(dict.fromkeys(rows.select_dtypes(float), np.float32))
    return rows.assign(digest=pd.util.hash_pandas_object(coarse, index=False, categorize=False).to_numpy() >> 11)


def _settled(plan: Plan, cells: pd.DataFrame) -> Flags:
    """Which cells will get no more runs, as far as can be told."""
    design, runs = plan.design, cells["runs"].to_numpy()
    caught_up = runs == np.where(has(cells, "phase", "confirm"), plan.confirmations, plan.turns)
    if design.adaptive and design.has_verdict and not plan.complete:
        return np.asarray(caught_up & ~verdicts.worth_more(design, cells["converged"], cells["errors"], runs))
    if plan.pruning:
        return np.asarray(caught_up & (plan.pruning.stopped | (plan.pruning.rung == len(plan.pruning.ladder) - 1)))
    overtaken = plan.turns < np.maximum.accumulate(plan.turns[::-1])[::-1]  # so a guided search has pruned it
    return np.asarray(caught_up & (plan.complete | overtaken | (plan.turns == design.seeds)))


def still_true(old: list[FrozenTrial], rows: pd.DataFrame, ordered: bool) -> bool:
    """Optuna can neither change a finished trial, nor remove one, nor put one before another."""
    rows = rows.head(len(old)) if ordered else rows
    digests = dict(zip(rows["cell_id"].tolist(), rows["digest"].tolist(), strict=True))
    now = [(each, digests.pop(each.user_attrs.get("cell_id"), None)) for each in old]
    return all(digest is not None and each.system_attrs.get(MARK, digest) == digest for each, digest in now)


def as_logged(plan: Plan, rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yields the rows as the journal has trials: with only the axes that apply, and each choice given by its place."""
    axes, now, names = plan.design.axes, datetime.now(UTC).isoformat(), rows.filter(ATTRIBUTES).columns.tolist()
    ranges, cells = {axis.name: distribution(axis) for axis in axes}, plan.cells.take(rows.index.to_numpy())
    places = {axis.name: {v: at for at, v in enumerate(axis.values or ())} for axis in axes if _is_choice(axis)}
    columns = [rows[name].tolist() for name in ("state", "value", "digest", *names)]
    for state, value, digest, *rest in zip(*columns, *(cells[name].to_pylist() for name in ranges), strict=True):
        setting = zip(ranges, rest[len(names) :], strict=True)
        params = {k: places[k][v] if k in places else v for k, v in setting if v is not None}
        attrs = dict(zip(names, rest, strict=False))
        trial: dict[str, Any] = {"datetime_start": now, "state": state, "user_attrs": attrs}
        if state != TrialState.RUNNING:
            trial |= {"value": value, "datetime_complete": now, "system_attrs": {MARK: digest}}
        elif math.isfinite(value):
            trial["intermediate_values"] = {attrs["runs"]: value}
        yield trial | {"params": params, "distributions": {name: ranges[name] for name in params}}


def metric_name(design: Design) -> str:
    return "normalized " * design.normalizes + design.objective


def distribution(axis: Axis) -> str:
    """The axis's full range, as Optuna's JSON."""
    if _is_choice(axis):
        return distribution_to_json(CategoricalDistribution(axis.values or ()))
    ends: Any = axis.values or (axis.low, axis.high)
    kind = IntDistribution if isinstance(ends[0], int) else FloatDistribution
    return distribution_to_json(kind(ends[0], ends[-1], log=axis.log is True))


def _is_choice(axis: Axis) -> bool:
    """The dashboard's contour drops the number 0, but not the choice 0. It sorts choices as text."""
    values = axis.values or ()
    if axis.categorical or len(values) > MOST_CHOICES:
        return axis.categorical
    return 0 in values and sorted(values, key=str) == list(values)
