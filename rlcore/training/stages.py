"""Lets runs train in stages, each of which goes on from what the agent has learned in the one before."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlcore.contracts import Buffer, Floats, Ints
from rlcore.native import buffers
from rlcore.training import batches, loop
from rlcore.training.batches import Experiment, PreparedRun, Tallies, TrainedBatch

SEED_BITS = 32


class Checkpoint(NamedTuple):
    """A checkpoint is one run at the end of a stage: what its agent knows, and its tallies since its very start."""

    memory: NDArray[np.uint8]  # the bytes of the agent's zeroed buffers
    totals: Ints  # a row for each stage so far
    metrics: Floats  # of the latest stage
    sums: Floats  # the bins of all stages lie end to end
    reported: Floats
    tables: tuple[NDArray[Any], ...] = ()  # the agent's other buffers, as far as they are in use if it can tell

    @property
    def failed(self) -> bool:
        return bool(self.totals[:, loop.STATUS].any())


def grows(run: PreparedRun) -> bool:
    """Says whether the agent has a table to grow into. Its runs then train one at a time."""
    return bool(_growing(run))


def _growing(run: PreparedRun) -> list[Buffer]:
    return [buffer for buffer in buffers.buffers_in(run.handed) if not buffer.zeroed]


def tables(experiment: Experiment, run: PreparedRun, trained: TrainedBatch) -> tuple[NDArray[Any], ...]:
    """Returns the `tables` for the checkpoint of a batch of one run."""
    trimmed = experiment.agent.trimmed
    memory = trimmed(run.params.agent, trained.memory) if trimmed else trained.memory
    return tuple(array for buffer, array in buffers.arrays_in(run.handed, memory) if not buffer.zeroed)


def has_room(run: PreparedRun, start: Checkpoint) -> bool:
    """Says whether the tables fit. They may come from a worker that had more memory."""
    return all(len(table) <= buffer.shape[0] for buffer, table in zip(_growing(run), start.tables, strict=True))


def _with_room(buffer: Buffer, table: NDArray[Any]) -> NDArray[Any]:
    whole: NDArray[Any] = buffers.allocate(buffer)
    whole[: len(table)] = table
    return whole


def check_handover(before: PreparedRun, after: PreparedRun) -> None:
    """Raises a ValueError if one stage's memory would not fit the next."""
    if before.request[0] != after.request[0]:
        raise ValueError("a stage cannot change the size or type of the agent's memory, which it takes over")


def train(
    experiment: Experiment,
    prepared: Sequence[PreparedRun],
    choices: ArrayLike,
    seeds: ArrayLike,
    starts: Sequence[Checkpoint],
    *,
    edges: ArrayLike,
    seconds: float | None = None,
) -> TrainedBatch:
    """Trains a stage like `batches.train`. The first has no `starts`, and is just what it would be without the rest."""
    if not starts:
        size = buffers.scratch_size(prepared[0].handed)
        handover = batches.Handover(np.zeros((np.size(seeds), size), np.uint8))
    else:
        # Each stage has streams of its own, so that it does not meet the same starts as the one before.
        seeds = np.add(seeds, len(starts[0].totals) << SEED_BITS)
        taken = starts[0].tables
        if experiment.agent.trimmed:
            taken = tuple(map(_with_room, _growing(prepared[0]), taken))
        handover = batches.Handover(np.stack([each.memory for each in starts]), True, taken)
    return batches.train(experiment, prepared, choices, seeds, edges=edges, seconds=seconds, handover=handover)


def checkpoints(
    trained: TrainedBatch, starts: Sequence[Checkpoint], tables: tuple[NDArray[Any], ...] = ()
) -> list[Checkpoint]:
    columns = trained.memories, trained.totals[:, None], trained.metrics, trained.sums, trained.reported
    own = [Checkpoint(*row, tables) for row in zip(*columns, strict=True)]
    return [_after(*pair) for pair in zip(starts, own, strict=False)] if starts else own


def _after(start: Checkpoint, own: Checkpoint) -> Checkpoint:
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(start, name), getattr(own, name)]) for name in ("totals", "sums", "reported")
    }
    return own._replace(**joined)


def skipped(experiment: Experiment, start: Checkpoint) -> Checkpoint:
    """Returns the checkpoint after a stage that the run does not reach, because it has failed."""
    totals = np.concatenate([start.totals, np.zeros_like(start.totals[:1])])
    return start._replace(totals=totals, metrics=np.full(len(experiment.metrics), np.nan))


def tallies(runs: Sequence[Checkpoint]) -> Tallies:
    """Returns whole runs. The verdict is the last stage's, and the time to converge counts all stages."""
    by_stage = np.stack([each.totals for each in runs])
    totals, earlier = by_stage[:, -1].copy(), by_stage[:, :-1].sum(axis=1)
    totals[:, [loop.STATUS, loop.EPISODES, loop.STEPS]] += earlier[:, [loop.STATUS, loop.EPISODES, loop.STEPS]]
    passed = totals[:, [loop.CONVERGED_STEPS]] > 0
    totals[:, [loop.CONVERGED_AT, loop.CONVERGED_STEPS]] += passed * earlier[:, [loop.EPISODES, loop.STEPS]]
    bins = max(len(each.sums) for each in runs)

    def padded(tables: list[Floats]) -> Floats:
        return np.stack(
            [each if len(each) == bins else np.pad(each, ((0, bins - len(each)), (0, 0))) for each in tables]
        )

    sums, reported = padded([each.sums for each in runs]), padded([each.reported for each in runs])
    return Tallies(totals, np.stack([each.metrics for each in runs]), sums, reported)
