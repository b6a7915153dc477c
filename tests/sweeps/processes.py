"""Follows all that a command starts, into whatever group or session, by a mark in the environment."""

import os
import subprocess
from contextlib import contextmanager, suppress

import psutil


def marked(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("STARTED_FOR") == str(folder):
                found.append(process)
    return found


def environment(folder, **more):
    """In which no Ray cluster is known, and the home is empty."""
    (home := folder / "home").mkdir(exist_ok=True)
    outside = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    own = {"HOME": home, "RAY_TMPDIR": folder, "STARTED_FOR": folder, **more}
    return (
        outside | {name: str(value) for name, value in own.items()} | {"SPT_NOENV": "1"}
    )  # else Ray's titles erase it


@contextmanager
def running(folder, *command, **more):
    """In a process group of its own, as a shell would start it. Its output goes to folder/log."""
    with (folder / "log").open("w") as log:
        options = {"cwd": folder, "env": environment(folder, **more), "stdout": log, "stderr": log, "process_group": 0}
        process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
