"""Spreads a private Ray over the nodes of a Slurm job. `srun` runs this module on each node but the driver's.

The nodes may be shared, so every port is one that the system chose, and no process is ended by its name.
"""

import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from importlib.metadata import distribution
from pathlib import Path

from loky import cpu_count

from sweeps.backends.gpus import visible_gpus
from sweeps.backends.ray import private
from sweeps.errors import InputError

ANY_PORT = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")


def other_nodes() -> int:
    if "SLURMD_NODENAME" not in os.environ:
        raise InputError(
            "the backend slurm works on a node of a Slurm job, and this is none; `rlsweep slurm` submits one"
        )
    return int(os.environ["SLURM_JOB_NUM_NODES"]) - 1


def granted() -> dict[str, int]:
    """Returns what the job has of this node. Not every site hides the rest."""
    gpus = len(visible_gpus()) if "SLURM_GPUS_ON_NODE" in os.environ else 0
    return {"CPU": min(int(os.environ["SLURM_CPUS_ON_NODE"]), cpu_count()), "GPU": gpus}


class OtherNodes:
    """The job's step that runs Ray on them. Its input carries the token, and they stop when that closes."""

    def __init__(self, count: int, address: str, token: str) -> None:
        command = [
            *("srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", "--overlap", "--cpu-bind=none"),
            *(f"--exclude={os.environ['SLURMD_NODENAME']}", "--export=ALL", "--chdir=/", "--mpi=none", "--input=all"),
            *("--kill-on-bad-exit=0", "--wait=0"),  # the loss of one leaves the others working
            *(sys.executable, "-P", "-m", __name__, address),
        ]
        # SLURM_GPUS counts those of all nodes, which the step would then ask of fewer.
        environment = {name: value for name, value in os.environ.items() if name != "SLURM_GPUS"}
        self.step = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, bufsize=0)
        assert self.step.stdin
        self.step.stdin.write(f"{token}\n".encode())

    def stop(self) -> None:
        self.step.communicate()


def join(address: str, folder: Path) -> None:
    os.chdir(folder)
    private.confine(folder, sys.stdin.readline().strip(), networked=True)
    size = granted()
    sys.argv = [
        *("ray", "start", f"--address={address}", *ANY_PORT),
        f"--temp-dir={folder / 'ray'}",  # not the token's own folder, since Ray opens this one to all users
        *(f"--num-cpus={size['CPU']}", f"--num-gpus={size['GPU']}"),
        f"--object-store-memory={private.OBJECT_STORE_BYTES}",
    ]
    try:
        with (folder / "start.log").open("w") as log, redirect_stdout(log):  # it recommends `ray stop`
            distribution("ray").entry_points["ray"].load()()
    except SystemExit as exit:
        if exit.code:
            sys.exit((folder / "start.log").read_text())
    sys.stdin.read()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    (own_folder := private.new_folder_name()).mkdir(0o700)
    try:
        with suppress(KeyboardInterrupt):
            join(sys.argv[1], own_folder)
    finally:
        private.clear_up(own_folder)
