"""Orders the work of a staged study: a run waits for the stage before it, which is a stored run like any other."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.arrays import Ints
from sweeps.driver.backlog import Backlog
from sweeps.judging.judge import Judge
from sweeps.samplers.cells import Cells
from sweeps.store.columns import CHECKPOINT
from sweeps.store.folder import LOCATION, Folder
from sweeps.store.plan import Runs
from sweeps.store.pruning import Pruning
from sweeps.store.writer import Writer
from sweeps.trainers.staged import StagedTrainer

MOST_BYTES = 2**28  # of the checkpoints that the driver holds at once
GROWTH = 8
KEY = ("cell_id", "seed")
RunKey = tuple[str, int]
Saved = dict[int, bytes | None]  # checkpoints, by the places of their runs


class Parents(NamedTuple):
    """The runs of the stage before, from which some runs go on."""

    cells: Cells
    runs: Runs
    keys: list[RunKey]
    of_run: Ints  # for each of the later runs, the place of its parent


def parents_of(cells: Cells, runs: Runs, places: Ints) -> Parents | None:
    """Returns None unless these runs go on from checkpoints."""
    if cells.earlier is None or not _have_checkpoints(cells.earlier):
        return None
    parents = np.array([cell.earlier for cell in cells])[runs.cell[places]]
    (seed, cell), first, of_run = np.unique([runs.seed[places], parents], True, True, axis=1)
    keys = [(cells.earlier[place].id, each) for place, each in zip(cell.tolist(), seed.tolist(), strict=True)]
    return Parents(cells.earlier, Runs(cell, runs.turn[places[first]], seed, np.zeros(len(cell), bool)), keys, of_run)


def backlogs(
    cells: Cells, runs: Runs, missing: Ints, pruning: Pruning | None, judge: Judge, writer: Writer
) -> Iterator[Backlog]:
    """Yields all that it takes to train the missing runs. Each backlog must be stored before the next is asked for."""
    if not (parents := parents_of(cells, runs, missing)):
        yield Backlog(cells, runs, missing, pruning, writer.artifacts)
        return
    if len(lacking := unsaved(parents, judge, writer)):
        yield from backlogs(parents.cells, parents.runs, lacking, None, judge, writer)
    for saved in _checkpoints(parents.keys, judge, writer):
        yield going_on(cells, runs, missing, parents, saved, writer.artifacts)


def unsaved(parents: Parents, judge: Judge, folder: Folder) -> Ints:
    chunks = _checkpoints(parents.keys, judge, folder)
    return np.array([place for saved in chunks for place, checkpoint in saved.items() if not checkpoint], np.int64)


def going_on(cells: Cells, runs: Runs, places: Ints, parents: Parents, saved: Saved, artifacts: Path) -> Backlog:
    """Returns those of the runs whose parents are among the saved."""
    ready = np.isin(parents.of_run, list(saved))
    starts = dict(zip(places[ready].tolist(), map(saved.get, parents.of_run[ready].tolist()), strict=True))
    return Backlog(cells, runs, places[ready], None, artifacts, starts)


def _have_checkpoints(cells: Cells) -> bool:
    configs = {cell.batch_key: cell.config for cell in cells}
    trainers = ((cells.batch_keys[number].trainer, config) for number, config in configs.items())
    return any(isinstance(trainer, StagedTrainer) and trainer.has_checkpoints(config) for trainer, config in trainers)


def _checkpoints(keys: list[RunKey], judge: Judge, folder: Folder) -> Iterator[Saved]:
    """Yields them in chunks that fit in memory. Only judged runs count, since the others' inputs are out of date."""
    locations = defaultdict[RunKey, list[int]](list)
    for cell_id, seed, location in zip(*(judge.runs[name].to_pylist() for name in (*KEY, LOCATION)), strict=True):
        locations[cell_id, seed].append(location)
    chunk, size, start, count = Saved(), 0, 0, 1
    while start < len(keys):
        wanted = keys[start : start + count]
        found = _read([location for key in wanted for location in locations.get(key, ())], folder)
        chunk |= {place: found.get(key) for place, key in enumerate(wanted, start)}
        # A table that grows has no size that is known beforehand, so those read so far say how many more will fit.
        read = sum(map(len, found.values()))
        start, size = start + count, size + read
        count = min(GROWTH * count, max(count * MOST_BYTES // (2 * read + 1), 1))
        if size > MOST_BYTES // 2 or start >= len(keys):
            yield chunk
            chunk, size = Saved(), 0


def _read(locations: list[int], folder: Folder) -> dict[RunKey, bytes]:
    if not locations or CHECKPOINT not in (rows := folder.take(np.array(locations))).column_names:
        return {}
    found = zip(*(rows[name].to_pylist() for name in (*KEY, CHECKPOINT)), strict=True)
    return {(cell_id, seed): checkpoint for cell_id, seed, checkpoint in found if checkpoint}
