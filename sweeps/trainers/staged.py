"""Compiled runs that train in stages.

A run goes on from the stored checkpoint of the stage before it. Where there is none, it trains its earlier stages
itself, which gives the same bits.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib.metadata import version
from io import BytesIO
from itertools import pairwise, takewhile, zip_longest
from typing import ClassVar

import numpy as np

from analysis.design import stage_metric
from rlcore.native import buffers
from rlcore.native.buffers import Request
from rlcore.training import loop, stages
from rlcore.training.batches import PreparedRun
from rlcore.training.stages import Checkpoint
from sweeps.code.references import UsersCode
from sweeps.identity.spec import Config
from sweeps.store.record import Records
from sweeps.trainers.compiled import CompiledTrainer, records_of
from sweeps.trainers.protocol import Batch, BatchKey

BATCH_BYTES = 2**24  # of the checkpoints in a batch
MOST_TABLE_BYTES = 2**28  # in one checkpoint
BIN_BYTES = 200  # about, for each bin of a run's curves


@dataclass(frozen=True)
class StagedTrainer:
    stages: tuple[CompiledTrainer, ...]
    is_followed: bool = False  # by another stage, for which it saves checkpoints
    runs_per_process: ClassVar[int] = 1

    @property
    def own_code(self) -> tuple[UsersCode, ...]:
        return self.stages[-1].own_code

    def batch_key(self, config: Config) -> BatchKey:
        pairs = list(zip(self.stages, config.stages, strict=True))
        for before, after in pairwise(trainer.prepare(each) for trainer, each in pairs[-2:]):
            stages.check_handover(before, after)
        own = self.stages[-1].batch_key(config)
        return BatchKey(self, own.shape, own.lanes)

    def has_checkpoints(self, config: Config) -> bool:
        """A table that grows can be saved only if its agent says how much of it is in use."""
        last = self.stages[-1]
        return bool(last.experiment.agent.trimmed) or not stages.grows(last.prepare(config))

    def warm_up(self, config: Config) -> None:
        for trainer, each in zip(self.stages, config.stages, strict=True):
            trainer.warm_up(each)

    def train(self, batch: Batch) -> list[Records]:
        began, config = time.thread_time(), batch.configs[0]
        prepared, saves = self.stages[-1].prepare(config), self.is_followed and self.has_checkpoints(config)
        layout, grows = _layout(prepared.handed), stages.grows(prepared)
        if grows:
            ends = self._in_turn(batch, layout)
        else:
            size = buffers.scratch_size(prepared.handed) + BIN_BYTES * sum(each.loop.resolution for each in self.stages)
            together = self._together(batch.part(0, max(prepared.lanes, BATCH_BYTES // size)), layout)
            ends = iter(together) if together else self._in_turn(batch.part(0, 1), layout)
        done, saved, saved_bytes = list[Checkpoint](), list[bytes](), 0
        for ended in ends:
            done.append(ended._replace(tables=()))
            saved += [_packed(ended, layout)] if saves else []
            if grows and saves and (saved_bytes := saved_bytes + len(saved[-1])) > BATCH_BYTES:
                break
        return [replace(self.records(config, done, time.thread_time() - began), checkpoints=saved)]

    def _together(self, batch: Batch, layout: str) -> list[Checkpoint]:
        """Trains the last stage of the batch's first runs, for as long as they have what it needs."""
        trainer, starts = self.stages[-1], list[Checkpoint]()
        if len(self.stages) > 1:
            starts = list(filter(None, takewhile(bool, (_unpacked(each, layout) for each in batch.starts))))
            if not starts:
                return []
        going = [run for run in range(len(starts or batch.seeds)) if not (starts and starts[run].failed)]
        own, prepared = [starts[run] for run in going] if starts else [], list(map(trainer.prepare, batch.configs))
        choices, seeds = batch.choices[going], batch.seeds[going]
        ended: list[Checkpoint] = []
        if going:
            trained = stages.train(
                trainer.experiment, prepared, choices, seeds, own, edges=trainer.edges, seconds=batch.seconds
            )
            ended = stages.checkpoints(trained, own)
        trainer.close()
        by_run = dict(zip(going, ended, strict=False))
        count = going[len(ended)] if len(ended) < len(going) else len(starts or batch.seeds)
        return [by_run.get(run) or stages.skipped(trainer.experiment, starts[run]) for run in range(count)]

    def _in_turn(self, batch: Batch, layout: str) -> Iterator[Checkpoint]:
        """Trains one run after another, for as long as the batch has time."""
        deadline = time.monotonic() + batch.seconds
        unpacked = lru_cache(maxsize=1)(_unpacked)  # the runs that share a checkpoint mostly follow each other
        prepare = cache(lambda choice, stage: self.stages[stage].prepare(batch.configs[choice].stages[stage]))
        for choice, seed, packed in zip_longest(batch.choices.tolist(), batch.seeds.tolist(), batch.starts):
            start = unpacked(packed, layout)
            yield self._alone(partial(prepare, choice), seed, start)
            if time.monotonic() > deadline:
                return

    def _alone(self, prepare: Callable[[int], PreparedRun], seed: int, start: Checkpoint | None) -> Checkpoint:
        last = len(self.stages) - 1
        reached = [start] if start and stages.has_room(prepare(last), start) else []
        for stage in range(last if reached else 0, last + 1):
            trainer = self.stages[stage]
            if reached and reached[0].failed:
                reached = [stages.skipped(trainer.experiment, reached[0])]
                continue
            experiment, prepared = trainer.experiment, prepare(stage)
            trained = stages.train(experiment, [prepared], [0], [seed], reached, edges=trainer.edges)
            reached = stages.checkpoints(trained, reached, stages.tables(experiment, prepared, trained))
            trainer.close()
        return reached[0]

    def records(self, config: Config, runs: Sequence[Checkpoint], seconds: float) -> Records:
        last, totals = self.stages[-1], np.stack([each.totals for each in runs]).astype(float)
        records = records_of(last.experiment, last.prepare(config).task, stages.tallies(runs), seconds)
        for place, trainer in enumerate(self.stages[:-1]):
            own = totals[:, place]
            facts = {"episodes": own[:, loop.EPISODES], "steps": own[:, loop.STEPS]}
            if trainer.rule:
                passed = (own[:, loop.CONVERGED_STEPS] > 0) & ~own[:, [loop.STATUS, loop.RELAPSED]].any(axis=1)
                facts["converged"] = passed.astype(float)
            records.metrics.update({stage_metric(place + 1, what): each for what, each in facts.items()})
        return records


@lru_cache(maxsize=64)
def _layout(request: Request) -> str:
    """Another release may give the same results from memory that it arranges otherwise.

    The room that a table has to grow into depends on the worker, and is left out.
    """
    sizes = [(each.shape[not each.zeroed :], np.dtype(each.dtype).descr) for each in buffers.buffers_in(request)]
    return hashlib.sha256(repr((version("rlsweep"), sizes)).encode()).hexdigest()[:16]


def _packed(checkpoint: Checkpoint, layout: str) -> bytes:
    """Returns no bytes for a checkpoint that is too large to store."""
    arrays = checkpoint._asdict()
    if sum(each.nbytes for each in arrays.pop("tables")) > MOST_TABLE_BYTES:
        return b""
    np.savez(file := BytesIO(), *checkpoint.tables, allow_pickle=False, layout=layout, **arrays)
    return file.getvalue()


def _unpacked(packed: bytes | None, layout: str) -> Checkpoint | None:
    if not packed:
        return None
    with np.load(BytesIO(packed), allow_pickle=False) as arrays:
        if arrays["layout"] != layout:
            return None
        tables = tuple(arrays[name] for name in arrays if name.startswith("arr_"))
        return Checkpoint(**{name: arrays[name] for name in Checkpoint._fields if name != "tables"}, tables=tables)
