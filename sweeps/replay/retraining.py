"""Trains a stored run again, with a finer learning curve, and checks that it is the same run."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlcore import training
from rlcore.curves import bin_edges
from sweeps.errors import InputError
from sweeps.execution.compiled import outcomes_of
from sweeps.replay.stored import Stored
from sweeps.store import shards

MOST_BINS = 100_000  # a run with no more episodes than this has a bin for each


def retrain(stored: Stored, setup: training.Setup) -> training.Results:
    row, experiment = stored.row, stored.program.experiment()
    # The run cannot tell a budget that it never reaches from a larger one. One that strays thus ends soon too.
    budget = min(experiment.episodes, row["episodes"] + 1)
    coarse, width = np.array(bin_edges(experiment.episodes)), -(-max(row["episodes"], 1) // MOST_BINS)
    edges = np.union1d(np.arange(width, budget + 1, width), coarse)
    results = training.train(experiment._replace(episodes=budget), [setup], [0], [row["seed"]], edges=edges)

    firsts = np.append(0, np.searchsorted(edges, coarse[:-1]) + 1)
    binned = replace(results, curves=np.add.reduceat(results.curves, firsts, axis=1), edges=coarse)
    ids, choices, seeds = [row["cell_id"]], np.array([0]), np.array([row["seed"]])
    (again,) = shards.rows(ids, [row["settings"]], choices, seeds, outcomes_of(experiment, binned, 0)).to_pylist()
    if differing := [name for name in again if name != "seconds" and not _same(name, again[name], row.get(name))]:
        name = differing[0]
        values = "" if name.startswith(shards.CURVE) else f" ({again[name]}, not {row.get(name)})"
        raise InputError(
            f"retraining did not give the stored run: {name} differs{values}. "
            "The run depends on something besides its settings, its seed and its code, or its record was edited."
        )
    return results


def _same(name: str, ours: Any, stored: Any) -> bool:
    if ours is None or stored is None or isinstance(ours, str) or np.shape(ours) != np.shape(stored):
        return bool(ours == stored)
    if name == f"{shards.CURVE}return":  # the finer bins add the same rewards in another order
        return bool(np.allclose(ours, stored, rtol=1e-6, atol=1e-9))
    return bool(np.array_equal(ours, stored, equal_nan=True))
