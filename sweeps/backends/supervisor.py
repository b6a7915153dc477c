"""Runs batches in a child process, so that a crash or a hang costs one run and not the sweep. Both backends use it."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import RLock
from typing import TypeVar

from sweeps.backends import worker
from sweeps.backends.process_group import ProcessGroup
from sweeps.backends.processes import FROM_OUTSIDE, blocking_pair, crash, timed_out
from sweeps.code.libraries import import_path
from sweeps.code.tracing import THREAD_VARIABLES
from sweeps.store.record import Failure, FailureKind, Records, failed
from sweeps.trainers.protocol import Batch, Trainer, is_isolated

PIECES = 16  # into which a failed batch is cut, to find the run at fault
WATCH_SECONDS = 1.0
BOOTSTRAP = "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); import sweeps.backends.worker as w; w.serve()"
Result = TypeVar("Result")


class WorkerProcess:
    """A child that answers one call at a time. It, and all that it starts, ends when this process does."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._group = ProcessGroup()
        ours, theirs = blocking_pair()
        with ours, theirs:
            # With -P, a file in the current folder cannot stand in for a library.
            command = [
                sys.executable,
                "-P",
                "-c",
                BOOTSTRAP,
                str(theirs.fileno()),
                json.dumps(import_path()),
            ]
            options = {"stdin": subprocess.DEVNULL, "pass_fds": [theirs.fileno()], "process_group": self._group.id}
            self._process = subprocess.Popen(command, env=environment, **options)  # type: ignore[call-overload]
            self._line = Connection(os.dup(ours.fileno()))

    def call(self, function: Callable[[Batch], Result], batch: Batch, timeout: float | None) -> Result | Failure:
        deadline = time.monotonic() + (timeout or math.inf)
        with suppress(EOFError, OSError):
            self._line.send((function, batch))
            # A process that the run has started may hold the line open, so the line alone cannot tell of a death.
            while self._process.poll() is None:
                if self._line.poll(max(min(WATCH_SECONDS, deadline - time.monotonic()), 0)):
                    return self._line.recv()  # type: ignore[no-any-return]
                if timeout and time.monotonic() >= deadline:
                    self.end()
                    return timed_out(timeout)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(WATCH_SECONDS)
        self.end()
        return crash(self._process.returncode)

    @property
    def ended(self) -> bool:
        return self._process.returncode is not None

    def end(self) -> None:
        self._group.end()
        self._process.kill()  # in case a run has taken it out of its group
        self._process.wait()


class Supervisor:
    def __init__(self, threads: int, environment: Mapping[str, str]) -> None:
        # With one seed for hashes, sets of strings have the same order in every worker.
        self._environment = {**environment, **dict.fromkeys(THREAD_VARIABLES, str(threads)), "PYTHONHASHSEED": "0"}
        self._worker: WorkerProcess | None = None
        self._loaded: set[Trainer] = set()
        self._closed = False
        self._lock = RLock()  # close() comes from another thread

    def worker(self) -> WorkerProcess:
        """Starts the child, unless it is running."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the supervisor is closed")
            if not self._worker or self._worker.ended:
                self._worker = WorkerProcess(self._environment)
            return self._worker

    def load(self, batch: Batch) -> Failure | None:
        """Returns what keeps the batch's code from loading on this machine. A crash is left for `run` to judge."""
        if batch.trainer not in self._loaded:
            failure = self.worker().call(worker.warm_up, batch.part(0, 1), None)
            if failure and failure.kind == FailureKind.EXCEPTION:
                return failure
            self._loaded.add(batch.trainer)
        return None

    def run(self, batch: Batch) -> list[Records]:
        """Returns the records of the batch's first runs: at least one, and those started within its seconds."""
        began = time.perf_counter()
        result = self.attempt(batch)
        if isinstance(result, Failure) and result.signal in FROM_OUTSIDE and len(batch) == 1:  # maybe not its fault
            began, result = time.perf_counter(), self.attempt(batch)
        if not isinstance(result, Failure):
            return result
        if len(batch) == 1:
            return [failed(result, time.perf_counter() - began)]
        records: list[Records] = []
        began, done, size = time.perf_counter(), 0, -(-len(batch) // PIECES)
        while done < len(batch) and not (done and time.perf_counter() - began > batch.seconds):
            records += (piece := self.run(batch.part(done, done + size)))
            done += sum(map(len, piece))
        return records

    def attempt(self, batch: Batch) -> list[Records] | Failure:
        timeout = None if is_isolated(batch.trainer) else batch.timeout  # the worker times such runs one by one
        failure = self.worker().call(worker.warm_up, batch.part(0, 1), None) if timeout else None
        return failure or self.worker().call(worker.train, batch, timeout)

    def close(self) -> None:
        """Ends the child at once, whatever it is doing."""
        with self._lock:
            self._closed = True
            if self._worker:
                self._worker.end()
