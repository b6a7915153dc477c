"""How a working copy and its store stay alike, with a local folder as the store. test_buckets.py uses a real S3."""

import os
import random
import shutil
from contextlib import suppress
from itertools import count

import pytest

from sweeps.errors import InputError
from sweeps.store import layout, remote
from sweeps.store.address import Url, address_of
from sweeps.store.artifacts import Artifacts
from sweeps.store.downloads import fetch
from sweeps.store.lease import CLAIM
from sweeps.store.uploads import send
from sweeps.store.working_copy import WorkingCopy

RUN, OTHER = (f"artifacts/{'0' * 16}-{seed}" for seed in (1, 2))


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {name: path.read_text() for path in found if not (name := str(path.relative_to(folder))).startswith(".")}


def write(copy, name, text):
    (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
    (copy.path / name).write_text(text)


@pytest.fixture
def store(tmp_path):
    (tmp_path / "a store").mkdir()
    return tmp_path / "a store"


@pytest.fixture
def machine(tmp_path, store):
    names = count()

    def new():
        (path := tmp_path / f"machine-{next(names)}").mkdir()
        return WorkingCopy(path, remote.Remote(address_of(f"file://{store}")), print)

    return new


def take_over(copy, store):
    for claim in store.glob(f"{CLAIM}*"):
        if claim.name != copy.last_claim():
            claim.unlink()
    fetch(copy, layout.EVERYTHING)
    (store / (claim := copy.last_claim() or f"{CLAIM}1-{copy.path.name}")).touch()
    copy.note_claim(claim)


def failing_after(uploads, copy, monkeypatch):
    """The upload that fails has arrived all the same, as when a kill comes just after it."""
    upload, left = copy.remote.upload, count(uploads, -1)

    def failing(name, file):
        if (number := next(left)) < 0:
            raise remote.StoreError
        version = upload(name, file)
        if not number:
            raise remote.StoreError
        return version

    monkeypatch.setattr(copy.remote, "upload", failing)


@pytest.mark.parametrize("seed", range(8))
def test_through_outages_and_takeovers_no_shard_is_lost_or_arrives_before_its_files(machine, store, monkeypatch, seed):
    chance, copies, written = random.Random(seed), [machine(), machine()], {}
    for turn in range(12):
        take_over(copy := chance.choice(copies), store)
        run = f"artifacts/{'0' * 16}-{turn}"
        for name in (f"{run}/files/model.gz", f"{run}/output.log", f"runs/{turn}.parquet"):
            write(copy, name, written.setdefault(name, name))
        write(copy, layout.PLAN, "x" * (turn + 1))
        with monkeypatch.context() as patch:
            failing_after(chance.randrange(8), copy, patch)
            try:
                assert send(copy, layout.EVERYTHING)
                assert files(store) == files(copy.path)
            except remote.StoreError:
                pass
        for shard in store.glob("runs/*"):
            assert (store / f"artifacts/{'0' * 16}-{shard.stem}/files/model.gz").exists()
        fetch(chance.choice(copies), [*layout.RECORD, layout.LIVE_CURVES])
    for copy in (*copies, *copies):
        take_over(copy, store)
        send(copy, layout.EVERYTHING)
    assert written.items() <= files(store).items()
    assert files(store) == files(copies[0].path) == files(copies[1].path)


def test_two_machines_attempts_at_one_run_are_both_kept_and_never_mixed(machine, store):
    take_over(first := machine(), store)
    write(first, f"{RUN}/files/step-900", "unsent")
    take_over(second := machine(), store)
    write(second, f"{RUN}/files/step-500", "sent")
    send(second, layout.EVERYTHING)
    take_over(first, store)
    send(first, layout.EVERYTHING)
    assert files(first.path / RUN) == files(store / RUN) == {"files/step-500": "sent"}
    assert [path.read_text() for path in store.glob(f"{RUN}.*/files/*")] == ["unsent"]


def test_what_a_run_deletes_or_moves_is_followed_but_clearing_the_copy_deletes_nothing(machine, store):
    take_over(copy := machine(), store)
    for name in (f"{RUN}/files/old", f"{RUN}/files/new", f"{OTHER}/files/model", "runs/a.parquet", "runs/b.parquet"):
        write(copy, name, name)
    send(copy, layout.EVERYTHING)
    (copy.path / RUN / "files/old").unlink()
    os.renames(copy.path / "runs/a.parquet", copy.path / "runs/_damaged/a.parquet.1")
    shutil.rmtree(copy.path / OTHER)
    (copy.path / "runs/b.parquet").unlink()
    fetch(copy, layout.RECORD)  # as a reader beside the writer does
    send(copy, layout.EVERYTHING)
    assert set(files(store)) == {
        f"{RUN}/files/new",
        f"{OTHER}/files/model",
        "runs/_damaged/a.parquet.1",
        "runs/b.parquet",
    }


@pytest.mark.parametrize("uploads", range(5))
def test_a_checkpoint_that_was_set_aside_is_never_beside_the_next_attempts_files(machine, store, monkeypatch, uploads):
    write(copy := machine(), f"{RUN}/files/step-9", "old")
    write(copy, f"{RUN}/usage.json", "old")
    send(copy, layout.EVERYTHING)
    Artifacts(copy.path / RUN).set_aside()
    write(copy, f"{RUN}/usage.json", "newer")
    write(copy, f"{RUN}/files/step-1", "newer")
    failing_after(uploads, copy, monkeypatch)
    with suppress(remote.StoreError):
        send(copy, layout.EVERYTHING)
    assert len(set(files(store / RUN).values())) == 1
    assert [path.read_text() for path in store.rglob("step-9")][:1] == ["old"]
    monkeypatch.undo()
    assert send(copy, layout.EVERYTHING) and files(store) == files(copy.path)


def test_a_checkpoint_that_changes_while_it_is_read_does_not_replace_the_last_one(machine, store, monkeypatch):
    write(copy := machine(), f"{RUN}/files/model", "first")
    send(copy, layout.EVERYTHING)
    write(copy, f"{RUN}/files/model", "second")
    with monkeypatch.context() as patch:
        read = shutil.copyfile
        patch.setattr("shutil.copyfile", lambda source, target: (source.write_text("th"), read(source, target))[1])
        assert not send(copy, layout.EVERYTHING)
    assert files(store) == {f"{RUN}/files/model": "first"}


def test_only_what_is_asked_for_and_new_is_fetched(machine):
    writer, reader = machine(), machine()
    for name in (f"{RUN}/files/model", f"{RUN}/reports.jsonl", f"{OTHER}/reports.jsonl", "mine.txt"):
        write(writer, name, name)
    send(writer, layout.EVERYTHING)
    changes = [fetch(reader, [layout.LIVE_CURVES], lambda name, written: RUN in name) for _ in range(2)]
    assert changes == [True, False] and set(files(reader.path)) == {f"{RUN}/reports.jsonl"}


def test_links_out_of_the_folder_and_names_that_are_no_text_stay_behind(machine, store, tmp_path, capsys):
    write(copy := machine(), f"{RUN}/files/epoch 3 (50%).ckpt", "weights")
    write(copy, f"{RUN}/files/\udcff", "odd")
    (tmp_path / "credentials").write_text("secret")
    for name, target in {"last": "epoch 3 (50%).ckpt", "keys": tmp_path / "credentials", "loop": "loop"}.items():
        (copy.path / RUN / "files" / name).symlink_to(target)
    assert send(copy, layout.EVERYTHING)
    assert files(store / RUN / "files") == {"epoch 3 (50%).ckpt": "weights", "last": "weights"}
    assert capsys.readouterr().out.count("cannot hold the name") == 1


@pytest.mark.parametrize("given", ["s3://lab/a b", "S3://lab//a b/", "s3:/lab/./a b"])
def test_a_url_is_understood_as_typed_or_after_passing_through_a_path(given):
    assert address_of(given) == Url("s3", "lab/a b")


@pytest.mark.parametrize("given", ["s3://key:hush@lab/a", "s3://key:hu/hush@lab", "abfs://c@a.example/x?sig=hush"])
def test_a_url_with_a_secret_is_refused_without_repeating_it(given):
    with pytest.raises(InputError, match="AWS_SECRET_ACCESS_KEY") as refusal:
        address_of(given)
    assert "hush" not in str(refusal.value)
