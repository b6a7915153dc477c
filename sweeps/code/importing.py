"""Imports `Sources` from their text, under a package name of their own.

So a worker runs exactly the text that was hashed, wherever it is and whatever is edited meanwhile; an edited file is
a new module, even in a process that imported the old one; and a user's `analysis.py` does not meet ours.
"""

import builtins
import importlib
import linecache
import sys
import zlib
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from sweeps.code.sources import Sources

_lend_names = False


def lend_real_names() -> None:
    """Lets what a run pickles, or sends to a process of its own, be loaded. It is for workers, with one study."""
    global _lend_names
    _lend_names = True


def _lend_name(module: ModuleType) -> None:
    name = module.__name__.partition(".")[2]
    top = name.partition(".")[0]
    is_free = top not in sys.modules or isinstance(getattr(sys.modules[top], "__loader__", None), _Importer)
    if is_free and top not in sys.stdlib_module_names:
        module.__name__, sys.modules[name] = name, module


class _Importer(MetaPathFinder, Loader):
    def __init__(self, sources: Sources) -> None:
        self.root, self.files = Path(sources.root), dict(sources.files)
        self.package = f"_study_{sources.digest}_{zlib.crc32(sources.root.encode()):x}"
        self.own_names = sources.names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        stem = rest.replace(".", "/")
        if package != self.package:
            return None
        is_package = not rest or any(each.startswith(f"{stem}/") for each in self.files)
        file = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        if not is_package and file not in self.files:
            return None
        return ModuleSpec(name, self, loader_state=file, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        if (text := self.files.get(module.__spec__.loader_state)) is not None:
            module.__file__ = file = str(self.root / module.__spec__.loader_state)
            linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file  # for tracebacks
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.import_name}
            if _lend_names and not file.endswith("__init__.py"):
                _lend_name(module)
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))

    def import_name(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top = name.partition(".")[0]
        if level or top not in self.own_names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


@cache
def _installed(sources: Sources) -> _Importer:
    sys.meta_path.insert(0, importer := _Importer(sources))
    if sources.root not in sys.path:
        sys.path.append(sources.root)  # last, for compiled extensions and for imports that are made by name
    return importer


def import_file(sources: Sources, path: str, afresh: bool = False) -> ModuleType:
    """`afresh` runs the files again, since the data that they read may have changed."""
    if afresh:
        for name in [name for name in sys.modules if name.partition(".")[0] == _installed(sources).package]:
            del sys.modules[name]
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return importlib.import_module(f"{_installed(sources).package}.{module}")
