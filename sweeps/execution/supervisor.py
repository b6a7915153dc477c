"""Runs batches in a child process, so that a crash or a hang costs one run and not the sweep. Both backends use it."""

import os
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import TimeoutError as TimedOut
from typing import Any

from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from sweeps.execution import worker
from sweeps.execution.batches import Batch, Outcomes, failure

PIECES = 16  # into which a failed batch is cut, to find the run at fault
THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA", "RAYON")
KILLED = "SIGKILL"


class Supervisor:
    def __init__(self, threads: int = 1, environment: Mapping[str, str] | None = None) -> None:
        self._environment = {
            **{f"{pool}_NUM_THREADS": str(threads) for pool in THREAD_POOLS},
            "VECLIB_MAXIMUM_THREADS": str(threads),
            "PYTHONSAFEPATH": "1",  # a file in the current folder must not stand in for a library
            **(environment or {}),
        }
        self._executor: Any = None
        self._closed = False

    def run(self, batch: Batch) -> list[Outcomes]:
        """The outcomes of the batch's first runs: at least one, and those that were started within its seconds."""
        began = time.perf_counter()
        result = self.attempt(batch)
        if (
            isinstance(result, str) and KILLED in result and len(batch) == 1
        ):  # from outside, perhaps for another's fault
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
        except TimedOut:
            cause = f"timed out: still running after timeout = {batch.timeout:g} s"
        except TerminatedWorkerError as error:
            codes = re.search(r"\{(.*?)\}", str(error))
            cause = f"the worker process died: {codes[1] if codes else 'no exit code'}"
            cause += ", which is also how the system ends a process that takes too much memory" * (KILLED in cause)
        self._stop_child()
        return cause

    def close(self) -> None:
        """Ends the child at once, whatever it is doing."""
        self._closed = True
        self._stop_child()

    def _call(self, function: Callable[[Batch], Any], batch: Batch, timeout: float | None) -> Any:
        if self._closed:
            raise RuntimeError("the supervisor is closed")
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1, initializer=worker.start, initargs=[os.getpid()], env=self._environment
            )
        return self._executor.submit(function, batch).result(timeout)

    def _stop_child(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)
