"""The answer in a few plain sentences, for the terminal and the top of the page."""

from types import ModuleType

from analysis.arrays import floats, has
from analysis.design import curve_of
from analysis.regions.assessment import Assessment
from analysis.report.sentences import comparison, convergence, score
from analysis.report.tables import Tables
from analysis.text import counted, listed

MOST_TASKS = 8  # that get sentences and figures of their own


def sentences(tables: Tables) -> list[str]:
    design = tables.design
    if tables.runs.empty:
        return ["No run has finished yet."]
    lines = comparison.answer(design, tables.comparison) if tables.comparison else []
    lines += _by_task(tables) if design.tasks else answer(tables)
    errors, sized = (
        int(has(tables.runs, "status", "error").sum()),
        not (design.adaptive or design.guided or design.imported or design.pruned_by),
    )
    if unfinished := len(tables.runs) < design.seeds * design.planned_cells if sized else design.outstanding:
        planned = counted(design.seeds * design.planned_cells, "run") if sized else "its runs"
        lines.append(f"The sweep is unfinished: {len(tables.runs):,} of {planned} are in.")
    lines += _early_stopping(tables) if design.pruned_by else []
    lines += _ended_early(tables)
    if errors:
        lines.append(f"{counted(errors, 'run')} ended in an error; errors count against their cells.")
    if design.ignored_changes:
        lines.append(
            f"Some runs predate changes to {listed(design.ignored_changes)}, which the study says do not matter."
        )
    if errors == len(tables.runs):
        lines.append("Fix the cause of the errors, then run again with --retry-failed.")
    elif not unfinished:
        lines += next_steps(tables)
        if design.guided:
            lines.append(
                "A guided search does not sample evenly: to measure a region, run a sobol study around its best."
            )
    return [*lines, *design.notes]


def answer(tables: Tables) -> list[str]:
    return [line for each in tables.assessments for line in _writer(each).answer(tables, each)]


def advice(tables: Tables) -> str:
    whole = tables.across_tasks or tables
    if not whole.assessments or whole.recommendation.empty:
        return ""
    return (score.advice if whole.design.scored else convergence.advice)(whole)[0]


def next_steps(tables: Tables) -> list[str]:
    return [line for each in tables.assessments for line in _writer(each).next_steps(tables, each)]


def _early_stopping(tables: Tables) -> list[str]:
    design = tables.design
    if not (stopped := int(tables.cells["stopped"].sum())):
        return []
    pruned = int(tables.cells["pruned"].sum())
    cut = (
        f"cut {counted(pruned, 'run')} short"
        if pruned
        else f"cut no run short, as none reported {design.pruned_by} in time"
    )
    return [
        f"Early stopping left {stopped:,} of the {len(tables.cells):,} cells behind, and {cut}. Those cells looked "
        "worse, but have no figures or verdicts." + " Turning it off finishes their runs." * (not design.guided)
    ]


def _ended_early(tables: Tables) -> list[str]:
    """A run that ends by itself, as on solving its task, looks like one whose steps are in another unit."""
    design = tables.design
    if design.imported or design.stages or not curve_of(design.objective) or design.objective not in tables.runs:
        return []
    short = 0
    for each in tables.by_task.values() or [tables]:
        runs = each.runs[each.runs["status"].isin(["completed", "converged", "exhausted"])]
        if budget := each.design.budget:
            short += int(runs.loc[floats(runs[design.clock]) < 0.75 * budget, design.objective].notna().sum())
    return [
        f"{counted(short, 'run')} ended well before the budget, so each one's last value stands for the rest. "
        f"If runs are not meant to end early, check the study's `{design.clock}`."
    ] * bool(short)


def _writer(assessment: Assessment) -> ModuleType:
    return score if assessment.design.scored else convergence


def _by_task(tables: Tables) -> list[str]:
    """Gives each task's first box and its advice. The page has the rest, with each task's figures."""
    design, parts = tables.design, [(f"On {name}", each) for name, each in tables.by_task.items()][:MOST_TASKS]
    if tables.across_tasks:
        parts.insert(0, (f"For all {counted(len(tables.by_task), 'task')} at once", tables.across_tasks))
    lines = []
    for opening, each in parts:
        if len(each.runs):
            brief = _writer(each.assessments[0]).brief(each, each.assessments[0]) if each.design.axes else []
            text = " ".join(brief or answer(each)[:1])
            lines.append(f"{opening}: {text[0].lower()}{text[1:]}")
    if len(tables.by_task) > MOST_TASKS:
        lines.append(f"The tables have the other {counted(len(tables.by_task) - MOST_TASKS, 'task')}.")
    if not tables.across_tasks:
        uncompared = ", and no methods are compared" * bool(design.methods and not tables.comparison)
        lines.append(f"No setting has a result on every task, so none is recommended for all{uncompared}.")
    if design.normalizes and (tables.across_tasks or tables.comparison):
        lines.append("Scores are normalized so that the 5th and 95th percentiles of each task's runs are 0 and 1.")
    if design.scored and (failed := int(tables.cells["failed"].sum())):
        lines.append(f"{counted(failed, 'run')} failed or had no finite score, and count against their cells.")
    lines += convergence.relapses(tables) if design.has_verdict else []
    return lines + (score.few_seeds(tables) if design.scored else [])
