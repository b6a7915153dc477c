"""Tells whether a file has changed, without reading it."""

import os
from typing import NamedTuple


class Stamp(NamedTuple):
    """It changes whenever the file does, and stays the same when the file is moved."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, facts: os.stat_result) -> "Stamp":
        return cls(facts.st_ino, facts.st_size, facts.st_mtime_ns)


def has_at_most_grown(before: Stamp, after: Stamp | None) -> bool:
    return after is not None and (after == before or (after.inode == before.inode and after.size > before.size))
