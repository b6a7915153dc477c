"""Regions of any shape, from a fitted surface."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis.design import Axis, Design
from analysis.regions import contour, surface
from analysis.report import summary, tables
from analysis.statistics.evidence import gather
from tests.analysis import simulations, synthetic


@pytest.mark.parametrize("shape", ["ridge", "islands", "ring"])
def test_the_fitted_region_holds_most_of_the_good_space(shape):
    found = simulations.audits(np.random.default_rng(0), "refined scatter", shape, studies=2)
    assert found["good space fitted"] >= 0.85 and not found["false fitted region"]


def test_no_held_out_point_has_a_say_in_whether_it_rates_the_region():
    rng = np.random.default_rng(0)
    design, cells = synthetic.scatter(rng, 60, seeds=4)
    evidence = gather(design, cells, synthetic.simulate(rng, design, cells, synthetic.truth("ridge", cells)))
    tuned, at = contour.through(evidence, evidence.finding_gains()), surface.features(evidence.scales)
    before, moved = contour._one_batch_ahead(evidence, tuned, at), 0
    for row in np.flatnonzero(evidence.held_out_points)[:6]:
        flipped = np.where((np.arange(60) == row)[:, None], 1 - evidence.gains, evidence.gains)
        after = contour._one_batch_ahead(replace(evidence, gains=flipped), tuned, at)
        assert after[row] == before[row]
        moved += (after != before).any()
    assert moved


def test_a_prediction_without_a_cells_own_runs_is_that_of_a_fit_without_them():
    rng = np.random.default_rng(0)
    at, runs = rng.random((40, 2)), np.ones(40, int)
    values = np.sin(5 * at[:, 0]) + rng.normal(0, 0.1, 40)
    whole = surface.fit(at, values, runs, of_chance=False)
    refitted = [surface.fit(at, values, runs * (np.arange(40) != row), False, whole)(at)[row] for row in range(5)]
    assert whole.without_own(whole(at))[:5] == pytest.approx(refitted)


def test_scores_with_a_log_a_categorical_and_a_conditional_axis():
    def truth(cells):
        return -(np.log10(cells["lr"] / 1e-3) ** 2) + 2 * (cells["kind"] == "c") + 3 * cells["momentum"].fillna(0)

    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"lr": 10 ** rng.uniform(-5, -1, 150), "kind": rng.choice(list("abc"), 150)})
    cells = cells.assign(
        momentum=np.where(cells["kind"] == "a", rng.random(150), np.nan),
        cell_id=cells.index.astype(str),
        origin="planned",
    )
    axes = (Axis("lr", low=1e-5, high=0.1, log=True), Axis("kind", tuple("abc")), Axis("momentum", low=0, high=1))
    scores = truth(cells).to_numpy()[:, None] + rng.normal(0, 0.2, (150, 3))
    report = tables.build(
        *synthetic.scored(Design("scattered", axes, "sobol", planned_cells=150, budget=10), cells, scores)
    )
    new = pd.DataFrame({"lr": [1e-3, 1e-2, 1e-4], "kind": list("cab"), "momentum": [None, 0.5, None]})
    assert report.predict(new) == pytest.approx(truth(new), abs=0.2)
    assert report.cells["predicted"].tolist() == pytest.approx(truth(report.cells), abs=0.5)
    assert report.frames()["surface"]["explained"].item() > 0.95
    for wrong, message in (
        ({"lr": 1.0}, "outside the space"),
        ({"kind": "d"}, "outside the space"),
        ({"lr": None}, "needs a value"),
        ({"rate": 1}, "not an axis"),
    ):
        with pytest.raises(ValueError, match=message):
            report.predict(new.assign(**wrong))


def test_a_ring_is_named_and_its_best_point_is_rated_on_more_than_the_first_look():
    rng = np.random.default_rng(0)
    design, cells = synthetic.scatter(rng, 300, seeds=64, adaptive=True)
    report = tables.build(design, cells, synthetic.simulate(rng, design, cells, synthetic.truth("ring", cells)))
    best, said = report.recommendation, " ".join(summary.sentences(report))
    assert "A fitted surface" in said and "No region" not in said and "Recommended" in said
    assert synthetic.truth("ring", best) == 0.98 and best["runs"].item() > 20


def test_a_grid_predicts_between_its_cells_on_each_task():
    axes = {"env": ["small", "large"], "x": np.linspace(0, 1, 12).round(3).tolist()}
    scores = np.outer([1, 100], axes["x"]).reshape(-1, 1) + np.zeros(3)
    report = tables.build(*synthetic.scored(*synthetic.grid(axes), scores, tasks=("env",)))
    assert report.predict(pd.DataFrame({"env": ["large", "small"], "x": 0.5})) == pytest.approx([50, 0.5], rel=0.01)


def test_a_verdict_and_an_interval_never_fight():
    design, cells = synthetic.grid({}, seeds=2)
    report = tables.build(design, cells, synthetic.simulate(np.random.default_rng(0), design, cells, [0.0]))
    assert summary.sentences(report)[:2] == [
        "0 of 2 runs converged.",
        "With 95% confidence, the chance of converging is below 80%.",
    ]
