"""Sentences on where runs converge."""

from typing import Any

import pandas as pd

from analysis.arrays import has
from analysis.design import CLOCKS, Design
from analysis.regions.assessment import THROUGHOUT, Assessment, Region
from analysis.regions.boxes import WHOLE_SPACE
from analysis.regions.recommendation import shown_to_converge
from analysis.report.sentences.phrases import (
    UNCONFIRMED,
    fitted_region,
    influences,
    interval,
    rating_run,
    setting,
    where,
)
from analysis.report.tables import Tables
from analysis.statistics import verdicts
from analysis.text import counted, listed, percent, stated

FEWEST_TO_RATE = 3


def answer(tables: Tables, assessment: Assessment) -> list[str]:
    design, is_objective = assessment.design, assessment is tables.assessments[0]
    best = advice(tables) if is_objective else _at_recommendation(design, tables)
    if len(tables.cells) == 1 and design.paired:
        lines = _single_cell(design, tables.cells.iloc[0])
    elif design.guided or design.pruned_by:
        lines = [*best, *_candidate(assessment), _tally(tables)]
    else:
        lines = [*_regions(tables, assessment), _tally(tables), *best, *influences(tables, assessment)]
    return [*lines, *relapses(tables)]


def brief(tables: Tables, assessment: Assessment) -> list[str]:
    return [*_regions(tables, assessment)[:1], *advice(tables)]


def _performance(design: Design, cell: "pd.Series[Any]", runs: str, with_interval: bool = True) -> str:
    medians = [
        counted(round(cell[f"{clock}_median"]), clock[:-1]) for clock in CLOCKS if pd.notna(cell[f"{clock}_median"])
    ]
    time = f", after a median of {listed(medians)}" if medians else ""
    bounds = interval(design, cell["probability_low"], cell["probability_high"], percent)
    return f"{cell['converged']:,} of {counted(cell['runs'], runs)} converged{f' ({bounds})' * with_interval}{time}"


def _single_cell(design: Design, cell: "pd.Series[Any]") -> list[str]:
    target, sure = stated(design.probability), f"With {stated(design.confidence)} confidence"
    verdict = {
        verdicts.INSIDE: f"{sure}, the chance of converging is at least {target}.",
        verdicts.OUTSIDE: f"{sure}, the chance of converging is below {target}.",
        verdicts.UNDECIDED: f"These runs do not settle whether the chance of converging reaches {target}.",
    }
    # A verdict is one-sided, so it can be sure of what the two-sided interval is not.
    fights = (
        cell["verdict"] != verdicts.UNDECIDED
        and cell["probability_low"] < design.probability < cell["probability_high"]
    )
    return [f"{_performance(design, cell, 'run', with_interval=not fights)}.", verdict[cell["verdict"]]]


def _regions(tables: Tables, assessment: Assessment) -> list[str]:
    design, outside = assessment.design, has(tables.cells, "verdict", verdicts.OUTSIDE)
    target, lines = stated(design.probability), []
    for place, region in enumerate(assessment.regions):
        box = "space" if region.box.rule == WHOLE_SPACE else "box"
        scope = f"in every cell of that {box}" if region.holds == THROUGHOUT else f"on average over that {box}"
        if poor := int((region.box.members & outside).sum()):
            scope += f", though not in {poor:,} of its {region.box.members.sum():,} cells"
        opening = f"Runs converge at least {target} of the time" if place == 0 else "So they do"
        rate = f"; held-out runs put the average at {_rate(design, region)}" if region.units else ""
        lines.append(f"{opening} {where(region)}. This holds {scope}{rate}.")
    fitted = fitted_region(tables, design, percent, f"that runs converge at least {target} of the time")
    if lines:
        return [*lines, *fitted]
    if not has(tables.runs, "status", "converged").any():
        return [f"None of the {counted(len(tables.runs), 'run')} converged."]
    if _has_fitted_region(tables, design):
        return [*fitted, *_candidate(assessment)]
    if inside := int(has(tables.cells, "verdict", verdicts.INSIDE).sum()):
        opening = f"Runs converge at least {target} of the time in {counted(inside, 'cell')}, which fill no box."
    else:
        opening = f"No region is shown to converge at least {target} of the time."
    return [opening, *_candidate(assessment), *fitted]


def _has_fitted_region(tables: Tables, design: Design) -> bool:
    return bool((fit := tables.fit_of(design)) and fit.region.proven)


def _candidate(assessment: Assessment) -> list[str]:
    return [
        f"The most promising box is {each.box.rule}, "
        + (
            f"where held-out runs gave {_rate(assessment.design, each)}."
            if each.units
            else "but no independent runs test it."
        )
        for each in assessment.candidates[:1]
    ]


def _rate(design: Design, region: Region) -> str:
    return f"{percent(region.estimate)} ({interval(design, region.low, region.high, percent)})"


def _tally(tables: Tables) -> str:
    inside, outside, undecided = (
        int(has(tables.cells, "verdict", verdict).sum())
        for verdict in (verdicts.INSIDE, verdicts.OUTSIDE, verdicts.UNDECIDED)
    )
    promise = f"; with {stated(tables.design.confidence)} confidence, none is wrongly marked" * bool(inside or outside)
    return (
        f"Of {counted(len(tables.cells), 'cell')} ({counted(len(tables.runs), 'run')}), "
        f"{inside:,} {'is' if inside == 1 else 'are'} inside, {outside:,} outside and {undecided:,} undecided{promise}."
    )


def advice(tables: Tables) -> list[str]:
    design, assessment = tables.design, tables.assessments[0]
    if tables.recommendation.empty:
        return [UNCONFIRMED] if design.guided else []
    best = tables.recommendation.iloc[0]
    chosen, refuted = has(tables.cells, "cell_id", best["cell_id"]), best["probability_high"] < design.probability
    in_region = shown_to_converge(assessment, tables.fit_of(design), tables.cells)[chosen].any()
    title = "The search's best" if design.guided else "Recommended" if in_region and not refuted else "The best guess"
    opening = f"{title}: {setting(design, tables.recommendation)}."
    if best["runs"] < (1 if design.paired or design.guided else FEWEST_TO_RATE):
        return [f"{opening} To rate it, run that one setting on more seeds."]
    line = f"{opening} There, {_performance(design, best, rating_run(design))}."
    if (cell := tables.cells[chosen].iloc[0])["verdict"] == verdicts.INSIDE and cell["runs"] > best["runs"]:
        line += f" Of all its {cell['runs']:,} runs, {cell['converged']:,} did, which shows the cell to be inside."
    return [line]


def _at_recommendation(design: Design, tables: Tables) -> list[str]:
    rated = [cell for _, cell in tables.recommendation.iterrows() if cell["runs"]]
    return [f"At the recommended setting, {_performance(design, cell, rating_run(design))}." for cell in rated]


def relapses(tables: Tables) -> list[str]:
    if relapsed := int(tables.runs["relapsed"].sum()):
        fell = f"{counted(relapsed, 'run')} met the rule but had clearly fallen back by the end"
        return [f"{fell}, and so did not converge."]
    if tables.design.stops_early and has(tables.runs, "status", "converged").any():
        return ["Runs stopped when they first met the rule, so whether they would fall back later was not checked."]
    return []


def next_steps(tables: Tables, assessment: Assessment) -> list[str]:
    design, converged = assessment.design, has(tables.runs, "status", "converged")
    if not converged.any():
        if has(tables.runs, "status", "diverged").mean() > 0.5:
            return ["Most runs diverged: try smaller learning rates."]
        return ["Try a larger budget, wider ranges, an easier task or a looser convergence rule."]
    lines, regions = [], assessment.regions
    if converged.all() and design.axes:
        lines.append("No run failed to converge: widen the ranges or cut the budget to find where learning fails.")
    elif assessment.boxes and (edges := ", ".join(assessment.boxes[0].box.edges)):
        subject = "first region" if len(regions) > 1 else "region" if regions else "most promising box"
        lines.append(f"The {subject} reaches the edge of the space searched ({edges}) and may go on beyond it.")
    if design.guided or design.pruned_by or _has_fitted_region(tables, design):
        return lines
    promising = not regions and any(not each.estimate < design.probability for each in assessment.candidates)
    if promising and not design.paired:
        lines.append("More points would test the promising box.")
    elif design.seeds < (needed := verdicts.seeds_needed(design)) and design.paired:
        lines.append(f"With {counted(design.seeds, 'seed')} no cell can be marked inside: that takes {needed}.")
    elif promising:
        lines.append("More seeds would settle it.")
    elif not regions and design.axes:
        lines.append("Try a larger budget, or finer steps around the best cells.")
    return lines
