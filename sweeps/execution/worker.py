"""What a worker process does."""

import multiprocessing
import os
import sys
from io import TextIOWrapper

import sweeps.execution.functions  # noqa: F401  # both kinds of program, imported while the driver still plans
from sweeps.code.cache import use_disk_cache
from sweeps.code.importing import lend_real_names
from sweeps.code.references import users_traceback
from sweeps.execution import family
from sweeps.execution.batches import Batch, Outcomes


def start(group: int, removed: set[str]) -> None:
    """Joins the process group that ends with the supervisor, and drops these environment variables."""
    family.join(group)
    for name in removed:
        os.environ.pop(name, None)
    if isinstance(sys.stdout, TextIOWrapper):  # a worker ends by a kill, which would lose what a run has printed
        sys.stdout.reconfigure(line_buffering=True)
    use_disk_cache()
    # A run should find what it would in a plain script.
    lend_real_names()
    multiprocessing.set_start_method(None, force=True)
    del sys.argv[1:]


def warm_up(batch: Batch) -> None:
    batch.program.warm_up(batch.settings)


def execute(batch: Batch) -> list[Outcomes] | str:
    """The outcomes, or what went wrong with one of the runs."""
    try:
        return batch.program.execute(batch)
    except BaseException as error:  # Ctrl-C never reaches a worker, so even a KeyboardInterrupt is the run's own
        return users_traceback(error)
