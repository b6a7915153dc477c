"""`rlsweep report --set`: changes how a folder's runs are judged, which needs neither the study's file nor its code."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tomli_w

from analysis.design import curve_of
from sweeps.errors import InputError, about
from sweeps.store.plan import Plan, RuleConfig
from sweeps.study.comparison import Compare, by_task, comparison
from sweeps.study.fields import plain, respelled, section
from sweeps.study.model import Region
from sweeps.study.objective import NEEDS_WHOLE_RUNS
from sweeps.study.rules import check_rule, load_rule, take_levels
from sweeps.study.search import Search

SEARCH_KEYS = ("objective", "direction", "statistic")


def rejudged(plan: Plan, overrides: Mapping[str, Any]) -> Plan:
    document = tomllib.loads(plan.design.study_text)
    changes: dict[str, dict[str, Any]] = {"search": {}, "region": {}, "convergence": {}, "compare": {}}
    for typed, value in overrides.items():
        table, _, key = map(plain, typed.partition("."))
        if table not in changes or not key or (table == "search" and key not in SEARCH_KEYS):
            raise InputError(
                f"--set {typed}: a report can change search.objective, search.direction, search.statistic, "
                "convergence.KEY, region.KEY and compare.KEY; all else is for `rlsweep run`"
            )
        changes[table][key] = value
    if "objective" in changes["search"]:  # the old direction was that of the old objective
        document["search"]["direction"] = "auto"
    search = section(Search, "search", document["search"] | changes["search"])
    region = section(Region, "region", document["region"] | changes["region"])
    compare = _comparison(plan, document.get("compare", {}), changes["compare"])
    rule = plan.rule
    if changes["convergence"]:
        rule = _rule(plan, changes["convergence"], "trainer" not in document, compare)
    if plan.design.stops_early and curve_of(search.objective):
        raise InputError(f"search.objective: {NEEDS_WHOLE_RUNS.format(search.objective)}")
    document.pop("compare", None)
    document |= {"search": search.table(), "region": region._asdict(), **compare.table(plan.design.axes)}
    if rule and rule != plan.rule:
        document["convergence"] = {"rule": rule.name, **rule.params}
    design = replace(
        plan.design,
        objective=search.objective,
        maximise=search.maximises,
        statistic=search.statistic,
        has_verdict=rule is not None,
        study_text=tomli_w.dumps(document),
        **region._asdict(),
        **compare._asdict(),
    )
    return replace(plan, design=design, rule=rule)


def _comparison(plan: Plan, stored: dict[str, Any], changes: dict[str, Any]) -> Compare:
    design = plan.design
    if design.guided and not changes:
        return Compare()
    # An axis that is given a new role gives up its old one.
    taken = [each for value in changes.values() for each in (value if isinstance(value, list) else [value])]
    kept = stored | {"tasks": [each for each in stored["tasks"] if each not in taken]} if stored else {}
    kept = {key: value for key, value in kept.items() if key != "methods" or value not in taken}
    compare = comparison(kept | changes, design.axes, design.guided or bool(design.pruned_by))
    goes_by_task = design.budgets or (plan.rule and isinstance(plan.rule.params.get("level"), dict))
    if goes_by_task and compare.tasks[:1] != design.tasks[:1]:
        raise InputError(f"compare.tasks: must start with {design.tasks[0]}, by which the budget or the level goes")
    return compare


def _rule(plan: Plan, changes: dict[str, Any], compiled: bool, compare: Compare) -> RuleConfig:
    old = plan.rule
    with about("convergence"):
        changes = respelled(changes, ["rule"], others=True)
        name = changes.pop("rule", old.name if old else "final")
    if compiled and (plain(str(name)) != "final" or plan.design.stops_early):
        remedy = "train them with convergence.stop = false" if plain(str(name)) == "final" else "use `rlsweep run`"
        raise InputError(
            'convergence: compiled runs can be judged again only by the rule "final", and only if they are whole; '
            f"any other rule watches a run as it trains. For this change, {remedy}"
        )
    kept = old.params if old and plain(str(name)) == plain(old.name) else {}
    levels = take_levels(table := kept | changes)
    part = load_rule(name, table)
    with about("convergence.level"):
        levels = levels and by_task(levels, part.field("level"), compare.tasks, plan.design.axes)
    check_rule(part, None, False, levels)
    return RuleConfig(part.code.name, part.values | ({"level": levels} if levels else {}), during_run=False)
