"""Applies `--set KEY=VALUE` to a study's tables. What is set wins: it replaces an axis or a fixed value alike."""

from collections.abc import Mapping
from typing import Any

from analysis.design import CLOCKS
from sweeps.errors import InputError, about
from sweeps.study.fields import is_none, plain, spelled, unknown
from sweeps.study.model import Region
from sweeps.study.nested import is_table, walk, with_value, without
from sweeps.study.parts import parameter_names
from sweeps.study.passthrough import PASSTHROUGH, TRAINER_KEYS, check_axis_name, mistake
from sweeps.study.ranges import as_list, axis_table, is_collection
from sweeps.study.search import Search
from sweeps.study.space import (
    SWEPT_ROLES,
    Parameter,
    Parts,
    after,
    chosen_role,
    entries,
    is_axis,
    locate_axes,
    locate_parameter,
)

SCALARS = ("seeds", "episodes", "steps", "resolution", "timeout", "ignore_changes")
TABLES = ("env", "agent", "convergence", "trainer", "space", "search", "region", "compare", "evaluation")
NEW = "+"  # before a key that the study's function does not get yet, as in Hydra


def _drop(table: dict[str, Any], *names: str) -> None:
    for key in [key for key in table if plain(key) in map(plain, names)]:
        del table[key]


def apply_to_structure(document: dict[str, Any], overrides: Mapping[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Returns the overrides of parameters, which wait until the parts are known, and the roles that were chosen."""
    parameters, chosen = {}, set()
    for given, value in overrides.items():
        typed = given.removeprefix(NEW)
        head, _, rest = typed.partition(".")
        table = spelled(head, TABLES)
        if role := chosen_role(rest if table == "space" else typed, () if "trainer" in document else SWEPT_ROLES):
            _choose(document, role, value)
            chosen.add(role)
        elif (key := spelled(typed, SCALARS)) and not _is_trainers(document, key):
            _drop(document, *(CLOCKS if key in CLOCKS else [key]))  # a budget replaces one of either kind
            document |= {} if value is None or is_none(value) else {key: value}
        elif table and rest and (table not in (*SWEPT_ROLES, "space") or _is_structure(document, table, rest)):
            _drop(document.setdefault(table, {}), rest)
            document[table][rest] = value
        else:
            parameters[given] = value
    return parameters, chosen


def _choose(document: dict[str, Any], role: str, value: object) -> None:
    """The tables and axes of an agent or environment that is no longer chosen go with it."""
    space, table = document["space"], document.setdefault(role, {})
    before = [name for typed in space if chosen_role(typed, [role]) for name in _names(space[typed])]
    before += [name for key, name in table.items() if plain(key) == "name" and isinstance(name, str)]
    for name in before:
        if not spelled(name, _names(value)):
            _drop(table, *(key for key in table if spelled(key, [name]) and is_table(table[key])))
            _drop(space, *(typed for typed in space if after(f"{role}.{name}", typed)))
    _drop(space, role, f"{role}.name")
    _drop(table, "name")
    if is_collection(value):
        space[role] = value
    else:
        table["name"] = value


def _names(given: object) -> list[str]:
    return [each for each in as_list(axis_table(given).get("values", ())) if isinstance(each, str)]


def _is_trainers(document: dict[str, Any], key: str) -> bool:
    """Says whether a function has a parameter of its own by the name of a budget or a resolution."""
    own = [*dict(walk(document["trainer"])), *document["space"]] if "trainer" in document else []
    has_it = any(spelled(prefix + key, own) for prefix in ("", "trainer.", f"{PASSTHROUGH}."))
    return has_it and not mistake(key) and key not in document


def _is_structure(document: dict[str, Any], table: str, key: str) -> bool:
    of_command = () if spelled("function", document.get(table, {})) else ("command", "step")
    return table == "trainer" and plain(key) in (*TRAINER_KEYS, *of_command)


def apply_to_parameters(document: dict[str, Any], parts: Parts, overrides: Mapping[str, Any]) -> list[str]:
    """Returns the names of the parameters that were set."""
    names = []
    for given, value in overrides.items():
        typed = given.removeprefix(NEW)
        axis_name = after("space", typed)
        for name, item in (entries({axis_name: value}) if axis_name else {typed: value}).items():
            swept = locate_axes(document["space"], parts)
            with about(f"--set {given}"):
                if "trainer" in parts:
                    name = _function_key(name, document, parts, swept, None if given.startswith(NEW) else given)
                else:
                    _refuse_bare_key(name, parts)
                _set_parameter(document, parts, swept, name, item, as_axis=bool(axis_name))
            names.append(name)
    return names


def _function_key(
    name: str, document: dict[str, Any], parts: Parts, swept: Mapping[Parameter, str], must_exist: str | None
) -> str:
    """A function takes any name, so the study's own keys decide. `must_exist` is the key as it was typed."""
    key = after("trainer", name) or name
    key = after(PASSTHROUGH, key) or key
    known = dict(walk(document["trainer"]))
    for parameter in swept:
        known |= dict(walk(with_value({}, parameter.key or "", None)))
    if not (found := spelled(key, known)) and must_exist:
        _refuse_bare_key(key, parts)
        error = mistake(key) or unknown("parameter", key, known)
        addition = NEW + (f"trainer.{key}" if mistake(key) else must_exist)
        raise InputError(f"{error}\nTo give the function a new parameter, write --set {addition}=VALUE")
    if not found:
        check_axis_name(name)
    key = found or key
    return f"trainer.{key}" if after("trainer", key) else key


def _set_parameter(
    document: dict[str, Any], parts: Parts, swept: Mapping[Parameter, str], name: str, value: object, as_axis: bool
) -> None:
    parameter, space = locate_parameter(name, parts), document["space"]
    role, key, typed = parameter.role, parameter.key or "", swept.get(parameter, name)
    old = axis_table(space[typed]) if parameter in swept else {}
    kind = parameter.parts(parts)[0].field(key).kind
    examples = [dict(walk(document[role])).get(key), *as_list(old.get("values", ()))[:1]]
    holds_a_list = kind is tuple or (kind is Any and any(isinstance(each, list | tuple) for each in examples))
    is_swept = as_axis or _is_several(value, holds_a_list)
    if "when" in old:  # the parameter still makes sense only there
        value, is_swept = {"when": old["when"]} | axis_table(value if is_swept else [value]), True
    for other in swept:
        if parameter.holds(other) and not (is_swept and other == parameter):
            del space[swept[other]]
    if not (is_swept and "when" in axis_table(value)):
        _unfix(document, parts, parameter)
    if is_swept:
        space[typed] = value
    elif parameter.owner:
        document[role].setdefault(spelled(parameter.owner, document[role]) or parameter.owner, {})[key] = value
    else:
        document[role] = with_value(document[role], key, value)


def _unfix(document: dict[str, Any], parts: Parts, parameter: Parameter) -> None:
    role, key = parameter.role, parameter.key or ""
    if role == "trainer":
        document[role] = without(document[role], key)
        return
    names = [part.code.name for part in parameter.parts(parts)]
    own = [table for typed, table in document[role].items() if spelled(typed, names) and is_table(table)]
    for table in own if parameter.owner else (document[role], *own):
        _drop(table, key)


def _is_several(value: object, holds_a_list: bool) -> bool:
    if isinstance(value, Mapping):
        return is_axis(value)
    return isinstance(value, list) and (not holds_a_list or any(isinstance(each, list | tuple) for each in value))


def _refuse_bare_key(name: str, parts: Parts) -> None:
    known = parameter_names([*parts.get("env", ()), *parts.get("agent", ())])
    of_rule = ["rule", "stop", *parameter_names(parts.get("convergence", ()))]
    tables = {"convergence": of_rule, "search": Search._fields, "region": Region._fields}
    tables |= {"trainer": TRAINER_KEYS} if "trainer" in parts else {}
    for table, keys in tables.items():
        if (key := spelled(name, keys)) and not spelled(name, known) and name != "seed":
            raise InputError(f"is not a parameter of this study; did you mean {table}.{key}?")
