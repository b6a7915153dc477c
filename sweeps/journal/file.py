"""Keeps a journal file true to a study's cells.

An open dashboard remembers how far it has read, so the file is only appended to: a study whose finished trials no
longer hold is deleted and created anew. The file itself is replaced only when damaged, or large and all dead weight.
"""

import zlib
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import pandas as pd

from analysis import cells as cell_table
from analysis.evidence import gather
from analysis.files import write_whole
from sweeps.journal import edits, log
from sweeps.journal.trials import trials
from sweeps.plan import Plan
from sweeps.store.folder import Folder
from sweeps.store.frames import cells_frame, runs_frame

MOST_DEAD_BYTES = 16 * 2**20


def judged_cells(plan: Plan, folder: Folder) -> pd.DataFrame:
    """The report's table of cells, without the cost of its other tables."""
    cells, runs = cells_frame(plan), runs_frame(plan, folder.summaries())
    return cell_table.table(gather(plan.design, cells, runs), cells, runs)


class JournalFile:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self.say = path, say
        self._contents, self._checksum, self._size = log.Contents(), 0, 0
        self._stamp: tuple[int, ...] | None = None  # of the file as this object left it

    def update(self, plan: Plan, cells: pd.DataFrame, sweeping: bool) -> None:
        rows, first = trials(plan, cells, sweeping), self._stamp is None
        digest = zlib.crc32(rows["digest"].sort_values().to_numpy().tobytes(), edits.study_digest(plan.design))
        if (first or self._stamp != self._stat()) and not self._read_unless(digest):
            return
        self._stamp, old = None, self._contents  # should the write fail, the file is read again
        # In mid-sweep a trial that no longer holds waits for the end, or an open page would keep losing its study.
        if edits.can_extend(old, plan.design) and ((sweeping and not first) or edits.still_true(old, rows)):
            lines = edits.extension(old, plan, rows)
        else:
            lines = iter(())
            if self._size > MOST_DEAD_BYTES and set(old.names) <= {old.study}:
                self._contents, self._checksum, self._size = log.Contents(), 0, 0
                lines = edits.used_up_ids(self._contents, old.studies_made)
            lines = chain(lines, edits.new_study(self._contents, plan, rows, old))
        content = bytearray()  # the only copy: it has nearly a kilobyte for each cell
        for line in lines:
            content += line.encode()
        if content or not sweeping:
            self._write(content, digest)
        self._stamp = self._stat()

    def _read_unless(self, digest: int) -> bool:
        """False if the file is whole, and was last written for this digest."""
        content = self.path.read_bytes() if self.path.exists() else b""
        try:
            if log.last_seal(content) == digest:
                return False
            self._contents = log.read(content)
        except log.Damaged:
            kept = self.path.replace(self.path.with_suffix(".damaged"))
            self.say(f"{self.path} was damaged, and is rebuilt from the stored runs. The old one is {kept.name}.")
            self._contents, content = log.Contents(), b""
        self._checksum, self._size = zlib.crc32(content), len(content)
        return True

    def _write(self, content: bytearray, digest: int) -> None:
        assert self._contents.study is not None
        checksum = zlib.crc32(content, self._checksum)
        content += (seal := log.seal(self._contents.study, checksum, digest))
        if self._size:
            with self.path.open("ab") as file:
                file.write(content)
        else:
            write_whole(self.path, memoryview(content))
        self._checksum, self._size = zlib.crc32(seal, checksum), self._size + len(content)

    def _stat(self) -> tuple[int, ...]:
        found = self.path.stat() if self.path.exists() else None
        return (found.st_ino, found.st_size, found.st_mtime_ns) if found else ()
