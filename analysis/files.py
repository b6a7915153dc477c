"""Writing and locking files in ways that a crash cannot spoil."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PARTIAL = ".rlsweep-partial"
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as some network file systems answer


def atomic_write(path: Path, content: bytes | memoryview) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A reader, or a crash, finds either all that was written or what was there before."""
    temporary = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}{PARTIAL}")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
        _sync(path.parent)
    except OSError as error:  # a full disk does not say which file it was
        raise (OSError(error.errno, error.strerror, str(path)) if error.errno else error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _sync(folder: Path) -> None:
    """A new name survives a power cut only once its folder is synced, which some network file systems refuse to do."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def flocked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Holds the system's lock, which ends with the process, and yields False where the file system has none.

    Without `wait`, a lock that is taken raises a BlockingIOError.
    """
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            locked = True
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
            locked = False
        try:
            yield locked
        finally:
            if locked:  # or a process that was forked meanwhile would keep it
                fcntl.flock(file, fcntl.LOCK_UN)
