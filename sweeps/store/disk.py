"""Where a results folder is kept: here on a file system, which several machines may share."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from analysis.files import flocked
from sweeps.store.lease import CLAIM, Lease, host_of, refusal


class Disk:
    def __init__(self, path: Path, log: Callable[[str], None]) -> None:
        self.path = self.address = path
        self._lease = Lease(self, path, log)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The system's lock answers at once, but may be missing or blind to other hosts. The lease covers those."""
        with ExitStack() as stack:
            try:
                locked = stack.enter_context(flocked(self.path / ".rlsweep.lock", wait=False))
            except BlockingIOError:
                raise refusal(self.address) from None
            with self._lease.holding(lambda claim: locked and host_of(claim) == socket.gethostname()):
                yield

    def check_writer(self) -> None:
        self._lease.check()

    def claims(self) -> dict[str, float]:
        found = {}
        for path in self.path.glob(f"{CLAIM}*"):
            with suppress(FileNotFoundError):
                found[path.name] = path.stat().st_mtime
        return found

    def touch(self, name: str) -> None:
        (self.path / name).touch()

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
