"""The journal and a team's database, as Optuna itself reads them."""

import re
import shutil
import signal
import threading
from pathlib import Path

import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalFileSymlinkLock
from optuna.trial import TrialState
from optuna_dashboard import get_note, save_note

import sweeps
from sweeps.errors import InputError
from sweeps.journal.file import Journal, write_lock
from sweeps.samplers.proposals import Proposer
from tests.sweeps.interruptions import interrupt
from tests.sweeps.processes import running
from tests.sweeps.searches import ADAPTIVE, GRID, GUIDED, REFINED, study_file
from tests.sweeps.support import RLSWEEP, wait_until

PASSWORD = "s3cret-word"
SMALL_ADAPTIVE = ADAPTIVE | {"seeds": 16}
SMALL_REFINED = REFINED | {"seeds": 10, "search": REFINED["search"] | {"points": 8}}
SMALL_GUIDED = GUIDED | {"search": {"sampler": "tpe", "points": 12, "batch": 6, "confirm_seeds": 8}}


def run(folder, study=GRID, out="out", **options):
    return sweeps.run(study_file(folder, study), folder / out, workers=1, figures=False, **options)


def opened(folder):
    return JournalStorage(JournalFileBackend(str(folder / "optuna.log")))


def only_study(storage):
    return optuna.load_study(study_name=None, storage=storage)


def assert_true_to(results, study):
    cells = results.cells[results.cells["runs"] > 0].set_index("cell_id")
    assert sorted(trial.user_attrs["cell_id"] for trial in study.trials) == sorted(cells.index)
    for trial in study.trials:
        cell = cells.loc[trial.user_attrs["cell_id"]]
        assert trial.state.is_finished()
        assert trial.value == (None if pd.isna(cell["objective"]) else pytest.approx(cell["objective"]))
        assert trial.params == {name: cell[name] for name in ("x", "y")}
        for name in ("runs", "converged", "errors", "probability_low", "probability_high", "verdict", "phase"):
            assert trial.user_attrs[name] == pytest.approx(cell[name])


def notes(study):
    """The notes on trials, by their parameters."""
    found = {tuple(each.params.values()): get_note(optuna.Trial(study, each._trial_id)) for each in study.trials}
    return {setting: note for setting, note in found.items() if note}


@pytest.mark.parametrize(
    "study", [GRID, SMALL_ADAPTIVE, SMALL_REFINED, SMALL_GUIDED], ids=["grid", "adaptive", "refined", "guided"]
)
def test_a_trial_for_each_cell_through_every_change_and_for_a_reader_that_stays_open(tmp_path, monkeypatch, study):
    monkeypatch.setattr("sweeps.journal.exporter.LEAST_SECONDS", 0)
    monkeypatch.setattr("sweeps.journal.exporter.REST", 0)
    (tmp_path / "broken").touch()
    results, reader = run(tmp_path, study), opened(tmp_path / "out")
    assert_true_to(results, only_study(reader))
    (tmp_path / "broken").unlink()
    wider = study | {"space": study["space"] | {"y": [1, 2, 3]}}
    for changed in (study, study | {"seeds": study["seeds"] + 3}, wider, study):
        assert_true_to(run(tmp_path, changed, retry_failed=True), only_study(reader))
    before = (tmp_path / "out/optuna.log").stat()
    run(tmp_path, study)
    assert (tmp_path / "out/optuna.log").stat().st_mtime_ns == before.st_mtime_ns


def test_a_guided_search_is_in_the_order_of_its_proposals_at_every_moment(tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.journal.exporter.LEAST_SECONDS", 0)
    monkeypatch.setattr("sweeps.journal.exporter.REST", 0)
    monkeypatch.setattr("sweeps.store.writer.FLUSH_SECONDS", 0.2)
    monkeypatch.setattr("sweeps.journal.database.EVERY_SECONDS", 0.3)
    asked, ask = [], Proposer.ask
    monkeypatch.setattr(Proposer, "ask", lambda self: asked.append(ask(self)) or asked[-1])
    search, url = SMALL_GUIDED["search"] | {"objective": "score", "direction": "minimize"}, f"sqlite:///{tmp_path}/db"
    run(tmp_path, GUIDED | {"search": search}, storage=url)
    study = only_study(storage := opened(tmp_path / "out"))
    asked = [{"x": x, "y": y} for x, y in asked]
    assert [each.params for each in study.trials] == [each.params for each in only_study(url).trials] == asked
    written = [storage.get_trial(each) for each in range(study.trials[-1]._trial_id)]  # also in replaced studies
    assert len(written) > 12 and all(each.params == asked[each.number] for each in written)
    assert only_study(url).user_attrs == study.user_attrs
    assert (study.direction.name, study.metric_names) == ("MINIMIZE", ["score"])
    assert {(trial.state.name, trial.user_attrs["runs"]) for trial in study.trials} == {
        *(("PRUNED", 3), ("COMPLETE", 6), ("COMPLETE", 8))
    }


def test_the_recommendation_is_named_with_its_held_out_figures(tmp_path):
    results = run(tmp_path, GRID | {"seeds": 9})
    study, best = only_study(opened(tmp_path / "out")), results.recommendation.iloc[0]
    runs, low, number, verdict = re.search(
        r"of (\d+) held-out runs converged \(95% interval (\d+)%.* That is trial (\d+), whose verdict is (.*)\.",
        study.user_attrs["recommendation"],
    ).groups()
    trial = study.trials[int(number)]
    assert (trial.user_attrs["cell_id"], trial.user_attrs["verdict"]) == (best["cell_id"], verdict)
    assert int(runs) == best["runs"] < 9 and int(low) == round(100 * best["objective_low"])
    assert {*study.user_attrs["answer"].splitlines(), results.advice} == set(results.summary)
    assert (study.user_attrs["status"], study.user_attrs["progress"]) == ("finished", "72 of 72 runs done")


def test_with_tasks_the_values_are_normalized_and_no_one_trial_is_recommended(tmp_path):
    space = {"x": [0, 0.9], "y": [1, 2, 3], "<b>": ["<i>", "a"]}
    compare = {"compare": {"methods": "<b>", "tasks": ["y"]}, "search": {"objective": "score"}}
    results = run(tmp_path, {"seeds": 3, "space": space} | compare)
    study = only_study(opened(tmp_path / "out"))
    assert study.metric_names == ["normalized score"] and "recommended_trial" not in study.user_attrs
    assert sorted(each.value for each in study.trials) == pytest.approx(sorted(results.cells["objective_normalized"]))
    assert "x = 0," in study.user_attrs["recommendation"]
    assert "&lt;i&gt;" in (figures := results.preview()) and "<i>" not in figures


def test_axes_have_their_full_ranges_and_only_the_cells_that_they_apply_to(tmp_path):
    space = {
        "agent": ["td-value", "q-learning"],
        "alpha": {"from": 0.01, "to": 1, "log": True},
        "epsilon": [0, 0.1, 0.5],
        "failure_value": {"from": -1, "to": 1},
        "tank": {"from": 3, "to": 5},
    }
    study = {"seeds": 1, "episodes": 2, "env": {"name": "jeep"}, "space": space, "convergence": {"rule": "greedy-goal"}}
    sweeps.run(study | {"search": {"sampler": "lhs", "points": 4}}, tmp_path, workers=1, figures=False)
    trials = only_study(opened(tmp_path)).trials
    ranges = {
        "agent": CategoricalDistribution(["td-value", "q-learning"]),
        "alpha": FloatDistribution(0.01, 1, log=True),
        "epsilon": CategoricalDistribution([0, 0.1, 0.5]),
        "tank": IntDistribution(3, 5),
    }
    assert {trial.params["agent"] for trial in trials} == {"td-value", "q-learning"}
    for trial in trials:
        own = {"failure_value": FloatDistribution(-1, 1)} if trial.params["agent"] == "td-value" else {}
        assert trial.distributions == ranges | own
        optuna.create_study().add_trial(trial)  # which validates it


def test_awkward_names_and_a_study_without_axes(tmp_path):
    name, values = 'a "b",\n{c}', ['"\u2028', "é, \\"]
    run(tmp_path, {"seeds": 1, "space": {"x": 0.1, name: values}})
    assert {trial.params[name] for trial in only_study(opened(tmp_path / "out")).trials} == set(values)
    lone = {"seeds": 2, "episodes": 2, "env": "jeep", "agent": "td-value", "convergence": "greedy-goal"}
    sweeps.run(lone, tmp_path / "lone", workers=1, figures=False)
    assert [trial.params for trial in only_study(opened(tmp_path / "lone")).trials] == [{}]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_mid_sweep_and_after_an_interruption(tmp_path, number):
    study, out = GRID | {"seeds": 3}, tmp_path / "out"
    (tmp_path / "gate").touch()
    with running(tmp_path, RLSWEEP, "run", study_file(tmp_path, study), "--out", out, "--workers", 1) as process:
        wait_until(lambda: (out / "optuna.log").exists() and only_study(opened(out)).trials)
        reader = opened(out)
        unfinished = only_study(reader).get_trials(states=[TrialState.RUNNING])
        assert unfinished and all(trial.intermediate_values and trial.user_attrs["partial"] for trial in unfinished)
        shown = only_study(reader).user_attrs
        assert shown["status"] == "running" and re.match(r"[1-9]\d* of 24 runs done", shown["progress"])
        interrupt(process, number, tmp_path)
    if number == signal.SIGINT:
        assert_true_to(sweeps.load(out), only_study(reader))
        assert only_study(reader).user_attrs["status"] == "unfinished"
    (tmp_path / "gate").unlink()
    assert_true_to(run(tmp_path, study), only_study(reader))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished"))


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "out")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-20],
        lambda text: b"".join(text.splitlines(keepends=True)[:-3]),
        lambda text: text.replace(b'"op_code":4', b'"op_code":44', 1),
        lambda text: text + b"[1]\n",
        lambda text: text + text,
        lambda text: bytes(range(256)),
        lambda text: b"",
    ],
)
def test_a_damaged_journal_is_rebuilt(tmp_path, copy, damage):
    (copy / "optuna.log").write_bytes(damage((copy / "optuna.log").read_bytes()))
    assert_true_to(run(tmp_path), only_study(opened(copy)))


def test_a_write_that_was_cut_short_costs_no_note(tmp_path, copy):
    save_note(only_study(opened(copy)), "half an emoji: \ud83d")
    with (copy / "optuna.log").open("a") as journal:
        journal.write('{"op_code":4,"wor')
    results = run(tmp_path, GRID | {"seeds": 5})
    assert_true_to(results, study := only_study(opened(copy)))
    assert get_note(study) == "half an emoji: \ud83d"


@pytest.mark.parametrize("kind", [JournalFileOpenLock, JournalFileSymlinkLock])
def test_an_update_and_optunas_writers_wait_for_each_other(tmp_path, copy, monkeypatch, kind):
    study, theirs = only_study(opened(copy)), kind(str(path := copy / "optuna.log"))
    with write_lock(path):
        (saving := threading.Thread(target=save_note, args=(study, "kept"))).start()
        saving.join(0.2)
        assert saving.is_alive()
    saving.join()
    seen, journal = [], Journal(path, print)

    def update():
        with journal.editing():
            seen.extend(journal.storage.get_study_system_attrs(journal.study).values())

    theirs.acquire()
    (updating := threading.Thread(target=update)).start()
    updating.join(0.2)
    assert not seen
    theirs.release()
    updating.join()
    assert "kept" in seen
    theirs.acquire()  # and dies
    monkeypatch.setattr("sweeps.journal.file.ABANDONED_SECONDS", 0.1)
    assert_true_to(run(tmp_path, GRID | {"seeds": 5}), only_study(opened(copy)))


def test_a_journal_that_cannot_be_written_does_not_cost_the_report(tmp_path, copy, capsys):
    (path := tmp_path / "out/optuna.log").unlink()
    path.mkdir()
    assert len(run(tmp_path, GRID | {"seeds": 7}).runs) == 56
    assert "optuna.log is not up to date" in capsys.readouterr().err


@pytest.mark.parametrize("compacted", [False, True])
def test_users_notes_outlive_a_change_of_the_study(tmp_path, copy, monkeypatch, compacted):
    monkeypatch.setattr("sweeps.journal.study.MOST_DEAD_BYTES", 0 if compacted else 2**30)
    study = only_study(opened(copy))
    save_note(study, "on the study")
    for trial in study.trials:
        save_note(optuna.Trial(study, trial._trial_id), "on {x} and {y}".format(**trial.params))
    written = notes(study)
    results = run(tmp_path, GRID | {"space": GRID["space"] | {"y": [0, 2, 3]}})
    assert_true_to(results, study := only_study(opened(copy)))
    assert notes(study) == {setting: note for setting, note in written.items() if setting[1] == 2}
    assert (copy / "optuna.log").read_text().count('"op_code":4') == (12 if compacted else 20)
    left_behind = [f"On x = {x}, y = 1: on {x} and 1" for x in (0.0, 0.1, 0.4, 0.9)]
    assert sorted(get_note(study).split("\n\n")) == [*left_behind, "on the study"]


def test_notes_in_a_journal_of_the_first_release_are_kept(tmp_path):
    old = shutil.copytree(Path(__file__).with_name("format-1-functions"), tmp_path / "old")
    shutil.copy(Path(__file__).with_name("format-1-noted.log"), old / "verdict/optuna.log")
    written = notes(only_study(opened(old / "verdict")))
    assert len(written) == 1
    sweeps.run(old / "verdict.toml", old / "verdict", workers=1, figures=False)  # which gives the cells other ids
    study = only_study(opened(old / "verdict"))
    assert notes(study) == written and get_note(study) == "On the study."
    assert study.user_attrs["status"] == "finished"


def test_a_users_own_study_in_the_journal_is_left_alone(tmp_path, copy, monkeypatch):
    monkeypatch.setattr("sweeps.journal.study.MOST_DEAD_BYTES", 0)
    optuna.delete_study(study_name="study", storage=(storage := opened(tmp_path / "out")))
    (mine := optuna.create_study(study_name="study", storage=storage)).optimize(lambda trial: 7, n_trials=2)
    assert_true_to(run(tmp_path), optuna.load_study(study_name="study+", storage=storage))
    assert [trial.value for trial in mine.trials] == [7, 7]


def test_a_database_gets_each_folders_study_and_keeps_everyone_elses(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/team.db"
    optuna.create_study(study_name="study", storage=url).optimize(lambda trial: 7, n_trials=1)

    def added(*known):
        (name,) = set(optuna.get_all_study_names(url)) - {"study", *(each.study_name for each in known)}
        return optuna.load_study(study_name=name, storage=url)

    for seeds in (6, 6, 8):
        assert_true_to(results := run(tmp_path, GRID | {"seeds": seeds}, storage=url), first := added())
    shutil.copytree(tmp_path / "out", tmp_path / "a colleague's copy")
    monkeypatch.setenv("RLSWEEP_STORAGE", url)
    assert_true_to(run(tmp_path, out="a colleague's copy"), second := added(first))
    save_note(first, "worth keeping")
    assert_true_to(run(tmp_path, GRID | {"seeds": 9}), added(first, second))
    assert_true_to(results, first)
    assert optuna.load_study(study_name="study", storage=url).best_value == 7


@pytest.mark.parametrize(
    "url",
    [
        f"nosuchdatabase://me:{PASSWORD}@127.0.0.1/team",
        f"nosuchdatabase://me:x@{PASSWORD}@127.0.0.1/team",
        f"nosuchdatabase://me@127.0.0.1/team?password={PASSWORD}",
        f"sqlite://me:{PASSWORD}@/team.db",
        f"me:{PASSWORD}@127.0.0.1",
    ],
)
def test_a_database_that_cannot_be_used_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(InputError, match="storage: ") as refusal:
        run(tmp_path, storage=url)
    assert PASSWORD not in str(refusal.value) and refusal.value.__cause__ is None
    assert not list(tmp_path.glob("out/runs/*.parquet"))


@pytest.mark.filterwarnings("ignore:Query string")
def test_a_password_reaches_neither_the_folder_nor_the_terminal(tmp_path, capsys):
    study = study_file(tmp_path, GRID)
    sweeps.run(study, tmp_path / "out", workers=1, storage=f"sqlite:///{tmp_path}/team.db?password={PASSWORD}")
    assert "team.db" in (said := capsys.readouterr().err) and PASSWORD not in said
    assert not [path for path in tmp_path.glob("out/**/*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
