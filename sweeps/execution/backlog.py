"""Cuts the missing runs into batches.

No run's cost is known beforehand, so a batch is an offer: its worker starts runs for a couple of seconds and hands
back the rest. The next offer is sized by how many were taken, and shrinks as the end nears.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import Ints
from sweeps.cells import Cells, Kind
from sweeps.execution.batches import Batch
from sweeps.plan import Runs

BATCH_SECONDS = 2.0
GROWTH = 64
MOST_RUNS = 20_000
MIXED_CELLS = 64


@dataclass
class Queue:
    kind: Kind
    waiting: deque[Ints]  # places in the plan's runs
    offer: int
    slow: bool = False  # a full set of lanes outlasts a batch's seconds by far
    share: int = 0  # the size of a slow batch
    shared_among: int = 0  # the slots for which that was worked out


class Offer(NamedTuple):
    batch: Batch
    ids: list[str]  # of the cells, like the batch's settings
    runs: Ints
    queue: Queue


class Backlog:
    def __init__(self, cells: Cells, runs: Runs, missing: Ints) -> None:
        self._cells, self._runs, self._count = cells, runs, len(missing)
        timeout = cells.study.timeout
        self._seconds = min(BATCH_SECONDS, timeout / 4) if timeout else BATCH_SECONDS  # a batch has one run's time-out
        # Shuffled cells, a few seeds at a time: what is done at any moment is a fair sample, for reports and estimates.
        cell, shuffled = runs.cell[missing], np.random.default_rng(0).permutation(len(cells))
        kinds = np.array([each.kind for each in cells])[cell]
        order = np.lexsort((shuffled[cell], runs.turn[missing] // max(1, len(cells) // MIXED_CELLS), kinds))
        numbers, starts = np.unique(kinds[order], return_index=True)
        groups = zip((cells.kinds[number] for number in numbers), np.split(missing[order], starts[1:]), strict=False)
        self._queues = deque(Queue(kind, deque([places]), kind.lanes) for kind, places in groups)

    def __len__(self) -> int:
        return self._count

    def samples(self) -> list[tuple[Kind, str]]:
        """Each kind of batch, with settings of that kind."""
        return [(each.kind, self._cells[self._runs.cell[each.waiting[0][0]]].settings) for each in self._queues]

    @property
    def useful_slots(self) -> int:
        """How many workers the waiting runs would keep busy for a batch's time."""
        return -(-self._count // max((queue.offer for queue in self._queues), default=1))

    def next_offer(self, slots: int, idle: int) -> Offer:
        queue = self._queues[0]
        size = self._even_share(queue, slots) if queue.slow else self._shrinking_share(queue, slots, idle)
        parts = []
        while size and queue.waiting:
            places = queue.waiting.popleft()
            if len(places) > size:
                queue.waiting.appendleft(places[size:])
            parts.append(places[:size])
            size -= len(parts[-1])
        self._queues.popleft()
        if queue.waiting:
            self._queues.append(queue)
        places = np.concatenate(parts)
        self._count -= len(places)
        used, choices = np.unique(self._runs.cell[places], return_inverse=True)
        cells = [self._cells[place] for place in used.tolist()]
        settings, timeout = [cell.settings for cell in cells], self._cells.study.timeout
        batch = Batch(queue.kind.program, settings, choices, self._runs.seed[places], self._seconds, timeout)
        return Offer(batch, [cell.id for cell in cells], places, queue)

    def _shrinking_share(self, queue: Queue, slots: int, idle: int) -> int:
        # Half-filled lanes waste time, and so does a worker that waits for another's long runs: the second is worse.
        least = min(queue.kind.lanes, -(-self._count // idle))
        return min(queue.offer, max(least, self._count // (2 * slots)))

    def _even_share(self, queue: Queue, slots: int) -> int:
        """The fewest rounds, all equally full. Worked out once: dividing what is left would add ever emptier rounds."""
        if queue.shared_among != slots:
            rounds = -(-self._count // (slots * queue.kind.lanes))
            queue.shared_among, queue.share = slots, -(-self._count // (slots * rounds))
        return queue.share

    def settle(self, offer: Offer, done: int, seconds: float) -> None:
        """Takes back the runs that were not started, and sizes the next offer."""
        queue = offer.queue
        fitting = done * self._seconds / max(seconds, 1e-9)
        queue.offer = int(max(queue.kind.lanes, min(2 * fitting, GROWTH * done, MOST_RUNS)))
        queue.slow = 2 * fitting < queue.kind.lanes
        if done < len(offer.runs):
            if not queue.waiting:
                self._queues.append(queue)
            queue.waiting.appendleft(offer.runs[done:])
            self._count += len(offer.runs) - done
