"""Reads the [[stage]] tables. Each changes what holds in the stage before it, and the first the study's own tables."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from analysis.design import CLOCKS
from rlcore.training.batches import Budget
from sweeps.errors import InputError, about
from sweeps.study.axes import resolve_axes
from sweeps.study.budgets import AMOUNTS, clocks_in
from sweeps.study.fields import Field, as_table, plain, respelled, shown
from sweeps.study.overrides import apply_to_parameters
from sweeps.study.parts import Part, fix_parameters
from sweeps.study.rules import check_rule, load_rule
from sweeps.study.space import Axis, Parts, chosen_role, entries, locate_parameter
from sweeps.study.stages import ROLES, Stage

KEY = "stage"
MOST_STAGES = 20
ONE_OF_EACH = "a study with stages has one environment and one agent"
NO_RETURN = (
    "stage.2: a change lasts until another replaces it, so {key} would stay as stage 1 sets it, and not go back to "
    "that of [{table}]. Set {table}.{key} in this stage, or remove it from [{table}]"
)


class Draft(NamedTuple):
    """A draft is a stage's tables as the study gives them, with its share of [space] and of the overrides."""

    tables: dict[str, Any]
    overrides: dict[str, Any]


def locate(typed: str) -> tuple[int, str] | None:
    """Splits a key such as `stage.2.alpha` into the stage's number and the rest."""
    found = re.fullmatch(r"stage\.([0-9]{1,9})\.(.+)", typed, re.IGNORECASE)
    return (int(found[1]), found[2]) if found else None


def apply_overrides(document: dict[str, Any], overrides: Mapping[str, Any]) -> Mapping[str, Any]:
    """Turns the document's stages into drafts, gives them their overrides, and returns the other overrides."""
    if KEY not in document:
        return overrides
    given = document[KEY]
    if not isinstance(given, list | tuple) or not 1 <= len(given) <= MOST_STAGES:
        raise InputError(f"stage: write [[stage]], with two brackets, above each of up to {MOST_STAGES} stages")
    document[KEY], others = [], {}
    for number, table in enumerate(given, 1):
        with about(f"stage.{number}"):
            tables = respelled(table, (*CLOCKS, *ROLES, "convergence"))
            tables |= {role: as_table(tables.get(role, {})) for role in (*ROLES, "convergence")}
        document[KEY].append(Draft(tables | {"space": {}}, {}))
    for typed, value in overrides.items():
        in_space = "space." * typed.startswith("space.")
        if not (found := locate(typed.removeprefix(in_space))):
            others[typed] = value
            continue
        with about(f"--set {typed}"):
            draft, rest = _numbered(document[KEY], found[0]), found[1]
            if chosen_role(rest, ROLES):
                raise InputError(ONE_OF_EACH)
        if plain(rest) in CLOCKS and not in_space:
            draft.tables.pop("steps" if plain(rest) == "episodes" else "episodes", None)
            draft.tables[plain(rest)] = value
        elif rest.startswith("convergence.") and not in_space:
            draft.tables["convergence"] = _merged(draft.tables["convergence"], {rest.partition(".")[2]: value})
        else:
            draft.overrides[in_space + rest] = value
    return others


def _numbered(drafts: Sequence[Draft], number: int) -> Draft:
    if not 1 <= number <= len(drafts):
        raise InputError(f"there is no stage {number}: the study has {len(drafts)}, which count from 1")
    return drafts[number - 1]


def _merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: each for key, each in table.items() if plain(key) not in map(plain, changes)} | dict(changes)


def take_drafts(document: dict[str, Any]) -> list[Draft]:
    """Removes the stages from the document, with their axes."""
    if not (drafts := list(document.pop(KEY, ()))):
        return []
    if "trainer" in document:
        raise InputError("stage: is for [env] and [agent]; a function or a command goes through its stages itself")
    if clocks := clocks_in(document):
        raise InputError(f"{clocks[0]}: each [[stage]] has its own budget, such as stage.1.{clocks[0]}; remove it")
    for typed in list(document["space"]):
        with about(f"space.{typed}"):
            found = locate(typed)
            if chosen_role(found[1] if found else typed, ROLES):
                raise InputError(ONE_OF_EACH)
            if found:
                if plain(found[1]) in CLOCKS or found[1].startswith("convergence."):
                    raise InputError("a stage's budget and rule cannot be swept")
                _numbered(drafts, found[0]).tables["space"] |= entries({found[1]: document["space"].pop(typed)})
    return drafts


def rules(
    drafts: Sequence[Draft], document: dict[str, Any], parts: dict[str, tuple[Part, ...]]
) -> list[tuple[Part | None, bool | None]]:
    """Returns each stage's rule and `stop`. The last judges a run, so it takes the place of the study's own."""
    table = {"rule": parts["convergence"][0].code.name, **document["convergence"]} if "convergence" in parts else {}
    found: list[tuple[Part | None, bool | None]] = []
    if len(drafts) > 1:
        first, second = ({plain(key): each for key, each in d.tables["convergence"].items()} for d in drafts[:2])
        for key, value in table.items():
            if first.get(plain(key), value) != value and not second.keys() & {plain(key), "rule"}:
                raise InputError(NO_RETURN.format(table="convergence", key=key))
    for number, draft in enumerate(drafts, 1):
        with about(f"stage.{number}"):
            changes = respelled(draft.tables["convergence"], ("rule", "stop"), others=True)
            is_same_rule = plain(str(changes.get("rule", table.get("rule")))) == plain(str(table.get("rule")))
            table = _merged(table if is_same_rule else {}, changes)
            if not table:
                found.append((None, None))
                continue
            given = respelled(table, ("rule", "stop"), others=True)
            if "rule" not in given:
                raise InputError("convergence.rule: is missing, and no earlier table names a rule")
            with about("convergence.stop"):
                stop = Field(bool).check(given.pop("stop")) if "stop" in given else None
            found.append((load_rule(given.pop("rule"), given), stop))
    if found and (last := found[-1][0]):
        parts["convergence"] = (last.blank(),)
        document["convergence"] = {key: each for key, each in table.items() if key != "rule"}
    return found


def resolve(
    drafts: Sequence[Draft],
    stage_rules: Sequence[tuple[Part | None, bool | None]],
    parts: Parts,
    axes: Sequence[Axis],
    overridden: Sequence[str],
) -> tuple[Stage, ...]:
    stages: list[Stage] = []
    for number, ((tables, overrides), (rule, stop)) in enumerate(zip(drafts, stage_rules, strict=True), 1):
        with about(f"stage.{number}"):
            budget = _budget(tables, stages[0].budget.clock if stages else None)
            own = {role: (parts[role][0].blank(),) for role in ROLES}
            own_overridden = apply_to_parameters(tables, own, overrides)
            for role in ROLES:
                if "name" in tables[role]:
                    raise InputError(f"{role}.name: {ONE_OF_EACH}")
                fix_parameters(own[role], tables[role])
            changes = {role: own[role][0].fixed for role in ROLES}
            stage = Stage(budget, changes, resolve_axes(tables["space"], own, own_overridden), rule, stop)
            if stages:
                _check_survival(stage, parts["agent"][0])
            if stage.acting_rule:
                check_rule(stage.acting_rule, budget, True)
        stages.append(stage._replace(axes=tuple(_in_stage(axis, number) for axis in stage.axes)))
    if stages:
        varied = [locate_parameter(typed, parts)[:2] for typed in overridden]
        _check_first(stages, parts, [*varied, *((axis.role, axis.key) for axis in axes)])
    return tuple(stages)


def _budget(tables: Mapping[str, Any], clock_so_far: str | None) -> Budget:
    if len(clocks := clocks_in(tables)) != 1:
        raise InputError("needs one budget, such as episodes = 1000 or steps = 100_000")
    with about(clock := clocks[0]):
        if clock_so_far not in (None, clock):
            raise InputError(f"all stages count the same thing, and the first counts {clock_so_far}")
        if isinstance(tables[clock], list | Mapping):
            raise InputError(f"takes one number, but got {shown(tables[clock])}")
        return Budget(AMOUNTS[clock].check(tables[clock]), clock)


def _check_survival(stage: Stage, agent: Part) -> None:
    code = agent.code.load()
    for role, key in stage.touched:
        if role == "agent" and key in code.fixed:
            raise InputError(f"agent.{key}: shapes or starts what the agent has learned, so only [agent] can set it")
        if role == "env" and key != "max_steps" and "a deterministic model" in code.needs:
            raise InputError(f"env.{key}: {agent.code.name} remembers where actions lead, so its world cannot change")


def _check_first(stages: Sequence[Stage], parts: Parts, varied: Sequence[tuple[str, str | None]]) -> None:
    """Refuses what looks as if the study's own value came back after the first stage. `varied` are swept or set."""
    for role, key in stages[0].touched:
        if (role, key) in [(other, str(name).partition(".")[0]) for other, name in varied]:
            raise InputError(f"stage.1: has its own {key}, so an axis or --set for the whole study has no effect")
        if key in parts[role][0].fixed and stages[1:] and (role, key) not in stages[1].touched:
            raise InputError(NO_RETURN.format(table=role, key=key))


def _in_stage(axis: Axis, number: int) -> Axis:
    prefix = f"stage.{number}."
    conditions = tuple((prefix + name, values) for name, values in axis.conditions)
    return axis._replace(name=prefix + axis.name, role=prefix + axis.role, conditions=conditions)


def total(stages: Sequence[Stage]) -> Budget:
    return stages[0].budget._replace(amount=sum(stage.budget.amount for stage in stages))
