"""Turns [space] into axes, and works out where each one applies."""

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from analysis.design import RESERVED_NAMES
from sweeps.errors import InputError, about
from sweeps.study.fields import as_table, shown, spelled
from sweeps.study.nested import is_table, walk, with_value
from sweeps.study.parts import NOUNS, Part
from sweeps.study.passthrough import mistake
from sweeps.study.ranges import ABSENT, Choices, Column, as_list, axis_table, extent, label
from sweeps.study.space import Axis, Parameter, Parts, after, locate_axes, locate_parameter

Conditions = dict[str, tuple[Any, ...]]


def resolve_axes(space: Mapping[str, Any], parts: Parts, overridden: Collection[str]) -> tuple[Axis, ...]:
    """An axis that never applies is refused, unless one of the `overridden` parameters is why. Then it is left out."""
    return _Space(space, parts, overridden).resolved()


class _Space:
    def __init__(self, space: Mapping[str, Any], parts: Parts, overridden: Collection[str]) -> None:
        self.parts, self.typed = parts, locate_axes(space, parts)
        self.overridden = {locate_parameter(typed, parts)[:2] for typed in overridden}
        self.tables: dict[Parameter, dict[str, Any]] = {}
        self.when: dict[Parameter, dict[Parameter, list[Any]]] = {}
        self.axes: dict[Parameter, Axis] = {}
        for parameter, typed in self.typed.items():
            with about(f"space.{typed}"):
                table = self.tables[parameter] = axis_table(space[typed])
                with about("when"):
                    self.when[parameter] = self._parents(parameter, table.pop("when")) if "when" in table else {}

    def resolved(self) -> tuple[Axis, ...]:
        try:
            order = [each for each in TopologicalSorter(self.when).static_order() if each in self.typed]
        except CycleError as error:
            circle = [self.typed[each] for each in reversed(error.args[1])]
            raise InputError(f"space.{circle[0]}: when: it depends on itself: {' needs '.join(circle)}") from None
        for parameter in order:
            with about(f"space.{self.typed[parameter]}"):
                if axis := self._axis(parameter) if parameter.key else self._chooser(parameter):
                    self.axes[parameter] = axis
        return tuple(self.axes[each] for each in self.typed if each in self.axes)

    def _parents(self, child: Parameter, when: object) -> dict[Parameter, list[Any]]:
        parents = {}
        for typed, values in walk(as_table(when)):
            if not is_table(values):
                parent = locate_parameter(typed, self.parts)
                own = parent._replace(owner=parent.owner or child.owner)
                parent = own if own in self.typed else parent
                if parent not in self.typed and parent[:2] not in self.overridden:
                    others = [name for each, name in self.typed.items() if each != child]
                    raise InputError(f'"{typed}" is not an axis; the others are {", ".join(others) or "none"}')
                parents[parent] = list(as_list(values))
        if not parents or not all(parents.values()):
            raise InputError('needs an axis and some of its values, such as when = { optimizer = ["sgd"] }')
        return parents

    def _chooser(self, parameter: Parameter) -> Axis:
        role, table = parameter.role, self.tables[parameter]
        names, listed = [part.code.name for part in self.parts[role]], table["values"]
        column = listed.values if isinstance(listed, Column) else []
        if self.when[parameter] or len(table) > 1 or ABSENT in column:
            raise InputError(f"every cell needs its {NOUNS[role]}, so this axis has names and nothing else")
        name_of = dict(zip(map(repr, as_list(listed)), names, strict=True))
        return Axis(role, role, None, Choices(tuple(names)), column=tuple(name_of[repr(each)] for each in column))

    def _axis(self, parameter: Parameter) -> Axis | None:
        role, key, table = parameter.role, parameter.key or "", self.tables[parameter]
        with about("when"):
            if (conditions := self._conditions(parameter)) is None:
                return None
        listed = table.get("values")
        has_gaps = bool(self.when[parameter]) or (isinstance(listed, Column) and ABSENT in listed.values)
        owners = self._owners(parameter, has_gaps)
        if role in conditions and role in self.parts:
            owners = [part for part in owners if part.code.name in conditions[role]]
        if not owners and self.overridden & {(role, key), (role, None)}:
            return None
        if not owners:
            raise InputError(f"applies to no {NOUNS[role]}: each has its own value or axis, or is ruled out by `when`")
        names = tuple(part.code.name for part in owners)
        if len(owners) < len(self.parts[role]):
            conditions[role] = names
        self._check_nesting(parameter, owners[0])
        extents = [extent(table, part.field(key)) for part in owners]  # each owner has its own limits
        field = owners[0].field(key)
        column = listed.checked(field) if isinstance(listed, Column) else ()
        return Axis(
            self._name(parameter), role, key, extents[0], field.limits, names, tuple(sorted(conditions.items())), column
        )

    def _name(self, parameter: Parameter) -> str:
        role, key = parameter.role, parameter.key or ""
        if parameter.owner:
            return f"{role}.{parameter.owner}.{key}"
        is_taken = key in RESERVED_NAMES or key in self.parts or (role == "trainer" and mistake(key))
        return f"{role}.{key}" if is_taken or after(role, self.typed[parameter]) else key

    def _owners(self, parameter: Parameter, has_gaps: bool) -> list[Part]:
        """What is one agent's own comes before what all share. A fixed value fills the gaps of an axis."""
        key, owners = parameter.key, parameter.parts(self.parts)
        if not parameter.owner:
            owners = [part for part in owners if parameter._replace(owner=part.code.name) not in self.typed]
            owners = [part for part in owners if has_gaps or key not in part.own]
        if not has_gaps and any(key in (part.own if parameter.owner else part.fixed) for part in owners):
            table = ".".join(filter(None, (parameter.role, parameter.owner)))
            raise InputError(f"is swept here but also fixed in [{table}]; remove one of the two")
        return owners

    def _check_nesting(self, parameter: Parameter, part: Part) -> None:
        with_value(part.fixed, parameter.key or "", None)
        for other, typed in self.typed.items():
            if other.key != parameter.key and other.holds(parameter):
                raise InputError(f"lies inside {typed}, which is an axis too; sweep either the table or its keys")

    def _conditions(self, child: Parameter) -> Conditions | None:
        """Returns None if an override has left the axis without a cell."""
        conditions: Conditions = {}
        for parent, given in self.when[child].items():
            if parent not in self.typed:
                if not self._allowed(parent, self._fixed(parent), given):
                    return None
                continue
            if (axis := self.axes.get(parent)) is None:
                return None
            if not isinstance(axis.extent, Choices):
                raise InputError(f"{axis.name} is continuous; a condition needs an axis with listed values")
            if not (allowed := self._allowed(parent, axis.extent.values, given)):
                return None
            for name, values in (*axis.conditions, (axis.name, allowed)):
                conditions[name] = tuple(each for each in conditions.get(name, values) if each in values)
                if not conditions[name]:
                    raise InputError(f"it never holds, since it asks for different values of {name} at once")
        return conditions

    def _fixed(self, parameter: Parameter) -> list[Any]:
        parts, key = parameter.parts(self.parts), parameter.key
        return [dict(walk(part.values)).get(key, ABSENT) if key else part.code.name for part in parts]

    def _allowed(self, parent: Parameter, values: Collection[Any], given: list[Any]) -> tuple[Any, ...]:
        if parent.key:
            wanted = list(map(parent.parts(self.parts)[0].field(parent.key).check, given))
        else:
            wanted = [spelled(str(each), values) or each for each in given]
        if (lacking := [each for each in wanted if each not in values]) and parent[:2] not in self.overridden:
            known = shown([each if isinstance(each, int | float) else label(each) for each in values])
            raise InputError(f"{self.typed[parent]} is never {shown(lacking[0])}; its values are {known}")
        return tuple(each for each in values if each in wanted)
