"""What a study's runs tell about its objective: which it is by default, and whether they can give it."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from analysis.design import OF_CONVERGENCE, RUN_COLUMNS, Design
from rlcore.catalogue import built_in
from sweeps.errors import InputError, about
from sweeps.judging.judge import POINTS
from sweeps.judging.rules import metric_of
from sweeps.store.columns import METRIC, equals, named
from sweeps.store.plan import Plan
from sweeps.study.objective import check_metric
from sweeps.study.rules import least_episodes
from sweeps.trainers.returned import EPISODE_LISTS, RESULT


def resolved(design: Design, statuses: pa.ChunkedArray, metrics: Collection[str]) -> Design:
    """Only its runs can tell whether a function gives verdicts, and whether a task's episodes ever end."""
    has_verdict = design.has_verdict or bool({"converged", "exhausted"} & set(pc.unique(statuses).to_pylist()))
    is_continuing = "reward_final" in metrics and "return_final" not in metrics
    default = "probability" if has_verdict else "reward_final" if is_continuing else "return_final"
    default = RESULT if default == "return_final" and RESULT in metrics else default
    return replace(design, has_verdict=has_verdict, objective=design.objective or default)


def column_of(plan: Plan, metric: str) -> str:
    """Returns a metric's name in the report's tables, which have other columns that it must not hide."""
    return METRIC + metric if metric in RUN_COLUMNS or metric in plan.cells.column_names else metric


def check(plan: Plan, runs: pa.Table, finished: bool = False) -> bool:
    """Raises if these judged runs of the plan lack what it asks for. Returns False if they cannot tell yet."""
    metrics = [name for name in named(runs, METRIC) if runs[METRIC + name].null_count < len(runs)]
    design, rule = resolved(plan.design, runs["status"], metrics), plan.rule
    converged, exhausted, completed = (
        equals(runs, "status", each).any() for each in ("converged", "exhausted", "completed")
    )
    if not (converged or exhausted or completed):
        return False
    if rule and rule.name == "final":
        with about("convergence.metric"):
            check_metric(metric_of(rule), metrics)
    elif rule and not (converged or exhausted):
        needed = next(key for key, curve in EPISODE_LISTS.items() if curve == metric_of(rule))
        raise InputError(f'convergence: the rule judges "{needed}", one for each episode, but no run has returned that')
    elif rule and not converged:
        least, longest = (
            least_episodes(built_in("convergence", rule.name), rule.params),
            pc.max(pc.coalesce(runs["episodes"], runs[POINTS])).as_py(),
        )
        if not finished:
            return False
        if least > longest:
            raise InputError(
                f'convergence: no run can meet the rule "{rule.name}", which looks at {least:,} episodes, since the '
                f"longest has {longest:,}; shorten the rule's window"
            )
    if design.adaptive and not design.has_verdict:
        raise InputError(
            'search.adaptive: seeds go where a verdict is in doubt, so add [convergence] or return "converged"'
        )
    if design.objective in OF_CONVERGENCE and design.has_verdict:
        times = runs[key := "converged_at" if design.objective == "episodes" else "converged_steps"]
        if converged and design.objective != "probability" and times.null_count == len(runs):
            raise InputError(
                f'search.objective: no run has reported the {design.objective} that it took to converge, as "{key}"'
            )
        return bool(converged)
    metrics = [column_of(plan, name) for name in metrics]
    # Some metrics are known only for runs that converge.
    if design.objective not in metrics and design.has_verdict and not (converged or finished):
        return False
    with about("search.objective"):
        check_metric(design.objective, metrics, design.has_verdict)
    return True
