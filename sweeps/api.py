"""`sweeps.run` and `sweeps.load`, which the command line uses too."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from analysis.text import printable
from sweeps.backends.local import LocalBackend
from sweeps.backends.protocol import Backend
from sweeps.code.cache import use_disk_cache
from sweeps.driver.freshness import Current, adopting
from sweeps.driver.progress import Progress, for_stderr, log_to_stderr
from sweeps.driver.sweep import Sweep, plans
from sweeps.errors import InputError, about
from sweeps.journal.exporter import exporting
from sweeps.judging import objective
from sweeps.judging.judge import Judge
from sweeps.judging.overrides import rejudged
from sweeps.samplers.cells import Cells
from sweeps.samplers.rounds import rounds
from sweeps.store.folder import Folder
from sweeps.store.placement import folder_for
from sweeps.store.writer import open_for_writing
from sweeps.study.fields import recognise
from sweeps.study.model import Resources
from sweeps.study.resolve import Source, load_study

if TYPE_CHECKING:
    from sweeps.judging.results import Results

MOST_WORKERS = 100_000


def run(
    study: Source,
    out: str | PathLike[str] | None = None,
    *,
    backend: Literal["local", "ray", "slurm"] = "local",
    workers: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    retry_failed: bool = False,
    figures: bool = True,
    quiet: bool = False,
    command: str = "",
    storage: str | None = None,
) -> "Results":
    """Runs what `out` lacks of the study, writes the report, and returns the results.

    `study` is a TOML file, the name of a bundled study, or a dict with the same tables. `out` defaults to
    results/NAME. `overrides` are as for `--set`: {"seeds": 100, "agent.alpha": 0.1}. `command` is what the report
    gives as the way to run it again. `storage` is the URL of a database that gets a copy of the Optuna study; it
    defaults to $RLSWEEP_STORAGE. Bad input raises an InputError; a run that fails becomes an `error` row.
    """
    backend_name = recognise("backend", backend, ("local", "ray", "slurm"))
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"workers must be between 1 and {MOST_WORKERS:,}, but is {workers}")
    checked = load_study(study, overrides)
    folder = folder_for(checked.name, checked.file, out)
    progress = Progress() if quiet else for_stderr()
    checked, format_1_code = adopting(checked, Folder(folder, progress.log))
    use_disk_cache(progress.log)
    with ExitStack() as storing, ExitStack() as training:

        @cache
        def open_once() -> Backend:
            return training.enter_context(closing(_backend(backend_name, workers, checked.resources, progress.log)))

        if backend_name == "local":  # cheap enough to start before it is known whether any run is missing
            open_once()
        training.callback(progress.close)
        sampler = rounds(cells := Cells(checked), command)
        first = next(sampler)  # checks the cells, before the folder is touched
        writer = storing.enter_context(open_for_writing(folder, checked, progress.log))
        (judge := Judge(first, inputs=(inputs := Current(checked)))).extend(writer.recover())
        with about(checked.origin):
            inputs.check_ignored()
        journal = storing.enter_context(exporting(writer, judge, storage or os.environ.get("RLSWEEP_STORAGE")))
        sweep = Sweep(cells, writer, judge, progress, open_once, journal, inputs, format_1_code)
        plan = sweep.run(plans(first, sampler, judge, writer), retry_failed)
        training.close()
        from sweeps.judging.results import analyse

        results = analyse(writer, plan, judge.runs)
        journal.finish(plan, results)
        results.write_report(figures)
    return results


def _backend(name: str, workers: int | None, resources: Resources, log: Callable[[str], None]) -> Backend:
    if name == "local":
        return LocalBackend(workers, resources)
    from sweeps.backends.ray.backend import RayBackend

    return RayBackend(workers, resources, log, on_slurm=name == "slurm")


def load(folder: str | PathLike[str], overrides: Mapping[str, Any] | None = None, *, command: str = "") -> "Results":
    """Returns the results that a folder holds now, also in mid-sweep. It needs neither the study's file nor its code.

    `overrides` judge the runs in another way, such as {"search.objective": "return_auc"}, and change no file.
    `command` is what the report adds to the way to run it again.
    """
    from sweeps.judging.results import analyse

    use_disk_cache(log_to_stderr)
    opened = Folder(folder, log_to_stderr)
    plan = rejudged(opened.plan(), overrides) if overrides else opened.plan()
    judge = Judge(plan).read(opened)
    if overrides:
        if judge.passed_over:
            raise InputError("convergence: an earlier release kept these runs' curves only in bins; use `rlsweep run`")
        objective.check(plan, plan.own(judge.runs), finished=True)
        commands = "\n".join(filter(None, (plan.design.command, printable(command))))
        plan = replace(plan, design=replace(plan.design, command=commands))
    return analyse(opened, plan, judge.runs)
