"""References to code. Each can be pickled, loads its object in any process, and has an `identity` that changes
whenever the code's results may."""

import importlib
import importlib.util
import pickle
import shlex
import traceback
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from rlcore.catalogue import built_in
from rlcore.contracts import Agent, Environment
from sweeps.code import format_1
from sweeps.code.command import check_program, placeholders, words_of
from sweeps.code.data_files import strings_in_modules, strings_in_pickle
from sweeps.code.dependencies import digests_of, follow
from sweeps.code.hashing import Hasher
from sweeps.code.importing import import_file
from sweeps.code.libraries import is_library, place_of
from sweeps.code.packing import pack
from sweeps.code.preloading import Preloads, preloads_of_object, preloads_of_sources
from sweeps.code.sources import Sources, collect, files_of, imported_names, short_hash
from sweeps.errors import InputError

GYMNASIUM = "gymnasium:"
CLASSES = {"env": (Environment,), "agent": (Agent,), "part": (Environment, Agent), "trainer": ()}  # by role
VALUES = "a value that {} takes on import"


@dataclass(frozen=True)
class BuiltIn:
    role: str
    name: str

    @property
    def identity(self) -> str:
        return f"{self.name}@{self.load().revision}"

    def load(self) -> Any:
        return built_in(self.role, self.name)


@dataclass(frozen=True, kw_only=True)
class OwnCode:
    """Every reference to a user's code has these."""

    name: str
    label: str  # with which its identity begins
    dependencies: tuple[tuple[str, str], ...] = ()  # all that it is made of, each with a name and a hash
    imports: tuple[str, ...] = ()  # the top-level modules that it names
    runs_in_python: bool = field(default=False, compare=False)  # and so can keep state from one run to the next
    format_1_identity: str | None = field(default=None, compare=False)
    adopted: str | None = field(default=None, compare=False)  # the identity of stored code that counts as the same

    @property
    def identity(self) -> str:
        return self.adopted or f"{self.label}#{short_hash(repr([digest for _, digest in self.dependencies]))}"


@dataclass(frozen=True, kw_only=True)
class InFile(OwnCode):
    """The code is in a file that travels to the workers as text, or in an installed module that they all have."""

    sources: Sources
    path: str
    installed: bool = False

    @cached_property
    def preloads(self) -> Preloads:
        return preloads_of_sources(self.sources, self.path, self.label)

    @property
    def strings(self) -> set[str]:
        """Returns its text constants and its modules' folders, from which the paths of its data are made."""
        folders = {str(Path(self.sources.root, path).parent) for path, _ in self.sources.files}
        return strings_in_modules((text for _, text in self.sources.files), self.label) | folders

    def load(self) -> Any:
        if self not in _loaded:
            loaded = self.imported()
            # A function's module may rightly differ between machines, as in its choice of device.
            if not callable(loaded) and (differing := self._differences(loaded)):
                raise InputError(f"{min(differing)[0]} differs between this worker and the driver")
            _loaded[self] = loaded
        return _loaded[self]

    def loads_alike(self) -> bool:
        """Says whether importing gave this process what it gave the driver, as it does not with chance or a clock."""
        return not self._differences(self.load())

    def imported(self) -> Any:
        if self.installed:
            name = self.name.removeprefix(GYMNASIUM).rpartition(":")[0]
            if _sources_when_imported(name).digests != self.sources.digests:
                raise InputError(f"the module {name} has changed since it was imported, or differs between machines")
            module = importlib.import_module(name)
        else:
            module = import_file(self.sources, self.path, afresh=True)
        return _gymnasium(self.label) if self.name.startswith(GYMNASIUM) else getattr(module, self.label)

    def describing(self, loaded: object) -> "InFile":
        """Returns this reference with the dependencies of the object that importing gave."""
        hasher = Hasher(loaded, self.sources.root)
        followed, modules = follow(imported_names(self.sources), self.sources.names)
        digests = digests_of([*followed, self.sources], modules := [*modules, *hasher.libraries])
        dependencies = (*sorted(digests.items()), (VALUES.format(self.name), hasher.digest))
        return replace(self, dependencies=dependencies, imports=_tops(modules))

    def _differences(self, loaded: object) -> set[tuple[str, str]]:
        return set(self.describing(loaded).dependencies) ^ set(self.dependencies)


@dataclass(frozen=True, kw_only=True)
class Live(OwnCode):
    """The code was given as an object, through the Python API."""

    pickled: bytes = field(repr=False)
    preloads: Preloads

    @property
    def strings(self) -> set[str]:
        return strings_in_pickle(self.pickled)

    def load(self) -> Any:
        return _unpickled(self.pickled)

    def loads_alike(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Command(OwnCode):
    """A program that each run starts. The scripts that it names are among the run's inputs."""

    line: str = field(compare=False)  # as the study has it
    words: tuple[str, ...]
    folder: Path  # in which it runs
    step: str  # the name under which it prints its step
    steps: int | None  # the study's budget, if all its runs have the same
    preloads = Preloads()
    strings = frozenset[str]()

    def load(self) -> Any:
        check_program(self.words[0], self.folder)

    def loads_alike(self) -> bool:
        return True


UsersCode = InFile | Live | Command
Code = BuiltIn | UsersCode
_unpickled = cache(pickle.loads)
_loaded: dict[InFile, Any] = {}


def users_code(*codes: Code | None) -> tuple[UsersCode, ...]:
    return tuple(each for each in codes if isinstance(each, UsersCode))


def refer(role: str, given: object, folder: Path) -> Code:
    """Refers to "file.py:name", "module:name" or the object itself, which is loaded once, to check it."""
    code: UsersCode
    try:
        if not isinstance(given, str):
            code = _live(getattr(given, "__name__", role), given)
        elif given.startswith(GYMNASIUM) and given.count(":") == 1:
            code = _live(given, _gymnasium(given.removeprefix(GYMNASIUM)))
        else:
            loaded = (code := _in_file(given, folder)).imported()
            earlier = format_1.identity_of_file(code.name, code.label, code.sources, loaded)
            _loaded.setdefault(code := replace(code.describing(loaded), format_1_identity=earlier), loaded)
        loaded = code.load()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {given}:\n{users_traceback(error)}") from None
    expected = CLASSES[role]
    if not (isinstance(loaded, expected) if expected else callable(loaded)):
        wanted = "an " + " or ".join(f"rlcore.{each.__name__}" for each in expected) if expected else "a function"
        raise InputError(f"{code.name} should be {wanted}, but is a {type(loaded).__name__}")
    if expected and not hasattr(loaded.params, "_fields"):
        raise InputError(f"the params of {code.name} should be a NamedTuple class")
    if isinstance(loaded, Environment) and "max_steps" not in loaded.params._fields:
        raise InputError(f"the params of {code.name} need a field `max_steps: int`, the longest that an episode lasts")
    return replace(code, runs_in_python=not expected or bool(getattr(loaded, "close", None)))


def refer_to_command(given: object, folder: Path, step: str, steps: int | None) -> Command:
    words = words_of(given)
    check_program(words[0], folder)
    digest = short_hash(repr((words, step, steps if "steps" in placeholders(words) else None)))
    return Command(
        name="command",
        label="command",
        dependencies=(("trainer.command", digest),),
        runs_in_python=True,
        line=given if isinstance(given, str) else shlex.join(words),
        words=words,
        folder=folder,
        step=step,
        steps=steps,
    )


def users_traceback(error: BaseException) -> str:
    """Returns the traceback without our own frames above the user's first."""
    summary = traceback.TracebackException.from_exception(error)
    ours = tuple(str(Path(__file__).parents[2] / package) + "/" for package in ("sweeps", "rlcore"))
    while summary.stack and summary.stack[0].filename.startswith((*ours, "<frozen", importlib.__file__)):
        del summary.stack[0]
    return "".join(summary.format()).rstrip()


def _gymnasium(name: str) -> Environment:
    if not importlib.util.find_spec("gymnasium"):
        raise InputError("Gymnasium is not installed: pip install gymnasium")
    from gymnasium.error import Error

    from rlcore.gym_import import from_gymnasium

    try:
        return from_gymnasium(name)
    except Error as error:
        raise InputError(str(error)) from None


def _live(name: str, value: object) -> Live:
    try:
        hasher = Hasher(value)
        pickled = pack(value, hasher.modules)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{name} uses an object that cannot be sent to a worker: {error}") from None
    followed, modules = follow([*sorted(hasher.late_imports), *hasher.libraries])
    return Live(
        name=name,
        label=name,
        dependencies=(*sorted(digests_of(followed, modules).items()), (name, hasher.digest)),
        imports=_tops(modules),
        format_1_identity=format_1.identity_of_object(name, value),
        pickled=pickled,
        preloads=preloads_of_object(hasher, followed),
    )


def _tops(modules: list[str]) -> tuple[str, ...]:
    return tuple(sorted({name.partition(".")[0] for name in modules}))


def _in_file(name: str, folder: Path) -> InFile:
    place, _, attribute = name.removeprefix(GYMNASIUM).rpartition(":")
    if not place or not (attribute.isidentifier() or name.startswith(GYMNASIUM)):
        raise InputError(f'"{name}" should be "file.py:name" or "module:name"')
    if place.endswith(".py"):
        file = (folder / Path(place.replace("\\", "/")).expanduser()).resolve()
        if not file.is_file():
            raise InputError(f"there is no file {file}")
        if "." in file.stem:
            raise InputError(f"Python cannot import {file.name}, which has a dot in its name")
        root = next(each for each in file.parents if each == folder or not (each / "__init__.py").is_file())
        path = file.relative_to(root).as_posix()
        return InFile(name=name, label=attribute, sources=collect(root, path), path=path)
    if beside := files_of(folder, place):
        return InFile(name=name, label=attribute, sources=collect(folder, beside[-1]), path=beside[-1])
    sources = _installed_sources(place)
    path = files_of(Path(sources.root), place)[-1]
    return InFile(name=name, label=attribute, sources=sources, path=path, installed=True)


def _installed_sources(module: str) -> Sources:
    top = module.partition(".")[0]
    place = place_of(top)
    root = Path(place or "").parent
    if not place or not (files := files_of(root, module)):
        raise InputError(f"there is no Python module {module}, neither beside the study nor installed")
    own = f"{top}/" if Path(place).is_dir() else files[-1]
    return collect(root, files[-1], within=own if is_library(place) else "")


_sources_when_imported = cache(_installed_sources)
