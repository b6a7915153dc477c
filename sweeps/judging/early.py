"""What early stopping knows of a run: its curve up to a cut-off, and its objective once it has ended."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.arrays import Flags, Floats, Ints, group_sums, has, ratio
from analysis.design import CLOCKS, OF_CONVERGENCE, Design, curve_of
from analysis.statistics.scores import scores
from sweeps.judging.rules import metric_of, wants_more
from sweeps.store.columns import AT_EPISODE, AT_STEP, CURVE, equals, point_counts, points
from sweeps.store.plan import RuleConfig
from sweeps.store.pruning import WHOLE


class Guide(NamedTuple):
    """The curve that foretells the objective."""

    curve: str
    sign: float
    from_start: bool  # whether all of it counts, as opposed to its later half


def guide_of(design: Design, rule: RuleConfig | None) -> Guide:
    if design.objective not in ("", *OF_CONVERGENCE):
        metric, upward = design.objective, design.maximise
    else:
        metric, for_convergence = ("return", True) if rule is None else (metric_of(rule), wants_more(design, rule))
        seeks_convergence = design.maximise != (design.objective in CLOCKS)
        upward = for_convergence == seeks_convergence
    return Guide(curve_of(metric) or metric, 1.0 if upward else -1.0, metric.endswith("_auc"))


def curve_gains(records: pa.Table, guide: Guide, clock: str, cutoffs: Ints) -> tuple[Floats, Flags]:
    """Returns each run's mean up to where its cut-off ends it, and whether it has the curve.

    Later points are left out, so a run that is stored whole gives what it would have given if pruned. One that
    has ended itself before its cut-off gives its last value.
    """
    counts = point_counts(records)
    values, present = points(records, CURVE + guide.curve, counts)
    time, timed = points(records, AT_STEP if clock == "steps" else AT_EPISODE, counts)
    present &= timed
    run, values, time = np.repeat(np.arange(len(records)), counts)[present], values[present], time[present]
    before = np.where(np.diff(run, prepend=-1) != 0, -1, np.roll(time, 1))
    seen = (before < cutoffs[run]) | (cutoffs[run] == WHOLE)
    end = np.zeros(len(records))
    np.maximum.at(end, run[seen], time[seen])
    ended_itself = equals(records, "status", "completed") & (end < cutoffs)
    used = seen & np.where(ended_itself[run], time == end[run], guide.from_start | (2 * time > end[run]))
    with np.errstate(invalid="ignore", over="ignore"):
        means = ratio(group_sums(run[used], values[used], len(records)), group_sums(run, used, len(records)))
    return np.where(np.isfinite(means), guide.sign * means, -np.inf), np.bincount(run, minlength=len(records)) > 0


def looks(design: Design, runs: pd.DataFrame, cutoffs: Ints, so_far: Floats, has_curve: Flags) -> Floats:
    """Returns two gains for each run, by its curve and by its objective. One that is unknown or failed is the worst."""
    scored, converged = scores(design, runs), has(runs, "status", "converged")
    elapsed = runs[design.clock].to_numpy(float, na_value=np.inf)
    # A run that stops when it converges leaves the best part of its curve undrawn.
    arrived = design.stops_early & converged & ((cutoffs == WHOLE) | (elapsed < cutoffs))
    ended = ((cutoffs == WHOLE) | ~has_curve | arrived) & ~has(runs, "status", "pruned")
    rated = ended & ~scored.failed & (converged | (design.objective not in CLOCKS))
    broken = has(runs, "status", "error") | has(runs, "status", "diverged")
    return np.column_stack(
        [np.select([broken, arrived], [-np.inf, np.inf], so_far), np.where(rated, scored.gains, -np.inf)]
    )
