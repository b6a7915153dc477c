"""The two metrics of each curve: its mean over the last tenth of the budget, and over all of it.

A point's value holds from the curve's previous point up to its own, so points weigh by the budget that they cover.
If a run ends itself early, as on solving its task, its last value holds for the rest of the budget.
Where runs have stages, the metrics are those of the last, whose task is the one in question.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from analysis.arrays import Flags, Floats, Ints, group_sums, ratio
from analysis.design import Design, stage_metric
from analysis.statistics.spans import span_starts
from sweeps.store.columns import AT_EPISODE, AT_STEP, CURVE, METRIC, equals, point_counts, points


class Weights(NamedTuple):
    """How much each of a curve's points counts for each metric."""

    run: Ints
    final: Floats
    auc: Floats


def curve_metrics(table: pa.Table, names: Iterable[str], design: Design) -> dict[str, pa.Array]:
    """A metric is null where a run lacks the curve, and NaN where the run was cut short before the last tenth."""
    counts = point_counts(table)
    run = np.repeat(np.arange(len(table)), counts)
    clocks = {"episodes": points(table, AT_EPISODE, counts), "steps": points(table, AT_STEP, counts)}
    metrics, known = {}, dict[bytes, Weights]()
    for name in names:
        values, present = points(table, CURVE + name, counts)
        if (pattern := b"" if present.all() else present.tobytes()) not in known:
            times = {clock: column.values[present] for clock, column in clocks.items()}
            known[pattern] = _weights(table, run[present], times, design)
        weights = known[pattern]
        lacking = np.bincount(weights.run, minlength=len(table)) == 0
        for suffix, weight in (("final", weights.final), ("auc", weights.auc)):
            with np.errstate(invalid="ignore", over="ignore"):
                total = group_sums(weights.run, np.where(weight > 0, values[present] * weight, 0), len(table))
            mean = ratio(total, group_sums(weights.run, weight, len(table)))
            metrics[f"{METRIC}{name}_{suffix}"] = pa.array(mean, mask=lacking)
    return metrics


def _last_stage_start(table: pa.Table, design: Design) -> Floats:
    names = [METRIC + stage_metric(number, design.clock) for number in range(1, len(design.stages))]
    lengths = [table[name].fill_null(0).to_numpy() for name in names if name in table.column_names]
    return np.asarray(sum(lengths, np.zeros(len(table))))


def _weights(table: pa.Table, run: Ints, times: dict[str, Floats], design: Design) -> Weights:
    def all_of_run(holds: Flags) -> Flags:
        return np.asarray(group_sums(run, ~holds, len(table))[run] == 0)

    other = "steps" if design.clock == "episodes" else "episodes"
    on_budgets_clock = all_of_run(~np.isnan(times[design.clock]))
    time = np.where(on_budgets_clock, times[design.clock], times[other])
    origin = _last_stage_start(table, design)[run] if design.stages else 0
    time, amount = time - origin, design.stages[-1] if design.stages else design.budget
    is_last = np.diff(run, append=-1) != 0
    end = np.repeat(time[is_last], np.diff(np.flatnonzero(is_last), prepend=-1))
    budget = np.where(on_budgets_clock, amount, end) if amount else end
    start, last_tenth = span_starts(run, np.maximum(time, 0)), budget * 9 // 10
    # A run may outlast its curve, as when its last episode is a long one. Its last point then stands for its end.
    run_end = np.fmax(end, np.where(on_budgets_clock, table[design.clock].to_numpy()[run] - origin, 0))
    # A run is whole, too, if its next point was not due within the budget, as with range(0, steps, every).
    is_done = is_last & (np.diff(run, prepend=-1) == 0) & (2 * time - start >= budget)
    whole = (run_end >= np.sign(budget) + last_tenth) | ~all_of_run(~is_done)
    # An imported table does not say whether a short run ended itself or was killed.
    ended_itself = ~whole & equals(table, "status", "completed")[run] & (not design.imported)
    covered = np.where(ended_itself & is_last, budget, np.minimum(time, budget))
    auc, final = np.maximum(covered - start, 0), np.maximum(covered - np.maximum(start, last_tenth), 0)
    final[is_last & (end <= last_tenth)] = 1
    auc[is_last & (covered == 0)] = 1
    return Weights(run, final * (whole | ended_itself), auc * (whole | ended_itself))
