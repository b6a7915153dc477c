"""Brings a working copy up to date. Nothing here changes the bucket."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp

from analysis.files import PARTIAL, atomic_file
from sweeps.store.artifacts import Artifacts
from sweeps.store.disk import Filter
from sweeps.store.layout import ARTIFACTS, MARKER
from sweeps.store.remote import Version
from sweeps.store.stamps import Stamp
from sweeps.store.working_copy import Transfer, WorkingCopy, differing, group_of, in_parallel


def fetch(copy: WorkingCopy, patterns: Sequence[str], is_needed: Filter | None = None) -> bool:
    """Returns whether anything has changed. What is unsent stays, unless another machine has written the same."""
    with copy.state():
        is_ahead = bool(copy.claim) and copy.claim in copy.remote.claims()
        return sum(_fetch(copy, pattern, is_needed, is_ahead) for pattern in reversed(patterns)) > 0


def _fetch(copy: WorkingCopy, pattern: str, is_needed: Filter | None, is_ahead: bool) -> int:
    there, here = copy.remote.versions(pattern), copy.stamps(pattern)
    last = copy.transfers(pattern)
    changed_here = differing(here, {name: each.stamp for name, each in last.items()})
    wanted = differing(there, {name: each.version for name, each in last.items()})
    if MARKER in wanted - there.keys():
        return _retire(copy)
    doubtful = changed_here & wanted & here.keys() & there.keys()  # perhaps transferred just before a kill
    same = in_parallel(lambda name: _is_alike(copy, name, here[name], there[name]), doubtful)
    alike = set(compress(doubtful, same))
    changed_here, wanted = changed_here - alike, wanted - alike
    if is_ahead:
        wanted -= changed_here
    else:
        contested = {*map(group_of, wanted)} & {*map(group_of, changed_here & here.keys())}
        for group in (moved := {group for group in contested if group.startswith(f"{ARTIFACTS}/")}):
            _set_aside(copy, group)
        wanted |= {name for name in there if name not in here or group_of(name) in moved}
    if is_needed:
        wanted -= {name for name in there.keys() - here.keys() if not is_needed(name, there[name].written)}
    for name in wanted - there.keys():
        _discard(copy, name)
    in_parallel(lambda name: _download(copy, name, there[name]), wanted & there.keys())
    return len(wanted)


def _retire(copy: WorkingCopy) -> int:
    """The folder was deleted from the bucket. If that was a mistake, this may be the last copy."""
    kept = Path(mkdtemp(dir=copy.path.parent, prefix=f"{copy.path.name}-deleted-"))
    for entry in sorted(copy.path.glob("[!.]*"), key=lambda each: each.name == MARKER):
        entry.rename(kept / entry.name)
    copy.log(f"{copy.remote.url} has been deleted. What this machine had of it is now in {kept}.")
    count, copy.last = len(copy.last), {}
    return count


def _is_alike(copy: WorkingCopy, name: str, stamp: Stamp, version: Version) -> bool:
    with suppress(FileNotFoundError), NamedTemporaryFile(dir=copy.path, prefix=".", suffix=PARTIAL) as theirs:
        if stamp.size == version.size:
            copy.remote.download(name, theirs)
            theirs.flush()
            if filecmp.cmp(theirs.name, copy.path / name, shallow=False):
                copy.last[name] = Transfer(stamp, version)
                return True
    return False


def _set_aside(copy: WorkingCopy, group: str) -> None:
    """The files of two attempts at a run must not mix."""
    aside = Artifacts(copy.path / group).set_aside()
    copy.last = {name: each for name, each in copy.last.items() if group_of(name) != group}
    copy.log(f"Another machine has written {copy.remote.url}/{group} too; this one's files are now {aside.name}.")


def _download(copy: WorkingCopy, name: str, version: Version) -> None:
    (path := copy.path / name).parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # the writer has just removed it
        with atomic_file(path) as file:
            copy.remote.download(name, file)
            file.flush()
            os.utime(file.fileno(), (version.written, version.written))
        copy.last[name] = Transfer(Stamp.of(path.stat()), version)


def _discard(copy: WorkingCopy, name: str) -> None:
    (copy.path / name).unlink(missing_ok=True)
    copy.last.pop(name, None)
    with suppress(OSError):
        os.removedirs((copy.path / name).parent)
