"""What the driver and its relay tell each other."""

from pathlib import Path
from typing import NamedTuple


class Connect(NamedTuple):
    """This is the driver's first message."""

    address: str | None  # None starts a private Ray
    folder: Path  # for the relay to make and work in
    shape: dict[str, float]  # the CPU and GPU that one task takes
    size: dict[str, int]  # those of a private Ray on this machine
    other_nodes: int  # of the Slurm job, which join that Ray
    runtime_env: dict[str, object]  # the calling program's, if it uses Ray itself


class Submit(NamedTuple):
    number: int
    context: bytes  # a task.Context. The relay unpacks neither this nor the batch.
    batch: bytes
    avoided: tuple[str, ...]  # the ids of nodes
    artifacts: Path | None  # where the runs' folders belong, if they have any and may be on other nodes


class Demand(NamedTuple):
    tasks: int


class Node(NamedTuple):
    id: str
    address: str
    resources: dict[str, float]


class LiveNodes(NamedTuple):
    nodes: list[Node]


class Done(NamedTuple):
    number: int
    node: str
    records: bytes


class Refused(NamedTuple):
    number: int
    node: str
    reason: str


class Lost(NamedTuple):
    number: int
    cause: str


class Failed(NamedTuple):
    """This is the relay's last message."""

    cause: str


Report = LiveNodes | Done | Refused | Lost | Failed
