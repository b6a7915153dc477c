"""Cuts the missing runs into batches.

No run's cost is known beforehand, so a batch may be too large: its worker starts runs for a couple of seconds and hands
back the rest. The next batch is sized by how many were taken, and shrinks as the end nears.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.arrays import Ints
from sweeps.driver.freshness import study_folder
from sweeps.identity.spec import Config
from sweeps.samplers.cells import Cells
from sweeps.store.plan import Runs
from sweeps.store.pruning import WHOLE, Cutoff, Pruning
from sweeps.trainers.protocol import Batch, BatchKey

BATCH_SECONDS = 2.0
GROWTH = 64
MOST_RUNS = 20_000
MIXED_CELLS = 64


@dataclass
class Queue:
    key: BatchKey
    waiting: deque[Ints]  # places in the plan's runs
    size: int  # of its next batch
    cutoff: Cutoff | None
    slow: bool = False  # a full set of lanes outlasts a batch's seconds by far
    even_size: int = 0  # of a slow batch
    even_among: int = 0  # the slots for which that was worked out


class Assignment(NamedTuple):
    batch: Batch
    runs: Ints
    queue: Queue


class Backlog:
    def __init__(
        self,
        cells: Cells,
        runs: Runs,
        missing: Ints,
        pruning: Pruning | None = None,
        artifacts: Path | None = None,
        starts: Mapping[int, bytes | None] | None = None,
    ) -> None:
        """`starts` has the checkpoint from which each of the missing runs goes on."""
        self._artifacts, self._starts = artifacts, starts
        self._cells, self._runs, self._count = cells, runs, len(missing)
        timeout = cells.study.timeout
        self._seconds = min(BATCH_SECONDS, timeout / 4) if timeout else BATCH_SECONDS  # a batch has one run's time-out
        # Shuffled cells, a few seeds at a time: what is done at any moment is a fair sample, for reports and estimates.
        cell, shuffled = runs.cell[missing], np.random.default_rng(0).permutation(len(cells))
        keys = np.array([each.batch_key for each in cells])[cell]
        cutoffs = [WHOLE]
        if runs.cutoff is not None:  # the runs of a batch share theirs
            cutoffs = np.unique(runs.cutoff[missing]).tolist()
            keys = keys * len(cutoffs) + np.searchsorted(cutoffs, runs.cutoff[missing])
        order = np.lexsort((shuffled[cell], runs.turn[missing] // max(1, len(cells) // MIXED_CELLS), keys))
        numbers, firsts = np.unique(keys[order], return_index=True)
        self.on_hold = False  # while it is, no further batch is begun
        self._queues = deque[Queue]()
        for number, places in zip(numbers.tolist(), np.split(missing[order], firsts[1:]), strict=False):
            key, at = cells.batch_keys[number // len(cutoffs)], cutoffs[number % len(cutoffs)]
            self._queues.append(Queue(key, deque([places]), key.lanes, pruning.cutoff(at) if pruning else None))

    def __len__(self) -> int:
        return self._count

    def samples(self) -> list[tuple[BatchKey, Config]]:
        """Returns each batch key, with a config that has it."""
        return [(each.key, self._cells[self._runs.cell[each.waiting[0][0]]].config) for each in self._queues]

    @property
    def useful_slots(self) -> int:
        """Returns how many workers the waiting runs would keep busy for a batch's time."""
        return -(-self._count // max((queue.size for queue in self._queues), default=1))

    def next_assignment(self, slots: int, idle: int) -> Assignment:
        queue = self._queues[0]
        size = self._even_size(queue, slots) if queue.slow else self._shrinking_size(queue, slots, idle)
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
        configs, timeout = [self._cells[place].config for place in used.tolist()], self._cells.study.timeout
        seeds, folder = self._runs.seed[places], study_folder(self._cells.study)
        batch = Batch(
            queue.key.trainer, configs, choices, seeds, self._seconds, timeout, folder, self._artifacts, queue.cutoff
        )
        if self._starts:
            batch = replace(batch, starts=[self._starts[place] for place in places.tolist()])
        return Assignment(batch, places, queue)

    def _shrinking_size(self, queue: Queue, slots: int, idle: int) -> int:
        # Half-filled lanes waste time, and so does a worker that waits for another's long runs: the second is worse.
        least = min(queue.key.lanes, -(-self._count // idle))
        return min(queue.size, max(least, self._count // (2 * slots)))

    def _even_size(self, queue: Queue, slots: int) -> int:
        """Sizes the fewest rounds, all equally full. Dividing what is left each time would add ever emptier ones."""
        if queue.even_among != slots:
            rounds = -(-self._count // (slots * queue.key.lanes))
            queue.even_among, queue.even_size = slots, -(-self._count // (slots * rounds))
        return queue.even_size

    def settle(self, assignment: Assignment, done: int, seconds: float) -> None:
        """Takes back the runs that were not started, and sizes the next batch."""
        queue = assignment.queue
        fitting = done * self._seconds / max(seconds, 1e-9)
        queue.size = int(max(queue.key.lanes, min(2 * fitting, GROWTH * done, MOST_RUNS)))
        queue.slow = 2 * fitting < queue.key.lanes
        if done < len(assignment.runs):
            if not queue.waiting:
                self._queues.append(queue)
            queue.waiting.appendleft(assignment.runs[done:])
            self._count += len(assignment.runs) - done
