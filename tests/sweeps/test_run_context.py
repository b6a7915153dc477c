"""A run's id, folder, reports and log, and the shapes of its result."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweeps
from sweeps.backends.ray.archive import Archive
from sweeps.backends.ray.mirror import Mirror
from sweeps.store import reports
from tests.sweeps.processes import environment, marked, running
from tests.sweeps.projects import sweep, values, write
from tests.sweeps.support import RLSWEEP, record, rlsweep, wait_until

CHECKPOINTING = """
import os, time

def train(params, seed, run):
    checkpoint = run.dir / "checkpoint"
    start = int(checkpoint.read_text()) if checkpoint.exists() else 0
    print("from", start)
    for step in range(start + 10, 101, 10):
        run.report(step, score=step + seed, **({"eval": {"mean": -step}} if step % 20 == 0 else {}))
        if step % 40 == 0:
            (run.dir / "new").write_text(str(step))
            (run.dir / "new").replace(checkpoint)
        while step == 60 and os.access("gate", os.F_OK):  # unlike exists(), this makes no input of it
            time.sleep(0.05)
    return {"start": start, "model": checkpoint, "id": run.id}
"""
STUDY = 'seeds = 2\ntrainer = "t.py:train"\n[search]\nobjective = "score_auc"'
CLUSTER = """
import os, pathlib, sys, tempfile, time
from sweeps.backends.ray import private, relay
with tempfile.TemporaryDirectory(dir="/tmp") as folder:
    arguments = private.prepare(pathlib.Path(folder), dict(CPU=1, GPU=0))
    settings = {name: value for name, value in os.environ.items() if name.startswith("RAY_AUTH")}
    os.environ.update(relay.ENVIRONMENT)
    import json, ray
    settings["RAY_ADDRESS"] = "localhost:" + ray.init(**arguments).address_info["gcs_address"].split(":")[-1]
    pathlib.Path("address").write_text(json.dumps(settings) + "\\n")
    while pathlib.Path("address").exists():
        time.sleep(0.05)
    ray.shutdown()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def settings_of(request, tmp_path_factory):
    """The variables that choose a backend. Runs on a cluster that is running never see the results folder."""
    if request.param == "local":
        yield "local", {}
        return
    address = (home := tmp_path_factory.mktemp("cluster")) / "address"
    with running(home, sys.executable, "-c", CLUSTER) as cluster:
        wait_until(lambda: address.exists() and address.read_text().endswith("\n"))
        yield "ray", json.loads(address.read_text())
        address.unlink()
        cluster.wait(60)


def saved(name):
    return [path.read_text() for path in Path("out/artifacts").glob(f"[!.]*/{name}")]


@pytest.mark.parametrize("settings_of", ["local", "cluster"], indirect=True)
def test_after_a_kill_a_run_carries_on_with_no_point_doubled_or_lost(settings_of, tmp_path):
    backend, variables = settings_of
    write({"t.py": CHECKPOINTING, "s.toml": STUDY, "gate": ""})
    command = ("run", "s.toml", "--out", "out", "--workers", 1, "--no-figures", "--backend", backend)
    with running(tmp_path, RLSWEEP, *command, **variables):
        wait_until(lambda: saved("files/checkpoint") and saved("usage.json") and "[60," in saved("reports.jsonl")[0])
        (run_id,) = (path.name for path in Path("out/artifacts").glob("[!.]*"))
        if backend == "local":
            assert f"{run_id} at step 60" in (status := rlsweep("status", "out")) and "score = 60" in status
            assert rlsweep("logs", "out", run_id) == "from 0\n"
        live = sweeps.load("out")
        assert live.runs.empty and live.curves["score"].dropna().tolist() == [10, 20, 30, 40, 50, 60]
        assert backend != "local" or "What 1 run reported so far" in live.write_report().read_text()
        assert backend != "local" or ("Unfinished runs" in (shown := live.preview()) and "mark-line" in shown)
    wait_until(lambda: not marked(tmp_path), 30)
    Path("gate").unlink()
    assert "from 40" not in rlsweep(*command, env=environment(tmp_path, **variables))

    runs, stored = (
        pd.read_parquet("out/report/runs.parquet"),
        pd.concat(map(pd.read_parquet, Path("out/runs").glob("2*"))),
    )
    assert runs["start"].tolist() == [40, 0] and runs["score_auc"].tolist() == [55, 56]
    assert runs["id"].tolist() == runs["run_id"].tolist() and runs["steps"].tolist() == [100, 100]
    assert runs["model"].tolist() == [
        str(tmp_path / "out/artifacts" / each / "files/checkpoint") for each in runs["id"]
    ]
    assert saved("files/checkpoint") == ["80", "80"] and sorted(saved("output.log")) == [
        "from 0\n",
        "from 0\nfrom 40\n",
    ]
    for row in stored.to_dict("records"):
        assert row["at.step"].tolist() == (row["curve.score"] - row["seed"]).tolist() == list(range(10, 101, 10))
        assert row["curve.eval.mean"][1::2].tolist() == [-20, -40, -60, -80, -100]


def test_a_checkpoint_serves_a_retry_but_not_other_inputs():
    trainer = """
    from pathlib import Path
    def train(params, seed, run=None):
        if not (run.dir / "v").exists():
            (run.dir / "v").write_text(Path("data").read_text())
            raise MemoryError
        return {"v": int((run.dir / "v").read_text())}
    """
    write({"t.py": trainer, "data": "1"})
    study = {"seeds": 1, "trainer": "t.py:train", "search": {"objective": "v"}}
    for value in (1, 2):
        write({"data": str(value)})
        assert sweep(seeds=1).runs["status"].tolist() == ["error"]
        runs = sweeps.run(study, "out", workers=1, figures=False, retry_failed=True).runs
        assert runs["v"].tolist() == [value]
    write({"data": "1"})
    assert values(seeds=1) == [1] and Path("out/artifacts", runs["run_id"][0], "files/v").read_text() == "1"
    assert sorted(saved("files/v")) == ["1", "2"] and "MemoryError" in saved("output.log")[0]


def test_a_run_that_leaves_nothing_has_no_folder_and_logs_says_so():
    write({"t.py": "def train(params, seed, run, extra=0): run.dir; return 3"})
    results = sweep(search={})
    assert results.cells["objective"].tolist() == [3] and not os.listdir("out/artifacts")  # noqa: PTH208
    assert "has printed nothing" in rlsweep("logs", "out", results.runs["run_id"][0])
    assert "has no run ../x-1" in rlsweep("logs", "out", "../x-1", expect=2)


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=4))
def test_attempts_that_resume_from_any_checkpoint_give_the_undisturbed_curve(kills):
    path, checkpoint = Path(f"{os.urandom(8).hex()}.jsonl").resolve(), 0
    for steps, lost in (*kills, (50, 0)):
        reports.begin_attempt(path)
        for step in range(checkpoint + 1, min(checkpoint + steps + lost, 50) + 1):
            reports.append(path, step, {"a": step - 1.0})
            reports.append(path, step, {"a": step + 1.0} | ({"b": -step} if step % 5 == 0 else {}))
        checkpoint += steps
        with path.open("a") as file:
            file.write('[99, {"a"')
    a, b = reports.read(path).values()
    assert a.steps.tolist() == a.values.tolist() == list(range(1, 51)) and (-b.values).tolist() == list(range(5, 51, 5))


def test_a_mirror_follows_every_kind_of_change(tmp_path):
    class Direct(Mirror):
        def _call(self, method, *arguments):
            return getattr(self._archive, method)(*arguments)

    def content(root):
        paths = sorted(Path(root).rglob("*"))
        return {p.relative_to(root): p.readlink() if p.is_symlink() else p.is_dir() or p.read_bytes() for p in paths}

    write({"home/a-1/output.log": "one", "home/a-1/files/old/x": "x", "home/a-1/files/flat": "", "home/b-1/y": ""})
    (mirror := Direct(Archive(tmp_path / "home"), tmp_path / "node")).fetch(["a-1", "c-1"])
    assert content("node/a-1") == content("home/a-1") and not Path("node/b-1").exists()
    files = Path("node/a-1/files")
    (files / "old").rename(files / "new")
    (files / "flat").unlink()
    write({files / "flat/deep": "d", files / "old": "now a file", "node/c-1/reports.jsonl": "r"})
    (files / "latest").symlink_to("new/x")
    for _ in range(2):
        with Path("node/a-1/output.log").open("a") as log:
            log.write(" more")
        mirror.send()
        assert content("home") == content("node") | {Path("b-1"): True, Path("b-1/y"): b""}


def test_no_shape_of_result_is_refused():
    trainer = """
    import threading
    import numpy as np
    class Tensor:
        def detach(self): return self
        cpu = double = detach
        def numpy(self): return np.array(0.5)
    def train(params, seed, run):
        run.report(np.int64(7), loss=Tensor(), note="warm", skipped=None, **{"return": 4})
        return [None, "done", (1, 2), {
            "v": np.float32(2), "tensor": Tensor(), "name": "<b>\\udce9", "eval": {"mean": 3, "by": {1: [Tensor(), 1]}},
            "tags": ["a", 1], "matrix": np.eye(2), "weights": np.ones((40, 40)), "model": Tensor, "seed": 9,
            "lock": threading.Lock(), "steps": 1.5, "converged": "maybe", "returns": [1, 2, 3], "lengths": [5, 5],
        }][seed]
    """
    write({"t.py": trainer})
    runs = sweep(seeds=4, search={"objective": "loss_final"}).runs
    assert runs["status"].tolist() == ["completed"] * 4 and runs["loss_final"].tolist() == [0.5] * 4
    assert runs["result"][1] == "done" and runs["result_auc"][2] == 1.5 and runs["steps"].tolist() == [7, 7, 7, 10]
    last = runs.iloc[3]
    expected = {"v": 2, "tensor": 0.5, "name": "<b>\\udce9", "eval.mean": 3, "eval.by.1_auc": 0.75, "tags": '["a", 1]'}
    expected |= {"matrix": "[[1.0, 0.0], [0.0, 1.0]]", "metric.seed": 9, "metric.steps": 1.5, "converged": "maybe"}
    expected |= {"return_auc": 2, "return_reported_final": 4}
    assert last[list(expected)].to_dict() == expected
    assert np.load(last["weights"]).sum() == 1600 and "lock" in last["lock"]
    assert b"Tensor" in Path(last["model"]).read_bytes()
    assert saved("output.log")[0] == "step 7: note = 'warm'\n" and len(record("out")) == 4
