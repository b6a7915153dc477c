"""Early stopping: what it saves and finds, what it leaves unchanged, and what the report then claims."""

import sys
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.storages.journal import JournalFileBackend, JournalStorage

import sweeps
from analysis.design import Design
from sweeps import InputError
from sweeps.judging.early import guide_of
from sweeps.samplers.ladder import clear_leader, going_on, ladder
from sweeps.store.plan import RuleConfig
from sweeps.study.resolve import load_study
from tests.sweeps.searches import UNIT, report
from tests.sweeps.support import rlsweep

#: The curve rises to x, with a little noise. Each step that is trained leaves a line in `trained`.
TRAINER = """
import random, sys
from pathlib import Path

def value(x, seed, step):
    return x * step / 20 + random.Random(f"{x} {seed} {step}").gauss(0, 0.01)

def steps(x, seed, first=1):
    for step in range(first, 21):
        with open("trained", "a") as log:
            log.write(f"{x} {seed} {step}\\n")
        yield step

def train(params, seed, run):
    for step in steps(params["x"], seed):
        try:
            run.report(step, other=1)
            run.report(step, **{"return": value(params["x"], seed, step)})
        except Exception:
            pass

def resuming(params, seed, run):
    saved = run.dir / "step"
    for step in steps(params["x"], seed, int(saved.read_text()) + 1 if saved.exists() else 1):
        saved.write_text(str(step))
        run.report(step, **{"return": value(params["x"], seed, step)})

def erratic(params, seed, run):
    for step in steps(params["x"], seed):
        run.report(step, **{"return": random.SystemRandom().random()})

def many(params, seeds, runs):
    for step in range(1, 21):
        runs.report(step, **{"return": [value(x, s, step) for x, s in zip(params["x"].tolist(), seeds.tolist())]})

if __name__ == "__main__":
    x, seed = float(sys.argv[1]), int(sys.argv[2])
    for step in range(1, 21):
        print(f"step={step} return={value(x, seed, step)}")
"""
STOPPING = {"early_stopping": True}
GRID = {"seeds": 5, "steps": 20, "space": {"x": [place / 8 for place in range(1, 9)]}, "search": STOPPING}
FUNCTION = GRID | {"trainer": "t.py:train"}
OFF = {"search.early_stopping": False}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.py").write_text(TRAINER)


def run(study, out="out", workers=1, figures=False, **options):
    return sweeps.run(study, out, workers=workers, figures=figures, quiet=True, **options)


def trained():
    return Path("trained").read_text().splitlines()


def facts(runs):
    return runs[["x", "seed", "status", "steps", "return_final"]].reset_index(drop=True)


def test_the_rungs():
    assert ladder(6, 10) == [
        *((0.25,), (0.25, 0.5), (0.25, 0.5, 1), (0.25, 0.5, 1, 1, 1)),
        *((1,) * 6, (1,) * 10),
    ]
    assert ladder(1, 1) == [(0.25,), (0.5,), (1,)]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.floats(0, 30))
def test_the_best_go_on_and_ties_share_their_fate(standing, quota):
    standing = np.array(standing, float)
    kept = going_on(standing, quota, 3)
    assert kept.sum() >= min(3, len(kept)) and standing[kept].min() > standing[~kept].max(initial=-1)


def test_only_a_cell_that_wins_every_whole_run_is_the_clear_leader():
    gains = np.array([[3.0, 3, 1], [2, 3, 2], [1, 1, 0]])
    assert [clear_leader(gains[:, :count]).tolist() for count in range(3)] == [
        *([False] * 3, [True, False, False], [False] * 3)
    ]


def test_a_function_is_pruned_and_the_rest_is_as_without_early_stopping():
    stopped = run(FUNCTION, figures=True)
    cells, runs = stopped.cells, stopped.runs
    assert cells["rung"].tolist() == [0, 0, 0, 0, 1, 4, 4, 4] and cells["stopped"].tolist() == [True] * 5 + [False] * 3
    assert runs.loc[runs["status"] == "pruned", "steps"].tolist() == [5] * 5 + [10]
    assert len(trained()) == 8 * 5 + 4 * 10 + 3 * 5 * 20
    assert cells["pruned"].sum() == 6 and not cells[["errors", "failed"]].any(axis=None)
    left = cells[cells["stopped"]]
    assert left[["objective", "objective_low", "return_final_mean"]].isna().all(axis=None)
    assert not left["near_best"].any() and runs.loc[runs["status"] == "pruned", "return_final"].isna().all()
    assert "5 of the 8 cells" in " ".join(stopped.summary) and "unfinished" not in " ".join(stopped.summary)
    assert Path("out/report/figures/rungs.png").exists()
    trials = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend("out/optuna.log"))).trials
    assert sorted(each.params["x"] for each in trials if each.state.name == "PRUNED") == left["x"].tolist()

    before = len(trained())
    pd.testing.assert_frame_equal(run(FUNCTION).cells, cells)
    pd.testing.assert_frame_equal(sweeps.load("out").cells, cells)
    assert len(trained()) == before

    finished, whole = run(FUNCTION, overrides=OFF), run(FUNCTION, "whole", overrides=OFF)
    assert len(trained()) == before + 5 * 5 * 20 + 8 * 5 * 20
    pd.testing.assert_frame_equal(facts(finished.runs), facts(whole.runs))
    rated = ["x", "runs", "objective", "objective_low"]
    pd.testing.assert_frame_equal(stopped.recommendation[rated[:3]], whole.recommendation[rated[:3]])
    assert cells["objective"][5:].tolist() == whole.cells["objective"][5:].tolist()
    assert run(FUNCTION, "whole").cells["rung"].equals(cells["rung"])


@pytest.mark.parametrize(
    "trainer",
    [
        {"function": "t.py:resuming"},
        {"function": "t.py:many", "vectorize": 3},
        {"command": f"{Path(sys.executable).as_posix()} -S t.py {{x}} {{seed}}", "step": "step"},
    ],
    ids=["checkpoints", "vectorised", "command"],
)
def test_every_kind_of_trainer_gives_the_same_runs_on_other_workers(trainer):
    other = run(GRID | {"trainer": trainer}, "other", workers=2).runs
    if "resuming" in trainer.get("function", ""):
        assert len(trained()) == len(set(trained())) == other["steps"].sum()
    pd.testing.assert_frame_equal(facts(other), facts(run(FUNCTION).runs))


def test_decisions_stand_though_a_run_that_is_trained_again_gives_another_curve():
    study = GRID | {"trainer": "t.py:erratic"}
    first, before = run(study).cells, len(trained())
    assert run(study).cells.equals(first) and len(trained()) == before


def test_a_command_is_ended_at_its_cutoff():
    code = "import sys, time\nprint(f'step=5 return={sys.argv[1]}')\nif float(sys.argv[1]) < 0.2: time.sleep(600)\n"
    Path("c.py").write_text(code + "print(f'step=20 return={sys.argv[1]}')")
    trainer = {"command": f"{Path(sys.executable).as_posix()} -S c.py {{x}} {{seed}}", "step": "step"}
    runs = run(GRID | {"seeds": 1, "timeout": 60, "trainer": trainer, "space": {"x": [0.1, 1, 2, 3]}}).runs
    assert runs["status"].tolist() == ["pruned", "completed", "completed", "completed"]


def test_without_steps_the_first_runs_show_how_long_a_run_is():
    runs = run({key: value for key, value in FUNCTION.items() if key != "steps"}).runs
    assert runs.groupby("x")["steps"].sum().tolist() == [20, 20, 20, 5, 15, 100, 100, 100]


def test_a_sweep_that_lost_its_later_rounds_resumes_to_the_same_runs():
    first = run(FUNCTION).runs
    for shard in sorted(Path("out/runs").glob("*.parquet"))[1:]:
        shard.unlink()
    assert "unfinished" in " ".join(sweeps.load("out").summary)
    pd.testing.assert_frame_equal(facts(run(FUNCTION, workers=2).runs), facts(first))


CLIFF = {"seeds": 5, "env": "cliff-walking", "agent": "sarsa", "search": STOPPING}
ALPHAS = {"space": {"alpha": [0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5]}}


@pytest.mark.parametrize(
    "changes",
    [{"episodes": 200}, {"steps": 10_000}, {"episodes": 200, "convergence": "greedy-goal"}],
    ids=["episodes", "steps", "rule"],
)
def test_a_compiled_run_is_pruned_on_the_curve_that_it_would_have_had(changes):
    study, (clock, budget) = CLIFF | ALPHAS | changes, next(iter(changes.items()))
    stopped, whole = run(study), run(study, "whole", overrides=OFF)
    is_pruned = stopped.runs["status"] == "pruned"
    assert set(stopped.runs.loc[is_pruned, clock]) == {budget // 4, budget // 2}
    same = ["status", "episodes", "steps", "converged_at"]
    kept = stopped.runs[~is_pruned].set_index("run_id")[same]
    pd.testing.assert_frame_equal(kept, whole.runs.set_index("run_id").loc[kept.index, same])
    assert stopped.cells.loc[~stopped.cells["stopped"], "alpha"].min() >= 0.03
    assert run(study, "whole").cells["rung"].equals(stopped.cells["rung"])
    if clock == "steps":
        rlsweep("replay", "out", stopped.runs.loc[is_pruned, "run_id"].iloc[0], "--episodes", 1)
    if "convergence" in changes:
        assert set(stopped.cells.loc[stopped.cells["stopped"], "verdict"]) == {"undecided"}
        assert stopped.cells.loc[stopped.cells["stopped"], "probability"].isna().all()


@pytest.mark.parametrize("sampler", ["sobol", "lhs", "tpe"])
def test_every_sampler_finds_a_good_step_size(sampler):
    search = STOPPING | {"sampler": sampler, "points": 48}
    space = {"alpha": {"from": 1e-5, "to": 0.5, "log": True}}
    results = run(CLIFF | {"episodes": 200, "search": search, "space": space})
    searched = results.runs[results.runs["phase"] == "search"]
    assert results.recommendation["alpha"].item() > 0.1 and searched["episodes"].sum() < 0.4 * 48 * 5 * 200
    guided = results.cells["alpha"].median() > 0.01
    assert guided == (sampler == "tpe")


def scored(score):
    return lambda runs: {"status": ["completed"] * len(runs), "metric.score": score(runs), "steps": [20] * len(runs)}


def simulated(cells, seeds=10):
    space = {"x": UNIT | {"count": cells}}
    return {"seeds": seeds, "steps": 20, "space": space, "search": STOPPING | {"objective": "score"}}


def test_on_pure_noise_the_recommendation_is_rated_without_bias():
    rng = np.random.default_rng(0)
    reports = [report(simulated(32), scored(lambda runs: rng.normal(size=len(runs)))) for _ in range(40)]
    rated = pd.concat([each.recommendation for each in reports])
    assert set(rated["runs"]) == {4} and abs(rated["objective"].mean()) < 2.5 / np.sqrt(4 * 40)
    assert np.mean([each.cells["objective"].max() for each in reports]) > 0.4


def test_a_cell_that_solves_its_task_at_once_and_stops_is_not_left_behind():
    def train(params, seed, run):
        solves = params["x"] == 0.5
        for step in range(1, 11 if solves else 101):
            run.report(step, **{"return": 500 * (step == 10) if solves else 200 + params["x"]})

    results = sweeps.run(GRID | {"steps": 100, "trainer": {"function": train}}, "out", workers=1, figures=False)
    assert results.recommendation[["x", "objective"]].to_numpy().tolist() == [[0.5, 500]]


@pytest.mark.parametrize(
    ("metric", "objective", "maximise", "sign"),
    [
        ("loss_final", "probability", True, -1),
        ("return_final", "probability", True, 1),
        ("return_final", "probability", False, -1),
        ("return_final", "episodes", False, 1),
    ],
)
def test_the_guiding_curve_points_where_the_objective_does(metric, objective, maximise, sign):
    rule = RuleConfig("final", {"metric": metric, "level": 0, "direction": "auto"}, False)
    assert guide_of(Design("", objective=objective, maximise=maximise), rule).sign == sign


def test_cells_that_nothing_tells_apart_are_not_stopped():
    assert not report(simulated(16), scored(lambda runs: np.zeros(len(runs)))).cells["stopped"].any()


def test_a_cell_that_fails_is_stopped_and_its_errors_are_shown():
    def outcomes(runs):
        return scored(lambda runs: runs["x"])(runs) | {"status": np.where(runs["x"] > 0.8, "error", "completed")}

    tables = report(simulated(11), outcomes)
    assert tables.recommendation["x"].item() == 0.8 and tables.cells["errors"].tolist() == [0] * 9 + [1, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"search.adaptive": True, "convergence.rule": "greedy-goal"}, "search.adaptive: has no effect with early_st"),
        ({"search.sampler": "tpe", "search.points": 8, "search.prune": False}, "search.prune: has no effect with earl"),
        ({"search.objective": "policy_length", "convergence.rule": "greedy-goal"}, '"policy_length" has no curve'),
        ({"env": ["cliff-walking", "jeep"]}, "early stopping favour whichever env"),
    ],
)
def test_what_cannot_be_stopped_early_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_study(CLIFF | ALPHAS | {"episodes": 200}, changes)
