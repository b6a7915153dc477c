"""Finds a stored run and its code, which comes from rlcore or from the caller's study, never from the folder."""

import json
import re
from typing import Any, NamedTuple

import pyarrow.compute as pc

from rlcore import loop
from rlcore.catalogue import BUILT_INS
from sweeps.cells import identify
from sweeps.code.references import BuiltIn, Code
from sweeps.errors import InputError
from sweeps.execution.compiled import CompiledProgram
from sweeps.store import shards
from sweeps.store.folder import Folder
from sweeps.study.fields import fields_of
from sweeps.study.model import Study
from sweeps.study.parts import NOUNS, Part, fix_parameters

RUN_ID = re.compile(r"([0-9a-f]{16})-(0|[1-9][0-9]{0,17})")
AGAIN = "use the rlsweep that made the run, or run the study again and replay one of its new runs"


class Stored(NamedTuple):
    row: dict[str, Any]  # of a shard
    program: CompiledProgram


def find(folder: Folder, run_id: str, study: Study | None) -> Stored:
    row = _row(folder, run_id)
    if identify(row["settings"]) != row["cell_id"]:
        raise InputError(f"the stored settings of run {run_id} are not those that its id was made from")
    settings = json.loads(row["settings"])
    if "trainer" in settings:
        raise InputError(
            f"run {run_id} is of a training function, whose agent rlsweep cannot see; "
            f"call it yourself with seed {row['seed']} and {json.dumps(settings['trainer'][1])}"
        )
    if row["status"] == "error":
        raise InputError(f"run {run_id} ended in error; `rlsweep run --retry-failed` redoes it:\n{row['error']}")
    if settings["loop"] != loop.REVISION:
        raise InputError(f"the run is of revision {settings['loop']} of the loop, but this is {loop.REVISION}; {AGAIN}")
    env, agent, rule = (_checked(role, settings[role], study) for role in ("env", "agent", "convergence"))
    return Stored(row, CompiledProgram(env, agent, rule, settings["episodes"], settings["stop"]))


def _row(folder: Folder, run_id: str) -> dict[str, Any]:
    folder.plan()  # says so, if this is no results folder
    where = f"the column run_id of {folder.report / 'runs.parquet'}"
    if not (parts := RUN_ID.fullmatch(run_id)):
        raise InputError(f"\"{run_id}\" is not a run's id, which is a cell's id, a dash and a seed: see {where}")
    wanted = (pc.field("cell_id") == parts[1]) & (pc.field("seed") == int(parts[2]))
    rows = shards.joined([found for table in folder.tables("all") if len(found := table.filter(wanted))]).to_pylist()
    if not rows:
        raise InputError(f"{folder.path} has no run {run_id}: see {where}")
    return min(rows, key=lambda row: row["status"] == "error")  # type: ignore[no-any-return]


def _checked(role: str, part: tuple[str, dict[str, Any]], study: Study | None) -> Code:
    identity, values = part
    code = _built_in(role, identity) if "#" not in identity else _users(role, identity, study)
    fix_parameters([Part(role, code, fields_of(code.load().params))], values)  # compiled code trusts their ranges
    return code


def _built_in(role: str, identity: str) -> Code:
    name, _, revision = identity.rpartition("@")
    if name not in BUILT_INS[role]:
        raise InputError(f'this rlsweep has no {NOUNS[role]} "{name}"; {AGAIN}')
    if (code := BuiltIn(role, name)).identity != identity:
        now = code.load().revision
        raise InputError(f'the run is of revision {revision} of the {NOUNS[role]} "{name}", but this is {now}; {AGAIN}')
    return code


def _users(role: str, identity: str, study: Study | None) -> Code:
    subject = f'the {NOUNS[role]} "{identity.partition("#")[0]}"'
    if study is None:
        raise InputError(f"{subject} is not built in, and a folder's code is never run; give its study: --study FILE")
    offered = {part.code.identity: part.code for part in study.parts.get(role, ())}
    if identity not in offered:
        raise InputError(
            f"{study.origin} does not have {subject} as it was when the run was made: "
            f"the run has {identity}, and the study {', '.join(offered) or 'none'}"
        )
    return offered[identity]
