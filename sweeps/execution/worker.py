"""What a worker process does."""

import os
import signal
import threading
import time

from sweeps.code.cache import use_disk_cache
from sweeps.code.references import users_traceback
from sweeps.execution.batches import Batch, Outcomes

ORPHAN_CHECK_SECONDS = 0.1


def start(supervisor: int) -> None:
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # Ctrl-C reaches the whole process group, but is the driver's to handle
    threading.Thread(target=_die_with, args=[supervisor], daemon=True).start()
    use_disk_cache()


def _die_with(supervisor: int) -> None:
    while os.getppid() == supervisor:
        time.sleep(ORPHAN_CHECK_SECONDS)
    os._exit(1)


def warm_up(batch: Batch) -> None:
    batch.program.warm_up(batch.settings)


def execute(batch: Batch) -> list[Outcomes] | str:
    """The outcomes, or what went wrong with one of the runs."""
    try:
        return batch.program.execute(batch)
    except Exception as error:
        return users_traceback(error)
