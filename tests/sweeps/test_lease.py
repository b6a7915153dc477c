"""One writer at a time, also on a file system without `flock` that several hosts share."""

import errno
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import tomli_w

import sweeps
from sweeps.store import lease
from sweeps.store.disk import Disk
from tests.sweeps import interruptions
from tests.sweeps.processes import running
from tests.sweeps.studies import JEEP
from tests.sweeps.support import wait_until

ELSEWHERE = """
import errno, fcntl, socket
from sweeps.cli.app import main
from sweeps.store import lease

def flock(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, socket.gethostname, lease.RENEWAL_SECONDS = flock, lambda: "node-7", 0.1
main()
"""


@pytest.fixture
def without_flock(monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.1)


def test_a_live_writer_on_another_host_is_respected_and_a_killed_one_replaced(tmp_path, without_flock, monkeypatch):
    (study := tmp_path / "study.toml").write_text(tomli_w.dumps(JEEP))
    arguments = "run", study, "--out", (out := tmp_path / "out"), "--set", "seeds=100000", "--workers", 1
    with running(tmp_path, sys.executable, "-c", ELSEWHERE, *arguments) as driver:
        wait_until((out / "plan.parquet").exists)
        with pytest.raises(sweeps.InputError, match=r"is writing to .* from node-7"):
            sweeps.run(JEEP, out, workers=1)
        interruptions.interrupt(driver, signal.SIGKILL, tmp_path)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1.0)
    assert len(sweeps.run(JEEP, out, workers=1, figures=False).runs) == 72
    assert not Disk(out, print).claims()


def test_of_writers_that_start_together_exactly_one_gets_in(tmp_path, without_flock):
    start, tried = Barrier(6), Barrier(6)

    def gets_in(_):
        start.wait()
        try:
            with Disk(tmp_path, print).writing():
                tried.wait(60)
                return True
        except sweeps.InputError:
            tried.wait(60)
            return False

    with ThreadPoolExecutor(6) as threads:
        assert [sum(threads.map(gets_in, range(6))) for _ in range(4)] == [1] * 4


def test_a_writer_that_slept_through_a_takeover_stops_and_leaves_the_new_claim(tmp_path, without_flock):
    with (disk := Disk(tmp_path, print)).writing():
        (own,) = disk.claims()
        (tmp_path / own).rename(theirs := tmp_path / f"{lease.CLAIM}1-node-7")
        with pytest.raises(sweeps.InputError, match="has taken over"):
            wait_until(disk.check_writer, 30)
    assert list(disk.claims()) == [theirs.name]


def test_a_claim_that_is_dated_in_the_future_expires_too(tmp_path, without_flock, monkeypatch, capsys):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.5)
    (claim := tmp_path / f"{lease.CLAIM}1-node-7").touch()
    os.utime(claim, (time.time() + 9999,) * 2)
    with Disk(tmp_path, print).writing():
        assert not claim.exists()
    assert capsys.readouterr().out.count("whether node-7 still writes") == 1
