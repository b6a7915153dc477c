"""A local folder that stands in for one in a bucket.

It remembers how each file was on both sides when it last travelled, and so knows on which side it has changed since.
"""

import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from analysis.files import PARTIAL, atomic_write, flocked
from sweeps.store.remote import Remote, Version, fixed_part
from sweeps.store.stamps import Stamp

TRANSFERS = 16  # at once
STATE, LOCK = ".transfers.json", ".transfers.lock"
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
        self.path, self.remote, self.log, self._log_once = path, remote, log, cache(log)
        self.last: dict[str, Transfer] = {}  # by name; like `claim`, it is valid only within `state`
        self.claim = ""

    def last_claim(self) -> str:
        """While this claim is in the bucket, no other machine has written there since this one did."""
        with self.state():
            return self.claim

    def note_claim(self, claim: str) -> None:
        with self.state():
            self.claim = claim

    def transfers(self, pattern: str) -> dict[str, Transfer]:
        return {name: each for name, each in self.last.items() if fnmatchcase(name, pattern)}

    def stamps(self, pattern: str) -> dict[str, Stamp]:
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
    def state(self) -> Iterator[None]:
        """Other commands on this machine share the copy, and take turns."""
        with flocked(self.path / LOCK):
            try:
                self.claim, rows = json.loads((self.path / STATE).read_bytes())
            except FileNotFoundError:
                self.claim, rows = "", {}
            self.last = {name: Transfer(Stamp(*stamp), Version(*version)) for name, (stamp, version) in rows.items()}
            before = self.claim, dict(self.last)
            try:
                yield
            finally:
                if (self.claim, self.last) != before:
                    atomic_write(self.path / STATE, json.dumps([self.claim, self.last]).encode())


def differing(now: Mapping[str, object], before: Mapping[str, object]) -> set[str]:
    return {name for name, _ in now.items() ^ before.items()}


def in_parallel(transfer: Callable[[Item], object], items: Iterable[Item]) -> list[object]:
    """After a fault or an interrupt, only the transfers that are under way go on."""
    with ThreadPoolExecutor(TRANSFERS) as threads:
        return list(threads.map(transfer, items))
