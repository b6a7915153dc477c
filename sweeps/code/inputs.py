"""The inputs of runs: how each kind is named, and its digest as it is now. No value can be looked up from a digest."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from functools import cache, lru_cache
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from sweeps.code import libraries
from sweeps.code.dependencies import revision_of
from sweeps.code.sources import program_digest, short_hash
from sweeps.code.tracer.sitecustomize import signature

ABSENT, UNSETTLED = "absent", "changed while it was read"
SHORT_BYTES = 256  # up to which a value might be guessed
PATTERN = "*"  # begins the last part of a name that stands for a folder's list of files


class Kind(StrEnum):
    """The code's own files and built-ins have a kind for each part, which `code_kind` gives."""

    FILE = "file"  # absolute, or from the current folder
    STUDY_FILE = "study file"  # from the study's folder
    VARIABLE = "variable"
    LIBRARY = "library"
    BUILT_IN = "built-in"


class Input(NamedTuple):
    kind: str
    name: str  # as `run` prints it, and as `ignore_changes` takes it

    @property
    def is_file(self) -> bool:
        return self.kind in (Kind.FILE, Kind.STUDY_FILE)

    @property
    def is_code(self) -> bool:
        return self.kind.startswith(code_kind(""))


Digests = dict[Input, str]


def code_kind(part: str) -> str:
    return f"code of {part}"


class Surroundings(NamedTuple):
    """What gives the names of inputs their meaning in one process."""

    study_folder: Path
    current_folder: Path
    environment: Mapping[str, str]
    import_path: tuple[str, ...]

    @classmethod
    def here(cls, study_folder: Path | None) -> "Surroundings":
        import_path = tuple(map(os.path.abspath, libraries.import_path()))
        return cls(study_folder or Path.cwd(), Path.cwd(), dict(os.environ), import_path)

    def file_input(self, path: Path, given_as_relative: bool) -> Input:
        """Names a file so that a project can move."""
        if given_as_relative:
            return Input(Kind.FILE, os.path.relpath(path, self.current_folder))
        for kind, folder in ((Kind.STUDY_FILE, self.study_folder), (Kind.FILE, self.current_folder)):
            if path.is_relative_to(folder):
                return Input(kind, str(path.relative_to(folder)))
        return Input(Kind.FILE, str(path))

    def library_input(self, place: Path) -> Input:
        """A library of some other Python is named with its folder."""
        return Input(Kind.LIBRARY, place.name if str(place.parent) in self.import_path else str(place))

    def path(self, file: Input) -> Path:
        folder = self.study_folder if file.kind == Kind.STUDY_FILE else self.current_folder
        return Path(os.path.normpath(folder / file.name))

    def digest(self, of: Input) -> str:
        if of.is_file:
            path = self.path(of)
            if path.name.startswith(PATTERN):
                return listing_digest(path, (each.name for each in path.parent.glob(PATTERN)))
            return file_digest(path, signature(str(path)))
        if of.kind == Kind.VARIABLE:
            return (
                _slow_hash(of.name, os.fsencode(self.environment[of.name])) if of.name in self.environment else ABSENT
            )
        if of.kind == Kind.BUILT_IN:
            return (of.name.startswith("rlcore.") and revision_of(of.name)) or ABSENT
        if of.name == "python":
            return "{}.{}".format(*sys.version_info)
        folder, _, top = of.name.rpartition("/")
        return libraries.version(top, [folder] if folder else self.import_path) or ABSENT


@lru_cache(maxsize=1 << 17)
def file_digest(path: Path, seen_as: str) -> str:
    """Hashes the file that had this signature, which is done once however many runs read it."""
    if seen_as == signature(""):
        return ABSENT
    try:
        digest = _content_digest(path) if path.is_file() else ABSENT
    except OSError:
        digest = ABSENT
    return digest if signature(str(path)) == seen_as else UNSETTLED


def _content_digest(path: Path) -> str:
    if path.suffix == ".py":
        with suppress(SyntaxError, ValueError):
            return program_digest(decode_source(path.read_bytes()))
    if path.stat().st_size <= SHORT_BYTES:
        return _slow_hash(path.name, path.read_bytes())
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(path.name))).hexdigest()[:16]


def listing_digest(pattern: Path, names: Iterable[str]) -> str:
    """Hashes the names that fit the pattern, less those that editors and Python leave behind."""
    fitting = (name for name in names if name.endswith(pattern.name.removeprefix(PATTERN)))
    return short_hash(ascii(sorted(name for name in fitting if not name.startswith((".", "__pycache__")))))


@cache
def _slow_hash(name: str, value: bytes) -> str:
    """The name is the salt, so that equal inputs have equal digests in any folder, and folders can be merged."""
    return hashlib.scrypt(value, salt=os.fsencode(f"rlsweep {name}"), n=2**12, r=8, p=1, dklen=8).hex()
