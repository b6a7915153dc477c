"""Checks a study, and refuses it before any work if anything in it is unknown, out of range or without effect."""

from collections.abc import Mapping
from contextlib import chdir
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval as Within

from analysis import design
from analysis.text import printable
from rlcore.contracts import Positive
from rlcore.training.batches import Budget
from rlcore.training.curves import RESOLUTION
from sweeps.code.references import Command
from sweeps.errors import InputError, about
from sweeps.study import document as documents
from sweeps.study import staging
from sweeps.study.axes import resolve_axes
from sweeps.study.budgets import AMOUNTS, clocks_in
from sweeps.study.command import check_placeholders, command_part
from sweeps.study.comparison import Compare, by_task, comparison
from sweeps.study.evaluation import EvaluationTable
from sweeps.study.fields import Field, as_table, respelled, section, spelled
from sweeps.study.listed import add_columns, take_columns
from sweeps.study.model import Region, Resources, Study
from sweeps.study.objective import check_objective
from sweeps.study.overrides import SCALARS, TABLES, apply_to_parameters, apply_to_structure
from sweeps.study.parts import NAMING_KEYS, NOUNS, Part, check_required, fix_parameters, load_part
from sweeps.study.passthrough import PASSTHROUGH, check_axis_name, function_parameters
from sweeps.study.ranges import ABSENT, MOST_VALUES, Choices, as_list, axis_table, extent
from sweeps.study.rules import check_rule, take_levels
from sweeps.study.search import Search
from sweeps.study.space import Axis, Parts, chosen_role, entries

MOST_CELLS = 1_000_000
MOST_RUNS = 10_000_000
MOST_VECTORISED = 20_000
MOST_RESOLUTION = 100_000
Source = str | PathLike[str] | Mapping[str, Any]


def load_study(source: Source, overrides: Mapping[str, Any] | None = None) -> Study:
    """Reads a file, a bundled study by its name, or a dict with the tables of a file."""
    if isinstance(source, Mapping):
        with about("study"), chdir(Path.cwd()):
            return _resolve("study", "study", source, None, overrides or {})
    path = documents.locate(Path(source))
    origin = path.stem if path.parent == documents.BUNDLED else str(path)
    with about(origin), chdir(Path.cwd()):  # importing the user's code may change it
        return _resolve(printable(path.stem), origin, documents.read(path), path.resolve(), overrides or {})


def _resolve(
    name: str, origin: str, given: Mapping[str, Any], file: Path | None, overrides: Mapping[str, Any]
) -> Study:
    document, folder = _tables(given), file.parent if file else Path.cwd()
    parameter_overrides, chosen = apply_to_structure(document, staging.apply_overrides(document, overrides))
    columns = take_columns(document.setdefault("search", {}), folder)
    listed = add_columns(
        document["space"], {key: each for key, each in columns.items() if not chosen_role(key, chosen)}
    )
    drafts, listed = staging.take_drafts(document), [each for each in listed if not staging.locate(each)]
    parts = {role: _parts(role, document, folder) for role in _roles(document)}
    vectorize = _take(document, "trainer", "vectorize")
    resources = _take(document, "trainer", *Resources._fields)
    if "trainer" in parts:
        _separate_function_parameters(document)
    overridden = [*chosen, *listed, *apply_to_parameters(document, parts, parameter_overrides)]
    _check_places(document, parts)
    rules = staging.rules(drafts, document, parts)
    stop = _take(document, "convergence", "stop") if "convergence" in parts else {}
    levels = take_levels(document.get("convergence", {}))
    for role, each in parts.items():
        fix_parameters(each, document[role])
    axes = resolve_axes(document["space"], parts, overridden)
    stages = staging.resolve(drafts, rules, parts, axes, overridden)
    axes += tuple(axis for stage in stages for axis in stage.axes)
    search, described = _search(document["search"], axes), [axis.described() for axis in axes]
    of_some_envs = [axis.name for axis in axes if axis.role == "env" and dict(axis.conditions).keys() == {"env"}]
    compare = comparison(
        document.get("compare", {}), described, search.sampler == "tpe" or search.early_stopping, of_some_envs
    )
    budget, budgets = (staging.total(stages), dict[str, int]()) if stages else _budget(document, compare, described)
    with about("convergence.level"):
        levels = levels and by_task(levels, parts["convergence"][0].field("level"), compare.tasks, described)
    study = Study(
        name=name,
        origin=origin,
        file=file,
        seeds=_seeds(document),
        budget=budget,
        resolution=_optional(document, "resolution", Annotated[int, Within(ge=1, le=MOST_RESOLUTION)]) or RESOLUTION,
        stated_stop=_optional(stop, "stop", bool),
        timeout=_optional(document, "timeout", Annotated[Positive, Within(le=1e6)]),
        ignore_changes=_optional(document, "ignore_changes", tuple[str, ...]) or (),
        parts=parts,
        axes=axes,
        search=_for_tasks(search, compare, axes),
        region=section(Region, "region", document.get("region", {})),
        vectorize=_optional(vectorize, "vectorize", Annotated[int, Within(ge=1, le=MOST_VECTORISED)], "trainer."),
        resources=section(Resources, "trainer", resources),
        compare=compare,
        budgets=budgets,
        levels=levels,
        evaluation=section(EvaluationTable, "evaluation", document["evaluation"]) if "evaluation" in document else None,
        stages=stages,
    )
    _check_complete(study)
    study.search.check(study.axes, len(study.seeds))
    check_objective(study)
    _check_size(study)
    return study


def _tables(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy that may be edited."""
    document = respelled(given, (*SCALARS, *TABLES, staging.KEY))
    for table in set(TABLES) & set(document):
        with about(table):
            named = table in NAMING_KEYS and not isinstance(document[table], Mapping)  # env = "jeep"
            content = {NAMING_KEYS[table]: document[table]} if named else as_table(document[table])
            document[table] = {key: dict(item) if isinstance(item, Mapping) else item for key, item in content.items()}
    with about("space"):
        document["space"] = entries(document.get("space", {}))
    return document


def _roles(document: dict[str, Any]) -> tuple[str, ...]:
    if "trainer" in document and ("env" in document or "agent" in document):
        raise InputError("a study has either [trainer], or [env] and [agent], but not both")
    trained = ("trainer",) if "trainer" in document else ("env", "agent")
    return (*trained, "convergence") if "convergence" in document else trained


def _take(document: dict[str, Any], table: str, *keys: str) -> dict[str, Any]:
    """Removes those of a table's keys that are not parameters."""
    with about(table):
        document[table] = respelled(document.get(table, {}), keys, others=True)
    return {key: document[table].pop(key) for key in keys if key in document[table]}


def _parts(role: str, document: dict[str, Any], folder: Path) -> tuple[Part, ...]:
    key = NAMING_KEYS[role]
    names = list(_take(document, role, key).values())
    if role == "trainer" and not names and spelled("command", document[role]):
        steps = None if isinstance(document.get("steps"), Mapping) else _optional(document, "steps", int)
        return (command_part(_take(document, role, "command", "step"), folder, steps),)
    axes = [given for typed, given in document["space"].items() if chosen_role(typed, [role])]
    with about(f"space.{role}" if axes else f"{role}.{key}"):
        if len(names) + len(axes) != 1:
            twice = f"the {NOUNS[role]} is also named in [{role}]; remove one of the two"
            wanted = "function, or a command" if role == "trainer" else NOUNS[role]
            raise InputError(twice if axes else f"is missing: every study names its {wanted}")
        listed = names or as_list(axis_table(axes[0]).get("values", ()))
        parts = tuple(load_part(role, name, folder) for name in listed)
        if not parts or len({part.code.name for part in parts}) < len(parts):
            raise InputError("needs at least one name, and each only once")
    return parts


def _separate_function_parameters(document: dict[str, Any]) -> None:
    passed = _take(document, "trainer", PASSTHROUGH).get(PASSTHROUGH, {})
    document["trainer"] = function_parameters(document["trainer"], passed)
    for typed, given in document["space"].items():
        with about(f"space.{typed}"):
            check_axis_name(typed, given)


def _search(table: Mapping[str, Any], axes: tuple[Axis, ...]) -> Search:
    search, listed = section(Search, "search", table), [axis for axis in axes if axis.column]
    if not listed:  # if this was a list, overrides have replaced all its columns
        return search._replace(sampler="grid") if search.sampler == "list" else search
    rows = zip(*(axis.column for axis in listed), strict=True)
    named = ({axis.name: value for axis, value in zip(listed, row, strict=True) if value is not ABSENT} for row in rows)
    return search._replace(rows=tuple(named))


def _for_tasks(search: Search, compare: Compare, axes: tuple[Axis, ...]) -> Search:
    """Every task gets the same points, so that one setting can be judged on all of them."""
    if search.enumerates or not compare.tasks:
        return search
    for axis in axes:
        if axis.name in compare.tasks and (others := dict(axis.conditions).keys() - set(compare.tasks)):
            raise InputError(f"compare.tasks: {axis.name} applies only for some values of {min(others)}; add that too")
    if search.refine > 0:
        raise InputError("search.refine: all tasks get the same points, so none can follow one task's boxes")
    return search._replace(refine=0) if search.refined_points else search


def _check_places(document: dict[str, Any], parts: Parts) -> None:
    """A line that is added at the end of a TOML file lands in its last table, whichever that is."""
    for table in set(TABLES) & set(document) - {"space"}:
        for key in document[table]:
            owners = [role for role, each in parts.items() if any(part.knows(key) for part in each)]
            if table not in owners and spelled(key, SCALARS) and (table, key) != ("evaluation", "episodes"):
                raise InputError(f"{table}.{key}: belongs at the top of the file, above the first [table]")
            if table in parts and table not in owners and {"env", "agent"} & set(owners):
                raise InputError(f"{table}.{key}: belongs in [{owners[0]}]")


def _optional(table: Mapping[str, Any], key: str, annotation: object, prefix: str = "") -> Any:
    with about(prefix + key):
        return Field(annotation).check(table[key]) if key in table else None


def _budget(
    document: Mapping[str, Any], compare: Compare, axes: list[design.Axis]
) -> tuple[Budget | None, dict[str, int]]:
    """Returns the largest budget, and each task's if they have their own."""
    if not (clocks := clocks_in(document)):
        return None, {}
    if len(clocks) > 1:
        raise InputError("episodes and steps: a study has one budget, so remove one of the two")
    field = AMOUNTS[clock := clocks[0]]
    with about(clock):
        if not isinstance(document[clock], Mapping):
            return Budget(field.check(document[clock]), clock), {}
        budgets = by_task(document[clock], field, compare.tasks, axes)
    return Budget(max(budgets.values()), clock), budgets


def _seeds(document: Mapping[str, Any]) -> tuple[int, ...]:
    with about("seeds"):
        if "seeds" not in document:
            raise InputError(
                "is missing: say how many seeds each cell gets, such as seeds = 40, at the top of the file"
            )
        given = document["seeds"]
        if not hasattr(given, "__len__") or isinstance(given, str):
            return tuple(range(Field(Annotated[int, Within(ge=1, le=MOST_VALUES)]).check(given)))
        if isinstance(given, Mapping):
            given = {"step": 1} | respelled(given, ("from", "to", "step"))
        seeds = extent(given, Field(Annotated[int, Within(ge=0, lt=2**31)]))
        assert isinstance(seeds, Choices)
        return seeds.values


def _check_complete(study: Study) -> None:
    if study.compiled and not study.budget:
        raise InputError(
            "episodes: is missing: give each run's budget at the top of the file, as episodes = 1000 or steps = 100_000"
        )
    if not study.compiled and study.budget and study.budget.clock == "episodes":
        raise InputError("episodes: has no effect on a training function; to pass it on, move it to [trainer]")
    if study.evaluation and not study.compiled:
        raise InputError("evaluation: is for [env] and [agent]; your own trainer reports its own, with run.report")
    if study.stages and study.search.early_stopping:
        raise InputError("search.early_stopping: cannot cut a run that has stages; remove one of the two")
    if study.stated_stop is not None and not study.rule_acts:
        raise InputError("convergence.stop: has no effect, since this rule judges a run after it has ended")
    for parts in study.parts.values():
        for part in parts:
            check_required(part, study.always_swept(part))
            if isinstance(part.code, Command):
                with about("trainer.command"):
                    check_placeholders(study, part.code)
    if study.rule:
        least = study.budget and study.budget._replace(amount=min(study.budgets.values(), default=study.budget.amount))
        check_rule(study.rule, least, study.rule_acts, study.levels)


def _check_size(study: Study) -> None:
    cells, runs = study.planned_cells, study.most_runs
    if cells > MOST_CELLS or runs > MOST_RUNS:
        limits = f"{MOST_CELLS:,} cells and {MOST_RUNS:,} runs"
        raise InputError(f"space and seeds: {cells:,} or more cells and {runs:,} runs are past the limits of {limits}")
