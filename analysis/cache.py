"""Keeps on disk what a machine need make only once. The folder may be deleted at any time."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from analysis.files import atomic_write, flocked

CHECKSUM_BYTES = 32


def cached(
    name: str, build: Callable[[], bytes], log: Callable[[str], None] = lambda message: None, notice: str = ""
) -> bytes:
    """`notice` is logged if the content must be built."""
    path = Path(os.environ.get("RLSWEEP_CACHE") or user_cache_path("rlsweep")) / name
    if content := _read(path):
        return content
    log(notice)
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with flocked(path.with_suffix(".lock")):  # workers that start together wait for the first
            if not (content := _read(path)):
                content = build()
                atomic_write(path, hashlib.sha256(content).digest() + content)
    except OSError as error:
        log(f"Compiled code cannot be kept in {path.parent} ({error.strerror}); set RLSWEEP_CACHE to another folder.")
    return content or build()


def _read(path: Path) -> bytes:
    """Returns nothing if the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return b""
    content = stored[CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == stored[:CHECKSUM_BYTES] else b""
