"""A results folder in a bucket. Everything reads and writes a copy on this machine, which a thread sends on.

So training never waits for the network, and what the bucket cannot take just now is still on a disk.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from threading import Timer

from platformdirs import user_data_path

from sweeps.code.sources import short_hash
from sweeps.store import downloads, layout, uploads
from sweeps.store.address import Url
from sweeps.store.disk import Disk, Filter
from sweeps.store.lease import Lease, is_held
from sweeps.store.remote import Remote, StoreError, s3_server
from sweeps.store.sender import Sender
from sweeps.store.working_copy import WorkingCopy

NOTICE_SECONDS = 5.0  # after which a wait is explained
PATIENCE_SECONDS = 120.0  # for which a finished sweep waits for a store that does not answer


class Bucket(Disk):
    def __init__(self, url: Url, log: Callable[[str], None]) -> None:
        self._remote, self._log = Remote(url), log
        name = f"{PurePath(url.folder).name[:40]}-{short_hash(f'{s3_server()} {url}')}"
        (root := user_data_path("rlsweep").resolve()).mkdir(mode=0o700, parents=True, exist_ok=True)  # not a cache
        (root / name).mkdir(exist_ok=True)
        super().__init__(root / name, log)
        self.address, self._copy = url, WorkingCopy(self.path, self._remote, log)
        self._sender: Sender | None = None  # while this process is the writer

    def fetch(self, patterns: Sequence[str], is_needed: Filter | None = None) -> bool:
        try:
            with self._explaining(f"Fetching from {self.address}."):
                return downloads.fetch(self._copy, patterns, is_needed)
        except StoreError as error:
            has_copy = (self.path / layout.PLAN).exists()
            raise StoreError(f"{error}" + f"\nThis machine's copy of the folder is {self.path}." * has_copy) from None

    def exists(self, name: str) -> bool:
        return bool(self._remote.versions(name) or self._remote.versions(f"{name}/*"))

    def is_being_written(self) -> bool:
        return is_held(self._remote)

    @contextmanager
    def publishing(self, folder: str) -> Iterator[None]:
        if self._sender:  # which sends everything
            yield
            return
        self.fetch([f"{folder}/*"])
        yield
        try:
            uploads.send(self._copy, [f"{folder}/*"])
        except StoreError as error:
            raise StoreError(f"{error}\nThe files are in {self.path / folder}.") from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        lease = Lease(self._remote, self.address, self._log)
        with super().writing(), lease.holding(self._copy.last_claim().__eq__):
            self.fetch(layout.EVERYTHING)
            self._copy.note_claim(lease.claim)
            self._sender = Sender(self._copy, lease, self._log)
            try:
                yield
            except BaseException:
                try:
                    self._finish(self._sender, 0)
                except StoreError as error:  # it must not hide why the sweep has ended
                    self._log(str(error))
                raise
            self._finish(self._sender, PATIENCE_SECONDS)

    def check_writer(self) -> None:
        super().check_writer()
        if self._sender:
            self._sender.lease.check()

    def _finish(self, sender: Sender, patience: float) -> None:
        self._sender, sender.lease.leave_claim = None, True  # the sign that this copy is ahead of the bucket
        with self._explaining(f"Sending the last results from {self.path} to {self.address}."):
            sender.finish(patience)
        sender.lease.leave_claim = False

    @contextmanager
    def _explaining(self, wait: str) -> Iterator[None]:
        (timer := Timer(NOTICE_SECONDS, self._log, [wait])).start()
        try:
            yield
        finally:
            timer.cancel()
