"""Sends a writer's working copy to its bucket: in the background while it works, and in full at its end."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from threading import Event, Thread

from sweeps.errors import InputError
from sweeps.store import layout, uploads
from sweeps.store.lease import Lease
from sweeps.store.remote import StoreError
from sweeps.store.working_copy import WorkingCopy

FIRST_SECONDS = 1.0  # before the first round, so that `status` soon finds the plan
SEND_SECONDS = 10.0  # between rounds, since each sends the log of every run under way, and requests cost money
REST = 10  # times as long as the last round kept the processor busy


class Sender:
    def __init__(self, copy: WorkingCopy, lease: Lease, log: Callable[[str], None]) -> None:
        self._copy, self.lease, self._log = copy, lease, log
        self._has_failed, self._ended = False, Event()
        self._thread = Thread(target=self._send_until_ended, daemon=True)
        self._thread.start()

    def finish(self, patience: float) -> None:
        """Raises a StoreError if the bucket still lacks something after trying for so many seconds."""
        kept = f"The results are safe in {self._copy.path}, and the same command on this machine sends them."
        behind, deadline = f"{self._copy.remote.url} is not up to date. {kept}", time.monotonic() + patience
        self._ended.set()
        try:
            self._thread.join()
            is_hopeless = self._has_failed and not patience  # and another try may take a while to fail
            while is_hopeless or not self._send(self.lease.confirm):
                if time.monotonic() >= deadline:
                    raise StoreError(behind)
                time.sleep(1)
        except InputError as error:
            raise StoreError(f"{error}. {kept}") from None
        except KeyboardInterrupt:
            self._log(behind)
            raise

    def _send_until_ended(self) -> None:
        def check() -> None:
            if self._ended.is_set():
                raise CancelledError
            self.lease.confirm()

        pause = FIRST_SECONDS
        with suppress(CancelledError, InputError):  # the writer finds out for itself that it has lost the lease
            while not self._ended.wait(pause):
                began = time.thread_time()
                self._send(check)
                pause = max(SEND_SECONDS, REST * (time.thread_time() - began))

    def _send(self, check: Callable[[], None]) -> bool:
        try:
            check()
            is_complete = uploads.send(self._copy, layout.EVERYTHING, check)
        except OSError as error:
            if not self._has_failed:
                self._log(f"{error}\nResults wait in {self._copy.path} until they can be sent.")
            self._has_failed = True
            return False
        if self._has_failed:
            self._log(f"{self._copy.remote.url} has caught up.")
        self._has_failed = False
        return is_complete
