"""What a job of `rlsweep slurm` runs: `rlsweep run` on its nodes, and again in its next turn if time runs out.

Slurm sends SIGUSR1 shortly before the time limit. A job that it cancels or pre-empts gets SIGTERM, which ends the
sweep in the same way; whether that job comes back is for Slurm to say.
"""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from sweeps.cli import app
from sweeps.cli.presenting import BAD_INPUT, INTERRUPTED
from sweeps.cli.slurm import EXPECTED_FILE
from sweeps.driver.progress import log_to_stderr
from sweeps.errors import InputError

NO_PROGRESS = (
    "rlsweep: the job is not requeued again, since this turn finished no run and took none further than the last. "
    "Submit it with a longer --time, or let the runs resume from checkpoints."
)


def main() -> None:
    warned = False

    def on_warning(*_: object) -> None:
        nonlocal warned
        warned = True
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.raise_signal(signal.SIGINT)  # like Ctrl-C, it has reached no run, so those about to finish are awaited

    job, turn = os.environ["SLURM_JOB_ID"], int(os.environ.get("SLURM_RESTART_COUNT", 0)) + 1
    folder = next(word.removeprefix("--out=") for word in sys.argv if word.startswith("--out="))
    log_to_stderr(f"Job {job}, turn {turn}, on {os.environ['SLURM_JOB_NODELIST']}, {time.strftime('%F %T')}.")
    if not Path(os.environ.pop(EXPECTED_FILE, ".")).exists():
        log_to_stderr(f"rlsweep: {folder} was deleted, or is not on a file system that the nodes share")
        sys.exit(BAD_INPUT)
    for name in ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE"):
        os.environ.pop(name, None)  # or a library would take each run for one task of a distributed program
    sys.argv = ["rlsweep", "run", "--backend=slurm", *sys.argv[1:]]
    before, code = (0, 0), INTERRUPTED
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGUSR1, on_warning)
        if turn > 1:  # before the first, the folder may hold another version of the study
            before = headway(folder)
        app.main()
    except KeyboardInterrupt:
        pass
    except SystemExit as exit:
        code = int(exit.code or 0)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if code in (INTERRUPTED, BAD_INPUT):
        stuck = warned and headway(folder) <= before
        # Asked last of all, since `scontrol requeue` would also revive a job that has been cancelled.
        requeueable, preempted = _state(job)
        if requeueable and (preempted or (warned and not stuck)):
            log_to_stderr("Requeuing the job.")
            subprocess.run(["scontrol", "requeue", job])
        elif requeueable and stuck:
            log_to_stderr(NO_PROGRESS)
            code = BAD_INPUT
    sys.exit(code)


def headway(folder: str) -> tuple[int, int]:
    """Returns how many valid runs are stored, and how many steps the unfinished ones have reached.

    Work that is only done over, such as a run that starts from nothing in every turn, raises neither.
    """
    from sweeps.judging.judge import Judge
    from sweeps.judging.live import unfinished
    from sweeps.store.folder import Folder, storage_at
    from sweeps.store.remote import StoreError

    def quiet(message: str) -> None:
        pass

    try:
        opened = Folder(folder, quiet)
    except StoreError:  # while a bucket does not answer, this machine's copy can tell
        opened = Folder(storage_at(folder, quiet).path, quiet)
    try:
        plan = opened.plan()
    except InputError:  # nothing is stored yet
        return 0, 0
    runs = Judge(plan, curve_metrics=False).read(opened).runs
    steps = (max(curve.steps[-1] for curve in run.curves.values()) for run in unfinished(opened, plan, runs))
    return len(runs.group_by(["cell_id", "seed", "status", "steps"]).aggregate([])), int(sum(steps))


def _state(job: str) -> tuple[bool, bool]:
    """Returns whether the job is running and may be requeued, and whether it is in the grace time of a pre-emption."""
    shown = subprocess.run(["scontrol", "show", "job", job], stdout=subprocess.PIPE).stdout
    running = re.search(rb"\sJobState=(RUNNING|SIGNALING)\s", shown)
    return bool(running) and b"Requeue=1" in shown.split(), bool(re.search(rb"\sPreemptTime=\d", shown))


if __name__ == "__main__":
    main()
