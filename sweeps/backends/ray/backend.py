"""Batches as Ray tasks."""

import math
import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread

from analysis.text import counted
from sweeps.backends.local import worker_places
from sweeps.backends.machine import visible_gpus
from sweeps.backends.processes import blocking_pair
from sweeps.backends.ray import private, slurm, task
from sweeps.backends.ray.discovery import find_cluster
from sweeps.backends.ray.messages import Connect, Demand, Done, Failed, LiveNodes, Lost, Node, Refused, Report, Submit
from sweeps.errors import InputError
from sweeps.store.record import Failure, FailureKind, Records, failed
from sweeps.study.model import Resources
from sweeps.trainers.protocol import Batch, is_isolated

SPLIT_AFTER = 3  # losses of one batch, from which on only its first run is tried
GIVE_UP_AFTER = 8  # and after which that run is an error
DEMAND_SECONDS = 5.0  # between requests to the autoscaler, and before the first: a short sweep starts no machine
MOST_DEMAND = 10_000


@dataclass
class Pending:
    batch: Batch
    future: Future[list[Records]] = field(default_factory=Future)
    losses: int = 0


class RayBackend:
    """It uses a cluster that is running, or else starts a private Ray: on this machine, or on a Slurm job's nodes."""

    def __init__(self, workers: int | None, resources: Resources, log: Callable[[str], None], on_slurm: bool) -> None:
        self._log, self._address = log, None if on_slurm else find_cluster(log)
        other_nodes = slurm.other_nodes() if on_slurm else 0
        self._is_networked = bool(self._address or other_nodes)
        self._shape: dict[str, float] = {"CPU": resources.cpus}
        if resources.gpus:
            self._shape["GPU"] = resources.gpus if resources.gpus < 1 else math.ceil(resources.gpus)
        self._limit, size = workers or sys.maxsize, dict[str, int]()
        if on_slurm:
            if not task.tasks_fitting(size := slurm.granted(), self._shape):
                raise InputError(f"a run needs {_amounts(self._shape)}, but the job has {_amounts(size)} on this node")
        elif not self._address:
            self._limit = len(worker_places(workers, resources))
            size = {"CPU": self._limit * resources.cpus, "GPU": len(visible_gpus()) if resources.gpus else 0}
        software, environment = (
            task.software() if self._is_networked else {},
            None if self._address else dict(os.environ),
        )
        self._context = pickle.dumps(task.Context(software, self._shape, str(Path.cwd()), environment))

        self._pending: dict[int, Pending] = {}
        self._numbers = count()
        self._nodes: dict[str, Node] | None = None  # until Ray is up
        self._addresses: dict[str, str] = {}  # also of the nodes that are gone
        self._refused: dict[str, str] = {}
        self._runs: Counter[str] = Counter()
        self._capacity = self._demand = 0
        self._demanded_at = time.monotonic()
        self._description = "Ray, which is starting"
        self._failure: Exception | None = None
        self._notices: SimpleQueue[str] = SimpleQueue()

        self._folder = private.new_folder_name()
        self._sending = Lock()
        self._relay, self._socket = _start_relay()
        self._line = Connection(os.dup(self._socket.fileno()))
        self._send(Connect(self._address, self._folder, self._shape, size, other_nodes, _callers_runtime_env()))
        self._listener = Thread(target=self._listen, daemon=True)
        self._listener.start()

    def slots(self, wanted: int) -> int:
        notices = [self._notices.get() for _ in range(self._notices.qsize())]
        for line in dict.fromkeys(notices):  # a node's workers go together
            self._log(line)
        if self._failure:
            raise self._failure
        if not self._is_networked or self._nodes is None:
            return min(self._capacity, self._limit)
        if self._address:
            self._ask_autoscaler(min(wanted, self._limit, MOST_DEMAND))
        # While work is plentiful, a second batch waits for each core. That hides the network's delay, and it moves
        # those autoscalers that ignore a request which they cannot meet in full.
        return min(max(self._capacity, min(wanted // 2, 2 * self._capacity), 1), self._limit)

    def submit(self, batch: Batch) -> Future[list[Records]]:
        self._launch(pending := Pending(batch))
        return pending.future

    def describe(self) -> str:
        return self._description

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._listener.join()
        self._line.close()
        self._socket.close()
        self._relay.wait()
        shutil.rmtree(self._folder, ignore_errors=True)  # in case Ray has aborted the relay
        if self._is_networked and self._runs:
            shares = (f"{self._name(node)} did {counted(runs, 'run')}" for node, runs in self._runs.most_common())
            with suppress(OSError):  # the terminal may be what was lost
                self._log(f"Nodes: {', '.join(shares)}.")

    def _ask_autoscaler(self, tasks: int) -> None:
        if tasks != self._demand and time.monotonic() - self._demanded_at > DEMAND_SECONDS:
            self._demand, self._demanded_at = tasks, time.monotonic()
            self._send(Demand(tasks))

    def _launch(self, pending: Pending) -> None:
        # Each attempt has a number of its own, and is answered once: a batch that ran twice is still stored once.
        self._pending[number := next(self._numbers)] = pending
        artifacts = pending.batch.artifacts if self._is_networked and is_isolated(pending.batch.trainer) else None
        self._send(Submit(number, self._context, pickle.dumps(pending.batch), tuple(self._refused), artifacts))

    def _send(self, message: Connect | Submit | Demand) -> None:
        with self._sending, suppress(OSError):  # the listener reports a relay that is gone
            self._line.send(message)

    def _listen(self) -> None:
        try:
            while True:
                self._handle(self._line.recv())
        except (EOFError, OSError):
            self._failure = self._unusable("it has stopped. Finished runs are stored, and the same command resumes")
        except Exception as error:
            self._failure = error

    def _handle(self, report: Report) -> None:
        match report:
            case Done(number, node, packed):
                records = pickle.loads(packed)
                self._runs[node] += sum(map(len, records))
                self._pending.pop(number).future.set_result(records)
            case Lost(number, cause):
                self._retry(self._pending.pop(number), cause)
            case Refused(number, node, reason):
                if node not in self._refused:
                    self._refused[node] = reason
                    self._notices.put(f"Node {self._name(node)} is refused: {reason}")
                self._launch(self._pending.pop(number))
            case LiveNodes(nodes):
                self._count({node.id: node for node in nodes})
            case Failed(cause):
                raise self._unusable(cause)

    def _retry(self, pending: Pending, cause: str) -> None:
        pending.losses += 1
        if pending.losses == GIVE_UP_AFTER:
            failure = Failure(FailureKind.WORKER_LOST, f"its Ray worker was lost {GIVE_UP_AFTER} times. {cause}")
            pending.future.set_result([failed(failure, 0.0)])
            return
        if pending.losses == SPLIT_AFTER:
            pending.batch = pending.batch.part(0, 1)
        self._notices.put("A worker was lost; its runs start again.")
        self._launch(pending)

    def _count(self, nodes: dict[str, Node]) -> None:
        self._addresses |= {node.id: node.address for node in nodes.values()}
        for gone in (self._nodes or {}).keys() - nodes.keys():
            self._notices.put(f"Node {self._name(gone)} has left.")
        fits = [
            task.tasks_fitting(node.resources, self._shape) for node in nodes.values() if node.id not in self._refused
        ]
        self._capacity, self._nodes = sum(fits), nodes
        if self._capacity:
            cores = counted(min(self._capacity, self._limit) * int(self._shape["CPU"]), "core")
            used = counted(len(fits) - fits.count(0), "Ray node")
            self._description = f"{cores} of {used if self._is_networked else 'a private Ray'}"
        elif reasons := [reason for node, reason in self._refused.items() if node in nodes]:
            raise self._unusable(f"every node that could work is refused: {reasons[0]}")
        else:
            self._description = f"Ray, waiting for a node with {_amounts(self._shape)}"

    def _name(self, node: str) -> str:
        return self._addresses.get(node, node[:8])

    def _unusable(self, cause: str) -> InputError:
        which = f"the Ray cluster at {self._address}" if self._address else "the private Ray"
        return InputError(f"cannot use {which}: {cause}")


def _amounts(resources: Mapping[str, float]) -> str:
    return " and ".join(f"{amount:g} {name}" for name, amount in resources.items())


def _start_relay() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = blocking_pair()
    with theirs:
        relay = subprocess.Popen(
            [sys.executable, "-P", "-m", "sweeps.backends.ray.relay", str(theirs.fileno())],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(each).absolute()) for each in sys.path)},
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # out of reach of what ends the sweep, so that it can clear up
        )
    return relay, ours


def _callers_runtime_env() -> dict[str, object]:
    ray = sys.modules.get("ray")
    inside_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ  # the relay inherits a job's, and Ray refuses it twice
    return dict(ray.get_runtime_context().runtime_env) if ray and ray.is_initialized() and not inside_job else {}
