"""Checks a study's convergence rule against the runs that it is to judge."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from analysis.design import curve_of
from rlcore.contracts import Rule
from rlcore.rules.final import FinalRule
from rlcore.training.batches import Budget
from sweeps.errors import InputError, about
from sweeps.study.fields import spelled
from sweeps.study.parts import Part, check_required, fix_parameters, load_part

RECORD_RULES = ("final", "plateau", "threshold")  # which can judge a run from its record


def load_rule(name: object, table: Mapping[str, Any]) -> Part:
    with about("convergence.rule"):
        rule = load_part("convergence", name, Path.cwd())
    fix_parameters([rule], table)
    check_required(rule, ())
    return rule


def take_levels(table: dict[str, Any]) -> dict[str, Any]:
    """Returns the levels of [convergence] if they go by task, and leaves the first in their place."""
    key = spelled("level", table)
    if not key or not isinstance(levels := table[key], Mapping) or not levels:
        return {}
    table[key] = next(iter(levels.values()))
    return dict(levels)


def check_rule(rule: Part, budget: Budget | None, during_run: bool, levels: Mapping[str, float] | None = None) -> None:
    """Refuses a rule that no run could meet, since it would prove every cell outside."""
    if not during_run and rule.code.name not in RECORD_RULES:
        raise InputError(f"convergence.rule: a function's runs can be judged by {', '.join(RECORD_RULES)}")
    metric = rule.values.get("metric", "")
    for level in levels.values() if levels else [rule.values.get("level", 0)]:
        if "success" in (metric, curve_of(metric)) and not 0 <= level <= 1:
            raise InputError(
                f'convergence.level: a share of successes cannot be {level:g}; for a return, change "metric"'
            )
        if rule.code.name == "plateau" and level == 1:
            raise InputError("convergence.level: the share of successes must be above the level, and cannot be above 1")
    if budget and (least := least_episodes(rule.code.load(), rule.values)) > budget.amount:
        raise InputError(
            f'convergence: no run can meet the rule "{rule.code.name}" in {budget.amount:,} {budget.clock}, since it '
            f"looks at {least:,} episodes; raise the budget, or shorten the rule's window"
        )


def least_episodes(rule: Rule | FinalRule, values: Mapping[str, Any]) -> int:
    return rule.least_episodes(rule.params(**values)) if isinstance(rule, Rule) else 0
