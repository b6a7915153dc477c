from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from analysis.design import Axis
from analysis.regions import boxes, trees
from analysis.report import tables
from analysis.statistics.evidence import gather
from tests.analysis import simulations, synthetic


def report_of(design, cells, chances, seed=0):
    return tables.build(design, cells, synthetic.simulate(np.random.default_rng(seed), design, cells, chances))


@pytest.mark.parametrize("seed", range(4))
def test_tree_has_the_leaves_of_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    positions = rng.random((300, 3))
    rates = synthetic.SURFACES["ridge"](*positions.T[:2]) + rng.normal(0, 0.1, 300)
    theirs = DecisionTreeRegressor(max_depth=4, min_impurity_decrease=0.1 / 300).fit(positions, rates).apply(positions)
    ours = trees.leaves(positions, [False] * 3, rates, depth=4, least_gain=0.1)
    assert {tuple(leaf) for leaf in ours} == {tuple(np.flatnonzero(theirs == leaf)) for leaf in set(theirs)}


def test_rule_names_categories_and_only_the_bounds_that_matter():
    axes = {"epsilon": [0, 0.05, 0.1, 0.2, 0.4], "gamma": [0.5, 0.9, 1], "trace": ["a", "b", "c"], "idle": [1, 2]}
    design, cells = synthetic.grid(axes)
    good = cells["epsilon"].between(0.05, 0.2) & (cells["gamma"] >= 0.9) & (cells["trace"] != "b")
    report = report_of(design, cells, np.where(good, 1, 0.1))
    (region,) = report.regions.itertuples()
    assert region.rule == "0.05 <= epsilon <= 0.2 and gamma >= 0.9 and trace in {a, c}"
    assert (region.holds, region.edges, region.volume) == ("throughout", "gamma = 1, both ends of idle", good.mean())
    assert region.coverage == pytest.approx(good.sum() / (good.sum() + 0.1 * (~good).sum()), abs=0.1)
    assert report.recommendation["epsilon"].item() == 0.1


def test_a_bound_does_not_shut_out_cells_that_lack_its_axis():
    design, cells = synthetic.grid({"agent": ["table", "net"], "lambda": [0.1, 0.5, 0.9]})
    cells = cells[2:].assign(**{"lambda": [None, 0.1, 0.5, 0.9]})
    report = report_of(design, cells, [1, 0, 0, 1])
    (region,) = report.regions.itertuples()
    assert (region.rule, region.cells_inside) == ("lambda = 0.9 (if it applies)", 2)


def test_box_on_a_log_axis_and_its_centre():
    design, cells = synthetic.scatter(np.random.default_rng(0), 600, seeds=4)
    design = replace(design, axes=(Axis("x", low=1e-6, high=1, log=True), design.axes[1]))
    cells["x"] = 10 ** (6 * cells["x"] - 6)
    report = report_of(design, cells, np.where(cells["x"].between(1e-5, 1e-3), 1, 0))
    (region,) = report.regions.itertuples()
    assert (region.x_low, region.x_high, region.y_low, region.y_high) == pytest.approx((1e-5, 1e-3, 0, 1), rel=0.15)
    assert 5e-5 < report.recommendation["x"].item() < 2e-4


@pytest.mark.parametrize("paired", [True, False])
def test_held_out_runs_play_no_part_in_finding_boxes_but_can_refute_them(paired):
    rng = np.random.default_rng(0)
    design, cells = synthetic.square() if paired else synthetic.scatter(rng, 400, seeds=4)
    runs = synthetic.simulate(rng, design, cells, synthetic.truth("box", cells))
    points = cells.loc[gather(design, cells, runs).held_out_points, "cell_id"]
    held_out = runs["turn"] % 3 != 0 if paired else runs["cell_id"].isin(points)
    spoiled = runs.assign(status=runs["status"].mask(held_out, "exhausted"))
    before, after = ([box.rule for box in boxes.find(gather(design, cells, each))[0]] for each in (runs, spoiled))
    assert before == after != []
    assert len(tables.build(design, cells, runs).regions) == 1
    assert tables.build(design, cells, spoiled).regions.empty


def test_seeds_that_crash_cannot_prove_a_region():
    design, cells = synthetic.square(4, seeds=90)
    runs = synthetic.simulate(np.random.default_rng(0), design, cells, np.full(16, 0.6), correlation=1)
    crashed = runs.assign(status=runs["status"].replace("exhausted", "error"))
    assert tables.build(design, cells, crashed).regions.empty


@pytest.mark.parametrize("layout", simulations.LAYOUTS)
@pytest.mark.parametrize("surface", ["box", "islands", "ridge"])
def test_planted_regions_are_found_and_rated_truly(layout, surface):
    found = simulations.audits(np.random.default_rng(0), layout, surface, studies=10, fitted=False)
    assert found["good space found"] > (0.6 if surface != "ridge" else 0.05 if "refined" in layout else 0.15)
    assert found["false region"] == found["wrong verdict"] == 0
    assert found["box intervals cover"] >= 0.8
    assert found[["cell interval covers", "mean covered"]].min() >= 0.95
    assert found["median covered"] >= 0.9


@pytest.mark.parametrize("layout", simulations.LAYOUTS)
@pytest.mark.parametrize(("surface", "allowed"), [("noise", 0), ("flat", 0.1)])
def test_nothing_is_found_where_there_is_nothing(layout, surface, allowed):
    found = simulations.audits(np.random.default_rng(0), layout, surface, studies=20, correlation=0.8, fitted=False)
    assert found[["any region", "wrong verdict"]].max() <= allowed
    assert found["any effect"] <= 0.15
    assert abs(found["recommendation bias"]) < 0.12


def test_winner_of_a_search_of_noise_is_reported_without_bias():
    bias, error = simulations.winners_bias(np.random.default_rng(0), searches=100)
    assert abs(bias) < 2.5 * error < 0.06


def test_a_confirmed_cell_shows_only_its_fresh_runs():
    design, cells, runs = synthetic.guided_search(np.random.default_rng(0))
    judged = tables.build(design, cells, runs).cells.set_index("cell_id").query("phase == 'confirm'")
    fresh = runs[runs["phase"] == "confirm"]
    expected = (fresh["status"] == "converged").groupby(fresh["cell_id"]).mean()
    pd.testing.assert_series_equal(judged["objective"].sort_index(), expected, check_names=False)
