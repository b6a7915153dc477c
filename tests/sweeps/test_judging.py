"""Records are judged afterwards: a change of rule or objective retrains nothing."""

from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

import sweeps
from tests.sweeps.support import record, rlsweep

TRAINER = """
import numpy as np

def returns(params, seed):
    return params["slope"] * np.arange(1, 206) + np.random.default_rng(seed).normal(size=205)

def train(params, seed):
    return {"returns": returns(params, seed), "lengths": 1 + np.arange(205) % 3, "loss": 1 / params["slope"]}

def collapse(params, seed):
    return {"successes": [50 <= episode < (300 if seed else 2000) for episode in range(2000)]}

def patchy(params, seed):
    return {"score": 100.0 if params["x"] > 0.5 else 120.0 if seed % 3 == 0 else float("nan")}
"""
FUNCTION = {"seeds": 4, "trainer": "t.py:train", "space": {"slope": [1, 2]}}
CLIFF = {"seeds": 6, "episodes": 100, "env": "cliff-walking", "agent": "sarsa", "space": {"alpha": [0.01, 0.5]}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.py").write_text(TRAINER)


def run(study, **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return sweeps.run(study, "out", workers=1, figures=False, quiet=True, overrides=overrides)


def curve(row):
    return row.slope * np.arange(1, 206) + np.random.default_rng(row.seed).normal(size=205)


def test_a_functions_curve_is_kept_whole_and_gives_its_two_metrics():
    results = run(FUNCTION)
    assert set(results.runs["status"]) == {"completed"} and "verdict" not in results.cells
    for row in results.runs.itertuples():
        assert (row.return_final, row.return_auc) == pytest.approx((curve(row)[-21:].mean(), curve(row).mean()))
    assert {curve(row).tobytes() for row in results.runs.itertuples()} == set(record("out")["curve.return"])
    assert results.cells["objective"].tolist() == pytest.approx(
        results.runs.groupby("slope")["return_final"].mean().tolist()
    )
    assert results.summary[0].startswith("Recommended for the highest mean return_final: slope = 2.")
    study = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend("out/optuna.log")))
    assert (study.metric_names, study.best_params) == (["return_final"], {"slope": 2})
    assert study.best_trial.user_attrs["near_best"] and "verdict" not in study.best_trial.user_attrs


def test_with_a_budget_of_steps_an_episode_weighs_as_much_as_it_is_long():
    lengths = 1 + np.arange(205) % 3
    for row in run(FUNCTION, steps=400).runs.itertuples():
        by_step = np.repeat(curve(row), lengths)[:400]
        assert (row.return_final, row.return_auc) == pytest.approx((by_step[360:].mean(), by_step.mean()))


def test_a_run_that_ends_itself_keeps_its_last_value_and_one_that_diverges_does_not():
    def train(params, seed, run):
        for step in range(100, 1001, 100):
            run.report(step, score=(score := params["slope"] * step))
            if score >= 1200:
                break
        return {"diverged": score >= 1200 and seed == 1}

    study = {"seeds": 2, "steps": 1000, "trainer": {"function": train}, "space": {"slope": [1, 4]}}
    results = run(study, search__objective="score_final")
    assert results.runs["score_final"].tolist() == pytest.approx([1000, 1000, 1200, np.nan], nan_ok=True)
    assert results.runs["score_auc"][:3].tolist() == [550, 550, (400 + 800 + 8 * 1200) / 10]
    assert "1 run ended well before the budget" in " ".join(results.summary)


def test_a_run_is_whole_if_no_further_report_was_due():
    def train(params, seed, run):
        for step in range(0, 1000, 100):
            run.report(step, score=step)

    runs = run(FUNCTION | {"trainer": {"function": train}}, seeds=1, steps=1000, search__objective="score_final").runs
    assert runs[["score_final", "score_auc"]].to_numpy().tolist() == [[900, 500]] * 2


def test_no_change_of_rule_level_or_objective_retrains_a_function():
    run(FUNCTION)
    rule = {"rule": "threshold", "metric": "return", "window": 7, "hold": 3}
    for level in (100, 300):
        runs = run(FUNCTION | {"convergence": rule | {"level": level}}).runs
        for row in runs.itertuples():
            held = (pd.Series(curve(row)).rolling(7).mean() >= level).rolling(3).sum() == 3
            assert row.status == ("converged" if held.any() else "exhausted")
            assert not held.any() or row.converged_at == held.argmax() + 1
    final = run(FUNCTION | {"convergence": {"rule": "final", "level": 300}}, search__objective="loss")
    assert final.cells["probability"].tolist() == [0, 1] and "lowest mean loss: slope = 2" in final.summary[0]
    assert len(record("out")) == 8


def test_compiled_runs_are_judged_again_without_training():
    runs = run(CLIFF).runs
    level = runs["return_final"].median()
    judged = run(
        CLIFF | {"convergence": {"rule": "final", "level": level}},
        search__statistic="median",
        search__objective="length_auc",
    )
    assert ((judged.runs["status"] == "converged") == (runs["return_final"] >= level)).all()
    assert judged.cells["objective"].tolist() == pytest.approx(runs.groupby("alpha")["length_auc"].median().tolist())
    assert len(record("out")) == 12

    before = Path("out/plan.parquet").read_bytes()
    options = "--set", "search.objective=return_auc", "--set", "convergence.level=-1e9", "--set", "search.statistic=iqm"
    assert "highest interquartile mean return_auc: alpha = 0.5" in rlsweep("report", "out", *options)
    assert pd.read_parquet("out/report/cells.parquet")["probability"].tolist() == [1, 1]
    assert "rlsweep report out --set search.objective=return_auc" in Path("out/report/index.html").read_text()
    assert Path("out/plan.parquet").read_bytes() == before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"search.objective": "return"}, r'no "return", but features_met, length_auc.*did you mean "return_final"'),
        ({"search.objective": "probability"}, r"needs a \[convergence\] rule"),
        ({"seeds": 3}, "all else is for `rlsweep run`"),
        ({"convergence.rule": "threshold"}, 'only by the rule "final"'),
        ({"convergence.metric": "retrun_auc", "convergence.level": 1}, 'did you mean "return_auc"'),
        ({"convergence.metric": "return_auc"}, "convergence.level: is missing"),
    ],
)
def test_a_report_refuses_what_the_records_cannot_answer(overrides, message):
    run(CLIFF)
    with pytest.raises(sweeps.InputError, match=message):
        sweeps.load("out", overrides)


def test_an_unknown_objective_is_refused_before_any_compiled_run_and_after_a_functions_first():
    with pytest.raises(sweeps.InputError, match='no "retrun_final", but features_met, length_auc'):
        run(CLIFF, search__objective="retrun_final")
    assert not Path("out").exists()
    with pytest.raises(sweeps.InputError, match='no "los", but length_auc, length_final, loss, return_auc'):
        run(FUNCTION, seeds=20_000, search__objective="los")
    assert 0 < len(record("out")) < 40_000


def test_runs_that_stop_early_give_no_score_and_are_not_retrained_for_one_unasked():
    study = CLIFF | {"convergence": "greedy-goal"}
    stopped = run(study)
    assert "return_final" not in stopped.runs and "whether they would fall back later was not checked" in " ".join(
        stopped.summary
    )
    for ask in (
        lambda: run(study, search__objective="return_auc"),
        lambda: sweeps.load("out", {"search.objective": "return_auc"}),
    ):
        with pytest.raises(sweeps.InputError, match=r"convergence\.stop = false"):
            ask()
    whole = sweeps.run(study | {"search": {"objective": "return_auc"}}, "whole", workers=1, figures=False)
    assert (whole.runs["episodes"] == 100).all() and whole.runs["return_auc"].notna().all()


def test_a_run_that_collapses_has_not_converged():
    results = run({"seeds": 20, "trainer": "t.py:collapse", "convergence": "threshold"})
    assert results.runs["status"].tolist() == ["converged"] + ["exhausted"] * 19
    assert results.cells[["relapsed", "verdict"]].to_numpy().tolist() == [[19, "outside"]]
    assert "19 runs met the rule but had clearly fallen back by the end" in " ".join(results.summary)


def test_a_search_does_not_prefer_a_cell_that_is_mostly_nan():
    search = {"sampler": "tpe", "points": 24, "batch": 8, "objective": "score", "confirm_seeds": 6}
    results = run({"seeds": 6, "trainer": "t.py:patchy", "space": {"x": {"from": 0.0, "to": 1.0}}, "search": search})
    assert results.recommendation["x"].item() > 0.5 and results.recommendation["objective"].item() == 100
    assert "There it is 100 on 6 fresh runs" in results.summary[0]
