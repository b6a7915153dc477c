"""From records to each run's status and metrics, as a report has them."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis.arrays import Flags, Floats
from analysis.design import STATUSES, Design, Value, curve_of
from rlcore.catalogue import built_in
from rlcore.rules.series import judge_series
from rlcore.training.curves import ENDING_PREFIX
from sweeps.code.inputs import Input
from sweeps.judging.curve_metrics import curve_metrics
from sweeps.judging.rules import metric_of, wants_more
from sweeps.store import format_1, shards
from sweeps.store.columns import AT_STEP, CURVE, METRIC, SCHEMA, TEXT, equals, named, point_counts, points
from sweeps.store.folder import LOCATION, Folder
from sweeps.store.inputs import INPUTS, Expected
from sweeps.store.plan import MISSING, Plan, RuleConfig
from sweeps.trainers.compiled import params_of

POINTS = "points"  # how many a run's curves have
KEPT = ("cell_id", "seed", "episodes", "steps", "seconds", "failure", "error", LOCATION, INPUTS, format_1.ALIAS)
JUDGED = pa.schema(
    [
        *(field for field in SCHEMA if field.name not in ("verdict", "signal")),
        *(("relapsed", pa.bool_()), (LOCATION, pa.int64()), (POINTS, pa.int32())),
    ]
)


class Verdicts(NamedTuple):
    """The arrays have an entry for each run."""

    given: Flags
    passed: Flags
    relapsed: Flags
    episode: Floats  # at which it passed, or NaN
    step: Floats


class Judge:
    """Holds a judged row for every run of a folder, whichever study it belongs to, unless its inputs have changed."""

    def __init__(self, plan: Plan, curve_metrics: bool = True, inputs: Expected | None = None) -> None:
        self._tasks = _criteria(plan)
        judges_afterwards = bool(plan.rule and not plan.rule.during_run)
        self.needs_curves = judges_afterwards or (curve_metrics and not plan.design.stops_early)
        self.runs, self._plan = JUDGED.empty_table(), plan
        self.all_runs, self.inputs = self.runs, inputs or plan.inputs
        self.passed_over = False  # whether the plan has stored runs that this rule cannot judge

    def read(self, folder: Folder) -> "Judge":
        self.extend(folder.read(self.needs_curves))
        return self

    def extend(self, stored: Iterable[pa.Table]) -> None:
        if not (judged := [self._judged(*part) for table in stored for part in self._by_task(table)]):
            return
        self.runs = self.all_runs = shards.joined([self.all_runs, *judged], JUDGED)
        if INPUTS in self.all_runs.column_names:
            texts, places = shards.distinct(self.all_runs[INPUTS])
            if not (accepted := np.array(list(map(self.inputs.accepts, texts)))).all():
                self.runs = self.all_runs.filter(accepted[places])

    def differences(self, rows: pa.Table) -> list[set[Input]]:
        """Returns the ways in which the inputs of these judged runs differ from the study's."""
        if INPUTS not in rows.column_names:
            return []
        texts, places = shards.distinct(rows[INPUTS])
        return [self.inputs.differences(text) for place in np.unique(places) if (text := texts[place])]

    def _by_task(self, table: pa.Table) -> list[tuple[pa.Table, Design, RuleConfig | None]]:
        """Runs of other studies go with the first task."""
        if len(self._tasks) == 1:
            return [(table, *self._tasks[0])]
        places = pc.index_in(self._plan.cells[self._plan.design.tasks[0]], pa.array(_task_values(self._plan.design)))
        task = places.take(self._plan.places(table)).fill_null(0).to_numpy()
        return [(table.filter(task == each), *self._tasks[each]) for each in np.unique(task)]

    def _judged(self, table: pa.Table, design: Design, rule: RuleConfig | None) -> pa.Table:
        if INPUTS in table.column_names:
            self.inputs.note(filter(None, dict.fromkeys(shards.usages(table))))
        if not (judgeable := _judgeable(table, rule)).all():
            self.passed_over |= bool((self._plan.match(table.filter(~judgeable)) != MISSING).any())
            table = table.filter(judgeable)
        metrics = curve_metrics(table, _curves(table, design, rule), design) if self.needs_curves else {}
        if rule is None or rule.during_run:
            verdicts = _recorded(table, rule)
        elif rule.name == "final":
            verdicts = _by_metric(_with_own(metrics, table), len(table), design, rule)
        else:
            verdicts, of_rule = _by_episodes(table, rule)
            metrics |= of_rule
        endings = {status: equals(table, "status", status) for status in ("diverged", "error", "pruned")}
        ended_well = ~np.any(list(endings.values()), axis=0)
        if endings["pruned"].any():  # without a budget, its curve would pass for a whole one
            metrics = {name: pc.add(each, np.where(endings["pruned"], np.nan, 0)) for name, each in metrics.items()}
        converged = ended_well & verdicts.passed & ~verdicts.relapsed
        cases = {"converged": converged, "exhausted": ended_well & verdicts.given, **endings}
        status = np.select(list(cases.values()), list(map(STATUSES.index, cases)), STATUSES.index("completed"))
        columns = {name: table[name] for name in table.column_names if name in KEPT or name.startswith(TEXT)} | {
            "status": pa.array(STATUSES).take(status),
            "relapsed": ended_well & verdicts.relapsed,
            "converged_at": _counts(verdicts.episode, converged),
            "converged_steps": _counts(verdicts.step, converged),
            POINTS: point_counts(table).astype(np.int32),
        }
        return pa.table(columns | _with_own(metrics, table))


def _criteria(plan: Plan) -> list[tuple[Design, RuleConfig | None]]:
    """Returns the budget and the rule for each value of the first task axis, or once if all tasks share them."""
    design, rule = plan.design, plan.rule
    levels = rule.params["level"] if rule and isinstance(rule.params.get("level"), dict) else {}
    return [
        (
            replace(design, budget=design.budgets.get(task, design.budget)),
            rule._replace(params=rule.params | {"level": levels[task]}) if rule and levels else rule,
        )
        for task in (map(str, _task_values(design)) if levels or design.budgets else [""])
    ]


def _task_values(design: Design) -> tuple[Value, ...]:
    return next(axis.values or () for axis in design.axes if axis.name == design.tasks[0])


def _curves(table: pa.Table, design: Design, rule: RuleConfig | None) -> list[str]:
    """The shares of the endings are many, so they give metrics only when the study names one."""
    asked = design.objective, rule.params.get("metric", "") if rule else ""
    return [name for name in named(table, CURVE) if not name.startswith(ENDING_PREFIX) or name in map(curve_of, asked)]


def _by_metric(metrics: dict[str, pa.Array], runs: int, design: Design, rule: RuleConfig) -> Verdicts:
    name, level = metric_of(rule), rule.params["level"]
    values = (
        metrics[METRIC + name].to_numpy(zero_copy_only=False) if METRIC + name in metrics else np.full(runs, np.nan)
    )
    passed = np.isfinite(values) & (values >= level if wants_more(design, rule) else values <= level)
    return Verdicts(np.ones(runs, bool), passed, np.zeros(runs, bool), *np.full((2, runs), np.nan))


def _with_own(derived: dict[str, pa.Array], table: pa.Table) -> dict[str, pa.Array]:
    """A metric that the trainer gave counts before one of the same name that is worked out here."""
    own = {METRIC + name: table[METRIC + name] for name in named(table, METRIC)}
    return derived | {name: pc.coalesce(each, derived[name]) if name in derived else each for name, each in own.items()}


def _counts(values: Floats, known: Flags) -> pa.Array:
    known = known & ~np.isnan(values)
    return pa.array(np.where(known, values, 0).astype(np.int64), mask=~known)


def _binned(table: pa.Table) -> Flags:
    """Marks the runs of a function that format 1 judged by a rule."""
    has_rule = format_1.RULE in table.column_names
    return np.asarray(table[format_1.RULE].is_valid().to_numpy() if has_rule else np.zeros(len(table), bool))


def _judgeable(table: pa.Table, rule: RuleConfig | None) -> Flags:
    if not _binned(table).any() or not rule or rule.during_run or rule.name == "final":
        return np.ones(len(table), bool)

    def is_same(text: str) -> bool:
        code, params = json.loads(text)
        cls = built_in("convergence", rule.name).params
        return bool(code.partition("@")[0] == rule.name and params_of(cls, params) == params_of(cls, rule.params))

    same = [text for text in pc.unique(table[format_1.RULE]).to_pylist() if text is None or is_same(text)]
    return np.asarray(pc.is_in(table[format_1.RULE], pa.array(same, pa.string())).to_numpy())


def _recorded(table: pa.Table, rule: RuleConfig | None) -> Verdicts:
    given = table["verdict"].is_valid().to_numpy() & (~_binned(table) | bool(rule))
    passed, relapsed = given & ~equals(table, "verdict", "not converged"), given & equals(table, "verdict", "relapsed")
    return Verdicts(given, passed, relapsed, table["converged_at"].to_numpy(), table["converged_steps"].to_numpy())


def _by_episodes(table: pa.Table, config: RuleConfig) -> tuple[Verdicts, dict[str, pa.Array]]:
    rule, counts, binned = built_in("convergence", config.name), point_counts(table), _binned(table)
    run = np.repeat(np.arange(len(table)), counts)
    values, present = points(table, CURVE + metric_of(config), counts)
    present &= ~binned[run]
    sizes = np.bincount(run[present], minlength=len(table))
    offsets = np.append(0, sizes.cumsum())
    found = judge_series(rule, params_of(rule.params, config.params), values[present], offsets)
    steps = np.append(points(table, AT_STEP, counts).values[present], np.nan)
    passed = found.converged_at > 0
    step = steps[np.where(passed, offsets[:-1] + found.converged_at - 1, -1)]
    judged = Verdicts(sizes > 0, passed, found.relapsed, found.converged_at.astype(float), step)
    verdicts = Verdicts(*(np.where(binned, *pair) for pair in zip(_recorded(table, config), judged, strict=True)))
    columns = zip(rule.metrics, found.metrics.T, strict=True)
    return verdicts, {METRIC + name: pa.array(each, mask=sizes == 0) for name, each in columns}
