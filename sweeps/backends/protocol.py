"""What the driver asks of a backend."""

from concurrent.futures import Future
from typing import Protocol

from sweeps.store.record import Records
from sweeps.trainers.protocol import Batch


class Backend(Protocol):
    def slots(self, wanted: int) -> int:
        """Returns how many batches can run at once now, given that there is work for `wanted`. It is polled."""

    def submit(self, batch: Batch) -> Future[list[Records]]: ...

    def describe(self) -> str:
        """Returns words for the progress display, such as "8 local workers"."""

    def close(self) -> None:
        """Abandons what is in flight, and leaves no process behind."""
