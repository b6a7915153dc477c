"""Methods are tuned on some seeds and rated on others, and tasks are never pooled raw."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.report import summary, tables
from tests.analysis import comparison_simulations as simulations
from tests.analysis import synthetic

AXES = {"env": ["cart", "car", "walk"], "agent": ["a", "b"], "alpha": [1, 2, 3, 4]}


def build(scores, axes=AXES, **options):
    """`scores` has a dimension for each axis, and one for the seeds."""
    roles = {"methods": "agent" * ("agent" in axes), "tasks": ("env",) * ("env" in axes)}
    study = synthetic.scored(*synthetic.grid(axes), scores.reshape(-1, scores.shape[-1]), **roles | options)
    return tables.build(*study)


def peaks(rng, seeds, lead=0.0, noise=0.05):
    """Each task has its own best alpha and its own scale, and `a` is better by `lead` everywhere."""
    skill = -0.3 * np.abs(np.arange(4) - np.arange(3)[:, None, None]) + np.array([lead, 0])[:, None]
    scores = skill[..., None] + noise * rng.normal(size=(3, 2, 4, seeds))
    return scores * np.array([500, 100, 1])[:, None, None, None] + np.array([0, -200, 0])[:, None, None, None]


def test_each_half_of_the_seeds_rates_the_setting_that_the_other_chose():
    scores = np.array([[9.0, 1, 1], [2, 3, 4], [5, 5, 5]])
    compared = simulations.compared(scores, [0, 0, 1])
    # Seeds that include the first choose the first setting, and the others the second. Each split sets one seed apart.
    tuned = np.mean([[2, 1, 1], [2, 1, 4], [2, 3, 1]])
    assert compared.methods.set_index("method")["tuned_per_task"].to_dict() == pytest.approx({"m1": 5, "m0": tuned})
    assert compared.differences["difference"].item() == pytest.approx(5 - tuned)


def test_with_nothing_to_tune_a_difference_has_the_paired_t_interval():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 12)) + rng.normal(size=12) + np.array([[4], [2], [0]])
    rows = simulations.compared(scores, [0, 1, 2]).differences.itertuples()
    for row, (first, second) in zip(rows, combinations(scores, 2), strict=True):
        expected = stats.ttest_rel(first, second).confidence_interval(1 - 0.05 / 3)
        assert (row.difference_low, row.difference_high) == pytest.approx(expected)


@pytest.mark.parametrize("law", simulations.LAWS)
def test_many_settings_give_a_method_no_edge_and_a_real_one_is_found(law):
    rng = np.random.default_rng(0)
    equal, unequal = (simulations.audits(rng, law, "flat", 10, lead, 30) for lead in (0, 3))
    assert equal["few wins"] + equal["many wins"] <= 0.1 < 0.8 < equal["naive: many leads"]
    assert unequal["few wins"] > 0.7 and not unequal["many wins"]


def test_three_successes_against_three_failures_show_nothing():
    for objective in ("probability", "score"):
        scores = np.array([[1.0, 1, 1], [1, 0, 1], [0, 0, 0]])
        assert simulations.compared(scores, [0, 0, 1], objective=objective).differences["difference_low"].item() < 0


def test_one_run_for_each_setting_gives_adkinss_figures_and_no_winner():
    scores = np.random.default_rng(0).normal(size=(3, 2, 4, 1))
    report = build(scores, normalize=False)
    per_task, across = scores.max(axis=2).mean(axis=0).ravel(), scores.mean(axis=0).max(axis=1).ravel()
    methods = report.comparison.methods.sort_values("method")
    assert (
        pytest.approx(np.array([per_task, across, per_task - across]))
        == methods[["tuned_per_task", "tuned_across_tasks", "sensitivity"]].to_numpy().T
    )
    assert methods.filter(regex="_low|_high").isna().all(axis=None)
    assert "cannot show that it is better" in summary.sentences(report)[0]


def test_a_setting_that_a_task_lacks_does_not_count_across_tasks():
    scores = np.zeros((3, 2, 4, 1))
    scores[:, 0, 0], scores[:, 0, 1] = 9, 5
    design, cells, runs = synthetic.scored(
        *synthetic.grid(AXES), scores.reshape(-1, 1), methods="agent", tasks=("env",), normalize=False
    )
    report = tables.build(design, cells[1:], runs[1:])
    assert report.comparison.methods.loc[0, ["tuned_per_task", "tuned_across_tasks"]].tolist() == pytest.approx(
        [23 / 3, 5]
    )
    assert report.recommendation.loc[0, "alpha"] == 2


def test_the_expected_best_is_the_mean_over_all_ways_to_draw_so_many_settings():
    scores = np.random.default_rng(1).normal(size=(6, 2))
    tuning = simulations.compared(scores, [0] * 6).tuning
    for row in tuning.itertuples():
        winners = [
            scores[max(drawn, key=lambda cell: np.delete(scores[cell], seed).sum()), seed]
            for drawn in combinations(range(6), row.settings)
            for seed in range(2)
        ]
        assert row.expected_best == pytest.approx(np.mean(winners))
    assert tuning["settings"].tolist() == [1, 2, 3, 4, 5, 6]


def test_the_interquartile_mean_is_of_all_runs_and_has_a_stratified_bootstraps_interval():
    rng = np.random.default_rng(0)
    scores, axes = rng.lognormal(size=(8, 2, 20)), {"env": list("abcdefgh"), "agent": ["a", "b"]}
    methods = build(scores, axes, statistic="iqm", normalize=False, imported=True).comparison.methods
    for row, own in zip(methods.sort_values("method").itertuples(), scores.swapaxes(0, 1), strict=True):
        again = np.take_along_axis(own[None], rng.integers(20, size=(4000, 8, 20)), axis=2).reshape(4000, -1)
        low, high = np.quantile(stats.trim_mean(again, 0.25, axis=1), [0.025, 0.975])
        assert row.tuned_per_task == row.tuned_across_tasks == pytest.approx(stats.trim_mean(own.ravel(), 0.25))
        assert (row.tuned_per_task_low, row.tuned_per_task_high) == pytest.approx((low, high), abs=0.08 * (high - low))


def test_each_task_has_its_own_answer_and_one_setting_serves_all():
    report = build(peaks(np.random.default_rng(0), 10, lead=0.2))
    chosen = report.recommendation[["env", "agent", "alpha"]].fillna("all").to_numpy().tolist()
    assert chosen == [["all", "a", 2], ["cart", "a", 1], ["car", "a", 2], ["walk", "a", 3]]
    assert report.cells.loc[report.cells["near_best"], "alpha"].tolist() == [1, 2, 3]
    assert set(report.sensitivity["task"].dropna()) == set(AXES["env"]) and "env" not in set(report.sensitivity["axis"])
    first, *others = summary.sentences(report)
    assert first.startswith("Once each is tuned for each task, a beats b by 0.2") and "env =" not in " ".join(others)
    differences = report.comparison.differences
    assert differences["difference"][1:].tolist() == pytest.approx([100, 20, 0.2], rel=0.3)


@pytest.mark.parametrize("statistic", ["mean", "median", "iqm"])
def test_no_tasks_scale_or_direction_changes_the_comparison(statistic):
    rng = np.random.default_rng(1)
    scores = peaks(rng, 6, noise=0.3)
    rescaled = scores * rng.uniform(0.01, 100, (3, 1, 1, 1))
    plain, other = (build(each, statistic=statistic).comparison.methods for each in (scores, rescaled))
    pd.testing.assert_frame_equal(plain, other)
    turned = build(-scores, statistic=statistic, maximise=False).comparison.methods
    assert turned["tuned_per_task_low"].tolist() == pytest.approx(1 - plain["tuned_per_task_high"])
    assert turned["sensitivity"].tolist() == pytest.approx(plain["sensitivity"])


def test_runs_that_cannot_tell_say_how_many_seeds_could():
    scores = np.random.default_rng(3).normal(size=(2, 10)) + np.array([[0.3], [0]])
    report = build(scores, {"agent": ["a", "b"]})
    lead = abs(np.mean(scores[0] - scores[1])) / np.std(scores[0] - scores[1], ddof=1)
    needed = report.comparison.differences["seeds_needed"].item()
    assert stats.nct.sf(stats.t.ppf(0.975, needed - 1), needed - 1, lead * needed**0.5) == pytest.approx(0.8, abs=0.03)
    assert "the runs cannot tell" in summary.sentences(report)[0]


@pytest.mark.parametrize("seed", range(8))
def test_any_part_of_the_runs_gives_a_report(seed):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random((24, 3)) < 0.1, np.nan, peaks(rng, 3).reshape(24, 3))
    design, cells, runs = synthetic.scored(*synthetic.grid(AXES), scores, methods="agent", tasks=("env",))
    report = tables.build(design, cells, runs.sample(frac=seed / 8, random_state=seed))
    assert len(report.cells) == 24 and "nan" not in " ".join(summary.sentences(report)).lower()
