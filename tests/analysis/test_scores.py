"""Statistics and reports of scores, against other libraries and on laws whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.report import summary, tables
from analysis.report.charts import maps, parameter_study
from analysis.statistics.near_best import near_best
from analysis.statistics.score_intervals import intervals
from analysis.statistics.scores import summarise
from tests.analysis import score_simulations, synthetic

RATES = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]


def build(axes, scores, **options):
    design, cells, runs = synthetic.scored(*synthetic.grid(axes), np.asarray(scores, float), **options)
    return tables.build(design, cells, runs)


def noisy(means, seeds, spread=1.0, seed=0):
    return np.asarray(means, float)[:, None] + np.random.default_rng(seed).normal(0, spread, (len(means), seeds))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 10, 33])
def test_statistics_are_those_of_scipy_whatever_is_missing(size):
    values = np.random.default_rng(size).standard_cauchy(size)
    padded = np.random.default_rng(0).permutation(np.append(values, [np.nan] * 3))
    expected = {"mean": values.mean(), "median": np.median(values), "iqm": stats.trim_mean(values, 0.25)}
    assert {name: summarise(padded, name) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [3, 10, 50])
def test_an_interval_holds_students_and_is_not_much_wider(seeds):
    scores = noisy(np.arange(20) * 5, seeds)
    low, high = intervals(scores, "mean", 0.95)
    students = stats.ttest_1samp(scores, 0, axis=1).confidence_interval()
    assert (low <= students.low + 1e-9).all() and (high >= students.high - 1e-9).all()
    assert np.median((high - low) / (students.high - students.low)) < 1.4


def test_a_medians_interval_is_that_of_the_order_statistics():
    (scores,) = noisy([0], 17)
    exact = stats.quantile_test(scores, p=0.5).confidence_interval()
    (low,), (high,) = intervals(scores[None], "median", 0.95)
    assert low <= exact.low + 1e-9 and exact.high - 1e-9 <= high and high - low < 1.6 * (exact.high - exact.low)


def test_runs_that_tie_at_a_ceiling_allow_for_a_failure_that_has_not_shown():
    low, high = intervals(np.array([[500.0] * 10, [500] * 7 + [20] * 3]), "mean", 0.95)
    assert low[0] == pytest.approx(20 + 480 * stats.binomtest(10, 10).proportion_ci().low, rel=0.02)
    assert high[0] == 500


def test_scores_without_chance_have_no_width_and_one_best():
    report = build({"x": [1, 2, 3]}, [[1] * 3, [3] * 3, [2] * 3])
    assert report.cells["objective_low"].tolist() == report.cells["objective_high"].tolist() == [1, 3, 2]
    assert report.cells["near_best"].tolist() == [False, True, False]


@pytest.mark.parametrize("seeds", [3, 10, 50])
@pytest.mark.parametrize("law", score_simulations.LAWS)
def test_intervals_and_near_best_cover(law, seeds):
    for statistic, surface in (("mean", "flat"), ("iqm", "peak"), ("median", "flat")):
        found = score_simulations.audits(np.random.default_rng(0), law, surface, seeds, statistic, studies=25)
        assert found["interval covers"] >= 0.93 and found["holds the best"] >= 0.88


def test_paired_seeds_tell_cells_apart_that_share_their_luck():
    luck = np.random.default_rng(1).normal(0, 100, 10)
    scores = noisy([0, 5, 10, 15], 10) + luck
    assert near_best(scores, "mean", 0.95).tolist() == [False, False, False, True]
    unpaired = np.random.default_rng(2).permuted(scores, axis=1)
    assert near_best(unpaired, "mean", 0.95).all()


@pytest.mark.parametrize(("wins", "excluded"), [(4, False), (5, True)])
def test_near_best_of_a_probability_is_mcnemars_exact_test(wins, excluded):
    outcomes = np.array([np.ones(20), np.arange(20) >= wins], float)
    assert (stats.binomtest(wins, wins, alternative="greater").pvalue <= 0.05) == excluded
    assert near_best(outcomes, "mean", 0.95, binary=True).tolist() == [True, not excluded]


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_a_few_seeds_name_the_best_rule_out_the_poor_and_say_how_little_they_show(seeds):
    report = build({"lr": RATES}, noisy([20, 89, 176, 60, 9], seeds, 15))
    assert report.recommendation["lr"].item() == 1e-3
    assert report.cells["near_best"].tolist() == [False, False, True, False, False]
    said = summary.sentences(report)
    assert said[0].startswith("Recommended for the highest mean score: lr = 0.001. There it is 1")
    assert f"With {seeds} seeds a cell, intervals and comparisons are approximate" in " ".join(said)
    assert not re.search(r"converg|\bnan\b|n/a", " ".join(said))


def test_the_recommendation_is_rated_only_on_runs_that_did_not_choose_it():
    scores = noisy(np.zeros(30), 10)
    before = build({"x": range(30)}, scores)
    scores[:, [1, 3, 6, 8]] = noisy(np.zeros(30), 4, seed=1)
    after = build({"x": range(30)}, scores)
    assert (chosen := after.recommendation["x"].item()) == before.recommendation["x"].item()
    assert after.recommendation["objective"].item() == pytest.approx(scores[chosen, [1, 3, 6, 8]].mean())


def test_on_noise_the_recommendation_is_rated_without_bias_and_covered():
    rated = pd.concat(build({"x": range(30)}, noisy(np.zeros(30), 10, seed=seed)).recommendation for seed in range(40))
    assert abs(rated["objective"].mean()) < 0.25  # the best of 30 means is about 0.65
    assert ((rated["objective_low"] < 0) & (rated["objective_high"] > 0)).mean() >= 0.9


@pytest.mark.parametrize(("sign", "counts_as"), [(1, 0), (-1, 240)])
@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_a_cell_gains_nothing_by_failing(sign, counts_as, failure):
    lucky, steady = (120, 100)[::sign]
    report = build({"x": [1, 2]}, [[lucky, failure, failure], [steady] * 3], maximise=sign > 0)
    assert report.cells["objective"].tolist() == pytest.approx([(lucky + 2 * counts_as) / 3, steady])
    assert report.cells["failed"].tolist() == [2, 0]
    assert f"2 runs in 1 cell failed or had no finite score; each counts as {counts_as}." in summary.sentences(report)


@pytest.mark.parametrize("paired", [True, False])
def test_a_box_says_where_the_score_is_near_the_best_and_sensitivity_what_matters(paired):
    rng = np.random.default_rng(0)
    design, cells = synthetic.square() if paired else synthetic.scatter(rng, 300)
    means = np.where(cells["x"].between(0.3, 0.7), 100, 10)
    report = tables.build(*synthetic.scored(design, cells, noisy(means, 10 if paired else 1, 3)))
    (box,) = report.regions.itertuples()
    assert (box.x_low, box.x_high, box.y_low, box.y_high) == pytest.approx((0.32, 0.68, 0, 1), abs=0.03)
    assert box.measure == "score" and 85 < box.level < box.objective_low < 100 < box.objective_high
    assert report.sensitivity.iloc[0]["axis"] == "x" and report.sensitivity.iloc[0]["share"] > 0.6


def test_with_a_verdict_and_a_score_both_questions_are_answered():
    design, cells = synthetic.grid({"x": [0, 1], "y": [0, 1]}, objective="score")
    runs = synthetic.simulate(np.random.default_rng(0), design, cells, cells["x"])
    report = tables.build(design, cells, runs.assign(score=runs["score"] + 50 * np.repeat(cells["y"].to_numpy(), 60)))
    assert report.regions[["measure", "rule"]].to_numpy().tolist() == [["score", "y = 1"], ["probability", "x = 1"]]
    assert report.sensitivity.groupby("measure")["axis"].first().to_dict() == {"score": "y", "probability": "x"}
    said = summary.sentences(report)
    assert "highest mean score" in said[0] and any(line.startswith("Runs converge at least 80%") for line in said)


def test_cells_that_blow_up_flatten_no_figure_and_hide_nothing():
    errors = np.array([0.55, 0.4, 0.3, 0.26, 0.35, 0.5, 40, 1e6, 0.55, 0.35, 0.25, 0.4, 3, 900, 1e6, 1e200])
    scores = errors[:, None] * np.random.default_rng(0).lognormal(0, np.where(errors > 1, 2, 0.02)[:, None], (16, 20))
    report = build({"n": [1, 2], "alpha": np.arange(8) / 8}, scores, maximise=False)
    assert set(np.flatnonzero(report.cells["near_best"])) <= {3, 10}
    assert (report.cells["objective_high"] - report.cells["objective_low"])[errors < 1].max() < 0.1
    (panel,) = next(parameter_study.charts(report.design, report)).panels
    (bottom, top), lines = panel["encoding"]["y"]["scale"]["domain"], panel["layer"][1]
    colours = next(maps.charts(report.assessments[0], report)).panels[0]["layer"][0]["encoding"]["color"]["scale"]
    assert 0.1 < bottom < 0.25 and 0.55 < top < 0.8 and colours["domain"][1] < 0.6
    assert '["n = 1", "n = 2"]' in lines["encoding"]["color"]["legend"]["labelExpr"]
    np.testing.assert_allclose([row["y"] for row in lines["data"]["values"][:6]], scores[:6].mean(axis=1), rtol=1e-5)


@pytest.mark.parametrize("finished", [1, 2, 7, 30])
def test_a_score_can_be_reported_at_any_moment(finished):
    design, cells, runs = synthetic.scored(*synthetic.square(4), noisy(np.arange(16), 5))
    report = tables.build(design, cells, runs.sample(finished, random_state=0))
    assert not re.search(r"\bnan\b|n/a", " ".join(summary.sentences(report)))
    assert report.cells["near_best"][report.cells["runs"] < 2].all() and report.regions.empty
