"""The one process that may write to a results folder."""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from analysis.files import PARTIAL, atomic_write
from sweeps.errors import InputError
from sweeps.store import shards
from sweeps.store.folder import Folder, listing
from sweeps.store.placement import way_to_study
from sweeps.store.plan import Plan
from sweeps.store.plan_file import encode_plan
from sweeps.study.model import Study

FLUSH_SECONDS = 2.0  # the most that finished runs wait in memory
FLUSH_BYTES = 32 * 2**20


class Writer(Folder):
    def __init__(self, path: Path, study: Study | None, log: Callable[[str], None]) -> None:
        super().__init__(path, log)
        self._marker_text = json.dumps({"format": shards.FORMAT, "study": study and way_to_study(path, study)}).encode()
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._flushed_at = time.monotonic()

    def claim(self) -> None:
        """Makes the folder a results folder, unless that would overwrite something."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; results need a folder")
        ours = (self.runs, self.report, self.plan_file, self.study_file, self.journal)
        if (taken := [each.name for each in ours if os.path.lexists(each)]) and not self.format():
            raise InputError(f"{self.path} is not a results folder, and has its own {listing(taken)}; choose another")
        if not self.format():
            self.path.mkdir(parents=True, exist_ok=True)
            atomic_write(self.marker, self._marker_text)
        self.runs.mkdir(exist_ok=True)

    def check_kind(self, importing: bool) -> None:
        """No study brings back an import's plan, so imported and trained runs never share a folder."""
        earlier, _ = self.earlier_plan()
        if earlier and earlier.design.imported != importing:
            held = "the results of `rlsweep run`" if importing else "imported runs"
            raise InputError(f"{self.path} holds {held}, whose report this would replace; choose another with --out")

    def recover(self) -> Iterator[pa.Table]:
        """Checks and yields every stored run, and clears up after a driver that was killed."""
        for partial in (*self.path.glob(f".*{PARTIAL}"), *self.runs.glob(f".*{PARTIAL}")):
            partial.unlink(missing_ok=True)
        yield from self.read(curves=True)
        atomic_write(self.ledger, "".join(f"{path.name}\n" for path in self.shard_files()).encode())

    def on_damage(self, path: Path) -> None:
        aside = self.runs / "_damaged" / f"{path.name}.{_now()}"
        aside.parent.mkdir(exist_ok=True)
        path.rename(aside)
        self.log(f"{path} is damaged. It is kept in {aside.parent}, and its runs are redone.")

    def write_plan(self, plan: Plan, provenance: dict[str, Any]) -> None:
        if self.marker.read_bytes() != self._marker_text:
            atomic_write(self.marker, self._marker_text)
        versions = ", ".join(f"{name} {version}" for name, version in plan.design.versions.items())
        if self.study_file.exists() and not _is_as_written(self.study_file.read_bytes()):
            kept = self.study_file.rename(self.study_file.with_stem(f"resolved-edited-{_now()}"))
            self.log(f"{self.study_file} is rewritten by each run; your edited version is now {kept.name}.")
        atomic_write(self.study_file, _stamped(f"# Resolved with {versions}\n{plan.design.study_text}".encode()))
        atomic_write(self.plan_file, encode_plan(plan, provenance))

    def add(self, rows: pa.Table) -> None:
        self._waiting.append(rows)
        self._waiting_bytes += rows.get_total_buffer_size()

    def flush_if_due(self) -> list[pa.Table]:
        self.storage.check_writer()
        due = self._waiting_bytes > FLUSH_BYTES or time.monotonic() - self._flushed_at > FLUSH_SECONDS
        return self.flush() if due else []

    def flush(self) -> list[pa.Table]:
        """Returns the shard that it has written, if any runs were waiting."""
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if not waiting:
            return []
        table, path = shards.joined(waiting).combine_chunks(), self.runs / f"{_now()}-{os.urandom(4).hex()}.parquet"
        atomic_write(path, shards.encode(table))
        with self.ledger.open("a") as ledger:
            ledger.write(f"{path.name}\n")
        self._flushed_at = time.monotonic()
        return [self.located(path, table)]


def _stamped(text: bytes) -> bytes:
    return b"# Written by rlsweep (%08x); to change the study, edit a copy.\n%b" % (zlib.crc32(text), text)


def _is_as_written(content: bytes) -> bool:
    return content == _stamped(content.partition(b"\n")[2])


def _now() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")


@contextmanager
def open_for_writing(path: Path, study: Study | None, log: Callable[[str], None]) -> Iterator[Writer]:
    """`study` is None for an import."""
    writer = Writer(path, study, log)
    writer.claim()
    with writer.storage.writing():
        writer.check_kind(importing=study is None)
        try:
            yield writer
        finally:
            writer.flush()
