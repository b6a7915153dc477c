"""The process that Ray knows as the job's driver. It turns requests into tasks, and ends when the sweep hangs up.

Ray reads its settings once per process, takes over signals and the process group, and aborts the process when the
head is gone. Here, none of that reaches the calling program or the results that it has yet to write; and a sweep
that is killed still has someone to clear up after it.
"""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NoReturn

from sweeps.backends.ray import private, slurm
from sweeps.backends.ray.archive import Archive
from sweeps.backends.ray.messages import Connect, Demand, Done, Failed, LiveNodes, Lost, Node, Refused, Report, Submit

POLL_SECONDS = 1.0
RELEASE_SECONDS = 5.0
ENVIRONMENT = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the current folder
    "RAY_DEDUP_LOGS": "0",  # Ray would hold back printed lines that differ only in their numbers
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # Ray would print a stack trace for a scheduler's SIGTERM
    "RAY_NUM_REDIS_GET_RETRIES": "2",  # attempts to reach the head, of up to 40 seconds each
}


def run_batch(context: bytes, batch: bytes, archive: Any) -> tuple[str, bytes | None, str]:
    """Returns the node, and the records or else why it is unfit. As part of `__main__`, this travels by value."""
    import ray

    node = ray.get_runtime_context().get_node_id()
    try:
        from sweeps.backends.ray.jobs import import_libraries_first

        import_libraries_first()
        from sweeps.backends.ray.task import run

        return node, *run(context, batch, archive)
    except Exception as error:  # the node may lack rlsweep altogether
        return node, None, f"{type(error).__name__}: {error}"


class Relay:
    def __init__(self, line: Connection) -> None:
        self._line = line
        self._config: Connect = line.recv()
        self._requests: SimpleQueue[Submit | Demand] = SimpleQueue()
        self._reports: SimpleQueue[Report] = SimpleQueue()
        self._release: Callable[[], None] = lambda: None
        self._folder = self._config.folder
        self._other_nodes: slurm.OtherNodes | None = None
        self._folder.mkdir(0o700)

    def serve(self) -> NoReturn:
        try:
            for job in (self._send_reports, self._work):
                self._in_background(job)
            while True:
                self._requests.put(self._line.recv())
        finally:
            self._end()

    def _in_background(self, job: Callable[[], None]) -> None:
        def reporting() -> None:
            try:
                job()
            except Exception as error:
                self._reports.put(Failed(str(error) or repr(error)))

        threading.Thread(target=reporting, daemon=True).start()

    def _send_reports(self) -> None:
        while True:
            self._line.send(self._reports.get())

    def _work(self) -> None:
        ray, shape = self._connect(), self._config.shape
        self._in_background(partial(self._poll_nodes, ray))
        # The driver retries, since it can cut a batch. max_calls=0 keeps a worker that has used a GPU.
        options = {"num_cpus": shape["CPU"], "num_gpus": shape.get("GPU", 0), "max_retries": 0, "max_calls": 0}
        anywhere = ray.remote(**options)(run_batch)
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        archive_at = cache(ray.remote(num_cpus=0, label_selector=here, max_restarts=-1)(Archive).remote)
        while True:
            request = self._requests.get()
            if isinstance(request, Demand):
                self._release = partial(_ask_autoscaler, [])  # a request outlives its job, and keeps machines running
                _ask_autoscaler([shape] * request.tasks)
                continue
            selector = {"ray.io/node-id": f"!in({','.join(request.avoided)})"}
            task = anywhere.options(label_selector=selector) if request.avoided else anywhere
            reference = task.remote(request.context, request.batch, request.artifacts and archive_at(request.artifacts))
            reference.future().add_done_callback(partial(self._on_result, request.number))

    def _connect(self) -> Any:
        address, _, _, size, other_nodes, runtime_env = self._config
        os.chdir(self._folder)  # Ray puts the current folder first on its workers' import path
        if address:
            os.environ.update(private.NO_REPORTS | private.LOOPBACK)
            arguments: dict[str, Any] = {"address": address, "runtime_env": runtime_env}
        else:
            arguments = private.prepare(self._folder, size, networked=bool(other_nodes))
        os.environ.update(ENVIRONMENT)
        import ray

        ray.init(**arguments, logging_level=logging.ERROR)
        if other_nodes:
            token = (self._folder / private.TOKEN).read_text()
            self._other_nodes = slurm.OtherNodes(other_nodes, ray.get_runtime_context().gcs_address, token)
            self._release = self._other_nodes.stop
        return ray

    def _poll_nodes(self, ray: Any) -> None:
        while True:
            alive = [each for each in ray.nodes() if each["Alive"]]
            if self._other_nodes and self._other_nodes.step.poll() is not None and len(ray.nodes()) == 1:
                raise RuntimeError("none of the job's other nodes could join it")
            self._reports.put(LiveNodes([Node(n["NodeID"], n["NodeManagerAddress"], n["Resources"]) for n in alive]))
            time.sleep(POLL_SECONDS)

    def _on_result(self, number: int, future: Future[tuple[str, bytes | None, str]]) -> None:
        if error := future.exception():
            self._reports.put(Lost(number, f"{type(error).__name__}: {error}"))
        else:
            node, records, refusal = future.result()
            self._reports.put(Done(number, node, records) if records else Refused(number, node, refusal))

    def _end(self) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with suppress(Exception):
            (release := threading.Thread(target=self._release)).start()
            release.join(RELEASE_SECONDS)
        with suppress(Exception):
            private.clear_up(self._folder)
        os.killpg(0, signal.SIGKILL)  # this process, and whatever Ray started meanwhile. Its tasks end with it.
        raise AssertionError


def _ask_autoscaler(bundles: list[dict[str, float]]) -> None:
    from ray.autoscaler.sdk import request_resources

    request_resources(bundles=bundles)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(EOFError):  # the sweep ended before its first word
        Relay(Connection(int(sys.argv[1]))).serve()
