"""The axes of a study: which parameter each one sets, and to what."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from analysis import design
from sweeps.errors import InputError, about
from sweeps.study.fields import as_table, spelled, unknown
from sweeps.study.parts import Part, parameter_names
from sweeps.study.ranges import Choices, Interval, extent, label

SWEPT_ROLES = ("env", "agent", "trainer")
Parts = Mapping[str, Sequence[Part]]


class Axis(NamedTuple):
    name: str  # of its column
    role: str
    key: str | None  # None if the axis chooses between environments or agents
    extent: Choices | Interval
    limits: tuple[float, ...] = ()

    @property
    def as_text(self) -> bool:
        """Whether its column holds text, because the values are lists or of mixed kinds."""
        kinds = {type(value) for value in self.extent.values} if isinstance(self.extent, Choices) else {float}
        return len(kinds) > 1 or not kinds <= {bool, int, float, str}

    def described(self) -> design.Axis:
        if isinstance(self.extent, Interval):
            return design.Axis(self.name, None, *self.extent, self.limits)
        values = tuple(map(label, self.extent.values)) if self.as_text else self.extent.values
        return design.Axis(self.name, values, log=self.extent.log, limits=self.limits)


def entries(space: Any) -> Iterator[tuple[str, Any]]:
    """TOML reads `env.tank = ...` as a table inside a table; this undoes that."""
    for typed, value in as_table(space).items():
        if (role := spelled(typed, SWEPT_ROLES)) and isinstance(value, dict):
            yield from ((f"{role}.{key}", item) for key, item in value.items())
        else:
            yield typed, value


def chosen_role(typed: str, roles: Sequence[str]) -> str | None:
    """The role between whose parts the axis chooses: `agent = [...]` or `agent.name = [...]`."""
    return next((role for role in ("env", "agent") if role in roles and spelled(typed, (role, f"{role}.name"))), None)


def locate_parameter(typed: str, parts: Parts) -> tuple[str, str]:
    """(role, key) of a name such as `gamma` or `env.tank`."""
    roles = [role for role in SWEPT_ROLES if role in parts]
    prefix, _, rest = typed.partition(".")
    if rest and (role := spelled(prefix, roles)):
        roles, typed = [role], rest
    owners = {(role, key) for role in roles for part in parts[role] if (key := part.knows(typed))}
    if len(owners) > 1:
        raise InputError(f"both the environment and the agent have this parameter; write env.{typed} or agent.{typed}")
    if not owners:
        names = " or ".join(part.code.name for role in roles for part in parts[role])
        raise unknown(f"parameter of {names}:", typed, parameter_names([p for role in roles for p in parts[role]]))
    return owners.pop()


def resolve_axes(space: Mapping[str, Any], parts: Parts) -> tuple[Axis, ...]:
    axes: dict[tuple[str, str | None], Axis] = {}
    for typed, given in space.items():
        with about(f"space.{typed}"):
            axis = _axis(typed, given, parts)
            if axes.setdefault((axis.role, axis.key), axis) is not axis:
                raise InputError(f"is the same axis as {axes[axis.role, axis.key].name}")
    return tuple(axes.values())


def _axis(typed: str, given: Any, parts: Parts) -> Axis:
    if role := chosen_role(typed, list(parts)):
        return Axis(role, role, None, Choices(tuple(part.code.name for part in parts[role])))
    role, key = locate_parameter(typed, parts)
    owners = [part for part in parts[role] if part.knows(key)]
    if any(key in part.fixed for part in owners):
        raise InputError(f"is swept here but also fixed in [{role}]; remove one of the two")
    extents = [extent(given, part.field(key)) for part in owners]  # each owner has its own limits
    qualified = key in design.RESERVED_NAMES or key in parts or spelled(typed, [f"{role}.{key}"])
    return Axis(f"{role}.{key}" if qualified else key, role, key, extents[0], owners[0].field(key).limits)
