"""What a user's code rests on besides its own text: built-ins, modules elsewhere, and files."""

import importlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from rlcore.contracts import Agent, Environment, Rule
from rlcore.training import loop
from sweeps.code.libraries import is_library, place_of
from sweeps.code.sources import Sources, collect, files_of, imported_names

_opened: ContextVar[list[str] | None] = ContextVar("opened", default=None)


def revisions(modules: Iterable[str]) -> dict[str, str]:
    """Returns the revisions of those modules that are rlcore's. The loop's stands for all that have none."""
    names = {name for name in modules if name.partition(".")[0] == "rlcore"}
    found = {name: number for name in names if (number := revision_of(name))}
    return found | {"the training loop": str(loop.REVISION)} if names else {}


def revision_of(name: str) -> str | None:
    """It rises with that of any built-in in the module, and stays when the module gains a built-in."""
    try:
        module = importlib.import_module(name)
    except ImportError:  # `from module import name` is listed as module.name too
        return None
    parts = [each.revision for each in vars(module).values() if isinstance(each, Environment | Agent | Rule)]
    numbers = [number for number in (*parts, getattr(module, "REVISION", 0)) if number]
    return str(1 + sum(number - 1 for number in numbers)) if numbers else None


def follow(modules: Iterable[str], own: Iterable[str] = ()) -> tuple[list[Sources], list[str]]:
    """Returns the user's files that these imports lead to by `sys.path`, and the imports with those of the files."""
    found: list[Sources] = []
    waiting, seen, skipped = list(modules), set(), {"rlcore", "sweeps", "analysis", "__main__", *own}
    for name in waiting:  # grows
        if name in seen or (top := name.partition(".")[0]) in skipped or not top.isidentifier():
            continue
        seen.add(name)
        if (place := place_of(top)) and not is_library(place) and (files := files_of(root := Path(place).parent, name)):
            found.append(sources := collect(root, files[-1]))
            waiting += imported_names(sources)
    return found, waiting


def digests_of(sources: Iterable[Sources], modules: Iterable[str]) -> dict[str, str]:
    return {path: digest for each in sources for path, digest in each.digests.items()} | revisions(modules)


@contextmanager
def refusing_files() -> Iterator[None]:
    """Guards `prepare`, since what it read from a file could change a run without changing its identity."""
    token = _opened.set(opened := list[str]())
    try:
        yield
    finally:
        _opened.reset(token)
    if files := [file for file in opened if not is_library(file) and not file.endswith((".py", ".pyc"))]:
        raise ValueError(
            f"{files[0]} is read in `prepare`; read it at the top of the module, so that edits are noticed"
        )


def _note_opening(event: str, arguments: Any) -> None:
    if event == "open" and (opened := _opened.get()) is not None and arguments[1] == "r":
        file = str(arguments[0])
        opened += [] if file.startswith(("/proc/", "/sys/", "/dev/")) else [file]


sys.addaudithook(_note_opening)
