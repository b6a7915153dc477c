"""A Ray for one sweep, which has a token of its own, contacts nothing outside, and keeps its files in one folder."""

import os
import secrets
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sweeps.backends.process_group import adopt_orphans

OBJECT_STORE_BYTES = 256 * 2**20  # results only pass through. Ray's default is 30% of the memory.
TOKEN, SCRATCH = "token", "scratch"
NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "disabled"}
# With this, "my address" is loopback, and not the route towards a public DNS server.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def new_folder_name() -> Path:
    return Path(f"/tmp/rlsweep-{secrets.token_hex(6)}")  # short, since it holds Unix sockets


def confine(folder: Path, token: str, networked: bool) -> None:
    """Sets this process's environment, which Ray reads on import. Unless `networked`, Ray listens on loopback only."""
    adopt_orphans()  # a worker that outlived its raylet would make the folder anew
    for name in [name for name in os.environ if name.startswith("RAY_")]:  # they are about some other cluster
        del os.environ[name]
    # Without this file in its home, a head asks the metadata servers of three clouds where it is.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    (folder / TOKEN).touch(0o600)  # even loopback is open to the machine's other users
    (folder / TOKEN).write_text(token)
    if networked:  # runs then work in copies of their folders, which Slurm may leave no process alive to remove
        (folder / SCRATCH).symlink_to(scratch := tempfile.mkdtemp(prefix="rlsweep-"))
        os.environ["TMPDIR"] = scratch
    os.environ.update(
        NO_REPORTS | ({} if networked else LOOPBACK),
        HOME=str(folder),
        RAY_TMPDIR=str(folder),
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN_PATH=str(folder / TOKEN),
        RAY_memory_monitor_refresh_ms="0",  # it would end a worker for what other programs use
    )


def prepare(folder: Path, size: dict[str, int], networked: bool = False) -> dict[str, Any]:
    """Makes this process ready to start the head, and returns the arguments for `ray.init`."""
    confine(folder, secrets.token_hex(32), networked)
    return {
        "address": "local",
        "num_cpus": size["CPU"],
        "num_gpus": size["GPU"],
        "include_dashboard": False,
        "object_store_memory": OBJECT_STORE_BYTES,
    }


def clear_up(folder: Path) -> None:
    """Ends all that descends from this process. `ray.shutdown` takes seconds, and cannot interrupt `ray.init`."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for _ in range(2):  # the second time for those that were started during the first
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "resource_tracker" not in " ".join(process.cmdline()):  # it frees a run's semaphores, and then ends
                    process.kill()
    psutil.wait_procs(psutil.Process().children(recursive=True), timeout=5)
    for each in ((folder / SCRATCH).resolve(), folder):
        shutil.rmtree(each, ignore_errors=True)
