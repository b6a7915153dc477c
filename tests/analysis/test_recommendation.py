import numpy as np
import pytest

from analysis.report import summary, tables
from tests.analysis import synthetic


@pytest.mark.parametrize("seeds", [1, 3, 16])
@pytest.mark.parametrize("seed", range(3))
def test_a_hole_in_the_middle_of_a_box_is_not_recommended(seeds, seed):
    rng = np.random.default_rng(seed)
    design, cells = synthetic.scatter(rng, 256, seeds=seeds)
    good = np.hypot(cells["x"] - 0.5, cells["y"] - 0.5) > 0.1
    best = tables.build(design, cells, synthetic.simulate(rng, design, cells, good)).recommendation.iloc[0]
    assert np.hypot(best["x"] - 0.5, best["y"] - 0.5) > 0.1 and best["converged"] == best["runs"]


def test_a_cell_that_mostly_crashes_is_no_best_guess():
    design, cells = synthetic.grid({"x": [1, 2]}, seeds=40)
    runs = synthetic.simulate(np.random.default_rng(0), design, cells, [1, 1])
    order = np.random.default_rng(0).permutation(40)
    runs.loc[order[:31], "status"], runs.loc[40 + order[:7], "status"] = "error", "exhausted"
    report = tables.build(design, cells, runs)
    assert report.cells["probability"].tolist() == [9 / 40, 33 / 40]
    assert report.recommendation["x"].item() == 2
    assert not any("No run failed" in line for line in summary.sentences(report))


def test_a_grid_recommends_the_quickest_cell_when_time_is_the_objective():
    design, cells = synthetic.grid({"x": [1, 2, 3, 4, 5]}, objective="episodes", maximise=False, budget=2000)
    runs = synthetic.simulate(np.random.default_rng(0), design, cells, np.ones(5))
    runs["converged_at"] = np.repeat([10, 500, 1000, 500, 100], design.seeds)
    report = tables.build(design, cells, runs)
    assert report.recommendation[["x", "objective"]].to_numpy().tolist() == [[1, 10]]
    assert summary.sentences(report)[0].startswith("Recommended for the lowest mean episodes to converge: x = 1.")
