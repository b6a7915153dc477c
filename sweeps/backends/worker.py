"""What a worker process does."""

import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from io import TextIOWrapper
from multiprocessing.connection import Connection
from pathlib import Path

import sweeps.trainers.compiled  # both kinds of trainer are imported while the driver still plans
import sweeps.trainers.functions  # noqa: F401
from sweeps.backends.isolation import ForkServer
from sweeps.backends.process_group import adopt_orphans
from sweeps.code.cache import use_disk_cache
from sweeps.code.importing import lend_real_names
from sweeps.code.inputs import Surroundings
from sweeps.code.references import users_traceback
from sweeps.code.tracing import Log, untraced
from sweeps.store.inputs import usage_of
from sweeps.store.record import Failure, FailureKind, Records
from sweeps.trainers.protocol import Batch, Trainer, is_isolated


def serve() -> None:
    """Answers calls on the socket that the last argument names, until it closes."""
    line = Connection(int(sys.argv.pop()))
    os.set_inheritable(line.fileno(), False)
    os.register_at_fork(after_in_child=line.close)
    for stop in (signal.SIGTTIN, signal.SIGTTOU):  # with which a terminal halts a background group that touches it
        signal.signal(stop, signal.SIG_IGN)
    if isinstance(sys.stdout, TextIOWrapper):  # a worker ends by a kill, which would lose what a run has printed
        sys.stdout.reconfigure(line_buffering=True)
    use_disk_cache()
    lend_real_names()
    adopt_orphans()
    with suppress(EOFError, ConnectionError):
        while True:
            function, batch = line.recv()
            try:
                result = function(batch)
            except BaseException as error:  # Ctrl-C never reaches a worker, so even an interrupt is the run's own
                result = Failure(FailureKind.EXCEPTION, users_traceback(error))
            line.send(result)


def warm_up(batch: Batch) -> Failure | None:
    if is_isolated(batch.trainer):
        (server := _server(batch.trainer, batch.study_folder)).start()
        return server.load_failure
    if batch.trainer.own_code:
        _log(batch.study_folder).attach()
    batch.trainer.warm_up(batch.configs[0])
    return None


def train(batch: Batch) -> list[Records]:
    if is_isolated(batch.trainer):
        return _server(batch.trainer, batch.study_folder).train(batch)
    if not batch.trainer.own_code:
        return batch.trainer.train(batch)
    # A compiled plug-in runs as Python only while it is loaded and prepared, which later batches do not repeat.
    warm_up(batch)
    records, log = batch.trainer.train(batch), _log(batch.study_folder)
    trace = log.trace()
    usage = usage_of(replace(trace, read=log.declared(batch.trainer.own_code).read | trace.read))
    return [replace(each, usage=usage) for each in records]


@cache
def _server(trainer: Trainer, study_folder: Path | None) -> ForkServer:
    with untraced():
        return ForkServer(trainer, _surroundings(study_folder))


@cache
def _log(study_folder: Path | None) -> Log:
    return Log(_surroundings(study_folder))


_surroundings = cache(Surroundings.here)  # as they were before any of the user's code ran
