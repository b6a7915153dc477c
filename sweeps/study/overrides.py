"""Applies `--set KEY=VALUE` to a study's tables. What is set wins: it replaces an axis or a fixed value alike."""

from collections.abc import Mapping
from typing import Any

from sweeps.errors import InputError, about
from sweeps.study.fields import plain, spelled
from sweeps.study.model import Region
from sweeps.study.parts import NAMING_KEYS, parameter_names
from sweeps.study.search import Search
from sweeps.study.space import SWEPT_ROLES, Parts, chosen_role, locate_parameter

SCALARS = ("seeds", "episodes", "timeout")
TABLES = ("env", "agent", "convergence", "trainer", "space", "search", "region")


def _drop(table: dict[str, Any], *names: str) -> None:
    for key in [key for key in table if plain(key) in map(plain, names)]:
        del table[key]


def apply_to_structure(document: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Applies all but the overrides of parameters, which wait until the parts are known and are returned."""
    parameters = {}
    for typed, value in overrides.items():
        head, _, rest = typed.partition(".")
        table = spelled(head, TABLES)
        if role := chosen_role(rest if table == "space" else typed, SWEPT_ROLES):
            _drop(document["space"], role, f"{role}.name")
            _drop(document.setdefault(role, {}), "name")
            document["space" if isinstance(value, list) else role][role if isinstance(value, list) else "name"] = value
        elif key := spelled(typed, SCALARS):
            document[key] = value
        elif table and rest and (table not in (*SWEPT_ROLES, "space") or _is_structure(table, rest)):
            _drop(document.setdefault(table, {}), rest)
            document[table][rest] = value
        else:
            parameters[typed] = value
    return parameters


def _is_structure(table: str, key: str) -> bool:
    return table == "trainer" and plain(key) in (NAMING_KEYS[table], "cpus", "gpus")


def apply_to_parameters(document: dict[str, Any], parts: Parts, overrides: Mapping[str, Any]) -> None:
    for typed, value in overrides.items():
        head, _, rest = typed.partition(".")
        in_space = plain(head) == "space"
        name = rest if in_space else typed
        with about(f"--set {typed}"):
            _refuse_bare_key(name, parts)
            role, key = locate_parameter(name, parts)
        kind = next(part.field(key).kind for part in parts[role] if part.knows(key))
        swept = [each for each in document["space"] if spelled(each, (key, f"{role}.{key}"))]
        for table in (document[role], *(each for each in document[role].values() if role != "trainer")):
            if isinstance(table, dict):
                _drop(table, key)
        several = isinstance(value, list | dict) and (kind not in (tuple, Any) or (kind is Any and bool(swept)))
        if in_space or several:
            document["space"][swept[0] if swept else name] = value
        else:
            _drop(document["space"], *swept)
            document[role][key] = value


def _refuse_bare_key(name: str, parts: Parts) -> None:
    if any(part.knows(name) for role in SWEPT_ROLES for part in parts.get(role, ())):
        return
    of_rule = ["rule", "stop", *parameter_names(parts.get("convergence", ()))]
    for table, keys in {"convergence": of_rule, "search": Search._fields, "region": Region._fields}.items():
        if key := spelled(name, keys):
            raise InputError(f"is not a parameter of the environment or the agent; did you mean {table}.{key}?")
