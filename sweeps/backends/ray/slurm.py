"""Spreads a private Ray over the nodes of a Slurm job. `srun` runs this module on each of them.

The nodes may be shared, so every port is one that the system chose, and no process is ended by its name.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import redirect_stdout, suppress
from importlib.metadata import distribution
from pathlib import Path

from sweeps.backends.machine import usable_cores, visible_gpus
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
    """Returns what the job has of this node."""
    return {"CPU": usable_cores(), "GPU": len(visible_gpus()) if "SLURM_GPUS_ON_NODE" in os.environ else 0}


class OtherNodes:
    """This is the job's step that runs Ray on them. Its input carries the token, and they stop when that closes."""

    def __init__(self, count: int, address: str, token: str) -> None:
        # The step includes this node, where it ends at once: on fewer nodes, it could not have all of the job's --gpus.
        nodes = count + 1
        command = [
            *("srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--overlap", "--cpu-bind=none"),
            *("--export=ALL", "--chdir=/", "--mpi=none", "--input=all"),
            *("--kill-on-bad-exit=0", "--wait=0"),  # the loss of one leaves the others working
            *(sys.executable, "-P", "-m", __name__, address, os.environ["SLURMD_NODENAME"]),
        ]
        environment = os.environ | {"TMPDIR": tempfile.gettempdir()}  # the job's, and not this node's folder in it
        self.step = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, bufsize=0)
        assert self.step.stdin
        with suppress(BrokenPipeError):  # the relay reports a step that has ended
            self.step.stdin.write(f"{token}\n".encode())

    def stop(self) -> None:
        self.step.communicate()


def join(address: str, folder: Path) -> None:
    os.chdir(folder)
    private.confine(folder, sys.stdin.readline().strip(), networked=True)
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()  # a short sweep ends while Ray still starts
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
    signal.pause()


def _stop_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main(address: str, drivers_node: str) -> None:
    if os.environ["SLURMD_NODENAME"] == drivers_node:
        return

    def stop(*_: object) -> None:
        private.clear_up(folder)
        os._exit(0)  # Ray's command would take an exception for its own failure

    (folder := private.new_folder_name()).mkdir(0o700)
    signal.signal(signal.SIGTERM, stop)
    try:
        join(address, folder)
    finally:
        private.clear_up(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
