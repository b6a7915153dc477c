"""Runs on a cluster work in folders on their own node, which start as the driver's and are copied back as they change.

The driver's copy is always a state that a kill could have left, so a run can resume from it on any node.
"""

import os
import secrets
import shutil
import stat
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event
from typing import IO, Any

from sweeps.backends.ray.archive import CHUNK_BYTES
from sweeps.store.artifacts import LOG, REPORTS
from sweeps.store.stamps import Stamp, has_at_most_grown

LEAST_SECONDS = 2.0  # between copies
REST = 10  # times as long as the last copy took
# Waits for its input to close. It is nobody's child, since Ray ends a worker by a kill, and its children with it.
JANITOR = 'exec 3<&0; (read _ <&3; sleep 1; rm -rf -- "$0") &'


class Mirror:
    def __init__(self, archive: Any, root: Path) -> None:
        self._archive, self._root, self._sent = archive, root, dict[str, Stamp]()

    def fetch(self, run_ids: list[str]) -> None:
        if self._call("pack", parcel := secrets.token_hex(8), run_ids):
            with tempfile.TemporaryFile() as file:
                while chunk := self._call("read", parcel):
                    file.write(chunk)
                file.seek(0)
                with tarfile.open(fileobj=file) as tar:
                    tar.extractall(self._root, filter="tar")
            self._sent = self._listing()

    def send_until(self, done: Event) -> None:
        pause = LEAST_SECONDS
        while not done.wait(pause):
            began = time.monotonic()
            with suppress(OSError):  # a file went while it was read. Any lasting fault is raised by the last copy.
                self.send()
            pause = max(LEAST_SECONDS, REST * (time.monotonic() - began))

    def send(self) -> None:
        """The reports are read last and stored first, so that they are never behind a checkpoint."""
        listed = self._listing()
        if listed == self._sent:
            return
        saved = [name for name in listed if not _is_journal(name) and listed[name] != self._sent.get(name)]
        with tempfile.TemporaryFile() as files, tempfile.TemporaryFile() as journals:
            with tarfile.open(fileobj=files, mode="w") as tar:
                for name in saved:
                    tar.add(self._root / name, name, recursive=False)
            later = self._listing()
            grown = {name: each for name, each in later.items() if _is_journal(name) and each != self._sent.get(name)}
            offsets = self._pack_ends(journals, grown)
            if grown:
                self._deliver(journals, offsets, [])
                self._sent |= grown
            if all(has_at_most_grown(listed[name], later.get(name)) for name in saved):
                removed = [name for name in self._sent if name not in listed and name not in grown]
                if saved or removed:
                    self._deliver(files, {}, removed)
                self._sent |= {name: listed[name] for name in saved}
                for name in removed:
                    del self._sent[name]

    def _pack_ends(self, file: IO[bytes], grown: dict[str, Stamp]) -> dict[str, int]:
        """Packs what has been appended to each of these, and returns where that begins."""
        offsets = {}
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, stamp in grown.items():
                sent = self._sent.get(name)
                offsets[name] = sent.size if sent and has_at_most_grown(sent, stamp) else 0
                (member := tar.gettarinfo(self._root / name, name)).size = stamp.size - offsets[name]
                with (self._root / name).open("rb") as journal:
                    journal.seek(offsets[name])
                    tar.addfile(member, journal)
        return offsets

    def _deliver(self, file: IO[bytes], offsets: dict[str, int], removed: list[str]) -> None:
        parcel = secrets.token_hex(8)
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            self._call("write", parcel, chunk)
        self._call("unpack", parcel, offsets, removed)

    def _listing(self) -> dict[str, Stamp]:
        """Returns the files, links and folders, each folder before its content."""
        found = {}
        for folder, folders, files in os.walk(self._root):
            for path in (Path(folder, name) for name in (*folders, *files)):
                facts = path.lstat()
                size, modified = (0, 0) if stat.S_ISDIR(facts.st_mode) else (facts.st_size, facts.st_mtime_ns)
                found[str(path.relative_to(self._root))] = Stamp(facts.st_ino, size, modified)
        return found

    def _call(self, method: str, *arguments: Any) -> Any:
        # While `ray.get` waits, Ray would give this task's cores to a second one.
        return getattr(self._archive, method).remote(*arguments).future().result()


def _is_journal(name: str) -> bool:
    return name.partition("/")[2] in (LOG, REPORTS)


@contextmanager
def mirroring(archive: Any, run_ids: list[str]) -> Iterator[Path]:
    """Yields the folder that stands in for the driver's `artifacts` while these runs train."""
    root, done = Path(tempfile.mkdtemp(dir=_scratch()[0])), Event()
    try:
        (mirror := Mirror(archive, root)).fetch(run_ids)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(mirror.send_until, done)
            try:
                yield root
            finally:
                done.set()
        mirror.send()
    finally:
        shutil.rmtree(root, ignore_errors=True)


@cache
def _scratch() -> tuple[Path, object]:
    """Returns a folder that goes when this process does, and what must be kept until then."""
    folder, quiet = Path(tempfile.mkdtemp(prefix="rlsweep-runs-")).resolve(), subprocess.DEVNULL
    command = ["sh", "-c", JANITOR, str(folder)]
    janitor = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)
    janitor.wait()
    return folder, janitor
