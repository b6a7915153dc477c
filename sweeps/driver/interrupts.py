"""Puts off an interrupt until the runs that have finished are stored."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sweeps.errors import InputError

# By signal, how long to wait for the batches in flight. Only Ctrl-C is sure not to reach the workers too, where it
# might cut a run short and leave it looking finished.
GRACE_SECONDS = {signal.SIGINT: 3.0, signal.SIGTERM: 0.0, signal.SIGHUP: 0.0}


class Interrupt:
    deadline: float | None = None  # until a signal comes

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def handle(self, number: int, frame: object) -> None:
        if self.deadline is not None:
            raise KeyboardInterrupt
        self.deadline = time.monotonic() + GRACE_SECONDS[signal.Signals(number)]


@contextmanager
def deferring_interrupt() -> Iterator[Interrupt]:
    """The first KeyboardInterrupt is raised at the block's end, and a second at once. A program's own handlers stay."""
    interrupt, is_main = Interrupt(), threading.current_thread() is threading.main_thread()
    numbers = [each for each in GRACE_SECONDS if is_main and signal.getsignal(each) is signal.default_int_handler]
    try:
        for number in numbers:
            signal.signal(number, interrupt.handle)
        yield interrupt
    except InputError:
        if interrupt.deadline is None:  # else it is likely the signal's doing, such as a Ray that has stopped
            raise
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if interrupt.deadline is not None:
        raise KeyboardInterrupt
