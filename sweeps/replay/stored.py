"""Finds a stored run and its code, which comes from rlcore or from the caller's study, never from the folder."""

import json
import re
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from analysis.design import stage_metric
from rlcore.catalogue import BUILT_INS
from rlcore.training import loop
from sweeps.code.references import BuiltIn, Code
from sweeps.driver.freshness import adopting
from sweeps.errors import InputError
from sweeps.identity.spec import Config, PartConfig, RunSpec
from sweeps.store import shards
from sweeps.store.columns import METRIC, equals
from sweeps.store.folder import LOCATION, Folder
from sweeps.store.format_1 import id_columns
from sweeps.store.plan import precedence
from sweeps.study.model import Study
from sweeps.study.parts import NOUNS, compiled_part, fix_parameters
from sweeps.trainers.compiled import CompiledTrainer

RUN_ID = re.compile(r"([0-9a-f]{16})-(0|[1-9][0-9]{0,17})")
AGAIN = "use the rlsweep that made the run, or run the study again and replay one of its new runs"


class StoredRun(NamedTuple):
    row: dict[str, Any]  # of a shard
    spec: RunSpec
    stages: tuple[CompiledTrainer, ...]  # one, for a run without stages

    @property
    def trainer(self) -> CompiledTrainer:
        return self.stages[-1]

    def ends(self, clock: str) -> list[int]:
        """Returns when each stage ended."""
        lengths = (int(self.row[METRIC + stage_metric(number, clock)]) for number in range(1, len(self.stages)))
        return [*accumulate(lengths), self.row[clock]]


def find(folder: Folder, run_id: str, study: Study | None) -> StoredRun:
    if folder.plan().design.imported:
        raise InputError(
            f"the runs in {folder.address} were imported, so rlsweep has no code with which to train them again"
        )
    row = _row(folder, run_id)
    config = Config.parse(row["config"])
    if config.id != row["cell_id"]:
        raise InputError(f"the stored config of run {run_id} is not the one that its id was made from")
    if not config.loop:
        raise InputError(
            f"run {run_id} is of a training function or a command, whose agent rlsweep cannot see; "
            f"call it yourself with seed {row['seed']} and {json.dumps(config.parts['trainer'].params)}"
        )
    if row["status"] == "error":
        raise InputError(f"run {run_id} ended in error; `rlsweep run --retry-failed` redoes it:\n{row['error']}")
    if (revision := config.loop.revision) != loop.REVISION:
        raise InputError(f"the run is of revision {revision} of the loop, but this is {loop.REVISION}; {AGAIN}")
    studies = [study, adopting(study, folder)[0]] if study else []
    return StoredRun(row, RunSpec(config, row["seed"]), tuple(_trainer(each, studies) for each in config.stages))


def _trainer(config: Config, studies: list[Study]) -> CompiledTrainer:
    assert config.loop
    code = {role: _checked(role, part, studies) for role, part in config.parts.items()}
    return CompiledTrainer(code["env"], code["agent"], code.get("convergence"), config.loop)


def _row(folder: Folder, run_id: str) -> dict[str, Any]:
    expected = folder.plan().inputs  # or says that this is no results folder
    if not (parts := RUN_ID.fullmatch(run_id)):
        where = f"the column run_id of {folder.address / 'report/runs.parquet'}"
        raise InputError(f"\"{run_id}\" is not a run's id, which is a cell's id, a dash and a seed: see {where}")
    rows = shards.joined([_of_run(chunk, parts[1], int(parts[2])) for chunk in folder.read(curves=False)])
    if not len(rows):
        raise folder.unknown_run(run_id)
    outdated = np.array([not expected.accepts(usage.inputs if usage else None) for usage in shards.usages(rows)])
    (row,) = folder.take(rows[LOCATION].to_numpy()[np.lexsort((*precedence(rows), outdated))[:1]]).to_pylist()
    return dict(row)


def _of_run(stored: pa.Table, cell_id: str, seed: int) -> pa.Table:
    of_cell = np.any([equals(stored, name, cell_id) for name in id_columns(stored)], 0)
    return stored.filter(of_cell & (stored["seed"].to_numpy() == seed))


def _checked(role: str, part: PartConfig, studies: list[Study]) -> Code:
    identity, values = part
    code = _built_in(role, identity) if "#" not in identity else _users(role, identity, studies)
    fix_parameters([compiled_part(role, code)], values)  # compiled code trusts their ranges
    return code


def _built_in(role: str, identity: str) -> Code:
    name, _, revision = identity.rpartition("@")
    if name not in BUILT_INS[role]:
        raise InputError(f'this rlsweep has no {NOUNS[role]} "{name}"; {AGAIN}')
    if (code := BuiltIn(role, name)).identity != identity:
        now = code.load().revision
        raise InputError(f'the run is of revision {revision} of the {NOUNS[role]} "{name}", but this is {now}; {AGAIN}')
    return code


def _users(role: str, identity: str, studies: list[Study]) -> Code:
    """`studies` are the caller's, as it is and with the identities that it adopts from the folder."""
    subject = f'the {NOUNS[role]} "{identity.partition("#")[0]}"'
    if not studies:
        raise InputError(f"{subject} is not built in, and a folder's code is never run; give its study: --study FILE")
    offered = {part.code.identity: part.code for study in studies for part in study.parts.get(role, ())}
    if identity not in offered:
        raise InputError(
            f"{studies[0].origin} does not have {subject} as it was when the run was made: "
            f"the run has {identity}, and the study {', '.join(offered) or 'none'}"
        )
    return offered[identity]
