"""An unlucky user loses nothing."""

import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import tomli_w

import sweeps
from sweeps.driver import interrupts
from sweeps.store import shards
from tests.sweeps import interruptions
from tests.sweeps.processes import running
from tests.sweeps.studies import JEEP
from tests.sweeps.support import RLSWEEP, assert_same_record, record, rlsweep, wait_until


def run(out, **overrides):
    return sweeps.run(JEEP, out, figures=False, overrides=overrides)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """In at least three shards."""
    folder = tmp_path_factory.mktemp("finished")
    for seeds in (2, 4, 6):
        run(folder, seeds=seeds)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "moved here"))


@pytest.fixture
def study_file(tmp_path):
    (path := tmp_path / "study.toml").write_text(tomli_w.dumps(JEEP))
    return path


def shard_files(folder):
    return sorted(folder.glob("runs/*.parquet"))


def flip_a_bit_in_a_curve(path):
    group = pq.ParquetFile(path).metadata.row_group(0)
    column = group.column(group.num_columns - 1)
    content = bytearray(path.read_bytes())
    content[column.data_page_offset + column.total_compressed_size - 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: os.truncate(path, path.stat().st_size - 20),
        lambda path: os.truncate(path, 0),
        flip_a_bit_in_a_curve,
    ],
    ids=["truncated", "emptied", "one bit"],
)
def test_a_damaged_shard_is_kept_aside_and_exactly_its_runs_are_redone(folder, finished, damage, capsys):
    victim = shard_files(folder)[1]
    lost = pq.ParquetFile(victim).metadata.num_rows
    damage(victim)
    content = victim.read_bytes()
    sweeps.load(folder)
    assert f"{victim.name} is damaged" in capsys.readouterr().err and victim.exists(), "a reader moves nothing"
    run(folder)
    printed = capsys.readouterr().err
    assert f"{victim.name} is damaged" in printed and f"{lost} new" in printed
    assert [path.read_bytes() for path in folder.glob("runs/_damaged/*")] == [content]
    assert_same_record(folder, finished)


def test_a_deleted_shard_is_reported_once_and_redone(folder, finished, capsys):
    (victim := shard_files(folder)[0]).unlink()
    assert victim.name in rlsweep("status", folder)
    run(folder)
    assert victim.name in capsys.readouterr().err
    assert_same_record(folder, finished)
    assert victim.name not in rlsweep("status", folder)


def test_copied_shuffled_and_foreign_files_change_no_table(folder, finished, capsys):
    first, second, *_ = shard_files(folder)
    shutil.copy(first, first.with_name("a copy.parquet"))
    table = pq.read_table(second)
    pq.write_table(table.take(list(reversed(range(len(table))))), second)
    pd.DataFrame({"mine": [1]}).to_parquet(folder / "runs/mine.parquet")
    ours, expected = run(folder), sweeps.load(finished)
    for name in ("runs", "cells", "curves"):
        pd.testing.assert_frame_equal(getattr(ours, name), getattr(expected, name))
    assert "mine.parquet was not written by rlsweep" in capsys.readouterr().err
    assert (folder / "runs/mine.parquet").exists()


def test_a_damaged_plan_is_named_and_rewritten(folder, finished):
    os.truncate(folder / "plan.parquet", 100)
    assert "plan.parquet is damaged" in rlsweep("report", folder, expect=2)
    run(folder)
    pd.testing.assert_frame_equal(sweeps.load(folder).runs, sweeps.load(finished).runs)


def test_a_users_own_files_are_never_touched(tmp_path):
    own = {"notes.txt": "mine", "study.toml": "mine too"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    run(tmp_path)
    (tmp_path / "report/thoughts.md").write_text("kept")
    run(tmp_path, seeds=7)
    assert {name: (tmp_path / name).read_text() for name in own} == own
    assert (tmp_path / "report/thoughts.md").read_text() == "kept"
    with pytest.raises(sweeps.InputError, match="is a file"):
        run(tmp_path / "notes.txt")


@pytest.mark.parametrize("name", ["report/index.html", "runs/a.parquet", "optuna.log", "plan.parquet", "rlsweep.json"])
def test_a_folder_whose_files_have_our_names_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(sweeps.InputError, match=name.partition("/")[0]):
        run(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_resolved_study_that_was_edited_is_not_overwritten(folder):
    (path := folder / "resolved.toml").write_text(edited := path.read_text().replace("seeds = 6", "seeds = 7 # more"))
    run(folder)
    assert edited in [each.read_text() for each in folder.glob("resolved*.toml")]


def test_a_newer_format_is_refused_and_left_alone(folder, study_file):
    table = pq.read_table(newest := shard_files(folder)[-1])
    pq.write_table(table.replace_schema_metadata({shards.FORMAT_KEY: "3"}), newest)
    assert "format 3" in rlsweep("run", study_file, "--out", folder, expect=2) and newest.exists()
    (folder / "rlsweep.json").write_text(json.dumps({"format": 4}))
    for command in (["status", folder], ["report", folder], ["plan", study_file, "--out", folder]):
        assert "upgrade rlsweep" in rlsweep(*command, expect=2)


def test_a_disk_that_takes_no_more_is_named_and_the_sweep_resumes(tmp_path, finished, study_file):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    printed = rlsweep("run", study_file, "--out", tmp_path / "out", expect=2, preexec_fn=small_disk)
    assert "runs/" in printed and "File too large" in printed and "Traceback" not in printed
    run(tmp_path / "out")
    assert_same_record(tmp_path / "out", finished)


def test_a_folder_that_cannot_be_made_is_named(study_file):
    assert "/proc/results" in rlsweep("run", study_file, "--out", "/proc/results", expect=2)


def test_in_mid_sweep_readers_work_and_a_second_driver_is_refused(tmp_path, study_file):
    arguments = "run", study_file, "--out", tmp_path / "out", "--set", "seeds=100000", "--workers", 1
    with running(tmp_path, RLSWEEP, *arguments) as driver:
        wait_until(lambda: shard_files(tmp_path / "out"))
        assert "another `rlsweep run` is writing" in rlsweep("run", study_file, "--out", tmp_path / "out", expect=2)
        assert "of 1,200,000 runs stored" in rlsweep("status", tmp_path / "out")
        rlsweep("report", tmp_path / "out", "--no-figures")
        assert 0 < len(pd.read_parquet(tmp_path / "out/report/runs.parquet")) < 1_200_000
        assert interruptions.interrupt(driver, signal.SIGINT, tmp_path) == 130
    assert not record(tmp_path / "out").duplicated(["cell_id", "seed"]).any()


def test_ctrl_c_stores_the_runs_that_have_finished_in_a_batch_under_way(tmp_path, monkeypatch):
    def train(params, seed):
        if seed == 6:
            os.kill(params["driver"], signal.SIGINT)
        return 1.0

    monkeypatch.setitem(interrupts.GRACE_SECONDS, signal.SIGINT, 60.0)  # for a busy machine
    with pytest.raises(KeyboardInterrupt):
        sweeps.run({"seeds": 40, "trainer": {"function": train, "driver": os.getpid()}}, tmp_path, workers=1)
    assert set(range(6)) <= set(record(tmp_path)["seed"]) < set(range(40))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_after_being_killed_at_random_moments_a_sweep_ends_as_if_it_never_was(tmp_path):
    assert interruptions.survive(tmp_path, kills=6) == 6
