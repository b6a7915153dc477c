"""The [compare] table: which axis holds the methods, and which hold the tasks. Budgets and levels may go by task."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from analysis.design import Axis
from sweeps.errors import InputError, about
from sweeps.study.fields import Field, as_table, recognise, respelled, section

MOST_METHODS, MOST_TASKS = 50, 500


class Compare(NamedTuple):
    methods: str = ""
    tasks: tuple[str, ...] = ()
    normalize: bool = True

    def table(self, axes: Sequence[Axis]) -> dict[str, Any]:
        """Returns the part of a study's document, which is left out where there is nothing to compare."""
        is_idle = self == Compare() and not {"agent", "env"} & {axis.name for axis in axes}
        return {} if is_idle else {"compare": self._asdict()}


def comparison(table: object, axes: Sequence[Axis], guided: bool, of_some_envs: Sequence[str] = ()) -> Compare:
    """`of_some_envs` are the axes that not every environment has, which by default go into the tasks."""
    listed = {axis.name: axis.values for axis in axes if axis.values}
    with about("compare"):
        table = respelled(table, Compare._fields)
    given, known = section(Compare, "compare", table), [axis.name for axis in axes]
    methods = given.methods if "methods" in table else "agent" * (len(listed.get("agent", ())) > 1 and not guided)
    usual = [name for name in ("env", *of_some_envs) if name in listed] if len(listed.get("env", ())) > 1 else []
    with about("compare.methods"):
        methods = methods and _listed(methods, known, listed)
        if len(listed.get(methods, ())) > MOST_METHODS:
            raise InputError(f"{methods} has {len(listed[methods]):,} values; at most {MOST_METHODS} can be compared")
    with about("compare.tasks"):
        named = given.tasks if "tasks" in table else [name for name in usual if name != methods]
        tasks = tuple(dict.fromkeys(_listed(name, known, listed) for name in named))
        if "methods" not in table and methods in tasks:
            methods = ""
        if methods in tasks:
            raise InputError(f"{methods} cannot be both the methods and the tasks")
        if (count := math.prod(len(listed[name]) for name in tasks)) > MOST_TASKS:
            raise InputError(f"they make {count:,} tasks, which is past the limit of {MOST_TASKS}")
    if guided and (methods or tasks):
        raise InputError(
            f'compare: sampler = "tpe" and early stopping favour whichever {(*tasks, methods)[0]} scores best. '
            'Use a plain grid or "sobol", or search without comparing: [compare] methods = "" and tasks = []'
        )
    return Compare(methods, tasks, given.normalize)


def _listed(typed: str, known: Sequence[str], listed: Collection[str]) -> str:
    if (name := recognise("axis", typed, known)) not in listed:
        raise InputError(f"{name} is continuous; this needs an axis with listed values")
    return name


def by_task(given: Mapping[str, Any], field: Field, tasks: Sequence[str], axes: Sequence[Axis]) -> dict[str, Any]:
    """Checks a table that has a value for each value of the first task axis."""
    if not tasks:
        raise InputError("is a table with a value for each task, but the study has none; set [compare] tasks")
    (axis,) = (each for each in axes if each.name == tasks[0])
    names = [str(value) for value in axis.values or ()]
    table = respelled(as_table(given), names)
    if lacking := [name for name in names if name not in table]:
        raise InputError(f"has no value for {axis.name} = {lacking[0]}; give one for each, or one for all")
    for name in names:
        with about(name):
            table[name] = field.check(table[name])
    return {name: table[name] for name in names}
