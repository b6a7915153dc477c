"""`rlsweep logs`."""

import shutil
import sys
from typing import Annotated

import typer

from sweeps.cli.options import ResultsFolder
from sweeps.driver.progress import log_to_stderr


def logs(
    folder: ResultsFolder,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="From `rlsweep status`, or DIR/report/runs.parquet.")],
) -> None:
    """Show what one run has printed, also while it goes on."""
    from sweeps.store import layout
    from sweeps.store.artifacts import LOG, Artifacts
    from sweeps.store.folder import Folder

    plan = (opened := Folder(folder, log_to_stderr)).plan()
    cell_id, _, seed = run_id.partition("-")
    is_id = cell_id.isalnum() and seed.isdecimal()
    if is_id:
        opened.storage.fetch([f"{layout.ARTIFACTS}/{run_id}/{LOG}"])
    if is_id and (log := Artifacts(opened.artifacts / run_id).log).is_file():
        with log.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        return
    seeds = plan.runs.seed[plan.cells["cell_id"].to_numpy()[plan.runs.cell] == cell_id]
    if not (is_id and int(seed) in seeds.tolist()):
        raise opened.unknown_run(run_id)
    log_to_stderr(f"Run {run_id} has printed nothing.")
