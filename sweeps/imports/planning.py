"""The plan of imported runs: their cells, what may be assumed of them, and the study's document."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import tomli_w

from analysis.design import CLOCKS, RESERVED_NAMES, Axis, Design, maximises
from analysis.text import counted
from sweeps.errors import InputError, about
from sweeps.imports import seeds, space
from sweeps.imports.roles import Roles
from sweeps.imports.table import Table
from sweeps.imports.tidying import Tidy
from sweeps.judging.overrides import rejudged
from sweeps.samplers.planning import versions
from sweeps.store.columns import METRIC
from sweeps.store.plan import Plan, Runs
from sweeps.store.record import COUNTS
from sweeps.study.budgets import AMOUNTS
from sweeps.study.fields import plain
from sweeps.study.model import Region
from sweeps.study.resolve import MOST_CELLS, MOST_RUNS

UNEVEN = (
    "How these settings were chosen is not known, so boxes and shares describe only those tried. If a search chose "
    "them by their scores, rate the recommendation on new seeds; if they were an even sample, import with --even."
)


def with_free_names(runs: Tidy) -> Tidy:
    """A column that has the name of one of the report's own gets a prefix."""
    axes = {f"axis.{name}" if name in RESERVED_NAMES else name: each for name, each in runs.axes.items()}
    metrics = {_metric_name(name): each for name, each in runs.records.metrics.items()}
    return replace(runs, axes=axes, records=replace(runs.records, metrics=metrics))


def _metric_name(column: str) -> str:
    return METRIC + column if column in RESERVED_NAMES else column


def check_size(runs: Tidy) -> None:
    cells, most = int(runs.cell[-1]) + 1, int(np.bincount(runs.cell).max())
    if cells > MOST_CELLS or cells * most > MOST_RUNS:
        raise InputError(
            f"{counted(cells, 'cell')} of up to {counted(most, 'run')} are past the limits of {MOST_CELLS:,} cells "
            f"and {MOST_RUNS:,} for their product"
        )


def make_plan(
    name: str, table: Table, roles: Roles, runs: Tidy, ids: pa.ChunkedArray, even: bool, overrides: Mapping[str, Any]
) -> Plan:
    budget, logs, judging = _separated(overrides, runs.clock)
    turn, (axes, is_grid) = seeds.turns(runs.cell, runs.seed), space.infer(runs.axes, table.ranges, logs)
    ends = runs.records.counts[:, COUNTS.index(runs.clock)]
    # Points can be held out in place of seeds only if they were drawn blindly, and share no seed.
    independent = even and not is_grid and (not roles.seed or len(np.unique(runs.seed)) == len(runs.seed))
    objective = f"{roles.metrics[0]}_final" if roles.step else _metric_name(roles.metrics[0])
    direction = table.directions.get(roles.metrics[0], "auto")
    given = {"imported": table.rows.index.unique(0).tolist(), "even": even, **roles._asdict()}
    document = {
        **({runs.clock: budget} if budget else {}),
        "trainer": {key: value for key, value in given.items() if value is not None},
        "space": {axis.name: _written(axis) for axis in axes},
        "search": {"sampler": "list", "objective": objective, "direction": direction},
        "region": Region()._asdict(),
        # Files may hold different tasks, whose scores must not be pooled raw.
        **({"compare": {"tasks": [table.source_axis]}} if table.source_axis in runs.axes else {}),
    }
    notes = [*table.notes, *([] if budget or not roles.step else _short_runs(runs))]
    design = Design(
        name=name,
        axes=axes,
        sampler="grid" if is_grid else "random" if independent else "list",
        seeds=int(turn.max()) + 1,
        planned_cells=len(ids),
        budget=budget or (int(ends[0]) if ends.min() == ends.max() > 0 else None),
        clock=runs.clock,
        has_verdict=False,
        objective=objective,
        maximise=maximises(objective, direction),
        study_text=tomli_w.dumps(document),
        versions=versions(),
        imported=True,
        even_sample=even,
        notes=[*notes, *[UNEVEN] * (not even and len(ids) > 1)],
    )
    cells = {"cell_id": ids, "origin": pa.repeat("planned", len(ids))}
    cells |= {name: each.column() for name, each in runs.axes.items()}
    order, counts = np.lexsort((turn, runs.cell)), np.bincount(runs.cell)
    listed = Runs(runs.cell[order], turn[order], runs.seed[order], np.zeros(len(order), bool))
    plan = Plan(design, None, pa.table(cells), np.zeros(0, np.int64), counts, np.zeros_like(counts), listed=listed)
    return rejudged(plan, judging)


def _separated(overrides: Mapping[str, Any], clock: str) -> tuple[int | None, dict[str, Any], dict[str, Any]]:
    """Returns the budget, the axes' scales, and the keys that say how to judge the runs, as for `rlsweep report`."""
    budget, logs, judging = None, {}, {}
    for typed, value in overrides.items():
        head, _, rest = typed.partition(".")
        with about(f"--set {typed}"):
            if plain(typed) in CLOCKS:
                if plain(typed) != clock:
                    raise InputError(f"the table counts {clock}")
                budget = AMOUNTS["steps"].check(value)
            elif plain(head) == "space":
                name, _, key = rest.rpartition(".")
                if plain(key) != "log":
                    raise InputError("of an imported axis only the scale can be set, as space.NAME.log")
                logs[name] = value
            else:
                judging[typed] = value
    return budget, logs, judging


def _written(axis: Axis) -> object:
    table = {"values": axis.values} if axis.values else {"from": axis.low, "to": axis.high}
    return table | {"log": axis.log} if axis.log else axis.values or table


def _short_runs(runs: Tidy) -> Iterator[str]:
    ends = runs.records.counts[:, COUNTS.index(runs.clock)]
    longest = np.maximum.reduceat(ends, np.flatnonzero(np.diff(runs.cell, prepend=-1)))[runs.cell]
    if short := int(np.sum((ends < longest) & (ends <= longest * 9 // 10))):
        yield (
            f"{counted(short, 'run')} ended well before another of the same cell, and each is scored by its own end. "
            f"If they were cut short, import with --set {runs.clock}=N, the length of a whole run."
        )
