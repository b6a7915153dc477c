"""An import from the command line, the other commands on its folder, and what it must never replace."""

import json

import optuna
import pandas as pd
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

import sweeps
from sweeps.journal.server import Dashboard
from sweeps.store.folder import Folder
from tests.sweeps.support import rlsweep
from tests.sweeps.test_import import OPTIONS, scattered, table

QUIETLY = {"figures": False, "quiet": True}
STUDY = {"seeds": 2, "trainer": {"function": lambda params, seed: {"score": seed}}, "search": {"objective": "score"}}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_commands_work_on_an_imported_folder(tmp_path):
    rows, out = scattered().merge(pd.DataFrame({"t": [50, 100]}), how="cross"), tmp_path / "out"
    for task in ("pong", "qbert"):
        rows.assign(loss=1).to_csv(tmp_path / f"dqn_{task}.csv.gz")
    options = "--axes", "hp.lr", "hp.[gcb]*", "--metrics=score", "loss", "--step", "t", "--set", "search.statistic=iqm"
    printed = rlsweep("import", *sorted(tmp_path.glob("*.gz")), "--out", out, *options)
    assert "1,200 runs in 240 cells" in printed and "file: pong, qbert" in printed and "Warning" not in printed
    assert "interquartile mean score_final" in (out / "report/index.html").read_text()
    assert "1,200 of 1,200 runs stored" in rlsweep("status", out)
    assert "score_auc" in rlsweep("report", out, "--no-figures", "--set", "search.objective=score_auc")
    run_id = pd.read_parquet(out / "report/runs.parquet")["run_id"][0]
    assert "were imported" in rlsweep("replay", out, run_id, expect=2)
    Dashboard(Folder(out, print), tmp_path)
    journal = JournalStorage(JournalFileBackend(str(out / "optuna.log")))
    trials = optuna.load_study(study_name=None, storage=journal).trials
    assert sorted(trial.value for trial in trials) == pytest.approx(
        sorted(sweeps.load(out).cells["objective_normalized"])
    )


def test_imported_and_trained_runs_never_share_a_folder(tmp_path):
    sweeps.import_runs(table(), tmp_path / "imported", **OPTIONS, **QUIETLY)
    sweeps.run(STUDY, tmp_path / "trained", workers=1, **QUIETLY)
    before = contents(tmp_path)
    with pytest.raises(sweeps.InputError, match="holds imported runs"):
        sweeps.run(STUDY, tmp_path / "imported", workers=1, **QUIETLY)
    with pytest.raises(sweeps.InputError, match="holds the results of `rlsweep run`"):
        sweeps.import_runs(table(), tmp_path / "trained", **OPTIONS, **QUIETLY)
    with pytest.raises(sweeps.InputError, match="holds the import of table"):
        sweeps.import_runs({"other": table()}, tmp_path / "imported", **OPTIONS, **QUIETLY)
    assert contents(tmp_path) == before


def test_importing_again_stores_nothing_twice_and_keeps_what_it_replaces(tmp_path):
    first, _ = (sweeps.import_runs(table(), tmp_path, **OPTIONS, **QUIETLY) for _ in range(2))
    assert len(list(tmp_path.glob("runs/*.parquet"))) == 1
    changed = sweeps.import_runs(table().assign(score=1.0), tmp_path, **OPTIONS, **QUIETLY)
    assert changed.runs["score"].eq(1).all()
    (kept,) = tmp_path.glob("plan-*.parquet")
    kept.replace(tmp_path / "plan.parquet")
    pd.testing.assert_frame_equal(sweeps.load(tmp_path).runs, first.runs)


def test_a_table_may_fill_several_shards(tmp_path, monkeypatch):
    rows = pd.concat([table().assign(t=1), table().assign(t=2, score=range(60))])
    whole = sweeps.import_runs(rows, tmp_path / "whole", step="t", **OPTIONS, **QUIETLY)
    monkeypatch.setattr("sweeps.imports.storing.SHARD_ROWS", 17)
    split = sweeps.import_runs(rows, tmp_path / "split", step="t", **OPTIONS, **QUIETLY)
    assert len(list(tmp_path.glob("split/runs/*.parquet"))) == 8
    pd.testing.assert_frame_equal(split.runs, whole.runs)
    assert split.runs["score_final"].tolist() == list(range(60))


def searched(storage=None, name="search"):
    def objective(trial):
        rate = trial.suggest_float("lr", 1e-5, 1, log=True)
        if trial.suggest_categorical("optimizer", ["sgd", None]):
            trial.suggest_int("warmup", 0, 1000)
        trial.set_user_attr("layers", [64, 64])
        trial.report(rate, 1)
        if trial.number == 3:
            raise optuna.TrialPruned
        trial.report(2 * rate, 2)
        return 1 / (trial.number - 5) ** 2 + rate

    study = optuna.create_study(storage=storage, study_name=name, sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=20, catch=ZeroDivisionError)
    study.ask()
    return study


def test_an_optuna_study(tmp_path):
    results = sweeps.import_runs(study := searched(), tmp_path, **QUIETLY)
    runs = results.runs.set_index("seed").sort_index()
    assert runs["value"].dropna().to_dict() == {t.number: t.value for t in study.trials if t.state.name == "COMPLETE"}
    assert (len(runs), results.cells["failed"].sum(), results.design.maximise) == (20, 2, False)
    assert results.recommendation["lr"].item() == study.best_params["lr"]
    assert runs["warmup"].isna().equals(runs["optimizer"] == "None")
    assert runs["intermediate_final"][0] == pytest.approx(2 * runs["lr"][0])
    assert [(axis.low, axis.high, axis.log) for axis in results.design.axes if axis.name == "lr"] == [(1e-5, 1, True)]
    assert "1 trial was pruned" in " ".join(results.summary)


@pytest.mark.parametrize("name", ["my study?.db", "journal.log"])
def test_an_optuna_storage_is_only_read(tmp_path, name):
    plain = tmp_path / "plain"
    storage = f"sqlite:///{plain}" if name.endswith(".db") else JournalStorage(JournalFileBackend(str(plain)))
    expected = sweeps.import_runs(searched(storage), tmp_path / "object", **QUIETLY)
    optuna.create_study(storage=storage, study_name="other")
    before = (path := plain.rename(tmp_path / name)).read_bytes()
    with pytest.raises(sweeps.InputError, match="choose with --study"):
        sweeps.import_runs(path, tmp_path / "file", **QUIETLY)
    results = sweeps.import_runs(path, tmp_path / "file", study="search", **QUIETLY)
    pd.testing.assert_frame_equal(results.runs, expected.runs, check_like=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["notes.db", "train.log", "runs.parquet", "runs.csv.gz", "runs.xlsx"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (path := tmp_path / name).write_text(f"{json.dumps({'epoch': 1})}\nloss 0.5\n" * 9)
    with pytest.raises(sweeps.InputError, match=f"{name}: .*cannot be"):
        sweeps.import_runs(path, tmp_path / "out", **OPTIONS)


def test_a_url_is_refused_and_a_missing_storage_is_not_created(tmp_path):
    with pytest.raises(sweeps.InputError, match="only files on this machine"):
        sweeps.import_runs(f"file://{tmp_path}/runs.csv", tmp_path / "out")
    with pytest.raises(sweeps.InputError, match="no such file"):
        sweeps.import_runs(f"sqlite:///{tmp_path}/study.db", tmp_path / "out")
    assert not list(tmp_path.iterdir())
