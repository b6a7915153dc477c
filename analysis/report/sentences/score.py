"""Sentences on where a score is best, and on how much the runs show."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import floats, has
from analysis.design import CLOCKS, Design
from analysis.regions.assessment import Assessment, Region
from analysis.report.sentences.phrases import (
    UNCONFIRMED,
    fitted_region,
    influences,
    interval,
    rating_run,
    setting,
    shown_like,
    subject,
    summed_up,
    where,
)
from analysis.report.sentences.ranges import best_ranges
from analysis.report.tables import Tables
from analysis.space import scales
from analysis.statistics.evidence import stopped_early
from analysis.text import counted, listed, number, stated

FEW_SEEDS = 10  # up to which a cell may well hide a second mode
MOST_NAMED = 3
LEAST_SHARE = 0.02  # of the variation, for an axis's edge to be worth a word


def answer(tables: Tables, assessment: Assessment) -> list[str]:
    design, cells = assessment.design, tables.cells
    if (cells["failed"] + cells.get("pruned", 0) == cells["runs"]).all():
        return [f"None of the {counted(len(tables.runs), 'run')} has a value of {subject(design)}."]
    if len(cells) == 1 and design.paired:
        lines = [f"The {summed_up(design)} is {_rated(design, cells.iloc[0], 'run')}."]
    else:
        lines = [
            *advice(tables),
            *best_ranges(tables, assessment),
            *_near_best(tables),
            *_boxes(assessment),
            *fitted_region(tables, design, number, f"{number(assessment.level, 4)} or better"),
        ]
    return [*lines, *influences(tables, assessment), *_failures(tables, assessment), *few_seeds(tables)]


def brief(tables: Tables, assessment: Assessment) -> list[str]:
    """One scattered point says little about its many axes, so where the good ones lie is said in its place."""
    design = assessment.design
    if design.sampler == "grid" or len(design.axes) <= MOST_NAMED + 1:
        return advice(tables)[:1]
    ranges = [] if assessment.regions else best_ranges(tables, assessment)
    return (ranges or _boxes(assessment) or advice(tables))[:1]


def _rated(design: Design, cell: "pd.Series[Any]", runs: str) -> str:
    low, high = cell["objective_low"], cell["objective_high"]
    shown = shown_like(low, high)
    notes = [interval(design, low, high, shown) if pd.notna(low) else "too few for an interval"]
    notes += [f"{cell['failed']:,} failed"] * bool(cell["failed"])
    return f"{shown(cell['objective'])} on {counted(cell['runs'], runs)} ({'; '.join(notes)})"


def advice(tables: Tables) -> list[str]:
    design = tables.design
    if tables.recommendation.empty:
        return [UNCONFIRMED] if design.guided else []
    best, cells, extreme = tables.recommendation.iloc[0], tables.cells, "highest" if design.maximise else "lowest"
    title, runs = "The search's best" if design.guided else "Recommended", rating_run(design)
    opening = f"{title} for the {extreme} {summed_up(design)}: {setting(design, tables.recommendation)}."
    if not best["runs"]:
        return [f"{opening} Its one score may be luck: to rate it, run that setting on more seeds."]
    lines, gains = [f"{opening} There it is {_rated(design, best, runs)}."], design.sign * floats(cells["objective"])
    top, chosen = int(np.nanargmax(gains)), has(cells, "cell_id", best["cell_id"])
    is_worth_naming = len(design.axes) <= MOST_NAMED or not cells["near_best"][chosen].all()
    if not design.guided and gains[top] > gains[chosen][0] and is_worth_naming:
        figures = [number(each, 4) for each in (cells["objective"].iloc[top], cells["objective"][chosen].iloc[0])]
        doubt = (
            "but the runs cannot tell the two apart"
            if cells["near_best"][chosen].all()
            else "and is shown to be better"
        )
        lines.append(
            f"Over all seeds, {setting(design, cells, top)} leads with {figures[0]} against {figures[1]}, {doubt}."
        )
    return lines


def _near_best(tables: Tables) -> list[str]:
    design, cells = tables.design, tables.cells[tables.cells["near_best"]]
    size, sure = f"{counted(len(tables.cells), 'cell')} ({counted(len(tables.runs), 'run')})", stated(design.confidence)
    kept = int(np.sum(~stopped_early(tables.cells)))
    unless = ", unless it was stopped early," * (kept < len(tables.cells))
    if len(cells) == kept:
        size = f"{counted(kept, 'cell')} that early stopping kept" if unless else size
        return [f"None of the {size} is shown to be worse than another, so any of them may be the best."]
    if len(cells) == 1 and not unless:
        return [f"With {sure} confidence, {setting(design, cells)} is the best of the {size}."]
    named = (
        ": " + "; ".join(setting(design, cells, row) for row in range(len(cells))) if len(cells) <= MOST_NAMED else ""
    )
    which = f"one of {len(cells):,}{named}" if len(cells) > 1 else setting(design, cells)
    return [f"With {sure} confidence, the best of the {size}{unless} is {which}."]


def _boxes(assessment: Assessment) -> list[str]:
    design, lines = assessment.design, list[str]()
    level = f"at {'least' if design.maximise else 'most'} {number(assessment.level, 4)}"
    rank = "near the best" if design.sampler == "grid" else "among the best"
    for region in assessment.regions:
        opening = "So it is" if lines else f"The {summed_up(design)} is {rank} ({level})"
        lines.append(f"{opening} {where(region)}: held-out runs put its average there at {_average(design, region)}.")
    for region in [] if lines else assessment.candidates[:1]:
        evidence = f"held-out runs gave {_average(design, region)}" if region.units else "no independent runs test it"
        if design.sign * (region.estimate - assessment.level) < 0:
            evidence += ", which falls short"
        elif region.units:
            evidence += ", which is no proof"
        if region.box.members.sum() > 1:  # A box of one cell only repeats the recommendation.
            lines.append(f"It looked {rank} ({level}) {where(region)}, but {evidence}.")
    return lines


def _average(design: Design, region: Region) -> str:
    shown = shown_like(region.low, region.high)
    return shown(region.estimate) + (
        "" if np.isnan(region.low) else f" ({interval(design, region.low, region.high, shown)})"
    )


def _failures(tables: Tables, assessment: Assessment) -> list[str]:
    design, failed = assessment.design, tables.cells["failed"]
    value = number(design.sign * assessment.evidence.failure_gain + 0.0, 4)
    if design.objective in CLOCKS:
        all_converged = has(tables.runs, "status", "converged").all()
        return (
            []
            if all_converged or design.maximise
            else [f"A run that did not converge counts as {value} {design.objective}."]
        )
    if not failed.any():
        return []
    runs, cells = counted(int(failed.sum()), "run"), counted(int((failed > 0).sum()), "cell")
    return [f"{runs} in {cells} failed or had no finite {design.objective}; each counts as {value}."]


def few_seeds(tables: Tables) -> list[str]:
    if (seeds := int(tables.cells["runs"].max())) == 1:
        return ["With one seed a cell, luck cannot be told from merit in any one cell."]
    if seeds > FEW_SEEDS:
        return []
    unseen = 1 - (1 - tables.design.confidence) ** (1 / seeds)
    return [
        f"With {seeds} seeds a cell, intervals and comparisons are approximate: "
        f"an outcome that befalls up to {unseen:.0%} of a cell's runs may not have shown."
    ]


def next_steps(tables: Tables, assessment: Assessment) -> list[str]:
    design = assessment.design
    if tables.recommendation.empty or len(tables.cells) == 1:
        return []
    terms = tables.influences_on(design)
    idle = terms.loc[terms["other_axis"].isna() & (terms["share"] < LEAST_SHARE), "axis"].tolist()
    edges = [
        scale.equals(scale.position[0])
        for scale in scales(design, tables.recommendation)
        if not scale.axis.categorical and len(scale.levels) > 2 and scale.position[0] in scale.levels[[0, -1]]
        if scale.position[0] not in scale.axis.limits and scale.name not in idle
    ]
    return [
        f"The recommendation lies at the edge of the space searched ({listed(edges)}); a better may lie beyond."
    ] * bool(edges)
