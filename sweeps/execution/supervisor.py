"""Runs batches in a child process, so that a crash or a hang costs one run and not the sweep. Both backends use it."""

import math
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from threading import RLock
from typing import Any

from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from sweeps.execution import family, worker
from sweeps.execution.batches import Batch, Outcomes, Program, failure

PIECES = 16  # into which a failed batch is cut, to find the run at fault
THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA", "RAYON")
FROM_OUTSIDE = re.compile("the worker process died: SIG(KILL|TERM|HUP|INT)")
WATCH_SECONDS = 1.0


class Supervisor:
    def __init__(self, threads: int = 1, environment: Mapping[str, str | None] | None = None) -> None:
        """`environment` changes the child's: None removes a variable."""
        self._environment = {
            **(environment or {}),
            **{f"{pool}_NUM_THREADS": str(threads) for pool in THREAD_POOLS},
            "VECLIB_MAXIMUM_THREADS": str(threads),
            "PYTHONSAFEPATH": "1",  # a file in the current folder must not stand in for a library
        }
        self._child: tuple[Any, family.Family] | None = None
        self._checked: set[Program] = set()
        self._closed = False
        self._lock = RLock()  # close() comes from another thread

    def wake(self) -> None:
        """Starts the child now, and not when the first batch comes."""
        self._submit(int)

    def check(self, batch: Batch) -> None:
        """Raises whatever keeps the batch's code from loading on this machine."""
        if batch.program not in self._checked:
            try:
                self._call(worker.warm_up, batch.part(0, 1), None)
            except TerminatedWorkerError:  # for `run` to meet again, and to judge
                self._stop_child()
            self._checked.add(batch.program)

    def run(self, batch: Batch) -> list[Outcomes]:
        """The outcomes of the batch's first runs: at least one, and those that were started within its seconds."""
        began = time.perf_counter()
        result = self.attempt(batch)
        if isinstance(result, str) and FROM_OUTSIDE.match(result) and len(batch) == 1:  # perhaps not this run's fault
            began, result = time.perf_counter(), self.attempt(batch)
        if not isinstance(result, str):
            return result
        if len(batch) == 1:
            return [failure(result, time.perf_counter() - began)]
        outcomes: list[Outcomes] = []
        began, done, size = time.perf_counter(), 0, -(-len(batch) // PIECES)
        while done < len(batch) and not (done and time.perf_counter() - began > batch.seconds):
            outcomes += (piece := self.run(batch.part(done, done + size)))
            done += sum(map(len, piece))
        return outcomes

    def attempt(self, batch: Batch) -> list[Outcomes] | str:
        """The outcomes, or why there are none."""
        try:
            if batch.timeout:
                self._call(worker.warm_up, batch.part(0, 1), None)
            return self._call(worker.execute, batch, batch.timeout)  # type: ignore[no-any-return]
        except TimeoutError:
            cause = f"timed out: still running after timeout = {batch.timeout:g} s"
        except TerminatedWorkerError as error:
            codes = re.search(r"\{(.*?)\}", str(error))
            cause = f"the worker process died: {codes[1] if codes else 'no exit code'}"
            cause += ", which is also how the system ends a process that takes too much memory" * ("SIGKILL" in cause)
        self._stop_child()
        return cause

    def close(self) -> None:
        """Ends the child at once, whatever it is doing."""
        with self._lock:
            self._closed = True
            self._stop_child()

    def _call(self, function: Callable[[Batch], Any], batch: Batch, timeout: float | None) -> Any:
        future, executor, group = self._submit(function, batch)
        deadline = time.monotonic() + (timeout or math.inf)
        while not wait([future], min(WATCH_SECONDS, deadline - time.monotonic())).done:
            if time.monotonic() >= deadline:
                raise TimeoutError
            # loky learns of a death when a pipe closes, and a process that the run has started may hold it open.
            if any(process.exitcode is not None for process in list(executor._processes.values())):
                group.end()
        return future.result()

    def _submit(self, *call: Any) -> tuple[Future[Any], Any, family.Family]:
        with self._lock:
            if self._closed:
                raise RuntimeError("the supervisor is closed")
            executor, group = self._child = self._child or self._start_child()
            return executor.submit(*call), executor, group

    def _start_child(self) -> tuple[Any, family.Family]:
        group = family.Family()
        given = {name: value for name, value in self._environment.items() if value is not None}
        arguments = [group.id, self._environment.keys() - given.keys()]
        return ProcessPoolExecutor(1, initializer=worker.start, initargs=arguments, env=given), group

    def _stop_child(self) -> None:
        with self._lock:
            if self._child:
                (executor, group), self._child = self._child, None
                executor.shutdown(kill_workers=True)
                group.end()
