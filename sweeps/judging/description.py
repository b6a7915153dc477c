"""What a study tested, and what converging means in it, in plain sentences for the top of its page."""

import tomllib
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from analysis.design import Design, curve_of
from analysis.text import counted, listed
from sweeps.judging.rules import meaning
from sweeps.store.plan import RuleConfig
from sweeps.study import fields

SAMPLERS = {
    "grid": "a grid of",
    "list": "a list of",
    "tpe": "a guided search of",
    "sobol": "a Sobol sample of",
    "lhs": "a Latin hypercube of",
}
MOST_NAMED = 6


def description(design: Design, rule: RuleConfig | None, cells: int) -> list[str]:
    document = tomllib.loads(design.study_text)
    swept = [axis.title for axis in design.axes]
    over = f" over {listed(swept) if len(swept) <= MOST_NAMED else counted(len(swept), 'parameter')}" * bool(swept)
    varies = design.adaptive or design.guided or design.pruned_by or (design.imported and design.seeds > 1)
    seeds = f"{'up to ' * bool(varies)}{counted(design.seeds, 'seed')}"
    kind = "It has" if design.imported else f"It is {SAMPLERS[design.sampler]}"
    size = f"{kind} {counted(cells, 'cell')}{over}, with {seeds} each." if swept else f"It has one cell, with {seeds}."
    if design.guided:
        size += f" The best {design.confirm_cells:,} then get {counted(design.confirm_seeds, 'fresh seed')}."
    lines = [_trained(design, document), size, *_stages(design, document)]
    if curve := curve_of(design.objective):
        span = "its last tenth" if design.objective.endswith("_final") else "its whole length"
        if design.stages:
            span = f"{'the last tenth' if design.objective.endswith('_final') else 'all'} of its last stage"
        lines.append(f"A run's {design.objective} is its mean {curve} over {span}.")
    if design.has_verdict:
        lines.append(f"A run has converged {meaning(design, rule) if rule else 'if its training code says so'}.")
        if design.stages and rule and rule.during_run:
            lines.append("That is judged in the last stage, and the time to converge counts all stages.")
    return lines


def _stages(design: Design, document: dict[str, Any]) -> Iterator[str]:
    for number, (budget, table) in enumerate(zip(design.stages, document.get("stage", ()), strict=True), 1):
        changes = [
            f"{key} = {fields.shown(each)}" for role in ("env", "agent") for key, each in table.get(role, {}).items()
        ]
        length, rule = counted(budget, design.clock[:-1]), table.get("convergence", {})
        if number < len(design.stages) and rule.get("rule", "final") != "final" and rule.get("stop", True):
            length = f"up to {length}, and ends {meaning(design, RuleConfig(rule['rule'], rule, True))}"
        elif number == len(design.stages) and design.stops_early:
            length = f"up to {length}"
        yield f"Stage {number}{f' sets {listed(changes)}. It' * bool(changes)} takes {length}."


def _trained(design: Design, document: dict[str, Any]) -> str:
    budget = f" for {'up to ' * design.stops_early}{counted(design.budget, design.clock[:-1])}" if design.budget else ""
    if design.budgets:
        budget = (
            f" for {listed([f'{each:,}' for each in design.budgets.values()][:MOST_NAMED])} {design.clock}, by task"
        )
    if design.imported:
        names = [PurePath(each).name for each in document["trainer"]["imported"]]
        files = listed(names) if len(names) <= MOST_NAMED else counted(len(names), "file")
        return f"This study was imported from {files}."
    if trainer := document.get("trainer"):
        return f"This study ran {trainer.get('function') or trainer['command']}{budget}."
    axes = {axis.name: [str(each) for each in axis.values or ()] for axis in design.axes}
    agents, envs = (listed(axes.get(role) or [document[role]["name"]]) for role in ("agent", "env"))
    return f"This study trained {agents} on {envs}{budget}."
