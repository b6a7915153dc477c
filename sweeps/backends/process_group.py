"""A process group for a worker and all that its runs start, which ends when the process that made it does."""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress

# Waits for its input to close, and then ends the group. A thread in the worker could not: it needs the interpreter's
# lock, which a hung run may hold. It is nobody's child, since Ray ends a worker's children but not theirs.
GUARD = "exec 3<&0; (read _ <&3; kill -s KILL 0) &"
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Makes this process the parent of any descendant whose own has ended, where the system can do that."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class ProcessGroup:
    """Signals for the terminal's job do not reach it, so none is taken for a run's crash."""

    def __init__(self) -> None:
        quiet = subprocess.DEVNULL
        self._guard = subprocess.Popen(
            GUARD, shell=True, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
        )
        self._guard.wait()
        self.id = self._guard.pid

    def end(self) -> None:
        assert self._guard.stdin
        if self._guard.stdin.closed:  # the id may be another group's by now
            return
        with suppress(ProcessLookupError, PermissionError):  # the second is macOS's word for a group of zombies
            os.killpg(self.id, signal.SIGKILL)
        self._guard.stdin.close()
