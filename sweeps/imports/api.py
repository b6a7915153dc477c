"""`sweeps.import_runs`, which the command line uses too."""

import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from os.path import normpath
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from analysis.design import Axis
from analysis.files import atomic_write
from analysis.space import category_text
from analysis.text import counted, number, printable
from sweeps.driver.progress import log_to_stderr
from sweeps.errors import InputError
from sweeps.imports import planning, reading, roles, storing
from sweeps.imports.reading import Sources
from sweeps.imports.roles import Roles
from sweeps.imports.table import Table
from sweeps.imports.tidying import tidy
from sweeps.judging import objective
from sweeps.judging.judge import Judge
from sweeps.judging.results import Results, analyse
from sweeps.store.folder import LOCATION, Folder, listing
from sweeps.store.placement import folder_for
from sweeps.store.plan import MISSING, Plan
from sweeps.store.writer import open_for_writing, timestamp

SCALES = {False: "", True: ", on a log scale", "complement": ", on the scale of log(1 - x)"}


def import_runs(
    source: Sources,
    out: str | PathLike[str] | None = None,
    *,
    axes: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    seed: str | None = None,
    step: str | None = None,
    even: bool = False,
    study: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    figures: bool = True,
    quiet: bool = False,
    command: str = "",
) -> Results:
    """Stores runs that were made elsewhere in the folder `out`, writes their report, and returns the results.

    `source` is a CSV or Parquet file, a DataFrame, an Optuna study or its storage file. A list of them, or a dict by
    name, adds the axis `file`. `axes` and `metrics` are columns or patterns such as "config.*"; the first metric is the
    objective. With `step`, a row is a point of a run's curves. `even` says that the settings were an even sample,
    chosen without a look at any result. `study` chooses among those of a storage. The rest is as for `sweeps.run`.
    """
    log = (lambda message: None) if quiet else log_to_stderr
    sources = reading.named(source)
    labels = list(sources) if isinstance(source, Mapping) else reading.labels(list(sources))
    name = _name(sources, out)
    folder = folder_for(name, None, out)
    wanted = Roles(_several(axes), _several(metrics), seed, step)
    plan, tables = _converted(reading.read(sources, labels, study), name, wanted, even, overrides or {}, log)
    plan = replace(plan, design=replace(plan.design, command=printable(command)))
    _check_judgeable(plan, tables)
    with open_for_writing(folder, None, log) as writer:
        _make_way(writer, plan)
        (judge := Judge(plan)).extend(writer.recover())
        if (plan.match(judge.runs) == MISSING).any():
            for table in tables:
                writer.add(table)
                judge.extend(writer.flush())
        tables.clear()  # the report needs the room
        writer.write_plan(plan, {})
        results = analyse(writer, plan, judge.runs)
        results.write_report(figures)
    return results


def _converted(
    table: Table, name: str, wanted: Roles, even: bool, overrides: Mapping[str, Any], log: Callable[[str], None]
) -> tuple[Plan, list[pa.Table]]:
    runs = planning.with_free_names(tidy(table, columns := roles.assign(table, *wanted)))
    planning.check_size(runs)
    tables = list(storing.shard_tables(runs))
    ids = pa.concat_tables(tables)["cell_id"].take(np.unique(runs.cell, return_index=True)[1])
    plan = planning.make_plan(name, table, columns, runs, ids, even, overrides)
    for line in (*_described(plan, len(table.rows)), *runs.notes):
        log(line)
    return plan, tables


def _several(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def _name(sources: Mapping[str, object], out: str | PathLike[str] | None) -> str:
    first, *others = sources
    name = Path(out).expanduser().resolve().name if others and out else reading.stem(Path(first).name)
    return printable(name).strip(". ") or "imported"


def _check_judgeable(plan: Plan, tables: list[pa.Table]) -> None:
    """Refuses an objective or a rule that the runs cannot give, before the folder is touched."""
    (judge := Judge(plan)).extend(each.append_column(LOCATION, pa.repeat(MISSING, len(each))) for each in tables)
    objective.check(plan, judge.runs, finished=True)


def _make_way(folder: Folder, plan: Plan) -> None:
    """An import may take the place of an earlier one of the same sources, whose runs and plan stay in the folder."""
    earlier, _ = folder.earlier_plan()
    if earlier and (lacking := [each for each in _sources(earlier) if each not in _sources(plan)]):
        raise InputError(
            f"{folder.address} holds the import of {listing(lacking)}; choose another folder, or name all files at once"
        )
    if earlier and earlier.cells["cell_id"][0] != plan.cells["cell_id"][0]:
        kept = folder.plan_file.with_stem(f"plan-{timestamp()}")
        atomic_write(kept, folder.plan_file.read_bytes())
        folder.log(f"The earlier import differs. To see its report again, rename {kept} to {folder.plan_file.name}.")


def _sources(plan: Plan) -> list[str]:
    return [normpath(each) for each in tomllib.loads(plan.design.study_text)["trainer"]["imported"]]


def _described(plan: Plan, rows: int) -> Iterator[str]:
    """Shows how the table was understood, so that a slip in the options stands out."""
    yield f"Read {counted(rows, 'row')}: {counted(len(plan.runs.cell), 'run')} in {counted(len(plan.cells), 'cell')}."
    for axis in plan.design.axes:
        lacking = plan.cells[axis.name].null_count
        gaps = f"; empty in {counted(lacking, 'cell')}" if lacking else ""
        yield f"  {axis.name}: {_extent(axis)}{SCALES[axis.log]}{gaps}"


def _extent(axis: Axis) -> str:
    if axis.values is None:
        return f"{number(axis.low or 0)} to {number(axis.high or 0)}"
    return listing(list(map(category_text, axis.values)), 8)
