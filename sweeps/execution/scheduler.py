"""Keeps a backend's slots filled until a backlog is empty."""

from collections.abc import Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue

import pyarrow as pa

from sweeps.execution.backends import Backend
from sweeps.execution.backlog import Backlog, Offer
from sweeps.execution.batches import Outcomes
from sweeps.store import shards

TICK_SECONDS = 0.25


def work_through(backlog: Backlog, backend: Backend) -> Iterator[list[pa.Table]]:
    """Yields the rows of runs as they finish, and an empty list several times a second while none does."""
    flying: dict[Future[list[Outcomes]], Offer] = {}
    landed: SimpleQueue[Future[list[Outcomes]]] = SimpleQueue()
    finished: tuple[Offer, list[Outcomes]] | None = None
    while backlog or flying or finished:
        slots = backend.slots(len(flying) + backlog.useful_slots)
        while backlog and len(flying) < slots:
            offer = backlog.next_offer(slots, slots - len(flying))
            flying[future := backend.submit(offer.batch)] = offer
            future.add_done_callback(landed.put)
        yield list(_rows(*finished)) if finished else []  # only now, so that no worker waits for the disk
        finished = None
        try:
            future = landed.get(timeout=TICK_SECONDS if flying or backlog else 0)
        except Empty:
            continue
        offer, outcomes = finished = flying.pop(future), future.result()
        backlog.settle(offer, sum(map(len, outcomes)), sum(each.seconds.sum() for each in outcomes))


def _rows(offer: Offer, outcomes: list[Outcomes]) -> Iterator[pa.Table]:
    start, batch = 0, offer.batch
    for each in outcomes:
        end = start + len(each)
        yield shards.rows(offer.ids, batch.settings, batch.choices[start:end], batch.seeds[start:end], each)
        start = end
