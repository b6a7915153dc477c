"""A run's own folder: the files that it saves, its log, its reports, and what it had read when it wrote them."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sweeps.store import reports
from sweeps.store.record import Failure, Usage

LOG, REPORTS, USAGE = "output.log", "reports.jsonl", "usage.json"
LAST_LINES, LAST_BYTES = 20, 4000
SET_ASIDE = ".other-inputs-"  # follows the run's id in the name of a folder that the run must not resume from


class Artifacts(NamedTuple):
    """It outlasts a kill, and each attempt at the run finds it as the last one left it."""

    path: Path

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def log(self) -> Path:
        return self.path / LOG

    @property
    def reports(self) -> Path:
        return self.path / REPORTS

    def reported_at(self) -> float | None:
        with suppress(OSError):
            return self.reports.stat().st_mtime
        return None

    def usage(self) -> Usage | None:
        with suppress(OSError, ValueError, TypeError):
            return Usage(*json.loads((self.path / USAGE).read_bytes()))
        return None

    def note_usage(self, usage: Usage) -> None:
        with suppress(FileNotFoundError):  # the run may have removed its folder
            (partial := self.path / f".{USAGE}").write_text(json.dumps(usage))
            partial.replace(self.path / USAGE)

    def explained(self, failure: Failure) -> Failure:
        """Puts the log's last lines before the failure's own message."""
        with suppress(OSError), self.log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - LAST_BYTES, 0))
            lines = log.read().decode(errors="replace").strip().splitlines()[-LAST_LINES:]
            return failure._replace(message="\n".join([*lines, failure.message]))
        return failure

    def set_aside(self) -> Path:
        """Moves the folder out of the way of the run's next attempt."""
        return self.path.rename(self.path.with_name(self.path.name + SET_ASIDE + os.urandom(4).hex()))

    def open(self) -> None:
        """Begins an attempt."""
        self.path.mkdir(parents=True, exist_ok=True)
        reports.begin_attempt(self.reports)

    def close(self, usage: Usage) -> None:
        """Ends an attempt. A run that has saved, printed and reported nothing leaves no folder."""
        with suppress(OSError):
            self.files.rmdir()
        with suppress(OSError):
            if not self.log.stat().st_size:
                self.log.unlink()
            if set(os.listdir(self.path)) <= {USAGE}:  # noqa: PTH208
                shutil.rmtree(self.path)
                return
        self.note_usage(usage)


@contextmanager
def sharing_log(folders: Sequence[Artifacts]) -> Iterator[None]:
    """Runs in one process print to the first one's log. The others get a copy at the end."""
    first, *others = (each.log for each in folders)
    start = first.stat().st_size if others and first.exists() else 0
    yield
    for other in others:
        with suppress(FileNotFoundError), first.open("rb") as source, other.open("ab") as copy:
            source.seek(start)
            shutil.copyfileobj(source, copy)


def by_cell(root: Path) -> dict[str, list[Artifacts]]:
    """Returns the runs' folders by the ids of their cells, with those that are set aside last."""
    found = defaultdict(list)
    for path in sorted(root.glob("*-[0-9]*"), key=lambda each: (SET_ASIDE in each.name, each.name)):
        found[path.name.partition("-")[0]].append(Artifacts(path))
    return found
