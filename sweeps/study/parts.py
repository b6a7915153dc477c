"""The parts of a study (environment, agent, convergence rule or training function) and their fixed parameters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlcore.catalogue import BUILT_INS
from sweeps.code.references import BuiltIn, Code, refer
from sweeps.errors import InputError, about
from sweeps.study import schedules
from sweeps.study.fields import REQUIRED, Field, as_table, fields_of, is_none, recognise, shown, spelled, unknown
from sweeps.study.nested import with_value

# The key that names the code in each role's table.
NAMING_KEYS = {"env": "name", "agent": "name", "convergence": "rule", "trainer": "function"}
NOUNS = {"env": "environment", "agent": "agent", "convergence": "rule", "trainer": "function"}


@dataclass(frozen=True)
class Part:
    role: str
    code: Code
    fields: Mapping[str, Field] | None  # None for a training function, which takes whatever it is given
    fixed: dict[str, Any] = field(default_factory=dict)
    own: set[str] = field(default_factory=set)  # the fixed keys that come from its own table, such as [agent.sarsa]

    def knows(self, typed: str) -> str | None:
        """Returns the parameter that this names, or the key of its schedule, if the part has it."""
        if self.fields is None:
            return typed
        head, dot, rest = typed.partition(".")
        key, inner = spelled(head, self.fields), spelled(rest, schedules.KEYS)
        if not dot:
            return key
        return f"{key}.{inner}" if key and inner and isinstance(self.fields[key], schedules.Schedulable) else None

    def field(self, key: str) -> Field:
        head, _, inner = key.partition(".")
        whole = Field() if self.fields is None else self.fields[head]
        return whole.part(inner) if inner and isinstance(whole, schedules.Schedulable) else whole

    def blank(self) -> "Part":
        """Returns the part without its fixed values."""
        return Part(self.role, self.code, self.fields)

    @property
    def defaults(self) -> dict[str, Any]:
        return {key: each.default for key, each in (self.fields or {}).items()}

    @property
    def values(self) -> dict[str, Any]:
        return self.defaults | self.fixed


def load_part(role: str, name: object, folder: Path) -> Part:
    code: Code
    if isinstance(name, str) and ":" not in name and not name.endswith(".py") and role in BUILT_INS:
        code = BuiltIn(role, recognise(NOUNS[role], name, BUILT_INS[role]))
    elif role == "convergence" or isinstance(name, int | float | list | dict):
        raise InputError(f"expected the name of a {NOUNS[role]}, but got {shown(name)}")
    else:
        code = refer(role, name, folder)
    return Part(role, code, None) if role == "trainer" else compiled_part(role, code)


def compiled_part(role: str, code: Code) -> Part:
    fields = fields_of(code.load().params)
    floats = {key: schedules.Schedulable(*each) for key, each in fields.items() if each.kind is float}
    return Part(role, code, fields if role == "convergence" else fields | floats)


def fix_parameters(parts: Sequence[Part], table: Mapping[str, Any]) -> None:
    """Gives each part its values from the role's table. Those in [agent.NAME] come before those that all share."""
    by_name, role = {part.code.name: part for part in parts}, parts[0].role
    shared = dict(table)
    for typed, value in table.items():
        if role != "trainer" and isinstance(value, dict) and (name := spelled(typed, by_name)):
            for key, item in as_table(shared.pop(typed)).items():
                _fix([by_name[name]], f"{role}.{name}", key, item)
    for part in parts:
        part.own.update(part.fixed)
    for typed, value in shared.items():
        _fix(parts, role, typed, value)


def _fix(parts: Sequence[Part], table: str, typed: str, value: Any) -> None:
    owners = [(part, key) for part in parts if (key := part.knows(typed))]
    if not owners:
        with about(table):
            raise unknown("parameter", typed, parameter_names(parts))
    for part, key in owners:
        if key in part.own:
            continue
        with about(f"{table}.{key}"):
            if key in part.fixed:
                raise InputError("is given twice")
            field = part.field(key)
            is_table = isinstance(value, dict) and not is_none(value) and not isinstance(field, schedules.Schedulable)
            if field.kind is not Any and is_table and "start" in value:
                raise InputError("takes one value; only a float of an agent or an environment can follow a schedule")
            if field.kind not in (tuple, Any) and (isinstance(value, list) or is_table):
                raise InputError("takes one value here; to sweep it, move it to [space]")
            checked = field.check(value)
            part.fixed.update({key: checked} if part.fields is None else with_value(part.fixed, key, checked))


def check_required(part: Part, swept: Collection[str | None]) -> None:
    for key, value in part.values.items():
        if value is REQUIRED and key not in swept and f"{key}.start" not in swept:
            raise InputError(f"{part.role}.{key}: is missing, and {part.code.name} has no default for it")


def parameter_names(parts: Sequence[Part]) -> list[str]:
    return list(dict.fromkeys(key for part in parts for key in part.fields or ()))
