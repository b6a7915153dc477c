"""One setting to use. It is chosen on some runs and rated on others, so that its figures owe nothing to luck."""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Floats, Ints, has
from analysis.design import Design
from analysis.regions.assessment import Assessment
from analysis.regions.boxes import Box
from analysis.regions.contour import Fit
from analysis.statistics.cells import measures
from analysis.statistics.evidence import Evidence, by_turn
from analysis.statistics.scores import scores, summarise
from analysis.statistics.verdicts import INSIDE

PULL_TO_CENTRE = 0.25  # the rate that a cell at a box's corner must have over the one at its centre
MOST_DISTANCES = 2_000_000  # between the finalists and all cells


def table(assessment: Assessment, fit: Fit | None, cells: pd.DataFrame, runs: pd.DataFrame, cell: Ints) -> pd.DataFrame:
    """Returns one row, or none if there is nothing to recommend. `cell` is each run's place in `cells`."""
    evidence, design = assessment.evidence, assessment.design
    if design.guided:
        fresh, planned = has(runs, "phase", "confirm"), design.confirm_seeds
        ranked = ranking(design, runs, np.where(fresh, -1, cell), len(cells))
        best = ranked[np.isin(ranked, cell[fresh])][:1]
    else:
        if design.scored:
            best, turns = _by_score(evidence)
        else:
            best, turns = _by_rate(assessment, proven=bool(shown_to_converge(assessment, fit, cells).any()))
        fresh, planned = np.isin(runs["turn"].to_numpy(np.int64), evidence.turns[turns]), int(turns.sum())
    # The other runs stay in the frame, since what a failure counts as depends on them.
    group, begun = np.where(fresh & np.isin(cell, best), 0, -1), np.full(len(best), planned)
    measured = measures(design, runs, group, begun, np.ones(len(best), bool), evidence.gains)
    setting = {name: cells[name].array.take(best) for name in ("cell_id", *(axis.name for axis in design.axes))}
    return pd.DataFrame(setting | measured | setting)


def shown_to_converge(assessment: Assessment, fit: Fit | None, cells: pd.DataFrame) -> Flags:
    """Marks the cells that are inside, or that lie in a proven region of any shape."""
    fitted = [fit.in_region] if fit and fit.region.proven else []
    boxed = [each.box.members for each in assessment.regions]
    return np.asarray(np.any([has(cells, "verdict", INSIDE), *boxed, *fitted], axis=0))


def ranking(design: Design, runs: pd.DataFrame, cell: Ints, cells: int) -> Ints:
    """Orders a guided search's cells: those that went furthest, by their objective and then by their episodes."""
    gains, _ = by_turn(scores(design, runs), runs, cell, cells)
    times, _ = by_turn(scores(replace(design, objective="episodes", maximise=False), runs), runs, cell, cells)
    keys = summarise(times, "mean"), summarise(gains, design.summary_statistic), np.sum(~np.isnan(gains), axis=1)
    return np.lexsort([-key for key in keys])


def _by_score(evidence: Evidence) -> tuple[Ints, Flags]:
    """Returns the best cell, and the turns that played no part in choosing it. Of equals it has the best neighbours."""
    choosing = evidence.first_turns & ~evidence.held_out_turns
    has_score = (~np.isnan(evidence.gains) & ~evidence.failed)[:, choosing].any(axis=1)
    sizes = np.sum(~np.isnan(evidence.gains), axis=1)
    has_score &= 2 * sizes >= sizes[has_score].max(initial=0)  # a cell with far fewer runs would win by luck
    estimates = np.where(has_score, evidence.estimates(choosing), np.nan)
    tied = _finalists(np.where(estimates == np.fmax.reduce(estimates), 0, np.nan))
    nearby = _neighbourhoods(evidence, summarise(evidence.tamed[:, choosing], "mean"), tied)
    return tied[np.argsort(-nearby, kind="stable")[:1]], evidence.held_out_turns


def _by_rate(assessment: Assessment, proven: bool) -> tuple[Ints, Flags]:
    """A cell's own rate is noisy, so its neighbours' count too, and so does lying deep in the best box."""
    evidence, design = assessment.evidence, assessment.design
    # An adaptive study stops poor cells early, when their luck is out. With nothing proven, trust only its first look.
    usable = evidence.turns >= 0 if proven else evidence.first_turns
    rates = evidence.estimates(usable & ~evidence.held_out_turns)
    merit = np.where(rates > 0, rates, np.nan)
    for box in assessment.found[: int(proven or not design.adaptive)]:
        # The other scattered points' runs have all had a part in finding the box.
        eligible = box.members & ~np.isnan(merit) & (evidence.held_out_points | design.paired)
        if eligible.any():
            merit = np.where(eligible, merit - PULL_TO_CENTRE * _off_centre(evidence, box), np.nan)
    finalists = _finalists(merit)
    merits = merit[finalists] + _neighbourhoods(evidence, rates, finalists)
    return finalists[np.argsort(-merits, kind="stable")[:1]], usable & evidence.held_out_turns


def _finalists(merit: Floats) -> Ints:
    order = np.argsort(-merit, kind="stable")[: max(1, MOST_DISTANCES // len(merit))]
    return order[~np.isnan(merit[order])]


def _neighbourhoods(evidence: Evidence, values: Floats, centres: Ints) -> Floats:
    """Returns the mean of the values over each of these cells and its neighbours, of which the nearest weigh most."""
    known = np.flatnonzero(~np.isnan(values))
    distances = np.zeros((len(centres), len(known)))
    for scale in evidence.scales:
        places = scale.position if scale.axis.categorical else scale.unit(scale.position)
        distances += np.minimum(np.nan_to_num(places[centres, None] - places[known]) ** 2, 1)
    if not distances.size:
        return np.zeros(len(centres))
    count = min((2 if evidence.design.paired else 6) * len(evidence.scales), len(known) - 1)
    reach = np.partition(distances, count, axis=1)[:, [count]] + 1e-12
    weights = (distances <= reach) * np.exp(-2 * distances / reach)
    return np.asarray(weights @ values[known] / weights.sum(axis=1))


def _off_centre(evidence: Evidence, box: Box) -> Floats:
    """Returns each cell's distance from the box's centre: 0 there, and 1 at its corners."""
    squares = np.zeros(len(box.members))
    for scale in evidence.scales:
        if scale.name in box.bounds:
            low, high = scale.unit(np.array(box.bounds[scale.name]))
            squares += np.nan_to_num((2 * scale.unit(scale.position) - low - high) / max(high - low, 1e-9)) ** 2
    return np.sqrt(squares / max(len(box.bounds), 1))
