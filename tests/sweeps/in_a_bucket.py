"""Results on a real S3 server. test_buckets.py runs these in a network namespace; anywhere else they fail at once."""

import json
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import count

import pandas as pd
import pytest

import sweeps
from sweeps.cli import logs
from sweeps.driver.forecast import status
from sweeps.journal.server import Dashboard
from sweeps.replay.replaying import replay
from sweeps.store import bucket, lease, remote, sender
from sweeps.store.folder import Folder, storage_at
from tests.sweeps import interruptions, minio
from tests.sweeps.processes import running
from tests.sweeps.support import assert_same_record, record, wait_until

HURRIED = """
from sweeps.cli.app import main
from sweeps.store import lease, sender, writer

lease.RENEWAL_SECONDS = sender.SEND_SECONDS = writer.FLUSH_SECONDS = 0.3
main()
"""
# While the file `hold` exists, the run of seed 2 waits at its third step.
WALK = """
import json, os, random, time

def train(params, seed, run):
    scale, saved = float(open("scale.txt").read()), run.dir / "state.json.gz"
    step, total = json.loads(saved.read_text()) if saved.exists() else (0, 0.0)
    print("from step", step)
    while step < 5:
        step, total = step + 1, total + scale * params["lr"] * random.Random(10 * seed + step).random()
        run.report(step, total=total)
        saved.write_text(json.dumps([step, total]))
        while (seed, step) == (2, 3) and os.access("hold", os.F_OK):
            time.sleep(0.05)
    return {"model": saved}
"""
STUDY = """
seeds = 4
trainer.function = "walk.py:train"
space.lr = [0.5]
search.objective = "total_final"
"""
STAGED = {
    "seeds": 3,
    "env": {"name": "cliff-walking"},
    "agent": {"name": "q-learning", "alpha": 0.5},
    "stage": [{"episodes": 20}, {"episodes": 10}],
    "space": {"stage.2.epsilon": [0.0]},
}
TABLE = pd.DataFrame({"lr": [0.1, 0.1, 0.2, 0.2], "seed": [0, 1, 0, 1], "score": [1.0, 2.0, 3.0, 5.0]})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    yield (server := minio.Server(tmp_path_factory.mktemp("minio")))
    server.stop()


@pytest.fixture(autouse=True)
def new_machine(server, tmp_path, monkeypatch):
    """Moves to a machine that has the study and nothing else. The test begins on one."""
    numbers = count()

    def move():
        (machine := tmp_path / f"machine-{next(numbers)}").mkdir()
        for name, text in {"walk.py": WALK, "walk.toml": STUDY, "scale.txt": "2"}.items():
            (machine / name).write_text(text)
        for variable, name in {"HOME": "home", "TMPDIR": "tmp"}.items():
            (machine / name).mkdir()
            monkeypatch.setenv(variable, str(machine / name))
        monkeypatch.chdir(machine)
        return machine

    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.3)
    monkeypatch.setattr(sender, "SEND_SECONDS", 0.3)
    monkeypatch.setattr("sweeps.journal.server.FOLLOW_SECONDS", 0)
    monkeypatch.setattr("sweeps.journal.server.REST", 0)
    move.first = move()
    return move


def run(study, out, **options):
    return sweeps.run(study, out, **{"figures": False, "workers": 1} | options)


def import_table(out):
    return sweeps.import_runs(TABLE, out, axes="lr", metrics="score", figures=False)


def downloaded(server, folder, place):
    """What any S3 client would fetch."""
    for name, content in server.read(folder).items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(content)
    return place


def shown(dashboard):
    return json.loads(b"".join(dashboard({"PATH_INFO": "/rlsweep/current"}, lambda *head: None)))


def shard_names(server, folder):
    return sorted(name for name in server.read(f"{folder}/runs") if name.endswith(".parquet"))


def test_a_sweep_that_is_killed_goes_on_from_an_empty_machine_and_equals_a_local_one(
    server, new_machine, tmp_path, monkeypatch, capfd
):
    def is_held_up():
        found = server.read("walk")
        has_runs = any(name.startswith("runs/2") for name in found)
        return has_runs and any(content.startswith(b"[3, ") for name, content in found.items() if "-2/files" in name)

    ((first := new_machine.first) / "hold").touch()
    with running(
        first, sys.executable, "-c", HURRIED, "run", "walk.toml", "--out", "s3://lab/walk", "--workers", 2
    ) as job:
        wait_until(is_held_up)
        second = new_machine()
        assert shown(dashboard := Dashboard(Folder("s3://lab/walk", print), second))["status"] == "running"
        assert any("-2 at step 3" in line for line in status(Folder("s3://lab/walk", print)))
        with pytest.raises(sweeps.InputError, match="another `rlsweep run` is writing to s3://lab/walk from"):
            run("walk.toml", "s3://lab/walk")
        interruptions.interrupt(job, signal.SIGKILL, first)

    monkeypatch.setenv("RLSWEEP_CACHE", str(new_machine() / "cache"))
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 4.0)
    resumed = run("walk.toml", "s3://lab/walk")
    assert shown(dashboard)["status"] == "finished"
    assert "walk: 1 cell, 4 runs: 0 stored" not in capfd.readouterr().err
    local, fetched = run("walk.toml", tmp_path / "local"), downloaded(server, "walk", tmp_path / "fetched")
    expected = record(local.folder)
    expected["text.model"] = expected["text.model"].str.replace(str(local.folder), "s3://lab/walk")
    pd.testing.assert_frame_equal(record(fetched), expected, check_exact=True)
    for name in ("report/cells.parquet", "report/curves.parquet", *local.folder.glob("artifacts/*/files/*")):
        name = (local.folder / name).relative_to(local.folder)
        assert (fetched / name).read_bytes() == (local.folder / name).read_bytes()
    assert not [name for name, content in server.read("walk").items() if b"made-up" in content or lease.CLAIM in name]

    machine = new_machine()
    logs.logs("s3://lab/walk", resumed.runs.set_index("seed")["run_id"][2])
    assert capfd.readouterr().out == "from step 0\nfrom step 3\n"
    assert not list(machine.rglob("reports.jsonl")) and not list(machine.rglob("state.json.gz")), "readers need neither"
    (machine / "scale.txt").write_text("3")
    run("walk.toml", "s3://lab/walk")
    assert "scale.txt has changed" in capfd.readouterr().err
    assert sum(name.endswith("state.json.gz") for name in server.read("walk")) == 8


def test_stages_go_on_elsewhere_and_a_damaged_shard_is_kept_aside_and_redone(server, new_machine, tmp_path, capsys):
    more = {"space.stage.2.epsilon": [0.0, 0.2]}
    run(STAGED, "s3://lab/staged")
    victim = shard_names(server, "staged")[-1]
    server.write(f"staged/runs/{victim}", damaged := server.read("staged/runs")[victim][:-20])
    new_machine()
    sweeps.load("s3://lab/staged")
    assert f"s3://lab/staged/runs/{victim} is damaged" in capsys.readouterr().err
    assert victim in shard_names(server, "staged"), "a reader moves nothing"
    results = run(STAGED, "s3://lab/staged", overrides=more)
    assert list(server.read("staged/runs/_damaged").values()) == [damaged]
    local = run(STAGED, tmp_path / "local", overrides=more)
    assert_same_record(downloaded(server, "staged", tmp_path / "fetched"), local.folder)

    new_machine()
    replay("s3://lab/staged", run_id := results.runs["run_id"][0], episodes=1)
    assert b"matches its record" in server.read(f"staged/replays/{run_id}")["summary.txt"]


def test_a_server_that_stops_and_returns_loses_nothing(server, new_machine, monkeypatch, capsys):
    def interfere():
        wait_until(lambda: "plan.parquet" in server.read("outage"))
        server.stop()
        hold.unlink()

    (hold := new_machine.first / "hold").touch()
    monkeypatch.setattr(bucket, "PATIENCE_SECONDS", 0.0)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(interfere)
        with pytest.raises(OSError, match=r"s3://lab/outage is not up to date. The results are safe in") as failure:
            run("walk.toml", "s3://lab/outage")
    kept = str(failure.value).partition("safe in ")[2].partition(",")[0]
    assert len(sweeps.load(kept).runs) == 4
    server.start()
    wait_until(server.has_bucket)
    capsys.readouterr()
    run("walk.toml", "s3://lab/outage")
    assert "4 stored, 0 new" in (printed := capsys.readouterr().err) and "Waiting" not in printed
    new_machine()
    assert len(sweeps.load("s3://lab/outage").runs) == 4


def test_a_finished_writer_outwaits_a_server_that_has_fallen_silent(server, monkeypatch):
    def log(message):
        printed.append(message)
        if "Results wait in" in message:
            server.process.send_signal(signal.SIGCONT)

    monkeypatch.setattr(remote, "SILENCE_SECONDS", 2)
    printed = []
    with (storage := storage_at("s3://lab/patient", log)).writing():
        server.process.send_signal(signal.SIGSTOP)
        (storage.path / "plan.parquet").write_bytes(b"written meanwhile")
    assert server.read("patient") == {"plan.parquet": b"written meanwhile"}
    assert "s3://lab/patient has caught up." in printed


def test_an_import_is_judged_again_on_another_machine_and_that_report_is_stored(server, new_machine):
    imported = import_table(url := "s3://lab/a table (50%)")
    new_machine()
    loaded = pickle.loads(pickle.dumps(sweeps.load(url, {"search.direction": "minimize"})))
    pd.testing.assert_frame_equal(loaded.runs, imported.runs)
    assert loaded.url == url

    def recommended():
        return pd.read_parquet(BytesIO(server.read("a table (50%)/report")["recommendation.parquet"]))["lr"][0]

    assert recommended() == 0.2
    loaded.write_report(figures=False)
    assert recommended() == 0.1


def test_a_folder_that_was_deleted_stays_deleted_but_its_last_copy_is_kept(server):
    copy = import_table("s3://lab/gone").folder
    (old,) = shard_names(server, "gone")
    server.files.delete_dir("lab/gone")
    with pytest.raises(sweeps.InputError, match="s3://lab/gone holds no results"):
        sweeps.load("s3://lab/gone")
    import_table("s3://lab/gone")
    assert len(shard_names(server, "gone")) == 1 and old not in shard_names(server, "gone")
    (kept,) = copy.parent.glob("*-deleted-*")
    assert len(sweeps.load(kept).runs) == 4


def test_other_peoples_files_a_missing_bucket_and_wrong_keys_are_refused(server, monkeypatch):
    server.write("theirs/runs/a.parquet", b"mine")
    with pytest.raises(sweeps.InputError, match="s3://lab/theirs is not a results folder, and has its own runs"):
        import_table("s3://lab/theirs")
    assert server.read("theirs") == {"runs/a.parquet": b"mine"}
    with pytest.raises(OSError, match=r"s3://missing/a: .*NO_SUCH_BUCKET"):
        import_table("s3://missing/a")
    with pytest.raises(sweeps.InputError, match="ftp://lab/a cannot be used"):
        import_table("ftp://lab/a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-and-wrong")
    with pytest.raises(OSError, match=r"s3://lab/a: .*ACCESS_DENIED") as failure:
        import_table("s3://lab/a")
    assert "made-up" not in str(failure.value)
