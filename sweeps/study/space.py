"""An axis of a study, and which parameter a name in [space] or `--set` means."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from analysis import design
from sweeps.errors import InputError, about
from sweeps.study.fields import as_table, for_toml, plain, spelled, unknown
from sweeps.study.nested import is_table
from sweeps.study.parts import Part, parameter_names
from sweeps.study.ranges import ABSENT, Choices, Interval, is_collection, label

SWEPT_ROLES = ("env", "agent", "trainer")
Parts = Mapping[str, Sequence[Part]]


class Axis(NamedTuple):
    name: str  # of its column
    role: str
    key: str | None  # None if the axis chooses between environments or agents
    extent: Choices | Interval
    limits: tuple[float, ...] = ()
    parts: tuple[str, ...] = ()  # the names of those whose parameter it sets
    # It applies where each of these axes has one of these values. The conditions of those axes are included.
    conditions: tuple[tuple[str, tuple[Any, ...]], ...] = ()
    column: tuple[Any, ...] = ()  # its value in each listed point

    @property
    def as_text(self) -> bool:
        """Says whether its column holds text, because the values are lists, None or of mixed kinds."""
        kinds = {type(value) for value in self.extent.values} if isinstance(self.extent, Choices) else {float}
        return len(kinds) > 1 or not kinds <= {bool, int, float, str}

    @property
    def is_float(self) -> bool:
        values = self.extent.values if isinstance(self.extent, Choices) else self.extent[:2]
        return any(isinstance(each, float) for each in values)

    def sets(self, part: Part) -> bool:
        return self.role == part.role and part.code.name in self.parts

    def always_sets(self, part: Part) -> bool:
        return self.sets(part) and all(name == self.role for name, _ in self.conditions) and ABSENT not in self.column

    def applies(self, values: Mapping[str, Any]) -> bool:
        """`values` are those of other axes, by name."""
        return all(values.get(name, ABSENT) in allowed for name, allowed in self.conditions)

    def described(self) -> design.Axis:
        if isinstance(self.extent, Interval):
            return design.Axis(self.name, None, *self.extent, self.limits)
        values = tuple(map(label, self.extent.values)) if self.as_text else self.extent.values
        return design.Axis(self.name, values, log=self.extent.log, limits=self.limits)

    def written(self) -> dict[str, Any]:
        """Returns the axis as a table of [space]."""
        table: dict[str, Any]
        if isinstance(self.extent, Choices):
            table = {"values": for_toml(self.extent.values) if self.as_text else self.extent.values}
        else:
            table = {"from": self.extent.low, "to": self.extent.high}
            table |= {"integer": True} if isinstance(self.extent.low, int) else {}
        table |= {"log": self.extent.log} if self.extent.log else {}
        table |= {"when": for_toml(dict(self.conditions))} if self.conditions else {}
        return table


class Parameter(NamedTuple):
    role: str
    key: str | None  # None for the choice between environments or agents
    owner: str | None = None  # the one environment or agent that is meant

    def holds(self, other: "Parameter") -> bool:
        """Says whether setting this sets the other too."""
        inside = other.key == self.key or (other.key or "").startswith(f"{self.key}.")
        return other.role == self.role and inside and self.owner in (None, other.owner)

    def parts(self, parts: Parts) -> list[Part]:
        meant = [part for part in parts[self.role] if self.owner in (None, part.code.name)]
        return [part for part in meant if self.key is None or part.knows(self.key)]


def entries(space: object) -> dict[str, Any]:
    """TOML reads `optimizer.lr = ...` as a table inside a table; this undoes that."""
    flat: dict[str, Any] = {}
    for typed, given in _flattened(space, ""):
        if typed in flat:
            raise InputError(f'"{typed}" is given twice')
        flat[typed] = given
    return flat


def _flattened(table: object, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in as_table(table).items():
        if is_table(value) and not is_axis(value) and (spelled(prefix + key, SWEPT_ROLES) or not _is_misspelt(value)):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def is_axis(table: Mapping[str, Any]) -> bool:
    keys = {plain(str(key)): value for key, value in table.items()}
    return "values" in keys or "when" in keys or any(not is_collection(keys.get(end, ())) for end in ("from", "to"))


def _is_misspelt(table: Mapping[str, Any]) -> bool:
    """A table such as { min = 0, max = 1 } sweeps nothing, so it was meant as a range."""
    return len(table) != 1 and not any(map(is_collection, table.values()))


def chosen_role(typed: str, roles: Collection[str]) -> str | None:
    """Returns the role between whose parts the axis chooses: `agent = [...]` or `agent.name = [...]`."""
    return next((role for role in ("env", "agent") if role in roles and spelled(typed, (role, f"{role}.name"))), None)


def after(prefix: str, typed: str) -> str | None:
    """Returns the rest of a dotted key that starts with the prefix."""
    head, rest = typed[: len(prefix) + 1], typed[len(prefix) + 1 :]
    return rest if rest and spelled(head, [f"{prefix}."]) else None


def locate_parameter(typed: str, parts: Parts) -> Parameter:
    """Finds what a name such as `agent`, `gamma`, `env.tank`, `agent.sarsa.alpha` or `optimizer.lr` means."""
    if role := chosen_role(typed, parts):
        return Parameter(role, None)
    meant, owner = [part for role in SWEPT_ROLES for part in parts.get(role, ())], None
    for role in SWEPT_ROLES:
        if role in parts and (rest := after(role, typed)):
            meant, typed = list(parts[role]), rest
            break
    for part in meant:
        if part.fields is not None and (rest := after(part.code.name, typed)):
            meant, typed, owner = [part], rest, part.code.name
            break
    found = {Parameter(part.role, key, owner) for part in meant if (key := part.knows(typed))}
    if len(found) > 1:
        raise InputError(f"both the environment and the agent have this parameter; write env.{typed} or agent.{typed}")
    if not found:
        names = " or ".join(part.code.name for part in meant)
        raise unknown(f"parameter of {names}:", typed, parameter_names(meant))
    return found.pop()


def locate_axes(space: Mapping[str, Any], parts: Parts) -> dict[Parameter, str]:
    """Returns the key in [space] of each parameter that is swept."""
    located: dict[Parameter, str] = {}
    for typed in space:
        with about(f"space.{typed}"):
            if (first := located.setdefault(locate_parameter(typed, parts), typed)) != typed:
                raise InputError(f"is the same axis as {first}")
    return located
