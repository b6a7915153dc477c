"""Turns the tracer's log into what a run read and wrote."""

import fcntl
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Set
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from multiprocessing import get_context
from pathlib import Path

from sweeps.code import libraries
from sweeps.code.data_files import DataFiles, strings_in_script
from sweeps.code.dependencies import revision_of
from sweeps.code.inputs import PATTERN, Digests, Input, Kind, Surroundings, code_kind, file_digest, listing_digest
from sweeps.code.references import UsersCode
from sweeps.code.tracer import sitecustomize as tracer

PACKAGES = Path(__file__).parents[2]
OURS = tuple(f"{PACKAGES / name}/" for name in ("sweeps", "rlcore", "analysis"))
SYSTEM = (
    "/etc/",
    "/run/",
    "/bin/",
    "/lib/",
    *(
        f"{top}/{each}/"
        for top in ("/usr", "/usr/local", sys.prefix, sys.base_prefix)
        for each in ("bin", "lib", "share")
    ),
)
TOOLS = ("/usr/", "/opt/", "/var/")  # where libraries look for compilers and drivers
RESULTS_MARKER = "rlsweep.json"
BUILT_IN_PACKAGES = ("rlcore.envs.", "rlcore.agents.")
SCRIPTS = (".py", ".sh", ".R", ".jl", ".js", ".so")
THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA", "RAYON")
THREAD_VARIABLES = (*(f"{pool}_NUM_THREADS" for pool in THREAD_POOLS), "VECLIB_MAXIMUM_THREADS")
# These say where and how a run is placed, which is for the backend to choose.
PLACEMENT = {*THREAD_VARIABLES, "CUDA_VISIBLE_DEVICES", "PYTHONHASHSEED", "RLSWEEP_WORKERS", tracer.LOG_VARIABLE}


@dataclass
class Trace:
    read: Digests = field(default_factory=dict)
    fresh: Digests = field(default_factory=dict)  # changed since the run began: by its native code, or by an edit
    written: dict[Path, Input] = field(default_factory=dict)
    listed: dict[Input, list[str]] = field(default_factory=dict)  # the names that a folder had, by its pattern

    def __or__(self, other: "Trace") -> "Trace":
        return Trace(
            self.read | other.read, self.fresh | other.fresh, self.written | other.written, self.listed | other.listed
        )


class Outputs:
    """What runs have written, with the listings that this changes."""

    def __init__(self, written: Iterable[Path] = ()) -> None:
        self._paths = set[Path]()
        self.add(written)

    def add(self, written: Iterable[Path]) -> None:
        for path in (each for each in written if each.name):
            self._paths |= {path, path.with_name(PATTERN), path.with_name(PATTERN + path.suffix)}

    def __contains__(self, path: Path) -> bool:
        return path in self._paths or (path.name.startswith(PATTERN) and not self._paths.isdisjoint(path.parents))

    def __len__(self) -> int:
        return len(self._paths)


class Log:
    """A file without a name, to which a process and all that descend from it append."""

    def __init__(self, surroundings: Surroundings, in_study_folder: bool = False) -> None:
        """`in_study_folder` says that relative paths start there, wherever the sweep was started."""
        self._in_study_folder = in_study_folder
        self.surroundings, self._file = surroundings, tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        self._path = f"/proc/{os.getpid()}/fd/{self._file.fileno()}"
        self._digest = cache(surroundings.digest)  # for what cannot change under a worker's runs
        self._library = cache(self._library_inputs)
        self._data_files: list[DataFiles] = []
        self.begin(Trace())

    def watch_data_of(self, codes: Iterable[UsersCode]) -> None:
        """Has every run count the files that this code names, whoever opens them."""
        folders = [self.surroundings.current_folder]
        self._data_files = [DataFiles(strings, folders) for code in codes if (strings := code.strings)]

    def begin(self, earlier: Trace, own_folders: Set[Path] = frozenset(), values: Set[str] = frozenset()) -> None:
        """Starts on a run, which has inherited `earlier`. Nothing in its own folders is an input or an output.

        `values` are its parameters and its seed, as text.
        """
        self._own_folders, self._values = own_folders, values
        self._file.truncate(0)
        os.utime(self._file.fileno())
        self._began, self._offset = os.fstat(self._file.fileno()).st_mtime_ns, 0  # by the clock that files have
        self._trace, self._named = earlier | Trace(), dict[Input, str]()
        self._updatable = dict[Input, str]()  # files opened to read and write, with their signatures then
        self._made = set[Path]()  # folders that the run would have made, had they not been there
        self.started_at: float | None = None
        with untraced():
            for each in self._data_files if own_folders else ():
                self._note_data(each)

    def attach(self) -> None:
        """Traces this process from now on, and the Python programs that it starts."""
        paths = str(Path(tracer.__file__).parent), self.surroundings.environment.get("PYTHONPATH")
        os.environ.update({tracer.LOG_VARIABLE: self._path, "PYTHONPATH": os.pathsep.join(filter(None, paths))})
        tracer.install(self._file.fileno())

    def catch_up(self) -> bool:
        """Hashes what has been opened so far, before anyone can change it. Returns whether there was any news."""
        size = os.fstat(self._file.fileno()).st_size
        entries, end, _ = os.pread(self._file.fileno(), size - self._offset, self._offset).rpartition(
            tracer.END.encode()
        )
        self._offset += len(entries) + len(end)
        with untraced():
            for entry in filter(None, os.fsdecode(entries).split(tracer.END)):
                self._note(*entry.split(tracer.FIELD))
        return bool(entries)

    def trace(self) -> Trace:
        """Returns what the run has done so far."""
        self.catch_up()
        trace, path = self._trace | Trace(), self.surroundings.path
        for file, state in self._updatable.items():
            if tracer.signature(str(path(file))) != state:
                trace.written[path(file)] = file
        for named, digest in self._named.items():
            (trace.fresh if self._is_new(tracer.signature(str(path(named)))) else trace.read).setdefault(named, digest)
        listed = {path(listing).parent: names for listing, names in trace.listed.items()}
        for file in [each for each in trace.read if listed and each.is_file and path(each).parent in listed]:
            pattern = file._replace(name=str(Path(file.name).with_name(PATTERN + Path(file.name).suffix)))
            if pattern not in trace.read and not Path(file.name).name.startswith(PATTERN):
                trace.read[pattern] = listing_digest(path(pattern), listed[path(file).parent])
        outputs = Outputs(trace.written)
        trace.read, trace.fresh = (
            {each: digest for each, digest in found.items() if not (outputs and each.is_file and path(each) in outputs)}
            for found in (trace.read, trace.fresh)
        )
        return trace

    def declared(self, codes: Iterable[UsersCode]) -> Trace:
        """Returns the code itself, and those of its libraries that a worker has imported before any trace began."""
        trace = Trace({(python := Input(Kind.LIBRARY, "python")): self._digest(python)})
        with untraced():
            for code in codes:
                trace.read |= code_digests(code)
                for top in set(code.imports) & sys.modules.keys() - sys.stdlib_module_names:
                    trace.read |= self._library(Path(libraries.place_of(top) or top).with_suffix(""))
        return trace

    def _note(self, kind: str, subject: str, caller: str, state: str) -> None:
        trace = self._trace
        if kind == "start":
            self.started_at = float(subject)
        elif kind == "library":
            trace.read |= self._library(Path(subject))
        elif kind == "variable":
            if subject not in PLACEMENT and _is_users(caller):
                variable = Input(Kind.VARIABLE, subject)
                trace.read[variable] = self._digest(variable)
        elif subject.startswith(OURS):
            module = ".".join(Path(subject).relative_to(PACKAGES).with_suffix("").parts).removesuffix(".__init__")
            if module.startswith(BUILT_IN_PACKAGES) and subject.endswith(".py") and (revision := _revision(module)):
                trace.read[Input(Kind.BUILT_IN, module)] = revision
        elif kind == "look":
            if _is_users(caller) or (not caller.startswith(OURS) and self._may_be_data(subject, state)):
                self._note("name", subject, caller, state)
        elif not caller.endswith("linecache.py") and "/__pycache__" not in subject:
            self._note_file(kind, Path(os.path.normpath(subject)), "/./" in subject, _is_users(caller), state)

    def _may_be_data(self, path: str, state: str) -> bool:
        """Says whether a library that has handled this path may go on to read the user's data from it."""
        name = self.surroundings.file_input(Path(path), False).name
        return state != tracer.signature("") and not name.endswith(".py") and not name.startswith(TOOLS)

    def _note_data(self, files: DataFiles) -> None:
        for path in sorted(files.of_run(self._values)):
            self._note_file("name", path, False, True, tracer.signature(str(path)))

    def _note_file(self, kind: str, path: Path, relative: bool, by_user: bool, state: str) -> None:
        if not self._own_folders.isdisjoint((path, *path.parents)):
            return
        trace, file = self._trace, self.surroundings.file_input(path, relative and not self._in_study_folder)
        if kind == "update":
            self._updatable.setdefault(file, state)
        if kind == "write":
            trace.written[path] = file
        elif kind == "mkdir":
            self._made.add(path)
        elif path in trace.written or (self._is_incidental(path) and (kind == "name" or not by_user)):
            return
        elif kind == "list":
            self._note_listing(file, path, by_user, state.split("/"))
        elif place := _installed_place(path):
            trace.read |= self._library(place)
        elif kind == "name" and not (path.suffix in SCRIPTS or os.access(path, os.X_OK)):
            self._named.setdefault(file, file_digest(path, state))  # it may as well be where the program writes
        else:
            (trace.fresh if self._is_new(state) else trace.read).setdefault(file, file_digest(path, state))
            if path.suffix == ".py":
                folder = self.surroundings.study_folder if self._in_study_folder else self.surroundings.current_folder
                self._note_data(_data_files(path, state, folder))

    def _note_listing(self, listing: Input, pattern: Path, by_user: bool, names: list[str]) -> None:
        """A library's listing, or one of a folder for output, counts only if a file from there is read."""
        above = (each for each in pattern.parents if not self.surroundings.study_folder.is_relative_to(each))
        if any((each / RESULTS_MARKER).exists() for each in above):
            return
        if by_user or str(pattern.parent) not in self.surroundings.import_path:
            self._trace.listed.setdefault(listing, names)
        if by_user and self._made.isdisjoint(pattern.parents):
            self._trace.read.setdefault(listing, listing_digest(pattern, names))

    def _library_inputs(self, place: Path) -> Digests:
        if place.name in ("sweeps", "rlcore", "analysis") or not libraries.installations(place.parent, place.name):
            return {}
        found = (
            [place, place.with_name("numpy")] if libraries.requires_numpy(place.name, str(place.parent)) else [place]
        )
        inputs = (self.surroundings.library_input(each) for each in found if each.name.isidentifier())
        return {each: self._digest(each) for each in inputs if each.name != "__pycache__"}

    def _is_new(self, signature: str) -> bool:
        return self._began <= int(signature.partition(" ")[0]) <= time.time_ns()

    def _is_incidental(self, path: Path) -> bool:
        """Says whether it is the system's, or among the caches and settings that libraries keep for themselves."""
        folder = self.surroundings.study_folder
        if path.is_relative_to(folder) and folder != Path.home():
            hidden = path.relative_to(folder).parts[:-1]
        else:
            hidden = path.parts if path.parent == Path.home() else path.parts[:-1]
        return str(path).startswith(SYSTEM) or any(part.startswith(".") for part in hidden)


def code_digests(code: UsersCode) -> Digests:
    return {Input(code_kind(code.name), name): digest for name, digest in code.dependencies}


def mark_start() -> None:
    """Tells the worker that loading is over, and the run's own time begins."""
    tracer.log("start", repr(time.monotonic()))


@contextmanager
def untraced() -> Iterator[None]:
    """Hides rlsweep's own work in a process that is traced."""
    descriptor, tracer.descriptor = tracer.descriptor, None
    try:
        yield
    finally:
        tracer.descriptor = descriptor


@lru_cache(maxsize=4096)
def _data_files(script: Path, state: str, current_folder: Path) -> DataFiles:
    with suppress(OSError):
        return DataFiles(strings_in_script(script.read_bytes()), [script.parent, current_folder])
    return DataFiles((), ())


@cache
def _is_users(caller: str) -> bool:
    return caller != "-" and not caller.startswith(OURS) and not libraries.is_library(caller)


@cache
def _revision(module: str) -> str | None:
    """Imports it in another process, since the runs that are forked from this one must import it themselves."""
    if module in sys.modules:
        return revision_of(module)
    with ProcessPoolExecutor(1, get_context("fork")) as other:
        return other.submit(revision_of, module).result()


@cache
def _installed_place(path: Path) -> Path | None:
    """Returns the package of a file that was installed in a folder with an unusual name."""
    entry = next((each for each in (path, *path.parents) if libraries.installations(each.parent, each.name)), None)
    return entry.with_name(entry.name.partition(".")[0]) if entry and entry.name[:1] not in ("", ".") else None
