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
import pyarrow.compute as pc

from analysis.files import PARTIAL, atomic_write
from sweeps.errors import InputError
from sweeps.store import layout, shards
from sweeps.store.address import Address
from sweeps.store.columns import TEXT
from sweeps.store.folder import Folder, listing
from sweeps.store.placement import way_to_study
from sweeps.store.plan import Plan
from sweeps.store.plan_file import encode_plan
from sweeps.study.model import Study

FLUSH_SECONDS = 2.0  # the most that finished runs wait in memory
FLUSH_BYTES = 32 * 2**20


class Writer(Folder):
    def __init__(self, address: Address, study: Study | None, log: Callable[[str], None]) -> None:
        super().__init__(address, log)
        self._marker_text = json.dumps({"format": shards.FORMAT, "study": way_to_study(address, study)}).encode()
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._flushed_at = time.monotonic()

    def refresh(self) -> bool:
        """The rest is fetched once the folder is locked."""
        return self.storage.fetch([layout.MARKER])

    def mark(self) -> None:
        """Makes the folder a results folder, unless that would overwrite something."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; results need a folder")
        ours = (layout.RUNS, layout.REPORT, layout.PLAN, layout.STUDY, layout.JOURNAL)
        taken = [] if self.format() else list(filter(self.storage.exists, ours))
        if taken:
            self.refresh()  # they may be of a writer that has just begun
        if self.format():
            return
        if taken:
            own = listing(taken)
            raise InputError(f"{self.address} is not a results folder, and has its own {own}; choose another")
        self.path.mkdir(parents=True, exist_ok=True)
        atomic_write(self.marker, self._marker_text)

    def check_kind(self, importing: bool) -> None:
        """No study brings back an import's plan, so imported and trained runs never share a folder."""
        earlier, _ = self.earlier_plan()
        if earlier and earlier.design.imported != importing:
            held = "the results of `rlsweep run`" if importing else "imported runs"
            raise InputError(f"{self.address} holds {held}, whose report this would replace; choose another with --out")

    def recover(self) -> Iterator[pa.Table]:
        """Checks and yields every stored run, and clears up after a driver that was killed."""
        self.runs.mkdir(exist_ok=True)
        for partial in (*self.path.glob(f".*{PARTIAL}"), *self.runs.glob(f".*{PARTIAL}")):
            partial.unlink(missing_ok=True)
        yield from self.read(curves=True)
        atomic_write(self.ledger, "".join(f"{path.name}\n" for path in self.shard_files()).encode())

    def on_damage(self, path: Path) -> None:
        aside = self.runs / "_damaged" / f"{path.name}.{timestamp()}"
        aside.parent.mkdir(exist_ok=True)
        path.rename(aside)
        self.log(f"{path} is damaged. It is kept in {aside.parent}, and its runs are redone.")

    def write_plan(self, plan: Plan, provenance: dict[str, Any]) -> None:
        if self.marker.read_bytes() != self._marker_text:
            atomic_write(self.marker, self._marker_text)
        versions = ", ".join(f"{name} {version}" for name, version in plan.design.versions.items())
        if self.study_file.exists() and not _is_as_written(self.study_file.read_bytes()):
            kept = self.study_file.rename(self.study_file.with_stem(f"resolved-edited-{timestamp()}"))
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
        table = self._with_lasting_paths(shards.joined(waiting).combine_chunks())
        path = self.runs / f"{timestamp()}-{os.urandom(4).hex()}.parquet"
        atomic_write(path, shards.encode(table))
        with self.ledger.open("a") as ledger:
            ledger.write(f"{path.name}\n")
        self._flushed_at = time.monotonic()
        return [self.located(path, table)]

    def _with_lasting_paths(self, table: pa.Table) -> pa.Table:
        """A run that returns the path of its model knows only this machine's copy of a bucket."""
        for place, name in enumerate(table.column_names if self.is_copy else ()):
            if name.startswith(TEXT):
                table = table.set_column(
                    place, name, pc.replace_substring(table[name], str(self.path), str(self.address))
                )
        return table


def _stamped(text: bytes) -> bytes:
    return b"# Written by rlsweep (%08x); to change the study, edit a copy.\n%b" % (zlib.crc32(text), text)


def _is_as_written(content: bytes) -> bool:
    return content == _stamped(content.partition(b"\n")[2])


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")


@contextmanager
def open_for_writing(address: Address, study: Study | None, log: Callable[[str], None]) -> Iterator[Writer]:
    """`study` is None for an import."""
    writer = Writer(address, study, log)
    writer.mark()
    with writer.storage.writing():
        writer.check_kind(importing=study is None)
        try:
            yield writer
        finally:
            writer.flush()
