"""Hashes what objects do and hold. Names of files, line numbers and docstrings are left out."""

import dis
import hashlib
import inspect
import pickle
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from rlcore.contracts import Agent, Environment
from rlcore.native.reach import values_read
from sweeps.code.libraries import is_library

CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
DATA = (int, float, str, bytes, tuple, list, dict, set, np.ndarray)
GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
JUMPS = {*dis.hasjrel, *dis.hasjabs}


def is_users(module: str | None) -> bool:
    """Says whether the module is one that its user edits, as opposed to an installed library."""
    if module in (None, "__main__") or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    if not file or module.partition(".")[0] == "rlcore" or module == "sweeps":
        return False
    return not is_library(file)


def is_single_dispatch(value: Any) -> bool:
    return isinstance(value, FunctionType) and value.__code__.co_qualname.startswith("singledispatch.<locals>.wrapper")


class ContentHasher(pickle._Pickler, ABC):
    """Pickles a user's functions and classes as their content, and a library's by their names.

    With `root`, it is for code under that folder whose text is hashed already, and takes only the values that it reads.
    A change here must keep the identities of format 1, which rest on this class too.
    """

    bookkeeping = CLASS_BOOKKEEPING

    def __init__(self, value: Any, root: str | None = None) -> None:
        self.hash, self.root = hashlib.sha256(), root
        super().__init__(SimpleNamespace(write=self.hash.update), protocol=4)
        self.modules: set[str] = set()  # the user's
        self.libraries: set[str] = set()
        self.late_imports: set[str] = set()  # inside functions
        self.seen: dict[Any, int] = {}
        self.dump(value)

    @property
    def digest(self) -> str:
        return self.hash.hexdigest()[:16]

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        unpicklable = (pickle.PicklingError, TypeError, AttributeError) if self.root else ()
        with suppress(*unpicklable):  # a lock or an open file holds no data
            super().save(value, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, value: Any) -> Any:
        if self.root and isinstance(value, str | PurePath):
            value = re.sub(r"_study_\w+\.?", "", str(value).replace(self.root, ""))
        if isinstance(value, str):  # or the pickle would depend on which equal strings are one object
            return value.encode(errors="backslashreplace") + b"."
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):
            return b"code." if self.root else self.code(value)
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, ModuleType):
            (self.modules if is_users(value.__name__) else self.libraries).add(value.__name__)
            return [value.__name__, self._data_in(value)]
        if isinstance(wrapped := inspect.getattr_static(value, "__wrapped__", None), FunctionType) and not isinstance(
            value, FunctionType
        ):  # as by functools.cache, which would be pickled by its name alone
            return [type(value).__name__, wrapped]
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        return None

    @abstractmethod
    def code(self, code: CodeType) -> Any:
        """Returns what stands for a function's bytecode."""

    @abstractmethod
    def home(self, module: str) -> str:
        """Returns what stands for the module of a library's function or class."""

    def imports(self, modules: list[str]) -> Any:
        """Returns what stands for the modules that a function imports."""
        self.late_imports.update(modules)

    def scoped(self, function: FunctionType) -> FunctionType:
        """Returns the function with those of its globals that may count."""
        return function

    def _data_in(self, module: ModuleType) -> list[Any]:
        """Returns all of it, since `getattr` can reach what no function names."""
        if module in self.seen or module.__name__ == "__main__" or not is_users(module.__name__):
            return []
        self.seen[module] = len(self.seen)
        return [[name, item] for name, item in vars(module).items() if isinstance(item, DATA) and name[:2] != "__"]

    def _definition(self, value: FunctionType | type) -> Any:
        if value is type or value in self.seen:
            return [self.seen.get(value)]
        self.seen[value] = len(self.seen)
        if not is_users(value.__module__):
            self.libraries.add(value.__module__)
            closure = value.__closure__ if isinstance(value, FunctionType) else None
            cells = [cell.cell_contents for cell in closure or ()]
            wrapped = [each for each in cells if isinstance(each, FunctionType) and is_users(each.__module__)]
            return [self.home(value.__module__), value.__qualname__, wrapped]
        self.modules.add(value.__module__)
        if isinstance(value, type):
            content = {name: item for name, item in vars(value).items() if name not in self.bookkeeping}
            content.pop("__dataclass_fields__", None)
            return [list(value.__bases__), content]
        imported = self.imports(list(_imported_names(value.__code__)))
        read = [v for _, v in values_read(self.scoped(value), lambda module: is_users(module.__name__))]
        return [value.__code__, list(value.__defaults__ or ()), value.__kwdefaults__, vars(value), read, imported]


class Hasher(ContentHasher):
    """Also leaves out how code is laid out in lines, and how rlcore is laid out in modules and fields."""

    bookkeeping = CLASS_BOOKKEEPING | {"__doc__"}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, cached_property):
            return [value.func]
        if is_single_dispatch(value) and value not in self.seen:
            self.seen[value] = len(self.seen)
            return [list(each) for each in value.registry.items()]
        if isinstance(value, Environment | Agent):
            return self._part(value)
        if (torch := sys.modules.get("torch")) and type(value).__module__ == "torch.storage":
            content = getattr(value, "_untyped_storage", value).cpu()  # its own pickle would hold its address
            return [str(getattr(value, "dtype", "")), torch.ByteTensor(content).numpy().tobytes()]
        return super().persistent_id(value)

    def code(self, code: CodeType) -> Any:
        bytecode = dis.Bytecode(code)
        kept = [each for each in bytecode if each.opname not in ("NOP", "EXTENDED_ARG")]
        offsets = [each.offset for each in kept]

        def place(offset: int) -> int:
            return int(np.searchsorted(offsets, offset))

        def argument(step: dis.Instruction) -> Any:
            if step.opcode in dis.hasconst:  # as text, since equal constants may or may not be one object
                value = code.co_consts[step.arg or 0]
                return value if isinstance(value, CodeType | frozenset) else repr(value)
            return place(step.argval) if step.opcode in JUMPS else repr(step.argval)

        entries = bytecode.exception_entries  # type: ignore[attr-defined]
        handlers = [[place(each.start), place(each.end), place(each.target)] for each in entries]
        return [[[each.opname, argument(each)] for each in kept], handlers, list(code.co_varnames), code.co_argcount]

    def home(self, module: str) -> str:
        return "rlcore" if module.startswith("rlcore.") else module

    def scoped(self, function: FunctionType) -> FunctionType:
        """A global is not read just because an attribute has its name, as a notebook's `model` and `self.model` do."""
        loaded = {each.argval for each in _instructions(function.__code__) if each.opname in GLOBAL_LOADS}
        names = {name: function.__globals__[name] for name in loaded & function.__globals__.keys()}
        return FunctionType(function.__code__, names, closure=function.__closure__)

    def _part(self, part: Environment | Agent) -> Any:
        module = sys.modules.get(home := getattr(part.step, "__module__", ""))
        if home.startswith("rlcore.") and (names := [name for name, each in vars(module).items() if each is part]):
            self.libraries.add(home)
            return [names[0], part.revision]
        values = ((each, getattr(part, each.name)) for each in sorted(fields(part), key=lambda each: each.name))
        return [[each.name, value] for each, value in values if value is not each.default]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _instructions(inner) if isinstance(inner, CodeType) else ()


def _imported_names(code: CodeType) -> Iterator[str]:
    module = ""
    for each in _instructions(code):
        if each.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            module = each.argval if each.opname == "IMPORT_NAME" else module
            yield module if each.opname == "IMPORT_NAME" else f"{module}.{each.argval}"
