"""Runs of any program. It prints straight to the run's log, from which its metrics are read."""

import os
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, ClassVar

from sweeps.code.command import filled
from sweeps.code.references import Command, UsersCode
from sweeps.code.tracing import untraced
from sweeps.identity.spec import Config
from sweeps.store import reports
from sweeps.store.artifacts import Artifacts
from sweeps.store.record import Failure, FailureKind, Records, failed
from sweeps.study.nested import walk
from sweeps.trainers import events, printed
from sweeps.trainers.context import Pruned, Run, runs_of
from sweeps.trainers.functions import parameters
from sweeps.trainers.protocol import Batch, BatchKey
from sweeps.trainers.returned import pruned_record, record_of

WATCH_SECONDS = 0.25
GRACE_SECONDS = 10.0  # in which a pruned program may save its state, before it is killed
HEADING = b"[rlsweep] $ "  # in the log, before the command line of each attempt


@dataclass(frozen=True)
class CommandTrainer:
    command: Command
    runs_per_process: ClassVar[int] = 1

    @property
    def own_code(self) -> tuple[UsersCode, ...]:
        return (self.command,)

    def batch_key(self, config: Config) -> BatchKey:
        return BatchKey(self)

    def warm_up(self, config: Config) -> None:
        self.command.load()

    def train(self, batch: Batch) -> list[Records]:
        (spec,), (run,), (artifacts,) = batch, runs_of(batch), batch.folders()
        own = {"seed": spec.seed, "id": run.id, "dir": run.dir, "steps": self.command.steps}
        arguments = filled(self.command.words, own | dict(walk(parameters(spec.config))))
        with artifacts.log.open("ab") as log:
            line = os.fsencode(shlex.join(arguments).encode("unicode_escape"))
            log.write(b"\n" * bool(log.tell()) + HEADING + line + b"\n")
        with untraced():
            watcher = _Watcher(run, artifacts, self.command.step)
        began = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=self.command.folder, env={"PYTHONUNBUFFERED": "1"} | dict(os.environ))
        with untraced():
            # A thread waits, since `wait` with a time limit polls, and would notice the end up to 50 ms late.
            ended = ThreadPoolExecutor(1).submit(process.wait)
            try:
                while wait([ended], WATCH_SECONDS).not_done:
                    watcher.report_news()
                watcher.report_news()
            except Pruned:
                process.terminate()
                if wait([ended], GRACE_SECONDS).not_done:
                    process.kill()
            seconds = time.perf_counter() - began
            last, curves = _results(artifacts, self.command.step)
            if pruned := pruned_record(curves, batch.cutoff, seconds):
                return [pruned]
            if process.returncode:
                return [failed(artifacts.explained(_failure(process.returncode)), seconds)]
            return [record_of(last, curves, run, seconds)]


class _Watcher:
    """Passes on what the program prints and writes, while it runs."""

    def __init__(self, run: Run, artifacts: Artifacts, step_name: str) -> None:
        self._run, self._artifacts, self._step_name = run, artifacts, step_name
        self._offsets = {file: file.stat().st_size for file in (artifacts.log, *events.event_files(artifacts.files))}

    def report_news(self) -> None:
        news = [printed.report_of(each, self._step_name) for each in printed.values_in(self._new_lines())]
        for file in events.event_files(self._artifacts.files):
            scalars, self._offsets[file] = events.read(file, self._offsets.get(file, 0))
            news += [(each.step, {each.tag: each.value}) for each in scalars]
        for step, values in sorted(filter(None, news), key=lambda report: report[0]):
            self._run.add_point(step, values)

    def _new_lines(self) -> bytes:
        with self._artifacts.log.open("rb") as log:
            log.seek(self._offsets[self._artifacts.log])
            output = log.read()
        end = max(output.rfind(b"\n"), output.rfind(b"\r")) + 1
        self._offsets[self._artifacts.log] += end
        return output[:end]


def _results(artifacts: Artifacts, step_name: str) -> tuple[dict[str, Any], dict[str, reports.Curve]]:
    """Returns the last values and the curves. All is read anew, since the watcher misses some at a kill."""
    last: dict[str, Any] = {}
    attempts: list[list[reports.Report]] = []
    for output in (b"\n" + artifacts.log.read_bytes()).split(b"\n" + HEADING)[1:]:
        attempts.append([])
        for values in printed.values_in(output.partition(b"\n")[2]):
            if report := printed.report_of(values, step_name):
                attempts[-1].append(report)
            last |= {name: value for name, value in values.items() if not report or name not in (*report[1], step_name)}
    return last, reports.curves_of([*attempts, *events.attempts(artifacts.files)])


def _failure(exit_code: int) -> Failure:
    if exit_code > 0:
        return Failure(FailureKind.CRASH, f"the command ended with exit code {exit_code}")
    return Failure(
        FailureKind.CRASH, f"the command was ended by signal {-exit_code}: {signal.strsignal(-exit_code)}", -exit_code
    )
