"""Runs that train in stages: what they carry over, what they share, and what is refused."""

import signal
import subprocess
import sys
import tomllib
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import tomli_w

import sweeps
from rlcore.training import batches
from sweeps.driver import forecast
from sweeps.driver import stages as driver
from sweeps.errors import InputError
from sweeps.replay.replaying import replay
from sweeps.samplers.cells import Cells
from sweeps.store.folder import Folder
from sweeps.study.resolve import load_study
from sweeps.trainers import compiled
from sweeps.trainers.protocol import Batch
from sweeps.trainers.staged import StagedTrainer
from tests.sweeps.processes import environment
from tests.sweeps.support import assert_same_record, record, rlsweep

TRUCK = {
    "seeds": 9,
    "env": {"name": "truck"},
    "agent": {"name": "neural-td", "alpha": 0.005},
    "stage": [{"episodes": 60}, {"episodes": 40, "env": {"goal_radius": 1.5}}, {"episodes": 20}],
    "space": {"stage.2.alpha": [0.001, 0.002], "stage.3.epsilon": [0.0, 0.2]},
}
CLIFF = {"seeds": 6, "env": {"name": "cliff-walking"}, "agent": {"name": "q-learning", "alpha": 0.5}}
FROZEN = {"episodes": 20, "agent": {"alpha": 0, "epsilon": 0}}


def run(study, out, **options):
    return sweeps.run(study, out, **{"figures": False, "quiet": True, "workers": 1} | options)


def one_cell(study, point=()):
    (cells := Cells(load_study(study))).add(point)
    return cells


def last_stage(folder):
    rows = record(folder)
    return rows[rows["checkpoint"].isna()].drop(columns="checkpoint") if "checkpoint" in rows else rows


def test_cells_share_their_earlier_stages_and_an_edit_keeps_them(tmp_path):
    runs = run(TRUCK, tmp_path).runs
    assert len(runs) == 4 * 9 and (runs["episodes"] == 120).all() and (runs["stage2_episodes"] == 40).all()
    assert record(tmp_path)["episodes"].value_counts().to_dict() == {60: 9, 100: 2 * 9, 120: 4 * 9}
    run(TRUCK, tmp_path, overrides={"stage.3.episodes": 30, "stage.3.epsilon": 0.1})
    assert record(tmp_path)["episodes"].value_counts().to_dict() == {60: 9, 100: 2 * 9, 120: 4 * 9, 130: 2 * 9}


def test_plan_counts_a_shared_stage_once_and_a_stored_one_not_at_all(tmp_path, monkeypatch):
    def attempt(supervisor, batch):
        return [replace(each, seconds=np.ones(len(each))) for each in batch.trainer.train(batch)]

    def planned(**overrides):
        return list(forecast.preview(load_study(TRUCK, overrides), Folder(tmp_path, print), 1))[-1]

    monkeypatch.setattr(forecast.Supervisor, "attempt", attempt)
    assert planned().startswith(f"About {9 + 2 * 9 + 4 * 9} s")
    run(TRUCK, tmp_path)
    assert planned(**{"stage.3.episodes": 30}).startswith(f"About {4 * 9} s")
    assert planned(seeds=11).startswith(f"About {2 + 2 * 2 + 4 * 2} s")


def test_the_first_stage_is_the_run_without_stages(tmp_path):
    run(TRUCK, tmp_path / "staged")
    run({key: TRUCK[key] for key in ("seeds", "env", "agent")} | {"episodes": 60}, tmp_path / "plain")
    plain, staged = record(tmp_path / "plain"), record(tmp_path / "staged")
    pd.testing.assert_frame_equal(staged[staged["episodes"] == 60][plain.columns].reset_index(drop=True), plain)


@pytest.mark.parametrize("alpha", [0.005, 0.022])
def test_checkpoints_change_no_bit_even_where_runs_diverge(alpha, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "MOST_BYTES", 100_000)  # a few runs at a time
    runs = run(TRUCK, tmp_path / "saved", overrides={"alpha": alpha}).runs
    early = runs[runs["stage1_episodes"] < 60]
    assert (0 < len(early) < len(runs)) == (alpha > 0.01)
    assert (early["status"] == "diverged").all() and (early["episodes"] == early["stage1_episodes"]).all()
    monkeypatch.setattr(StagedTrainer, "has_checkpoints", lambda self, config: False)  # so the driver hands out none
    run(TRUCK, tmp_path / "whole", overrides={"alpha": alpha})
    assert len(record(tmp_path / "whole")) == len(runs)
    saved, whole = (last_stage(tmp_path / name).reset_index(drop=True) for name in ("saved", "whole"))
    pd.testing.assert_frame_equal(saved, whole, check_exact=True)
    for run_id in early["run_id"][:1]:
        assert "diverged" in replay(tmp_path / "saved", run_id).summary[0]


DQN = {"name": "dqn", "net_arch": [16], "learning_starts": 100}


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        ("cart-pole", DQN | {"buffer_size": 300}),
        ("cart-pole", DQN | {"buffer_size": 10**6}),
        ("cliff-walking", {"name": "q-learning", "lambda": 0.9}),
        ("jeep", {"name": "td-value"}),
    ],
)
def test_a_checkpoint_holds_all_that_an_agent_knows_also_in_tables_that_grow(env, agent, tmp_path, monkeypatch):
    study = {"seeds": 3, "env": env, "agent": agent, "stage": [{"steps": 400}, {"steps": 400}]}
    run(study | {"space": {"stage.2.gamma": [0.5, 0.8]}}, tmp_path)
    checkpoints = record(tmp_path)["checkpoint"].dropna()
    assert len(checkpoints) == 3 and checkpoints.map(len).between(1, 200_000).all()
    # An agent that cannot say what is in use has no checkpoints, and its tables stay in place between the stages.
    monkeypatch.setattr(batches, "_handed", lambda request: request)
    experiment = compiled._experiment
    untrimmed = cache(lambda each: experiment(each)._replace(agent=replace(experiment(each).agent, trimmed=None)))
    monkeypatch.setattr(compiled, "_experiment", untrimmed)
    ((trainer, *_),) = (cells := one_cell(study | {"space": {"stage.2.gamma": [0.5]}}, (0.5,))).batch_keys
    assert not trainer.has_checkpoints(cells[0].config)
    (whole,) = trainer.train(Batch(trainer, [cells[0].config], np.zeros(3, int), np.arange(3), 60.0, None))
    stored = last_stage(tmp_path).loc[lambda rows: rows["cell_id"] == cells[0].id]
    for name, values in whole.curves.values.items():
        assert b"".join(stored[f"curve.{name}"]) == np.ma.filled(values, np.nan).tobytes(), name


def test_a_checkpoint_serves_a_worker_with_other_memory(tmp_path):
    study = CLIFF | {"stage": [{"episodes": 50}, {"episodes": 50}]}
    run(study, tmp_path, workers=2)  # each has half the room that this process has
    ((trainer, *_),) = (cells := one_cell(study)).batch_keys
    starts = record(tmp_path)["checkpoint"].dropna().tolist()
    batch = Batch(trainer, [cells[0].config], np.zeros(2, int), np.zeros(2, int), 60.0, None, starts=starts[:2])
    own, swapped = trainer.train(batch)[0].counts[:, -1]
    assert own == last_stage(tmp_path)["steps"].iloc[0] != swapped, "it goes on from the checkpoint that it is given"


@pytest.mark.parametrize(
    "study",
    [
        CLIFF,  # a table that grows
        {"seeds": 2, "env": {"name": "truck", "start_y": 0, "start_trailer": 0}, "agent": {"name": "neural-td"}},
    ],
)
def test_a_frozen_second_stage_scores_what_the_first_ones_policy_does(study, tmp_path):
    """Both worlds are without chance, and `replay` plays the policy with other code than training does."""
    first = run(study | {"episodes": 400}, tmp_path / "first").runs
    staged = run(study | {"stage": [{"episodes": 400}, FROZEN]}, tmp_path / "staged").runs
    for before, after in zip(first[:2].itertuples(), staged.itertuples(), strict=False):
        played = replay(tmp_path / "first", before.run_id, episodes=1).evaluation["return"][0]
        assert (after.return_auc, after.return_final) == pytest.approx((played, played), rel=1e-6)
        assert before.return_auc != pytest.approx(played)


def test_a_stage_ends_by_its_rule_and_the_time_to_converge_counts_every_stage(tmp_path):
    rule = {"rule": "threshold", "metric": "return", "level": -60, "window": 10, "hold": 1}
    study = CLIFF | {"convergence": rule}
    alone = run(study | {"episodes": 500}, tmp_path / "alone").runs
    second = {"episodes": 300, "agent": {"epsilon": 0}, "convergence": {"level": -13}}
    results = run(study | {"stage": [{"episodes": 500}, second]}, tmp_path / "staged")
    runs = results.runs
    assert runs["stage1_episodes"].tolist() == alone["converged_at"].tolist() and runs["stage1_converged"].all()
    assert (runs["status"] == "converged").all() and (runs["converged_at"] >= runs["stage1_episodes"] + 10).all()
    assert runs["converged_at"].equals(runs["episodes"]) and runs["converged_steps"].equals(runs["steps"])
    assert "Stage 1 takes up to 500 episodes, and ends once its mean return" in " ".join(results.design.description)
    again = replay(tmp_path / "staged", runs["run_id"][0])
    assert again.summary[1].startswith(f"Stage 1 took {alone['converged_at'][0]} episodes")
    assert again.training["episode"].tolist() == list(range(1, runs["episodes"][0] + 1))
    assert again.training["return"].tail(10).tolist() == [-13] * 10


def test_changes_last_and_a_schedule_stays_at_its_end():
    stages = [{"steps": 10}, {"steps": 10, "agent": {"gamma": 0.5}}, {"steps": 10, "agent": {"alpha": 0.1}}]
    agent = CLIFF["agent"] | {"epsilon": {"start": 1.0, "end": 0.25}}
    cells = one_cell(CLIFF | {"agent": agent, "stage": stages})
    assert [each.parts["agent"].params for each in cells[0].config.stages] == [
        {"alpha": 0.5, "epsilon": {"start": 1.0, "end": 0.25}},
        {"alpha": 0.5, "epsilon": 0.25, "gamma": 0.5},
        {"epsilon": 0.25, "gamma": 0.5},  # 0.1 is the default
    ]


def test_the_study_in_a_report_is_the_same_study():
    stages = [
        {"episodes": 600, "env": {"failure_reward": -2}, "convergence": {"rule": "threshold", "stop": False}},
        {"episodes": 2000, "convergence": {"rule": "plateau"}},
        {"episodes": 2000},
    ]
    cells = one_cell(TRUCK | {"stage": stages}, (0.001, 0.2))
    assert one_cell(tomllib.loads(tomli_w.dumps(cells.study.document())), (0.001, 0.2))[0].id == cells[0].id


def second(**table):
    return {"stage": [{"episodes": 10}, {"episodes": 10} | table], "space": {}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (second(agent={"hidden": 52}), "stage.2: agent.hidden: shapes or starts"),
        (second() | {"space": {"stage.2.hidden": [8, 16]}}, "stage.2: agent.hidden: shapes or starts"),
        (second(agent={"alpah": 1}), "stage.2: agent: .*alpha"),
        (second(env={"start_y": 500}), "stage.2: the truck must start"),
        (second(env={"name": "jeep"}), "one environment and one agent"),
        (second() | {"space": {"stage.2.agent": ["dqn"]}}, "one environment and one agent"),
        (second(convergence={"level": 0.5}), "stage.2: convergence.rule: is missing"),
        (second(convergence={"rule": "plateau"}), "stage.2: convergence: no run can meet"),
        (second(steps=5), "stage.2: needs one budget"),
        (second() | {"episodes": 5}, r"each \[\[stage\]\] has its own budget"),
        (second() | {"space": {"stage.3.alpha": [0.1]}}, "there is no stage 3"),
        (second() | {"space": {"stage.2.episodes": [1, 2]}}, "cannot be swept"),
        (second() | {"search": {"early_stopping": True}}, "cannot cut a run that has stages"),
        (second(env={"distance": 3}) | {"env": {"name": "jeep"}, "agent": {"name": "td-value"}}, "remembers where"),
        ({"stage": [{"episodes": 1}, {"steps": 1}], "space": {}}, "the first counts episodes"),
        ({"stage": {"episodes": 1}}, "two brackets"),
        ({"stage": [{"episodes": 1, "agent": {"alpha": 1}}, {"episodes": 1}], "space": {}}, "a change lasts until"),
        ({"stage": [{"episodes": 1, "agent": {"gamma": 1}}], "space": {"gamma": [0.5]}}, "has no effect"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run(TRUCK | changes, tmp_path / "out")
    assert not (tmp_path / "out").exists()


KILLED = """
import os, signal, sys, sweeps
from sweeps.store.writer import Writer

def add(writer, table, add=Writer.add):
    in_stage = table["episodes"][0].as_py() == int(sys.argv[1])
    add(writer, table.slice(0, 3) if in_stage else table)
    if in_stage:
        writer.flush()
        os.kill(os.getpid(), signal.SIGKILL)

Writer.add = add
sweeps.run("study.toml", "killed", workers=1)
"""


def test_ray_and_a_kill_in_any_stage_change_no_bit(tmp_path):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(TRUCK))
    run(TRUCK, whole := tmp_path / "whole")
    on_ray = ("run", "study.toml", "--no-figures", "--workers", "2", "--backend", "ray", "--out", "ray")
    rlsweep(*on_ray, cwd=tmp_path, env=environment(tmp_path))
    assert_same_record(whole, tmp_path / "ray")
    for episodes in (60, 100, 120):  # the driver dies with three runs of each stage stored
        killed = subprocess.run([sys.executable, "-c", KILLED, str(episodes)], cwd=tmp_path, timeout=300)
        assert killed.returncode == -signal.SIGKILL
        assert (record(tmp_path / "killed")["episodes"] >= episodes).sum() == 3
    run(TRUCK, tmp_path / "killed")
    assert_same_record(whole, tmp_path / "killed")
