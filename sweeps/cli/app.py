"""The `rlsweep` command."""

import atexit
import gc
import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from analysis.text import counted
from sweeps.cli import check, dashboard, importing, logs, replay, slurm, solve
from sweeps.cli.options import NoFigures, Out, Overrides, ResultsFolder, RetryFailed, StudyName, Workers, parsed
from sweeps.cli.presenting import BAD_INPUT, INTERRUPTED, RUNS_FAILED, present, print_lines
from sweeps.driver.progress import log_to_stderr
from sweeps.errors import InputError
from sweeps.study import document

app = typer.Typer(
    help="Find the hyperparameters for which a reinforcement learner works, how well, and how sure that is.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def run(
    study: StudyName,
    out: Out = None,
    backend: Annotated[
        str,
        typer.Option(
            metavar="local|ray|slurm", help="Local processes, Ray tasks, or Ray on the nodes of this Slurm job."
        ),
    ] = "local",
    workers: Workers = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    no_figures: NoFigures = False,
    storage: Annotated[str | None, typer.Option(metavar="URL", help="Copy the Optuna study to this database.")] = None,
) -> None:
    """Train a study's missing runs, and write its report."""
    from sweeps import api

    results = api.run(
        study,
        out,
        backend=backend,  # type: ignore[arg-type]
        workers=workers,
        overrides=parsed(overrides),
        retry_failed=retry_failed,
        figures=not no_figures,
        command=_command("run", study, overrides, *(("--out", out) if out else ())),
        storage=storage,
    )
    present(results, not no_figures)
    if len(errors := results.runs[results.runs["status"] == "error"]):
        first = errors.iloc[0]
        log_to_stderr(
            f"\n{counted(len(errors), 'run')} ended in error; --retry-failed redoes them. Run {first.run_id}:"
        )
        log_to_stderr(first.error)
        raise typer.Exit(RUNS_FAILED)


@app.command()
def plan(study: StudyName, out: Out = None, workers: Workers = None, overrides: Overrides = None) -> None:
    """Check a study, count its runs, and estimate the time."""
    from sweeps.code.cache import use_disk_cache
    from sweeps.driver import forecast
    from sweeps.store.folder import Folder
    from sweeps.store.placement import folder_for
    from sweeps.study.resolve import load_study

    use_disk_cache(log_to_stderr)
    checked = load_study(study, parsed(overrides))
    print_lines(forecast.preview(checked, Folder(folder_for(checked.name, checked.file, out), log_to_stderr), workers))


@app.command()
def status(folder: ResultsFolder) -> None:
    """Count a folder's runs, also in mid-sweep."""
    from sweeps.driver import forecast
    from sweeps.store.folder import Folder

    print_lines(forecast.status(Folder(folder, log_to_stderr)))


@app.command()
def report(folder: ResultsFolder, overrides: Overrides = None, no_figures: NoFigures = False) -> None:
    """Rewrite the report from the stored runs, also in mid-sweep.

    With --set, ask another question of them, such as --set search.objective=return_auc. Nothing is trained.
    """
    from sweeps import api

    results = api.load(folder, parsed(overrides), command=_command("report", folder, overrides))
    results.write_report(not no_figures)
    present(results, not no_figures)


@app.command("list")
def list_all() -> None:
    """List the bundled studies, environments, agents and rules."""
    from rlcore.catalogue import BUILT_INS

    studies = document.bundled()
    print("Studies, for `rlsweep run NAME`:")
    print_lines(f"  {name:{max(map(len, studies))}}  {document.description(path)}" for name, path in studies.items())
    for role, title in (("env", "\nEnvironments"), ("agent", "Agents"), ("convergence", "Convergence rules")):
        print(f"{title}: {', '.join(BUILT_INS[role])}")


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Writes NAME.toml.")],
    like: Annotated[str | None, typer.Option("--from", metavar="STUDY", help="Copy this study.")] = None,
) -> None:
    """Write a commented study to edit."""
    if not name.strip():
        raise InputError("NAME is empty; `rlsweep new first` writes first.toml")
    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    text = (document.TEMPLATE if like is None else document.locate(like)).read_bytes()
    with path.open("xb") as file:
        file.write(text)
    print(f"Wrote {path}. Edit it, then: rlsweep run {shlex.quote(str(path))}")


app.command("import", cls=importing.TakingSeveral)(importing.import_runs)
for command in (slurm.slurm, logs.logs, replay.replay, dashboard.dashboard, check.check, solve.solve):
    app.command()(command)


def _command(name: str, subject: str, overrides: list[str] | None, *more: str) -> str:
    return shlex.join(
        ["rlsweep", name, subject, *(word for each in overrides or () for word in ("--set", each)), *more]
    )


def main() -> None:
    # Libraries make many objects and little garbage: searching for it takes a fifth of a small study's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' cores
    for name in ("SIGTERM", "SIGHUP"):  # as orderly an end as Ctrl-C, unless nohup has said to carry on
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        app()
    except InputError as error:
        log_to_stderr(f"rlsweep: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:  # a full disk, a read-only folder, a file in the way
        log_to_stderr(f"rlsweep: {error.filename}: {error.strerror}" if error.filename else f"rlsweep: {error}")
        sys.exit(BAD_INPUT)
    except SystemExit as exit:
        if exit.code == INTERRUPTED:
            log_to_stderr("Interrupted. The same command resumes from the runs that are stored.")
        raise
