"""Batches on processes of this machine."""

import math
import os
from concurrent.futures import Future, ThreadPoolExecutor
from queue import LifoQueue

from sweeps.backends.machine import usable_cores, visible_gpus
from sweeps.backends.supervisor import Supervisor
from sweeps.errors import InputError
from sweeps.store.record import Records
from sweeps.study.model import Resources
from sweeps.trainers.protocol import Batch

EARLY_WORKERS = 32  # started at once, so that their imports overlap the driver's


class LocalBackend:
    def __init__(self, workers: int | None, resources: Resources) -> None:
        places = worker_places(workers, resources)
        shared = os.environ | {"RLSWEEP_WORKERS": str(len(places))}
        self._supervisors = [Supervisor(resources.cpus, shared | place) for place in places]
        self._idle: LifoQueue[Supervisor] = LifoQueue()  # a process starts on first use, so reuse the latest
        for supervisor in self._supervisors:
            self._idle.put(supervisor)
        self._threads = ThreadPoolExecutor(len(places))
        for supervisor in self._supervisors[-EARLY_WORKERS:]:
            self._threads.submit(supervisor.worker)

    def slots(self, wanted: int) -> int:
        return len(self._supervisors)

    def submit(self, batch: Batch) -> Future[list[Records]]:
        return self._threads.submit(self._run, batch)

    def describe(self) -> str:
        return f"{len(self._supervisors)} local worker{'s' * (len(self._supervisors) > 1)}"

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for supervisor in self._supervisors:
            supervisor.close()

    def _run(self, batch: Batch) -> list[Records]:
        supervisor = self._idle.get()
        try:
            return supervisor.run(batch)
        finally:
            self._idle.put(supervisor)


def default_workers(resources: Resources) -> int:
    if resources.cpus > (cores := usable_cores()):
        raise InputError(f"trainer.cpus: a run asks for {resources.cpus} cores, but this machine offers {cores}")
    return cores // resources.cpus


def worker_places(workers: int | None, resources: Resources) -> list[dict[str, str]]:
    """Returns, for each worker on this machine, the variables that give it its GPUs, or its share of one."""
    count = workers or default_workers(resources)
    if not resources.gpus:
        return [{}] * count
    devices, whole = visible_gpus(), math.ceil(resources.gpus)
    if whole > len(devices):
        raise InputError(f"trainer.gpus: a run asks for {resources.gpus:g}, but this machine shows {len(devices)} GPUs")
    groups = [",".join(devices[start : start + whole]) for start in range(0, len(devices) - whole + 1, whole)]
    return [{"CUDA_VISIBLE_DEVICES": group} for group in groups * max(1, int(1 / resources.gpus))][:count]
