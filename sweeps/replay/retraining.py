"""Trains a stored run again, with finer learning curves, and checks that it is the same run."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlcore.training import stages
from rlcore.training.batches import Tallies, TrainedBatch
from rlcore.training.stages import Checkpoint
from sweeps.errors import InputError
from sweeps.replay.stored import StoredRun
from sweeps.store import shards
from sweeps.store.columns import AT_EPISODE, AT_STEP, METRIC, is_curve
from sweeps.store.record import COUNTS, Records
from sweeps.trainers.compiled import records_of

MOST_BINS = 100_000  # a run that is no longer than this has a bin for each episode or step


def retrain(stored: StoredRun) -> tuple[TrainedBatch, Tallies]:
    """Returns the last stage that the run reached, and the tallies of all."""
    row, experiment = stored.row, stored.trainer.experiment
    clock = experiment.budget.clock
    cutoff = row[clock] if row["status"] == "pruned" else None
    points = np.array(row.get(AT_STEP if clock == "steps" else AT_EPISODE) or [], np.int64)
    width, ends = -(-max(row[clock], 1) // MOST_BINS), stored.ends(clock)
    fine, as_stored = list[Checkpoint](), list[Checkpoint]()
    for trainer, config, start, end in zip(stored.stages, stored.spec.config.stages, [0, *ends], ends, strict=False):
        own, prepared = trainer.experiment, trainer.prepare(config)
        if fine and fine[0].failed:
            fine, as_stored = [stages.skipped(own, fine[0])], [stages.skipped(own, as_stored[0])]
            continue
        if fine:
            stages.check_handover(stored.stages[0].prepare(config.stages[0]), prepared)
        # The run cannot tell a budget that it never reaches from a larger one. One that strays thus ends soon too.
        own = own._replace(budget=own.budget._replace(amount=cutoff or min(own.budget.amount, end - start + 1)))
        coarse = np.union1d(points[((points > start) | (not fine)) & (points <= end)] - start, [own.budget.amount])
        edges = np.union1d(np.arange(width, own.budget.amount + 1, width), coarse)
        trained = stages.train(own, [prepared], [0], [stored.spec.seed], fine, edges=edges)
        firsts = np.append(0, np.searchsorted(edges, coarse[:-1]) + 1)
        sums, reported = (np.add.reduceat(each, firsts, axis=1) for each in (trained.sums, trained.reported))
        fine = stages.checkpoints(trained, fine, stages.tables(own, prepared, trained))
        as_stored = stages.checkpoints(replace(trained, sums=sums, reported=reported), as_stored)
    _check(stored, records_of(experiment, prepared.task, stages.tallies(as_stored), 0, cutoff))
    return trained, stages.tallies(fine)


def _check(stored: StoredRun, records: Records) -> None:
    row, experiment = stored.row, stored.trainer.experiment
    clock = experiment.budget.clock
    (again,) = shards.rows([stored.spec.config], np.array([0]), np.array([stored.spec.seed]), records).to_pylist()
    # An agent's own curves are also sampled where a bin of steps ends, so finer bins give other means.
    skipped = {f"curve.{name}" for name in experiment.agent.curves if clock == "steps"}
    compared = [name for name in again if name in ("status", *COUNTS) or name.startswith(METRIC) or is_curve(name)]
    if differing := [name for name in compared if name not in skipped and not _same(again[name], row.get(name))]:
        name = differing[0]
        values = "" if is_curve(name) else f" ({again[name]}, not {row.get(name)})"
        raise InputError(
            f"retraining did not give the stored run: {name} differs{values}. "
            "The run depends on something besides its config, its seed and its code, or its record was edited."
        )


def _same(ours: Any, stored: Any) -> bool:
    if not isinstance(ours, list):
        return bool(ours == stored or (ours != ours and stored != stored))
    if stored is None or set(stored) == {None}:  # format 1 has fewer curves
        return True
    # The finer bins add the same rewards in another order.
    again, before = np.array(ours, float), np.array(stored, float)
    return again.shape == before.shape and np.allclose(again, before, rtol=1e-6, atol=1e-9, equal_nan=True)
