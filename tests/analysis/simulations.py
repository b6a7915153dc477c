"""How often the reports' claims are wrong on known surfaces. The tests run a few studies, the benchmark many."""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.regions import assessment, contour
from analysis.report import tables
from analysis.statistics import verdicts
from tests.analysis import synthetic

LAYOUTS = {
    "grid": lambda rng: synthetic.square(seeds=60),
    "adaptive grid": lambda rng: synthetic.square(seeds=512, adaptive=True),
    "scatter": lambda rng: synthetic.scatter(rng, 400, seeds=4),
    "refined scatter": lambda rng: synthetic.scatter(rng, 300, seeds=64, adaptive=True, planned_cells=400),
}
_MESH = pd.DataFrame(np.mgrid[0.0025:1:0.005, 0.0025:1:0.005].reshape(2, -1).T, columns=["x", "y"])


def wrongly_marked(design, verdict, chances):
    good = chances >= design.probability
    return bool(np.any((verdict == verdicts.INSIDE) & ~good) or np.any((verdict == verdicts.OUTSIDE) & good))


def refine(rng, design, cells, runs, surface):
    """Adds points along the contour found so far, as an adaptive round does."""
    candidates, extra = pd.DataFrame(rng.random((5000, 2)), columns=["x", "y"]), design.planned_cells - len(cells)
    if not (near := contour.near_contour(design, cells, runs, candidates)).any():
        return cells, runs
    added = candidates[near][:extra]
    added = added.assign(cell_id=[f"r{n}" for n in range(extra)], origin="refined")
    more = synthetic.simulate(rng, design, added, synthetic.truth(surface, added))
    more["seed"] += runs["seed"].max() + 1
    return pd.concat([cells, added], ignore_index=True), pd.concat([runs, more], ignore_index=True)


def audit(rng, layout, surface, correlation=0.5, fitted=True):
    """One study's report, checked against the truth, and its fitted surface if asked. A claim not made is NaN."""
    design, cells = LAYOUTS[layout](rng)
    runs = synthetic.simulate(rng, design, cells, synthetic.truth(surface, cells), correlation)
    if len(cells) < design.planned_cells:
        cells, runs = refine(rng, design, cells, runs, surface)
    report = tables.build(design, cells, runs)
    judged, chances = report.cells, synthetic.truth(surface, report.cells)
    space = judged if design.paired else _MESH
    everywhere = synthetic.truth(surface, space)
    good, found, covered, false_region = everywhere >= design.probability, np.zeros(len(space), bool), [], False
    for box in pd.concat([report.regions, report.candidates]).itertuples():
        within = (space["x"].between(box.x_low, box.x_high) & space["y"].between(box.y_low, box.y_high)).to_numpy()
        rate = everywhere[within].mean() if within.any() else np.nan
        covered += [box.rate_low <= rate <= box.rate_high] if box.held_out and within.any() else []
        if box.holds != assessment.UNPROVEN:
            found |= within
            false_region |= not good[within].all() if box.holds == assessment.THROUGHOUT else rate < design.probability
    best, best_chance = report.recommendation, synthetic.truth(surface, report.recommendation)
    mean_time = chances * synthetic.BUDGET / 4 + (1 - chances) * synthetic.BUDGET
    has_median = chances > 0.5
    return (_of_surface(report, surface) if fitted and report.fits else {}) | {
        "wrong verdict": wrongly_marked(design, judged["verdict"], chances),
        "any region": len(report.regions) > 0,
        "false region": false_region,
        "good space found": found[good].mean() if good.any() else np.nan,
        "box intervals cover": all(covered) if covered else np.nan,
        "cell interval covers": _covers(judged, "probability", chances),
        "median covered": _covers(judged[has_median], "episodes_median", synthetic.BUDGET / 4 / chances[has_median]),
        "mean covered": _covers(judged, "episodes_restricted_mean", mean_time),
        "recommendation bias": (best["probability"] - best_chance).mean(),
        "any effect": (report.sensitivity["p_value"] <= 1 - design.confidence).any(),
    }


def _of_surface(report, surface):
    (fit,), mesh = report.fits, _MESH[::7]
    chances, threshold, proven = synthetic.truth(surface, mesh), fit.level, fit.region.holds != assessment.UNPROVEN
    within = report.predict(mesh) >= threshold
    return {
        "good space fitted": (within & proven)[chances >= threshold].mean() if (chances >= threshold).any() else np.nan,
        "false fitted region": proven and chances[within].mean() < threshold,
        "fitted bound holds": fit.region.low <= chances[within].mean() if within.any() and fit.region.units else np.nan,
    }


def audits(rng, layout, surface, studies, **options):
    return pd.DataFrame([audit(rng, layout, surface, **options) for _ in range(studies)]).astype(float).mean()


def wrong_maps(rng, design, chance, maps, correlation):
    """The share of maps with a wrong mark, when every cell has this chance of converging."""
    chances = np.full(design.planned_cells, chance)
    results = (synthetic.outcomes(rng, design, chances, correlation) for _ in range(maps))
    return np.mean([wrongly_marked(design, synthetic.schedule(design, won)[1], chances) for won in results])


def adaptive_against_fixed(rng, surface, maps, cap=512, side=10):
    """Cells decided by a fixed grid of 256 seeds and by an adaptive one on the same seeds, and the latter's cost."""
    adaptive, cells = synthetic.square(side, seeds=cap, adaptive=True)
    fixed, totals = replace(adaptive, seeds=256, adaptive=False), np.zeros(3)
    for _ in range(maps):
        won = synthetic.outcomes(rng, adaptive, synthetic.truth(surface, cells))
        (all_runs, by_fixed), (runs, by_adaptive) = (synthetic.schedule(design, won) for design in (fixed, adaptive))
        decided = [np.sum(verdict != verdicts.UNDECIDED) for verdict in (by_fixed, by_adaptive)]
        totals += [*decided, runs.sum() / all_runs.sum()]
    return dict(zip(("fixed decides", "adaptive decides", "share of runs"), totals / maps, strict=True))


def winners_bias(rng, searches, chance=0.5):
    """The mean error of a guided search's reported winner on pure noise, and that mean's standard error."""
    reports = (tables.build(*synthetic.guided_search(rng, chance)) for _ in range(searches))
    errors = np.array([report.recommendation["probability"].item() - chance for report in reports])
    return errors.mean(), errors.std(ddof=1) / np.sqrt(searches)


def _covers(cells, column, truth):
    return (~((cells[f"{column}_low"] > truth) | (cells[f"{column}_high"] < truth))).mean()
