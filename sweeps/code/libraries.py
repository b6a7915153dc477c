"""Tells installed libraries from a user's own modules, and gives their versions."""

import importlib.util
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from sweeps.code.sources import short_hash

STANDARD_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
SITE_FOLDERS = {"site-packages", "dist-packages"}


def import_path() -> list[str]:
    """Returns `sys.path` without Ray's own copies of psutil and others, which importing Ray puts before the user's."""
    return [str(each) for each in sys.path if Path(each).parts[-2:] != ("ray", "thirdparty_files")]


def is_library(file: str) -> bool:
    path = Path(file)
    if file.startswith(STANDARD_FOLDERS) or SITE_FOLDERS & set(path.parts):
        return True
    return any(str(each.parent) in sys.path and installations(each.parent, each.name) for each in (path, *path.parents))


def place_of(top: str) -> str | None:
    """Returns the file or the folder of a top-level module, without importing it."""
    if not top.isidentifier():
        return None
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else importlib.util.find_spec(top)
    return next(iter(spec.submodule_search_locations or [spec.origin])) if spec else None


def installations(folder: Path, entry: str) -> list[Path]:
    """Returns the .dist-info folders of what has put this file, folder or module at the top of a folder."""
    try:
        return _installed_in(folder, folder.stat().st_mtime_ns).get(entry.partition(".")[0], [])
    except OSError:
        return []


@lru_cache(maxsize=256)
def _installed_in(folder: Path, modified: int) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for record in sorted(folder.glob("*.dist-info/RECORD")):
        entries = {line.partition("/")[0] for line in record.read_text(errors="replace").splitlines()}
        for top in {each.partition(",")[0].partition(".")[0] for each in entries}:
            found[top].append(record.parent)
    return found


def version(top: str, folders: Iterable[str]) -> str | None:
    """Returns the version of the library that gives this module, in the first of the folders that has one."""
    found = next(filter(None, (installations(Path(folder), top) for folder in folders)), [])
    return ", ".join(map(_version, found)) or None


def _version(installation: Path) -> str:
    number = installation.stem.partition("-")[2]
    if not (installation / "direct_url.json").exists():
        return number
    # What is installed from a checkout changes without a new number.
    lines = (installation / "RECORD").read_text(errors="replace").splitlines()
    hashes = sorted(line for line in lines if "sha256=" in line and ".dist-info/" not in line and line[:2] != "..")
    return f"{number} ({short_hash(repr(hashes))[:8]})"


def requires_numpy(top: str, folder: str) -> bool:
    described = (each / "METADATA" for each in installations(Path(folder), top))
    lines = (line for each in described if each.exists() for line in each.read_text(errors="replace").splitlines())
    return any(line.startswith("Requires-Dist: numpy") and "extra" not in line for line in lines)
