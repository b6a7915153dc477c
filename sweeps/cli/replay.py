"""`rlsweep replay`."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from sweeps.cli.options import ResultsFolder
from sweeps.cli.presenting import INTERRUPTED
from sweeps.driver.progress import log_to_stderr


def replay(
    folder: ResultsFolder,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="From DIR/report/runs.parquet.")],
    study: Annotated[
        str | None, typer.Option(metavar="FILE", help="The study, if its environment or agent is your own.")
    ] = None,
    episodes: Annotated[int, typer.Option(metavar="N", help="Greedy episodes to play.")] = 1000,
) -> None:
    """Retrain one run exactly, and save and draw what it learned."""
    from sweeps.replay import replaying

    # Compiled code heeds no signal, so it gets a thread of its own, and only the process's end can stop it.
    with ThreadPoolExecutor(1) as thread:
        try:
            done = thread.submit(replaying.replay, folder, run_id, study=study, episodes=episodes).result()
        except KeyboardInterrupt:
            log_to_stderr("Interrupted.")
            os._exit(INTERRUPTED)
    print(*done.summary, "", f"Saved in {done.folder}", sep="\n")
