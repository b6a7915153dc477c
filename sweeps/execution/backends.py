"""Where batches run."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from typing import Protocol

from sweeps.execution.batches import Batch, Outcomes
from sweeps.study.model import Resources

NAMES = ("local", "ray")


class Backend(Protocol):
    def slots(self, wanted: int) -> int:
        """How many batches can run at once now, given that there is work for `wanted`. Asked again and again."""

    def submit(self, batch: Batch) -> Future[list[Outcomes]]: ...

    def describe(self) -> str:
        """For the progress display, such as "8 local workers"."""

    def close(self) -> None:
        """Abandons what is in flight, and leaves no process behind."""


def open_backend(
    name: str, workers: int | None, resources: Resources, say: Callable[[str], None]
) -> AbstractContextManager[Backend]:
    if name == "ray":
        from sweeps.cluster.backend import RayBackend

        return closing(RayBackend(workers, resources, say))
    from sweeps.execution.local import LocalBackend

    return closing(LocalBackend(workers, resources))
