"""Where a results folder is kept. This is the interface, and the plain case of a file system that hosts may share.

The rest of rlsweep reads and writes ordinary files under `path`, and tells the storage when it does.
"""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from analysis.files import flocked
from sweeps.store.address import Address
from sweeps.store.lease import CLAIM, Lease, host_of, is_held, refusal

Filter = Callable[[str, float], bool]  # takes the name of a file that is not here yet, and when it was written


class Disk:
    def __init__(self, path: Path, log: Callable[[str], None]) -> None:
        self.path = path
        self.address: Address = path  # by which the user knows the folder
        self._lease = Lease(self, path, log)

    def __reduce__(self) -> tuple[type["Disk"], tuple[object, ...]]:
        """Results can be pickled, but a lock and a connection cannot."""
        return type(self), (self.address, print)

    def fetch(self, patterns: Sequence[str], is_needed: Filter | None = None) -> bool:
        """Brings these files under `path` up to date, and returns whether any had to be."""
        return False

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def is_being_written(self) -> bool:
        return is_held(self)

    @contextmanager
    def publishing(self, folder: str) -> Iterator[None]:
        """Surrounds the writing of a view, such as the report, which is open to anyone at any time."""
        yield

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
        """Raises if another writer has taken over."""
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
