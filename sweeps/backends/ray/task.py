"""What a Ray worker does with a batch: checks that its code is the driver's, and hands it to a supervised child."""

import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from sweeps.backends.ray.mirror import mirroring
from sweeps.backends.supervisor import Supervisor
from sweeps.code.cache import fingerprint
from sweeps.store.record import Records
from sweeps.trainers.protocol import Batch

DEVICES = "CUDA_VISIBLE_DEVICES"


class Context(NamedTuple):
    """This is the same for all batches of a sweep."""

    software: dict[str, str]  # what a node must have alike
    shape: dict[str, float]
    folder: str  # the driver's current one
    environment: dict[str, str] | None  # the driver's, for a private Ray, whose own is not for users' code


@cache
def software() -> dict[str, str]:
    return {"rlsweep": fingerprint("rlcore", "sweeps")[:12], **{name: version(name) for name in ("numba", "numpy")}}


def tasks_fitting(resources: Mapping[str, float], shape: dict[str, float]) -> int:
    cores, gpus, share = resources.get("CPU", 0), resources.get("GPU", 0), shape.get("GPU", 0)
    if not share:
        return int(cores // shape["CPU"])
    return int(min(cores // shape["CPU"], gpus // share if share >= 1 else gpus * int(1 / share)))


def run(packed_context: bytes, packed_batch: bytes, archive: Any) -> tuple[bytes | None, str]:
    """Returns the pickled records, or else why this node cannot do the sweep's work.

    `archive` is the actor that has the runs' folders, or None where they can be written directly.
    """
    context: Context = pickle.loads(packed_context)
    for name, wanted in context.software.items():
        if (found := software()[name]) != wanted:
            return None, f"its {name} ({found}) differs from the driver's ({wanted})"
    batch: Batch = pickle.loads(packed_batch)
    supervisor = _supervisor(packed_context, os.environ.get(DEVICES))
    if failure := supervisor.load(batch):
        return None, failure.message
    records = supervisor.run(batch) if archive is None else _run_mirrored(supervisor, batch, archive)
    return pickle.dumps(records, pickle.HIGHEST_PROTOCOL), ""


def _run_mirrored(supervisor: Supervisor, batch: Batch, archive: Any) -> list[Records]:
    with mirroring(archive, [spec.id for spec in batch]) as root:
        records = supervisor.run(replace(batch, artifacts=root))
    for texts in (texts for each in records for texts in each.texts.values()):  # such as the path of a model
        texts[:] = [text.replace(str(root), str(batch.artifacts)) for text in texts]
    return records


_current: dict[tuple[bytes, str | None], Supervisor] = {}


def _supervisor(packed_context: bytes, devices: str | None) -> Supervisor:
    """Returns the same one for the life of this worker, unless Ray assigns it other GPUs."""
    if (key := (packed_context, devices)) not in _current:
        if _current:
            _current.popitem()[1].close()
        _current[key] = _new_supervisor(pickle.loads(packed_context), devices)
    return _current[key]


def _new_supervisor(context: Context, devices: str | None) -> Supervisor:
    ray = sys.modules["ray"]
    here = ray.get_runtime_context().get_node_id()
    resources = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    environment = dict(os.environ if context.environment is None else context.environment)
    environment.pop(DEVICES, None)  # the driver's may be other jobs' on this node
    if devices is not None:
        environment[DEVICES] = devices
    environment["RLSWEEP_WORKERS"] = str(tasks_fitting(resources, context.shape))
    with suppress(OSError):  # relative paths mean what they do to the driver, on the nodes that have its folder
        os.chdir(context.folder)
    return Supervisor(int(context.shape["CPU"]), environment)
