"""Forks processes, tells whether that is safe, and ends them."""

import ctypes
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from sweeps.store.record import Failure, FailureKind

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
NEEDLESS_THREADS = ("jemalloc_bg_thd",)  # Arrow's allocator, which works without it after a fork


def blocking_pair() -> tuple[socket.socket, socket.socket]:
    """Returns connected sockets that wait without limit, whatever default the calling program has set."""
    pair = socket.socketpair()
    for each in pair:
        each.settimeout(None)
    return pair


def fork(work: Callable[[], object]) -> int:
    _flush_output()
    if pid := os.fork():
        return pid
    try:
        work()
    finally:
        with suppress(BaseException):  # nothing may let a fork go on as its parent
            _flush_output()
        os._exit(0)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # a run may have closed or replaced it
            stream.flush()
    _libc.fflush(None)


_libc = ctypes.CDLL(None)


def unshareable() -> set[object]:
    """Returns what this process holds that its forks would lack or share: threads, files, children, shared memory."""
    with warnings.catch_warnings(action="ignore"):  # about forking with threads, which is what is being found out
        os.waitpid(fork(partial(os._exit, 0)), 0)  # thread pools that can survive a fork, as OpenBLAS's, stop at one
    held: set[object] = {*threading.enumerate(), *(_has_children() * ["children"])}
    held |= {each for each in map(int, os.listdir("/dev/fd")) if _is_open(each)}  # noqa: PTH208
    if sys.platform != "linux":
        return held | {each.id for each in psutil.Process().threads()}
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has just ended
            if (task / "comm").read_text(errors="replace").strip() not in NEEDLESS_THREADS:
                held.add(task)
    return held | {line for line in Path("/proc/self/maps").read_bytes().splitlines() if b" rw-s " in line}


def _is_open(descriptor: int) -> bool:
    with suppress(OSError):
        return bool(os.fstat(descriptor))
    return False


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def kill_descendants(pid: int | None) -> None:
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


def end_descendants(sparing: Container[int | None] = ()) -> None:
    while _has_children() and (children := [each for each in psutil.Process().children() if each.pid not in sparing]):
        for child in children:
            kill_descendants(child.pid)
            with suppress(psutil.Error):
                child.kill()
                child.wait()


def crash(exit_code: int) -> Failure:
    if exit_code >= 0:
        return Failure(FailureKind.CRASH, f"the worker process died: exit code {exit_code}")
    name = next((each.name for each in signal.Signals if each == -exit_code), f"signal {-exit_code}")
    hint = ", which is also how the system ends a process that takes too much memory" * (-exit_code == signal.SIGKILL)
    return Failure(FailureKind.CRASH, f"the worker process died: {name}{hint}", -exit_code)


def timed_out(timeout: float) -> Failure:
    return Failure(FailureKind.TIMEOUT, f"timed out: still running after timeout = {timeout:g} s")
