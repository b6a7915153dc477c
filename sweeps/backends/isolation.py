"""Gives each run of Python code a process of its own, so that no run can affect another.

A worker forks a server, which loads the code and its libraries once and forks each run. Whatever would make that differ
from a new process (a thread, an open file, a draw of chance) is left for each run to load itself.
"""

import atexit
import gc
import io
import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

from sweeps.backends import processes
from sweeps.backends.process_group import adopt_orphans
from sweeps.code.inputs import Surroundings
from sweeps.code.preloading import Import
from sweeps.code.references import Command, users_traceback
from sweeps.code.tracing import Log, Trace, mark_start, untraced
from sweeps.store.artifacts import Artifacts, sharing_log
from sweeps.store.inputs import trace_of, usage_of
from sweeps.store.record import Failure, FailureKind, Records, failed, merged
from sweeps.trainers import seeding
from sweeps.trainers.protocol import Batch, Trainer

WATCH_SECONDS = 0.1
FINISH_SECONDS = 60  # for the threads and exit handlers of a run that has returned
STDOUT, STDERR = 1, 2
LOAD = None  # among the steps of a server's start, the one that loads the user's code
Step = Import | None
_running: set[int | None] = set()  # the ids of this worker's servers, of which it has one for each trainer


class ForkServer:
    def __init__(self, trainer: Trainer, surroundings: Surroundings) -> None:
        is_command = any(isinstance(code, Command) for code in trainer.own_code)
        self._trainer, self._log = trainer, Log(surroundings, in_study_folder=is_command)
        self._result = tempfile.TemporaryFile("w+b", buffering=0)  # noqa: SIM115
        self._log.watch_data_of(trainer.own_code)
        self._pid: int | None = None
        self._width = trainer.runs_per_process  # of the next process
        self.load_failure: Failure | None = None
        self._steps: list[Step] = [LOAD, *(each for code in trainer.own_code for each in code.preloads.after_loading)]

    def start(self) -> None:
        """Starts again without each step that proves unsafe. That depends on the code alone, so all workers agree."""
        while not self._pid:
            self._log.begin(self._log.declared(self._trainer.own_code))
            self._line, theirs = Pipe()
            with theirs:
                self._pid = processes.fork(partial(self._serve, theirs))
            _running.add(self._pid)
            for step in self._steps:
                if (answer := self._answer()) is not True:
                    self._leave_out(step, answer)
                    break
            self._inherited = self._log.trace()

    def train(self, batch: Batch) -> list[Records]:
        records, began = list[Records](), time.perf_counter()
        while len(records) < len(batch) and not (records and time.perf_counter() - began > batch.seconds):
            part = batch.part(len(records), len(records) + self._width)
            try:
                result = self._attempt(part)
                if result[0].failures and result[0].failures[0].signal in processes.FROM_OUTSIDE:  # maybe not its fault
                    result = self._attempt(part)
            except BaseException:
                self._end()  # or the next run would take this one's answer for its own
                raise
            if not (failure := result[0].failures.get(0)):
                self._width = min(2 * self._width, self._trainer.runs_per_process)
            elif len(part) > 1 and failure.kind != FailureKind.TIMEOUT:  # until the run at fault stands alone
                self._width = len(part) // 2
                continue
            records += result
        return merged(records)

    def _leave_out(self, step: Step, answer: object) -> None:
        self._end()
        if step is LOAD:
            self.load_failure = answer if isinstance(answer, Failure) else None
            self._steps = [each for code in self._trainer.own_code for each in code.preloads.without_loading]
        else:
            self._steps = [each for each in self._steps if each != step]

    def _end(self) -> None:
        _running.discard(self._pid)
        processes.end_descendants(sparing=_running)
        self._line.close()
        self._pid = None

    def _answer(self, timeout: float | None = None, folders: Sequence[Artifacts] = ()) -> Any:
        """Returns the server's next message, None if it has died, or a TimeoutError if its run outlasts the timeout."""
        noted = None
        with suppress(EOFError, OSError):
            while not self._line.poll(WATCH_SECONDS):
                if self._log.catch_up() and folders and (usage := usage_of(self._log.trace())) != noted:
                    noted = usage
                    for each in folders:  # so that after a kill it is known what a checkpoint rests on
                        each.note_usage(usage)
                if timeout and self._log.started_at and time.monotonic() - self._log.started_at > timeout:
                    return TimeoutError()
                if os.waitpid(self._pid or 0, os.WNOHANG)[0]:  # what it has started may hold the line open
                    return None
            return self._line.recv()
        return None

    def _attempt(self, batch: Batch) -> list[Records]:
        """Trains the runs in one process, and returns a record for each."""
        self.start()
        folders, trace = batch.folders(), self._inherited
        for each in folders:
            each.open()
            trace |= trace_of(earlier, self._log.surroundings) if (earlier := each.usage()) else Trace()
        self._log.begin(trace, {each.path for each in folders}, batch.values())
        self._result.truncate(0)
        began = time.monotonic()
        with sharing_log(folders):
            with suppress(OSError):
                self._line.send(replace(batch, trainer=None))  # type: ignore[arg-type]  # the server has it
            exit_code = self._answer(batch.timeout, folders)
            if timed_out := isinstance(exit_code, TimeoutError):
                processes.kill_descendants(self._pid)
                exit_code = self._answer()
        if exit_code is None:
            self._end()
        usage = usage_of(self._log.trace())
        for each in folders:
            each.close(usage)
        with suppress(EOFError, pickle.UnpicklingError):  # a finished run counts, however its process then ended
            self._result.seek(0)
            return [replace(each, usage=usage) for each in pickle.loads(self._result.readall())]
        crash = processes.crash(-signal.SIGKILL if exit_code is None else exit_code)
        failure = processes.timed_out(batch.timeout) if batch.timeout and timed_out else folders[0].explained(crash)
        return [replace(failed(failure, time.monotonic() - (self._log.started_at or began)), usage=usage)] * len(batch)

    def _serve(self, line: Connection) -> None:
        self._line.close()
        adopt_orphans()
        seeding.seed_globals(0)
        held = processes.unshareable()
        self._log.attach()
        for step in self._steps:
            try:
                loaded = [(code, code.load()) for code in self._trainer.own_code] if step is LOAD else []
                if step:
                    step.perform()
                with untraced():
                    line.send(all(code.loads_alike() for code, _ in loaded) and processes.unshareable() <= held)
            except BaseException as error:
                line.send(Failure(FailureKind.EXCEPTION, users_traceback(error)))
        gc.freeze()  # so that no run pays for searching, and so copying, the server's objects
        while True:
            pid = processes.fork(partial(self._run, replace(line.recv(), trainer=self._trainer), line))
            exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            with untraced():
                processes.end_descendants()
            line.send(exit_code)

    def _run(self, batch: Batch, line: Connection) -> None:
        line.close()
        with untraced(), batch.folders()[0].log.open("ab") as log:
            for stream in (STDOUT, STDERR):
                os.dup2(log.fileno(), stream)
        atexit._clear()  # the server's handlers would clear up what later runs need
        pid, began, first = os.getpid(), time.monotonic(), next(iter(batch))
        try:
            seeding.seed_globals(first.seed)
            self._trainer.warm_up(first.config)
            seeding.seed_globals(first.seed)
            mark_start()
            records = self._trainer.train(batch)
        except BaseException as error:
            failure = Failure(FailureKind.EXCEPTION, users_traceback(error))
            os.write(STDERR, f"{failure.message}\n".encode(errors="backslashreplace"))
            records = [failed(failure, time.monotonic() - began)] * len(batch)
        if os.getpid() == pid:  # and not a fork that the run has left to return
            self._result.seek(0)
            with open(self._result.fileno(), "wb", closefd=False) as file:
                pickle.dump(records, file, pickle.HIGHEST_PROTOCOL)
            _finish_like_a_program()


def _finish_like_a_program() -> None:
    signal.alarm(FINISH_SECONDS)
    threading._shutdown()  # type: ignore[attr-defined]  # waits for threads, such as one that saves a checkpoint
    atexit._run_exitfuncs()
    for file in [each for each in gc.get_objects() if issubclass(type(each), io.TextIOWrapper | io.BufferedWriter)]:
        with suppress(OSError, ValueError):
            file.flush()
