"""What can be checked of Slurm jobs without Slurm. `make cluster-test` runs them on a real one."""

import os
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import sweeps
from sweeps.backends.ray.slurm import granted
from sweeps.cli.app import app
from sweeps.cli.slurm import script
from sweeps.cli.slurm_job import headway

AWKWARD = 'it\'s 100%j "$HOME" `touch x` $(touch x) \\ #1\n; touch x'
TRAINER = """
import os

def train(params, seed, run):
    for step in (1, 2, 3):
        run.report(step, score=step)
    return {"size": len(os.environ.get("PLACE", ""))}
"""


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(TRAINER)
    (tmp_path / "own.toml").write_text(
        'seeds = 2\n[trainer]\nfunction = "own.py:train"\n[search]\nobjective = "size"\n'
    )


def printed(*arguments):
    return CliRunner().invoke(app, ["slurm", "--print", *arguments], catch_exceptions=False).stdout


def directives(*arguments):
    return {line.removeprefix("#SBATCH ") for line in printed(*arguments).splitlines() if line.startswith("#SBATCH")}


def test_the_script_asks_for_what_was_given_and_nothing_is_written(tmp_path):
    found = directives("own.toml", "--partition", "long", "--nodes", "3", "--time", "1-00", "--", "-A", "my lab")
    assert {"--partition=long", "--nodes=3", "--time=1-00", "-A 'my lab'", "--job-name=own", "--exclusive"} < found
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("cores", [("--cpus-per-node", "4"), ("--", "-c", "4"), ("--", "--cpus-per-gpu=4")])
def test_a_job_that_names_its_cores_shares_its_nodes(cores):
    assert "--exclusive" not in directives("own.toml", *cores)


def test_the_shell_leaves_paths_and_values_as_text(tmp_path, monkeypatch):
    (folder := tmp_path / AWKWARD).mkdir()
    (echo := folder / "python").write_text('#!/bin/sh\nprintf "%s\\0" "$PWD" "$@"\n')
    echo.chmod(0o700)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "executable", str(echo))
    text = script(["--comment=$(touch x)"], arguments := [f"--out={AWKWARD}", "--", "-\udcff*.toml"])
    words = os.fsdecode(subprocess.check_output(["sh"], input=os.fsencode(text), cwd=tmp_path)).split("\0")
    assert (words[0], words[-4:-1]) == (str(folder), arguments)
    assert not any(tmp_path.rglob("x"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.toml"], "missing.toml"),
        (["own.toml", "--set", "seeds=0"], "seeds"),
        (["own.toml", "--set", "trainer.cpus=4", "--cpus-per-node", "2"], "4 cores, but --cpus-per-node is 2"),
        (["own.toml", "--set", "trainer.gpus=1"], "add --gpus-per-node"),
        (["own.toml", "other.toml"], "other.toml is not an option for sbatch"),
        (["own.toml", "--", "--mem=1G", "8"], "8 is not an option for sbatch"),
        (["own.toml", "--", "--array=1-4"], "cannot take sbatch's option --array"),
        (["own.toml", "--partition", "a\ntouch x"], "line break"),
    ],
)
def test_a_job_that_could_not_work_is_refused(arguments, cause):
    with pytest.raises(sweeps.InputError, match=cause):
        printed(*arguments)


def test_nothing_is_submitted_or_started_outside_slurm(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("SLURMD_NODENAME", raising=False)
    with pytest.raises(sweeps.InputError, match="there is no sbatch here"):
        CliRunner().invoke(app, ["slurm", "own.toml"], catch_exceptions=False)
    with pytest.raises(sweeps.InputError, match="on a node of a Slurm job"):
        sweeps.run("own.toml", backend="slurm", quiet=True)


def test_a_folder_that_cannot_take_the_results_is_refused_before_sbatch_is_called(tmp_path, monkeypatch):
    (tmp_path / "sbatch").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(sweeps.InputError, match=r"own\.py is a file"):
        CliRunner().invoke(app, ["slurm", "own.toml", "--out", "own.py"], catch_exceptions=False)


def test_a_node_offers_only_what_the_job_was_given(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")  # as left in the shell that submitted the job
    monkeypatch.delenv("SLURM_GPUS_ON_NODE", raising=False)
    assert granted() == {"CPU": 1, "GPU": 0}
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "2")
    assert granted() == {"CPU": 1, "GPU": 2}


def test_runs_that_are_only_done_over_are_no_headway(monkeypatch):
    assert headway("out") == (0, 0)
    for place in ("first", "second"):  # as when runs read the job's list of nodes
        monkeypatch.setenv("PLACE", place)
        results = sweeps.run("own.toml", "out", workers=1, figures=False, quiet=True)
        assert set(results.runs["size"]) == {len(place)}
        assert headway("out") == (2, 0)
