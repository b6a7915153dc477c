"""Boxes tested on held-out runs. Those that pass are the study's regions; the others stay candidates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Floats, has, ratio
from analysis.design import Design
from analysis.regions import boxes
from analysis.regions.boxes import Box
from analysis.space import category_text
from analysis.statistics import score_intervals
from analysis.statistics.evidence import Evidence
from analysis.statistics.intervals import bounded_mean_low
from analysis.statistics.scores import summarise
from analysis.statistics.tasks import SHARE_OF_TASKS
from analysis.statistics.verdicts import INSIDE

THROUGHOUT, ON_AVERAGE, UNPROVEN = "throughout", "on average", "unproven"
LEAST_CORE = 0.15  # of the inside cells


@dataclass(frozen=True)
class Region:
    box: Box
    holds: str
    units: int = 0  # independent held-out units behind the estimate: a grid's seeds, or scattered points
    estimate: float = np.nan  # of the objective, on average over the box
    low: float = np.nan
    high: float = np.nan

    @property
    def proven(self) -> bool:
        return self.holds != UNPROVEN


@dataclass(frozen=True)
class Assessment:
    """What a study shows about where one objective is good."""

    evidence: Evidence
    level: float  # of the objective, which a region must reach
    found: list[Box]  # the best first
    regions: list[Region]  # the largest first, like the candidates
    candidates: list[Region]

    @property
    def design(self) -> Design:
        return self.evidence.design

    @property
    def boxes(self) -> list[Region]:
        return self.regions + self.candidates


def assess(evidence: Evidence, cells: pd.DataFrame) -> Assessment:
    """Finds boxes and tests them. They share the error rate by their size."""
    design = evidence.design
    found, level = ([], np.nan) if design.pruned_by else boxes.find(evidence)  # a few finalists outline no box
    sizes = np.array([box.members.sum() for box in found])
    shares = zip(found, (1 - design.confidence) * sizes / sizes.sum(), strict=True)
    tested = [rated(evidence, box, level, miss) for box, miss in shares]
    if design.paired and not design.scored:
        inside = has(cells, "verdict", INSIDE)
        tested = [replace(each, holds=THROUGHOUT) if inside[each.box.members].all() else each for each in tested]
        tested += _cores(evidence, [region.box for region in tested if region.proven], inside)
    tested.sort(key=lambda region: -region.box.members.sum())
    proven, unproven = ([each for each in tested if each.proven == wanted] for wanted in (True, False))
    return Assessment(evidence, design.sign * level, found, proven, unproven)


def rated(evidence: Evidence, box: Box, level: float, miss: float) -> Region:
    """Tests on the held-out runs whether the box's members reach a level of gain on average."""
    return _by_score(evidence, box, level, miss) if evidence.design.scored else _by_rate(evidence, box, miss)


def _held_out(evidence: Evidence, box: Box, matrix: Floats | Flags) -> Floats:
    """Returns the box's held-out entries, with a row for each independent unit."""
    if evidence.design.paired:
        return np.asarray(matrix[box.members][:, evidence.held_out_turns].T, dtype=float)
    return np.asarray(matrix[box.members & evidence.held_out_points][:, evidence.first_turns], dtype=float)


def _by_rate(evidence: Evidence, box: Box, miss: float) -> Region:
    gains, won, lost = (_held_out(evidence, box, each) for each in (evidence.gains, evidence.won, evidence.lost))
    if np.isnan(gains).all():
        return Region(box, UNPROVEN)
    # Runs in error or still to come count against each end in turn.
    low, high = _low(won.mean(axis=1), miss / 2), 1 - _low(lost.mean(axis=1), miss / 2)
    holds = ON_AVERAGE if low >= evidence.design.probability else UNPROVEN
    return Region(box, holds, len(won), float(np.nanmean(gains)), low, high)


def _low(values: Floats, miss: float) -> float:
    return float(bounded_mean_low(np.zeros(len(values), np.int64), values, np.ones(len(values)), 1, miss)[0])


def _by_score(evidence: Evidence, box: Box, level: float, miss: float) -> Region:
    design, gains = evidence.design, _held_out(evidence, box, evidence.gains)
    units = summarise(gains, design.statistic)
    if not len(units := units[~np.isnan(units)]):
        return Region(box, UNPROVEN)
    (low,), (high,) = score_intervals.intervals(
        units[None], design.statistic, 1 - miss, evidence.gains, gains.shape[1], design.objective == SHARE_OF_TASKS
    )
    holds = ON_AVERAGE if low >= level and not np.isnan(gains).any() else UNPROVEN
    estimate = design.sign * float(summarise(units, design.statistic))
    return Region(box, holds, len(units), estimate, *sorted((design.sign * low, design.sign * high)))


def _cores(evidence: Evidence, proven: list[Box], inside: Flags) -> list[Region]:
    """Returns large boxes of inside cells that the proven boxes leave out.

    The verdicts hold all at once, so any such box is proven too, though no independent runs are left to rate it.
    """
    left = inside & ~np.any([box.members for box in proven], axis=0)
    found = boxes.cover(evidence.scales, np.where(left, 1.0, -float(len(left))), noise=0.0)
    least = [0 if place == 0 and not proven else LEAST_CORE * inside.sum() for place in range(len(found))]
    return [
        Region(box, THROUGHOUT, low=evidence.design.probability, high=1.0)
        for box, size in zip(found, least, strict=True)
        if left[box.members].all() and box.members.sum() >= size
    ][: boxes.MOST_BOXES - len(proven)]


def table(assessment: Assessment, regions: list[Region], cells: pd.DataFrame) -> pd.DataFrame:
    evidence, design = assessment.evidence, assessment.design
    members = np.array([region.box.members for region in regions], dtype=bool).reshape(len(regions), len(cells))
    even, stem = evidence.planned & design.even, "objective" if design.scored else "rate"
    estimates = np.array([(each.estimate, each.low, each.high) for each in regions], dtype=float).reshape(-1, 3)
    columns = {
        "measure": np.full(len(regions), design.objective),
        "region": np.arange(1, len(regions) + 1),
        "rule": np.array([region.box.rule for region in regions], dtype=str),
        "holds": np.array([region.holds for region in regions], dtype=str),
        "level": np.full(len(regions), assessment.level),
        **dict(zip((stem, f"{stem}_low", f"{stem}_high"), estimates.T, strict=True)),
        "held_out": np.array([region.units for region in regions], dtype=int),
        "volume": ratio((members & even).sum(axis=1), even.sum()),
        "cells": members.sum(axis=1),
        "touches_edge": np.array([bool(region.box.edges) for region in regions], dtype=bool),
        "edges": np.array([", ".join(region.box.edges) for region in regions], dtype=str),
    }
    if design.scored:
        columns["cells_near_best"] = (members & cells["near_best"].to_numpy()).sum(axis=1)
    else:
        surveyed = evidence.planned if design.paired else evidence.held_out_points
        turns = evidence.first_turns & (evidence.held_out_turns | (not design.paired))
        rates = surveyed * np.nan_to_num(evidence.estimates(turns))
        columns["coverage"] = ratio(members @ rates, rates.sum() * design.even_sample)
        columns["cells_inside"] = (members & has(cells, "verdict", INSIDE)).sum(axis=1)
    for axis in design.axes:
        if axis.categorical:
            choices = [", ".join(map(category_text, region.box.categories[axis.name])) for region in regions]
            columns[f"{axis.name}_values"] = np.array(choices, dtype=str)
        else:
            ends = np.array([region.box.bounds[axis.name] for region in regions]).reshape(-1, 2)
            columns[f"{axis.name}_low"], columns[f"{axis.name}_high"] = ends.T
    return pd.DataFrame(columns)
