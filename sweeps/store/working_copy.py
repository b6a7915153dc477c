"""A local folder that stands in for one in a bucket, and the transfers that keep the two alike.

It remembers how each file was on both sides when it last travelled, and so knows on which side it has changed since.
"""

import filecmp
import json
import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp
from typing import NamedTuple, TypeVar

from analysis.files import PARTIAL, atomic_file, atomic_write, flocked
from sweeps.store.artifacts import LOG, REPORTS, USAGE, Artifacts
from sweeps.store.disk import Filter
from sweeps.store.layout import MARKER
from sweeps.store.remote import Remote, Version, fixed_part
from sweeps.store.stamps import Stamp, has_at_most_grown

TRANSFERS = 16  # at once
STATE, LOCK, OUTGOING = ".transfers.json", ".transfers.lock", ".outgoing"
GROUP = re.compile(r"(artifacts|replays)/[^/]+(?=/)|report(?=/)|.*", re.DOTALL)
UNFIT = re.compile("[\x00-\x1f\ud800-\udfff]")  # control characters, and bytes that are not UTF-8
Item = TypeVar("Item")


class Transfer(NamedTuple):
    stamp: Stamp
    version: Version


def group_of(name: str) -> str:
    """The files of a run, of a replay or of the report belong together. Any other stands alone."""
    return GROUP.match(name)[0]  # type: ignore[index]  # it matches every name


class WorkingCopy:
    def __init__(self, path: Path, remote: Remote, log: Callable[[str], None]) -> None:
        self.path, self.remote, self._log, self._log_once = path, remote, log, cache(log)
        self._last: dict[str, Transfer] = {}
        self._claim = ""

    def last_claim(self) -> str:
        """While this claim is in the bucket, no other machine has written there since this one did."""
        with self._state():
            return self._claim

    def note_claim(self, claim: str) -> None:
        with self._state():
            self._claim = claim

    def fetch(self, patterns: Sequence[str], is_needed: Filter | None = None) -> bool:
        """Returns whether anything has changed. What is unsent stays, unless another machine has written the same."""
        with self._state():
            is_ahead = bool(self._claim) and self._claim in self.remote.claims()
            return sum(self._fetch(pattern, is_needed, is_ahead) for pattern in reversed(patterns)) > 0

    def send(self, patterns: Sequence[str], check: Callable[[], None] = lambda: None) -> bool:
        """Returns False if a file changed while it was read, and must wait. `check` may raise, to end the transfers.

        Patterns are sent in their order and listed in the reverse, as they are fetched. So a file never arrives
        before one of an earlier pattern that was written before it.
        """
        with self._state():
            listings = {pattern: self._stamps(pattern) for pattern in reversed(patterns)}
            try:
                return all([self._send(pattern, listings[pattern], check) for pattern in patterns])  # noqa: C419
            finally:
                shutil.rmtree(self.path / OUTGOING, ignore_errors=True)

    def _fetch(self, pattern: str, is_needed: Filter | None, is_ahead: bool) -> int:
        there, here = self.remote.versions(pattern), self._stamps(pattern)
        last = self._transfers(pattern)
        changed_here = _differing(here, {name: each.stamp for name, each in last.items()})
        wanted = _differing(there, {name: each.version for name, each in last.items()})
        if MARKER in wanted - there.keys():
            return self._retire()
        doubtful = changed_here & wanted & here.keys() & there.keys()  # perhaps transferred just before a kill
        alike = set(_each(lambda name: self._is_alike(name, here[name], there[name]) and name, doubtful))
        changed_here, wanted = changed_here - alike, wanted - alike
        if is_ahead:
            wanted -= changed_here
        else:
            contested = {*map(group_of, wanted)} & {*map(group_of, changed_here & here.keys())}
            moved = {group for group in contested if group.startswith("artifacts/") and self._set_aside(group)}
            wanted |= {name for name in there if name not in here or group_of(name) in moved}
        if is_needed:
            wanted -= {name for name in there.keys() - here.keys() if not is_needed(name, there[name].written)}
        for name in wanted - there.keys():
            self._discard(name)
        _each(lambda name: self._download(name, there[name]), wanted & there.keys())
        return len(wanted)

    def _retire(self) -> int:
        """The folder was deleted from the bucket. If that was a mistake, this may be the last copy."""
        kept = Path(mkdtemp(dir=self.path.parent, prefix=f"{self.path.name}-deleted-"))
        for entry in sorted(self.path.glob("[!.]*"), key=lambda each: each.name == MARKER):
            entry.rename(kept / entry.name)
        self._log(f"{self.remote.url} has been deleted. What this machine had of it is now in {kept}.")
        count, self._last = len(self._last), {}
        return count

    def _is_alike(self, name: str, stamp: Stamp, version: Version) -> bool:
        with suppress(FileNotFoundError), NamedTemporaryFile(dir=self.path, prefix=".", suffix=PARTIAL) as theirs:
            if stamp.size == version.size:
                self.remote.download(name, theirs)
                theirs.flush()
                if filecmp.cmp(theirs.name, self.path / name, shallow=False):
                    self._last[name] = Transfer(stamp, version)
                    return True
        return False

    def _set_aside(self, group: str) -> Path:
        """The files of two attempts at a run must not mix."""
        aside = Artifacts(self.path / group).set_aside()
        self._last = {name: each for name, each in self._last.items() if group_of(name) != group}
        self._log(f"Another machine has written {self.remote.url}/{group} too; this one's files are now {aside.name}.")
        return aside

    def _download(self, name: str, version: Version) -> None:
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # the writer has just removed it
            with atomic_file(path) as file:
                self.remote.download(name, file)
                file.flush()
                os.utime(file.fileno(), (version.written, version.written))
            self._last[name] = Transfer(Stamp.of(path.stat()), version)

    def _discard(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        self._last.pop(name, None)
        with suppress(OSError):
            os.removedirs((self.path / name).parent)

    def _send(self, pattern: str, here: dict[str, Stamp], check: Callable[[], None]) -> bool:
        last, stamps = self._transfers(pattern), set(here.values())
        changed = defaultdict[str, dict[str, Stamp]](dict)
        for name in _differing(here, {name: each.stamp for name, each in last.items()}) & here.keys():
            changed[group_of(name)][name] = here[name]
        if not all(_each(partial(self._send_group, check=check), changed.items())):
            return False
        # Whoever deletes a shard or a run's whole folder from the copy wants room on this disk, not to lose it.
        gone = [
            name
            for name in last.keys() - here.keys()
            if last[name].stamp in stamps or (self.path / group_of(name)).is_dir()
        ]
        _each(self._remove, gone)
        return True

    def _send_group(self, changes: tuple[str, dict[str, Stamp]], check: Callable[[], None]) -> bool:
        """The bucket goes through states that a kill could have left, so that a run can resume from any of them."""
        check()
        group, stamps = changes
        if group not in stamps:  # a folder, whose listing may be old by now
            found = self._stamps(f"{group}/*").items()
            stamps = {name: each for name, each in found if name not in self._last or self._last[name].stamp != each}
        journals = [name for name in (f"{group}/{each}" for each in (USAGE, REPORTS, LOG)) if name in stamps]
        saved = sorted(stamps.keys() - journals, key=lambda name: stamps[name].modified)
        if not all(self._snapshot(name, stamps[name]) for name in saved):
            return False
        # The reports are read last and sent first, so that they are never behind a checkpoint.
        for name in journals:
            with suppress(FileNotFoundError):
                stamps[name] = Stamp.of((self.path / name).stat())
            if not self._snapshot(name, stamps[name]):
                return False
        for name in (*journals, *saved):
            with (snapshot := self.path / OUTGOING / name).open("rb") as file:
                self._last[name] = Transfer(stamps[name], self.remote.upload(name, file))
            snapshot.unlink()
        return True

    def _snapshot(self, name: str, stamp: Stamp) -> bool:
        """Copies the file as it was when it had this stamp, if that can still be done."""
        (copy := self.path / OUTGOING / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            os.truncate(shutil.copyfile(self.path / name, copy), stamp.size)
            return has_at_most_grown(stamp, Stamp.of((self.path / name).stat()))
        return False

    def _remove(self, name: str) -> None:
        self.remote.remove(name)
        del self._last[name]

    def _transfers(self, pattern: str) -> dict[str, Transfer]:
        return {name: each for name, each in self._last.items() if fnmatchcase(name, pattern)}

    def _stamps(self, pattern: str) -> dict[str, Stamp]:
        """A link counts as the file that it leads to, if that lies in the folder."""
        found = {}
        for name in self._names(pattern):
            if not fnmatchcase(name, pattern) or name.endswith(PARTIAL):
                continue
            with suppress(FileNotFoundError, NotADirectoryError):
                facts = os.lstat(path := f"{self.path}/{name}")
                if stat.S_ISLNK(facts.st_mode) and Path(os.path.realpath(path)).is_relative_to(self.path):
                    facts = os.stat(path) if os.path.isfile(path) else facts  # noqa: PTH113, PTH116
                if UNFIT.search(name):
                    self._log_once(f"A bucket cannot hold the name {name!a}, so that file stays in {self.path}.")
                elif stat.S_ISREG(facts.st_mode):
                    found[name] = Stamp.of(facts)
        return found

    def _names(self, pattern: str) -> Iterable[str]:
        if (fixed := fixed_part(pattern)) == pattern:
            return [pattern]
        if not fixed:
            return os.listdir(self.path)  # noqa: PTH208
        start = len(f"{self.path}/")
        return (f"{folder[start:]}/{name}" for folder, _, names in os.walk(self.path / fixed) for name in names)

    @contextmanager
    def _state(self) -> Iterator[None]:
        """Other commands on this machine share the copy, and take turns."""
        with flocked(self.path / LOCK):
            try:
                self._claim, rows = json.loads((self.path / STATE).read_bytes())
            except FileNotFoundError:
                self._claim, rows = "", {}
            self._last = {name: Transfer(Stamp(*stamp), Version(*version)) for name, (stamp, version) in rows.items()}
            before = self._claim, dict(self._last)
            try:
                yield
            finally:
                if (self._claim, self._last) != before:
                    atomic_write(self.path / STATE, json.dumps([self._claim, self._last]).encode())


def _differing(now: Mapping[str, object], before: Mapping[str, object]) -> set[str]:
    return {name for name, _ in now.items() ^ before.items()}


def _each(transfer: Callable[[Item], object], items: Iterable[Item]) -> list[object]:
    """After a fault or an interrupt, only the transfers that are under way go on."""
    with ThreadPoolExecutor(TRANSFERS) as threads:
        return list(threads.map(transfer, items))
