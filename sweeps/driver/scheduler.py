"""Keeps a backend's slots filled until a backlog is empty."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from queue import Empty, SimpleQueue

import pyarrow as pa

from sweeps.backends.protocol import Backend
from sweeps.driver.backlog import Assignment, Backlog
from sweeps.driver.interrupts import Interrupt
from sweeps.store import shards
from sweeps.store.record import Records

TICK_SECONDS = 0.25


def work_through(backlog: Backlog, backend: Backend, interrupt: Interrupt) -> Iterator[list[pa.Table]]:
    """Yields the rows of runs as they finish, and an empty list several times a second while none does."""
    flying: dict[Future[list[Records]], Assignment] = {}
    landed: SimpleQueue[Future[list[Records]]] = SimpleQueue()
    finished: tuple[Assignment, list[Records]] | None = None
    while interrupt.deadline is None and ((backlog and not backlog.on_hold) or flying or finished):
        slots = backend.slots(len(flying) + backlog.useful_slots)
        while backlog and not backlog.on_hold and len(flying) < slots:
            assignment = backlog.next_assignment(slots, slots - len(flying))
            flying[future := backend.submit(assignment.batch)] = assignment
            future.add_done_callback(landed.put)
        yield list(_rows(*finished)) if finished else []  # only now, so that no worker waits for the disk
        finished = None
        try:
            future = landed.get(timeout=TICK_SECONDS if flying or backlog else 0)
        except Empty:
            continue
        if interrupt.deadline is not None:
            break
        assignment, records = finished = flying.pop(future), future.result()
        backlog.settle(assignment, sum(map(len, records)), sum(each.seconds.sum() for each in records))
    if finished:
        yield list(_rows(*finished))
    yield from _last_rows(flying, interrupt)


def _last_rows(flying: dict[Future[list[Records]], Assignment], interrupt: Interrupt) -> Iterator[list[pa.Table]]:
    """A batch of quick runs holds those that have finished until its seconds are up, so it is worth a short wait."""
    while flying and not interrupt.is_overdue:
        for future in [each for each in flying if each.done()]:
            assignment, records = flying.pop(future), future.result()
            if not any(each.failures for each in records):  # which the interrupt itself may have caused
                yield list(_rows(assignment, records))
        if not (quick := [future for future, each in flying.items() if len(each.batch) > 1 and not each.queue.slow]):
            return
        wait(quick, TICK_SECONDS, FIRST_COMPLETED)


def _rows(assignment: Assignment, records: list[Records]) -> Iterator[pa.Table]:
    start, batch = 0, assignment.batch
    for each in records:
        end = start + len(each)
        yield shards.rows(batch.configs, batch.choices[start:end], batch.seeds[start:end], each)
        start = end
