"""`rlsweep slurm`: checks a study, and submits the job that runs it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.options import NoFigures, Out, Overrides, RetryFailed, StudyName, Workers, parsed
from sweeps.driver.progress import log_to_stderr
from sweeps.errors import InputError

WARNING_SECONDS = 60  # before the time limit, in which the job stores its results and requeues itself
EXPECTED_FILE = "RLSWEEP_EXPECTED_FILE"  # one in the results folder, which shows the job that its node shares that
NAMES_CORES = re.compile(r"-[cns]|--(cpus-per-|ntasks|mincpus|exclusive|oversubscribe)")
NAMES_GPUS = re.compile(r"-G|--(gpus|gres|tres-per-task)")
# The job relies on its own values of these, or cannot work with them.
RESERVED = re.compile(r"-[aD]|--(array|chdir|signal|wrap)(=|$)")


def slurm(
    study: StudyName,
    sbatch_options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- OPTION...]", help="More options for sbatch: -- --mem=8G -A lab")
    ] = None,
    partition: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the site's.")] = None,
    nodes: Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: one.")] = None,
    time: Annotated[str | None, typer.Option(metavar="H:MM:SS", help="After this, the job requeues itself.")] = None,
    cpus_per_node: Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: whole nodes.")] = None,
    gpus_per_node: Annotated[str | None, typer.Option(metavar="[TYPE:]N", help="Default: none.")] = None,
    out: Out = None,
    workers: Workers = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    no_figures: NoFigures = False,
    only_print: Annotated[bool, typer.Option("--print", help="Print the job's script, and submit nothing.")] = False,
) -> None:
    """Submit a study as a Slurm job. The job requeues itself until the study is done."""
    from sweeps.code.cache import use_disk_cache
    from sweeps.driver import forecast
    from sweeps.store.folder import Folder
    from sweeps.store.placement import folder_for
    from sweeps.store.writer import Writer
    from sweeps.study.resolve import load_study

    if not (only_print or shutil.which("sbatch")):
        raise InputError("there is no sbatch here: run this on the cluster's login node, or add --print")
    named = {"partition": partition, "nodes": nodes, "time": time}
    named |= {"cpus-per-task": cpus_per_node, "gpus-per-node": gpus_per_node}  # there is one task for each node
    options = [f"--{name}={value}" for name, value in named.items() if value is not None]
    options += _checked(sbatch_options or [])
    if not any(map(NAMES_CORES.match, options)):
        options.append("--exclusive")

    use_disk_cache(log_to_stderr)
    checked = load_study(study, parsed(overrides))
    cpus, gpus = checked.resources
    if cpus_per_node and cpus > cpus_per_node:
        raise InputError(f"trainer.cpus: a run asks for {cpus} cores, but --cpus-per-node is {cpus_per_node}")
    if gpus and not any(map(NAMES_GPUS.match, options)):
        raise InputError(f"trainer.gpus: a run asks for {gpus:g}, but the job for none; add --gpus-per-node")
    folder = folder_for(checked.name, checked.file, out)
    for line in forecast.preview(checked, Folder(folder, log_to_stderr), workers, estimate=False):
        log_to_stderr(line)

    arguments = [f"--out={folder}", *(f"--set={each}" for each in overrides or ())]
    arguments += [f"--workers={workers}"] * bool(workers) + ["--retry-failed"] * retry_failed
    arguments += ["--no-figures"] * no_figures
    own = [f"--job-name={checked.name}", "--requeue", "--open-mode=append", f"--signal=B:USR1@{WARNING_SECONDS}"]
    text = script([*own, *options], [*arguments, "--", study])
    if only_print:
        sys.stdout.buffer.write(os.fsencode(text))
        return
    environment = dict(os.environ)
    if isinstance(folder, Path):  # so that no other study takes its name while the job waits
        (writer := Writer(folder, checked, log_to_stderr)).mark()
        writer.check_kind(importing=False)
        environment[EXPECTED_FILE] = str(writer.marker)
    # The options are given again, since a variable such as SBATCH_ACCOUNT would prevail over the script's lines.
    if subprocess.run(["sbatch", *own, *options], input=os.fsencode(text), env=environment).returncode:
        raise InputError("sbatch has refused the job")
    log_to_stderr(f"Results go to {folder}. To follow them: rlsweep status {shlex.quote(str(folder))}")


def script(options: list[str], arguments: list[str]) -> str:
    """Returns the batch script, given the words for sbatch and those for `rlsweep run`."""
    if broken := [word for word in options if "\n" in word]:
        raise InputError(f"an option for sbatch cannot hold a line break, as {broken[0]!r} does")
    directives = "".join(
        # sbatch splits its lines as a shell does, except that a backslash also counts within single quotes.
        ("\n#SBATCH " if word.startswith("-") else " ") + shlex.quote(word.replace("\\", "\\\\"))
        for word in options
    )
    command = shlex.join([sys.executable, "-P", "-m", "sweeps.cli.slurm_job", *arguments])
    return f"#!/bin/sh{directives}\n\ncd {shlex.quote(str(Path.cwd()))} || exit\nexec {command}\n"


def _checked(options: list[str]) -> list[str]:
    for before, word in zip(["", *options], options, strict=False):
        if RESERVED.match(word):
            raise InputError(
                f"the job cannot take sbatch's option {word}; to write your own script, start from --print"
            )
        if not word.startswith("-") and (not before.startswith("-") or "=" in before):  # sbatch would run it
            raise InputError(f"{word} is not an option for sbatch; a job has one study, and options follow `--`")
    return options
