"""Logs the files, programs and variables that a process uses. `sweeps.code.tracing` reads the log.

Any Python that a run starts imports this file by its name, so it needs only modules that Python has loaded by then.
An entry is a kind, a subject, the file of the code that asked, and the subject's `signature` or, for a
folder's listing, its names.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

LOG_VARIABLE = "RLSWEEP_TRACE"
FIELD, END = "\0", "\0\0\n\0"
STANDARD = (os.path.dirname(os.__file__), "<frozen")
SITE_FOLDERS = ("/site-packages/", "/dist-packages/")
WRITING = os.O_WRONLY | os.O_RDWR
LAUNCHES = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}  # the place of the command
CHANGES = {"os.rename": 2, "os.remove": 1, "os.truncate": 1}  # how many paths come first
LOOKS = {"exists", "isfile", "is_file"}  # the functions that ask whether a file is there
GLOBS = {"glob.glob": 0, "pathlib.Path.glob": 1, "pathlib.Path.rglob": 1}  # the place of the pattern
LISTS = {"os.listdir", "os.scandir"}
EVENTS = {"open", "import", "os.mkdir", "ctypes.dlopen", "sqlite3.connect", *LISTS, *GLOBS, *LAUNCHES, *CHANGES}

descriptor: int | None = None  # of the log, while this process is traced
_logged: set[tuple[str, ...]] = set()
_assigned: set[str] = set()  # variables that the code has set itself
_copying: list[str] = []  # variables that a loop over all of them has yet to fetch
_endings: dict[object, set[str]] = {}  # of the names that the latest glob on each line of code asks for


def install(log_descriptor: int) -> None:
    global descriptor
    if not isinstance(os.environ, _Environment):
        os.environ.__class__ = _Environment
        sys.addaudithook(_hear)
        for module, name in ((os.path, "expanduser"), (os.path, "abspath"), (os, "fsencode")):
            setattr(module, name, _watching(getattr(module, name)))
        plain = os.stat
        os.stat = _Stat(plain)
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            able.update([os.stat] * (plain in able))
    if log_descriptor != descriptor:
        _logged.clear()
    descriptor = log_descriptor


def signature(path: str) -> str:
    """Returns text that changes whenever the file does, and begins with the time of that."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return "0"
    return f"{found.st_ctime_ns} {found.st_mtime_ns} {found.st_size} {found.st_ino}"


def log(kind: str, subject: str, caller: str = "-", state: str = "-") -> None:
    if descriptor is not None and subject and (entry := (kind, subject, caller, state)) not in _logged:
        _logged.add(entry)
        os.write(descriptor, os.fsencode(FIELD.join(entry) + END))


def log_file(kind: str, path: Any, folder: Any = None, state: str = "") -> None:
    """A relative path is marked by a /./ after the current folder."""
    if not isinstance(path, (str, bytes, os.PathLike)):  # a descriptor
        return None
    path = os.fsdecode(path)
    if not os.path.isabs(path):
        path = os.path.join(os.getcwd(), ".", os.fsdecode(folder or ""), path)
    for mark in SITE_FOLDERS:
        before, found, after = path.rpartition(mark)
        if found:
            return (
                log("library", before + found + after.partition("/")[0].partition(".")[0]) if kind == "read" else None
            )
    if not path.startswith((*STANDARD, "/proc/", "/sys/", "/dev/")) and "\0" not in path:
        caller = frame.f_code.co_filename if (frame := _caller()) else "-"
        log(kind, path, caller, "-" if kind == "write" else state or signature(path))
    return None


def _caller() -> FrameType | None:
    """Returns the nearest code that is not Python's own, unless it is that which prints tracebacks."""
    frame: FrameType | None = sys._getframe()
    while frame and _is_pythons(frame) and not frame.f_code.co_filename.endswith("linecache.py"):
        frame = frame.f_back
    return frame


def _is_pythons(frame: FrameType) -> bool:
    """Says whether the code is the standard library's or this file's."""
    file = frame.f_code.co_filename
    return frame.f_globals is globals() or (file.startswith(STANDARD) and not any(s in file for s in SITE_FOLDERS))


def _hear(event: str, arguments: Any) -> None:
    if event in EVENTS and descriptor is not None:
        try:  # noqa: SIM105
            _note(event, arguments)
        except (OSError, ValueError, TypeError):  # the call itself will say what is wrong with it
            pass


def _note(event: str, arguments: Any) -> None:
    if event == "open":
        path, mode, flags = arguments
        if flags & os.O_RDWR and not flags & os.O_CREAT:
            log_file("update", path)
        elif flags & WRITING or set(mode or "") & set("wax+"):
            log_file("write", path)
        elif mode or os.path.isfile(path):  # os.open may mean a path from some other folder
            log_file("read", _source(path))
    elif event == "import":
        log_file("read", arguments[1])  # given only for a compiled extension
    elif event in LAUNCHES:
        _note_launch(arguments[LAUNCHES[event]], arguments[2] if event == "subprocess.Popen" else None)
    elif event in CHANGES:
        if set(arguments[CHANGES[event] :]) <= {-1, None} or event == "os.truncate":
            for path in arguments[: CHANGES[event]]:
                log_file("write", path)
    elif event == "os.mkdir":
        log_file("mkdir" if os.path.lexists(arguments[0]) else "write", arguments[0], state="-")
    elif event in GLOBS:
        _note_glob(os.fsdecode(arguments[GLOBS[event]]), is_recursive=event.endswith("rglob"))
    elif event in LISTS:
        if "importlib" not in (frame := sys._getframe(2)).f_code.co_filename and frame.f_globals is not globals():
            _note_listing(os.fsdecode(arguments[0] or "."))
    elif arguments[0] and os.path.isfile(arguments[0]):
        log_file("name", arguments[0])


def _line() -> object:
    frame = _caller()
    return frame and (frame.f_code, frame.f_lineno)


def _note_glob(pattern: str, is_recursive: bool) -> None:
    parts = [part for part in pattern.split("/") if set(part) & set("*?[")] + ["*"] * is_recursive
    endings = (os.path.splitext("_" + part)[1] for part in parts)
    _endings[_line()] = {"" if set(ending) & set("*?]") else ending for ending in endings}


def _note_listing(folder: str) -> None:
    """Logs the names as they are now, since they may change before the log is read."""
    names = "/".join([".", *(sorted(os.listdir(folder)) if os.path.isdir(folder) else ())])
    for ending in _endings.get(_line()) or [""]:
        log_file("list", f"{folder}/*{ending}", state=names)


def _source(path: Any) -> Any:
    if isinstance(path, str) and path.endswith(".pyc") and "/__pycache__/" in path:
        folder, _, name = path.rpartition("/__pycache__/")
        return f"{folder}/{name.partition('.')[0]}.py"
    return path


def _note_launch(command: Any, folder: Any) -> None:
    """Notes the files that a command names, since a program that is not Python does not tell what it opens."""
    parts = [os.fsdecode(each) for each in (command if isinstance(command, (list, tuple)) else [command])]
    text = " ".join(parts).replace(">", " > ").translate({ord(each): " " for each in "=;&|<()\"'"})
    words = text.split()
    for before, word in zip(["", *words], words):  # noqa: B905
        if before == ">":
            log_file("write", word, folder)
    search = [os.path.join(each, parts[0]) for each in os.get_exec_path()] if parts and "/" not in parts[0] else []
    for word in (*parts, *words, *[each for each in search if os.path.isfile(each)][:1]):
        if os.path.isfile(os.path.join(os.fsdecode(folder or ""), word)):
            log_file("name", word, folder)


class _Stat:
    """Stands in for `os.stat`, which no audit hook hears. Unlike a function, it does not become a class's method."""

    def __init__(self, plain: Any) -> None:
        self.__wrapped__, self.__name__ = plain, plain.__name__

    def __call__(self, path: Any, **options: Any) -> Any:
        if descriptor is not None and _is_look(sys._getframe().f_back):
            try:  # noqa: SIM105
                log_file("look", None if os.path.isdir(path) else path)
            except OSError:  # the current folder is gone
                pass
        return self.__wrapped__(path, **options)


def _is_look(frame: FrameType | None) -> bool:
    called = ""
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("genericpath", "pathlib"):
        called, frame = frame.f_code.co_name, frame.f_back
    return called in LOOKS and frame is not None and not _is_pythons(frame)


def _watching(plain: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function with which libraries prepare a path for their native code."""

    def watched(*arguments: Any, **options: Any) -> Any:
        result, frame = plain(*arguments, **options), sys._getframe().f_back
        if descriptor is not None and frame and not _is_pythons(frame) and os.path.isfile(result):
            log_file("look", None if os.fsdecode(result).endswith(".py") else result)
        return result

    watched.__module__, watched.__name__, watched.__qualname__ = plain.__module__, plain.__name__, plain.__qualname__
    return watched


def _may_be_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith(STANDARD) and not any(each in file for each in SITE_FOLDERS)


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        if _copying and _copying[-1] == name:
            _copying.pop()
        else:
            _log_variables([name], _asker())
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        _assigned.add(name)

    def __iter__(self) -> Iterator[str]:
        """A copy of all variables counts as reading those that its function spells out, or the start of."""
        names, frame = list(super().__iter__()), _asker()
        _copying[:] = reversed(names)
        constants = frame.f_code.co_consts if frame else ()
        spelled = tuple(each for each in constants if isinstance(each, str) and each.isupper() and each.isidentifier())
        prefixes = tuple(each for each in spelled if each.endswith("_"))
        _log_variables([*(set(spelled) - set(prefixes)), *(n for n in names if n.startswith(prefixes))], frame)
        return iter(names)


def _asker() -> FrameType | None:
    frame: FrameType | None = sys._getframe(2)
    while frame and (
        frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc")
        or frame.f_code.co_name == "expandvars"
    ):
        frame = frame.f_back
    return frame


def _log_variables(names: list[str], frame: FrameType | None) -> None:
    if frame and _may_be_users(frame):
        for name in names:
            if isinstance(name, str) and name not in _assigned and "\0" not in name:
                log("variable", name, frame.f_code.co_filename)


def _start_in_child() -> None:
    """Starts tracing, and gives way to the sitecustomize that Python would have found."""
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours
    if os.access(os.environ.get(LOG_VARIABLE, ""), os.W_OK):
        install(os.open(os.environ[LOG_VARIABLE], os.O_WRONLY | os.O_APPEND))


if __name__ == "sitecustomize":
    _start_in_child()
