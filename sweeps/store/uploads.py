"""Sends what has changed in a working copy to its bucket."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

from sweeps.store.artifacts import LOG, REPORTS, USAGE
from sweeps.store.stamps import Stamp, has_at_most_grown
from sweeps.store.working_copy import Transfer, WorkingCopy, differing, group_of, in_parallel

OUTGOING = ".outgoing"  # the folder with the snapshots that are being sent


def send(copy: WorkingCopy, patterns: Sequence[str], check: Callable[[], None] = lambda: None) -> bool:
    """Returns False if a file changed while it was read, and must wait. `check` may raise, to end the transfers.

    Patterns are sent in their order and listed in the reverse, as they are fetched. So a file never arrives
    before one of an earlier pattern that was written before it.
    """
    with copy.state():
        listings = {pattern: copy.stamps(pattern) for pattern in reversed(patterns)}
        try:
            return all([_send(copy, pattern, listings[pattern], check) for pattern in patterns])  # noqa: C419
        finally:
            shutil.rmtree(copy.path / OUTGOING, ignore_errors=True)


def _send(copy: WorkingCopy, pattern: str, here: dict[str, Stamp], check: Callable[[], None]) -> bool:
    last, changed = copy.transfers(pattern), defaultdict[str, dict[str, Stamp]](dict)
    edited = differing(here, {name: each.stamp for name, each in last.items()})
    for name in edited & here.keys():
        changed[group_of(name)][name] = here[name]

    def unsent_among(groups: Collection[str]) -> set[str]:
        outcomes = in_parallel(lambda group: _send_group(copy, group, changed[group], check), groups)
        return {group for group, is_sent in zip(groups, outcomes, strict=True) if not is_sent}

    # A folder that was set aside is moved first, or its checkpoints would pass for those of the next attempt.
    group_with = {stamp: group_of(name) for name, stamp in here.items()}
    targets = {name: group_with.get(last[name].stamp) for name in edited & last.keys()}
    moves = {name: target for name, target in targets.items() if target and target != group_of(name)}
    if unsent_among(first := changed.keys() & moves.values()):
        return False
    in_parallel(partial(_remove, copy), [name for name in moves if copy.last[name] == last[name]])
    unsent = unsent_among(changed.keys() - first)
    # Whoever deletes a shard or a run's whole folder from the copy wants room on this disk, not to lose it.
    gone = (name for name in last.keys() - here.keys() - moves.keys() if (copy.path / group_of(name)).is_dir())
    in_parallel(partial(_remove, copy), [name for name in gone if group_of(name) not in unsent])
    return not unsent


def _send_group(copy: WorkingCopy, group: str, stamps: dict[str, Stamp], check: Callable[[], None]) -> bool:
    """The bucket goes through states that a kill could have left, so that a run can resume from any of them."""
    check()
    if group not in stamps:  # a folder, whose listing may be old by now
        found = copy.stamps(f"{group}/*").items()
        stamps = {name: each for name, each in found if name not in copy.last or copy.last[name].stamp != each}
    journals = [name for name in (f"{group}/{each}" for each in (USAGE, REPORTS, LOG)) if name in stamps]
    saved = sorted(stamps.keys() - journals, key=lambda name: stamps[name].modified)
    if not all(_snapshot(copy, name, stamps[name]) for name in saved):
        return False
    # The reports are read last and sent first, so that they are never behind a checkpoint.
    for name in journals:
        with suppress(FileNotFoundError):
            stamps[name] = Stamp.of((copy.path / name).stat())
        if not _snapshot(copy, name, stamps[name]):
            return False
    for name in (*journals, *saved):
        with (snapshot := copy.path / OUTGOING / name).open("rb") as file:
            copy.last[name] = Transfer(stamps[name], copy.remote.upload(name, file))
        snapshot.unlink()
    return True


def _snapshot(copy: WorkingCopy, name: str, stamp: Stamp) -> bool:
    """Copies the file as it was when it had this stamp, if that can still be done."""
    (snapshot := copy.path / OUTGOING / name).parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        os.truncate(shutil.copyfile(copy.path / name, snapshot), stamp.size)
        return has_at_most_grown(stamp, Stamp.of((copy.path / name).stat()))
    return False


def _remove(copy: WorkingCopy, name: str) -> None:
    copy.remote.remove(name)
    del copy.last[name]
