"""The Ray backend, on real Rays of one node. tests/cluster/rehearse.py has those of several."""

import json
import os
import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest
import tomli_w

import sweeps
from tests.sweeps.processes import environment, marked, running
from tests.sweeps.studies import JEEP, TRUCK
from tests.sweeps.support import RLSWEEP, assert_same_record, record, rlsweep, wait_until

ON_RAY = ("run", "study.toml", "--backend", "ray", "--workers", "2", "--no-figures", "--out", "ray")
GATED = """
import os, psutil, subprocess, time
from pathlib import Path
from analysis import square

def ray_worker():
    return next(each.pid for each in psutil.Process().parents() if each.cmdline()[0].startswith("ray::"))

def train(params, seed):
    if seed >= 5 and os.access("gate", os.F_OK):  # unlike exists(), this makes no input of it
        helper = subprocess.Popen(["sleep", "600"])
        Path(f"held-{ray_worker()}").touch()
        while os.access("gate", os.F_OK):
            time.sleep(0.05)
        helper.kill()
    return {"converged": seed % 2 == 0, "square": square(seed)}
"""
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


def write_study(folder, source, **keys):
    """Beside files that have the names of our packages."""
    (folder / "trainer.py").write_text(source)
    (folder / "analysis.py").write_text("def square(x): return x * x")
    (folder / "sweeps").mkdir()
    (folder / "sweeps" / "__init__.py").write_text("raise RuntimeError('not ours')")
    study = {"seeds": 12, **keys, "trainer": {"function": "trainer.py:train", **keys.get("trainer", {})}}
    (folder / "study.toml").write_text(tomli_w.dumps(study))


def run_in(folder, *arguments, expect=0, **more):
    return rlsweep(*arguments, expect=expect, cwd=folder, env=environment(folder, **more))


def finish(process, folder):
    code, log = process.wait(240), (folder / "log").read_text()
    assert code == 0, log
    return log


def assert_each_run_is_stored_once(folder):
    assert record(folder / "ray")["metric.square"].tolist() == [seed**2 for seed in range(12)]


def traced(trace, *command):
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    return ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-e", "signal=none", "-o", str(trace), *command]


def assert_loopback_only(trace):
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]*)"', trace.read_text()))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.fixture
def closed_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_program_gets_the_local_bits_from_ray_and_is_left_as_it_was(tmp_path):
    program = f"""
import os, signal, sweeps
def state():
    return dict(os.environ), os.getcwd(), os.getpgrp(), signal.getsignal(signal.SIGTERM)
sweeps.run({JEEP}, "jeep", figures=False)
sweeps.run({TRUCK}, "truck", figures=False)
before = state()
sweeps.run({JEEP}, "jeep-ray", backend="ray", figures=False)
assert state() == before
import ray
sweeps.run({TRUCK}, "truck-ray", backend="ray", figures=False)
assert not ray.is_initialized()
"""
    with running(tmp_path, sys.executable, "-c", program) as process:
        assert finish(process, tmp_path).count("of a private Ray") >= 2
    for name in ("jeep", "truck"):
        assert_same_record(tmp_path / name, tmp_path / f"{name}-ray")
    wait_until(lambda: not marked(tmp_path), 30)


@needs_strace
def test_a_private_ray_keeps_to_loopback_and_to_its_own_folder(tmp_path, closed_address):
    write_study(tmp_path, GATED)
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "ray_current_cluster").write_text(closed_address)  # of a cluster that is gone
    with running(tmp_path, *traced(tmp_path / "trace", RLSWEEP, *ON_RAY)) as process:
        assert f"{closed_address} no longer answers" in finish(process, tmp_path)
    assert_loopback_only(tmp_path / "trace")
    assert_each_run_is_stored_once(tmp_path)
    assert not list((tmp_path / "home").iterdir())
    (folder,) = set(re.findall(r'"(/tmp/rlsweep-[^/]*)/', (tmp_path / "trace").read_text()))
    assert not Path(folder).exists()


def test_a_killed_worker_costs_no_run(tmp_path):
    write_study(tmp_path, GATED)
    (tmp_path / "gate").touch()
    with running(tmp_path, RLSWEEP, *ON_RAY) as process:
        wait_until(lambda: any(tmp_path.glob("held-*")))
        worker = psutil.Process(int(next(tmp_path.glob("held-*")).name.removeprefix("held-")))
        assert worker.cmdline()[0].startswith("ray::")
        worker.kill()
        wait_until(lambda: "A worker was lost" in (tmp_path / "log").read_text())
        (tmp_path / "gate").unlink()
        finish(process, tmp_path)
    assert_each_run_is_stored_once(tmp_path)
    wait_until(lambda: not marked(tmp_path), 30)


def test_a_driver_that_is_killed_or_interrupted_leaves_nothing_and_resumes(tmp_path):
    write_study(tmp_path, GATED)
    (tmp_path / "gate").touch()

    def is_starting():
        return any(
            "gcs_server" in each.info["name"] and each in marked(tmp_path) for each in psutil.process_iter(["name"])
        )

    def is_held():
        return any(tmp_path.glob("held-*")) and any(tmp_path.glob("ray/runs/*.parquet"))

    for moment, number, code in ((is_starting, signal.SIGKILL, -9), (is_held, signal.SIGINT, 130), (is_held, 9, -9)):
        with running(tmp_path, RLSWEEP, *ON_RAY) as process:
            wait_until(moment)
            assert len(marked(tmp_path)) > 2
            os.killpg(process.pid, number)
            assert process.wait(60) == code
        wait_until(lambda: not marked(tmp_path), 30)
        for each in tmp_path.glob("held-*"):
            each.unlink()
    (tmp_path / "gate").unlink()
    assert re.search(r": [1-5] stored", run_in(tmp_path, *ON_RAY))
    assert_each_run_is_stored_once(tmp_path)


def test_runs_see_what_they_would_locally_and_their_crashes_are_their_own(tmp_path):
    source = """
import json, os, psutil, signal
def train(params, seed):
    if seed == 1:
        os.kill(os.getpid(), signal.SIGSEGV)
    variables = {k: v for k, v in os.environ.items() if k.lower() != "rlsweep_trace"}
    json.dump(variables | {"psutil": psutil.__file__}, open("seen.json", "w"))  # Ray has a copy of its own
    return {"converged": True}
"""
    write_study(tmp_path, source, seeds=3, trainer={"cpus": 2, "gpus": 1})
    seen = []
    for backend in ("local", "ray"):
        arguments = ("run", "study.toml", "--no-figures", "--workers", "1", "--backend", backend, "--out", backend)
        assert "SIGSEGV" in run_in(tmp_path, *arguments, expect=1, CUDA_VISIBLE_DEVICES="5")
        seen.append(json.loads((tmp_path / "seen.json").read_text()))
        (tmp_path / "seen.json").unlink()  # the code names it, so it would be an input of the next sweep
    assert seen[0] == seen[1]
    assert [seen[1][name] for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "RLSWEEP_WORKERS")] == ["5", "2", "1"]
    assert_same_record(tmp_path / "local", tmp_path / "ray")


def test_a_run_that_always_takes_rays_worker_with_it_becomes_an_error(tmp_path):
    source = """
import psutil, time
def train(params, seed):
    if seed == 1:
        next(each for each in psutil.Process().parents() if each.cmdline()[0].startswith("ray::")).kill()
        time.sleep(600)
    return {"converged": True}
"""
    write_study(tmp_path, source, seeds=3)
    assert "its Ray worker was lost 8 times" in run_in(tmp_path, *ON_RAY, expect=1)
    assert record(tmp_path / "ray")["status"].tolist() == ["completed", "error", "completed"]


@needs_strace
def test_a_running_cluster_is_used_and_refuses_other_code(tmp_path):
    for copy in ("same", "other"):
        for package in ("analysis", "rlcore", "sweeps"):
            shutil.copytree(Path(sweeps.__file__).parents[1] / package, tmp_path / copy / package)
    with (tmp_path / "other/rlcore/training/loop.py").open("a") as file:
        file.write("# edited\n")
    (tmp_path / "jeep.toml").write_text(tomli_w.dumps(JEEP))
    command = [RLSWEEP, "run", "jeep.toml", "--backend", "ray", "--no-figures", "--out"]
    program = f"""
import os, pathlib, subprocess, sweeps, tempfile
from sweeps.backends.ray import private, relay
with tempfile.TemporaryDirectory(dir="/tmp") as folder:
    arguments, plain = private.prepare(pathlib.Path(folder), dict(CPU=1, GPU=0)), dict(os.environ)
    os.environ.update(relay.ENVIRONMENT)
    import ray
    plain["RAY_ADDRESS"] = "localhost:" + ray.init(**arguments).address_info["gcs_address"].split(":")[-1]
    sweeps.run("jeep.toml", "own", backend="ray", figures=False)
    assert ray.get(ray.remote(lambda: 7).remote()) == 7
    assert subprocess.call({traced("trace", *command, "attached")}, env=plain) == 0
    assert subprocess.call({[*command, "refused"]}, env=plain | dict(PYTHONPATH=os.path.abspath("other"))) == 2
    ray.shutdown()
"""
    with running(tmp_path, sys.executable, "-c", program, PYTHONPATH=tmp_path / "same") as process:
        log = finish(process, tmp_path)
    assert log.count("Nodes: 127.0.0.1 did 72 runs.") == 2 and "1 core of 1 Ray node" in log and "private" not in log
    assert re.search(r"refused: its rlsweep \(\w+\) differs from the driver's", log)
    assert not any(tmp_path.glob("refused/runs/*.parquet"))
    assert_same_record(tmp_path / "own", tmp_path / "attached")
    assert_loopback_only(tmp_path / "trace")


def test_a_cluster_that_was_asked_for_is_never_replaced_by_a_private_ray(tmp_path, closed_address):
    write_study(tmp_path, GATED)
    silent = socket.create_server(("127.0.0.1", 0))
    causes = {f"127.0.0.1:{silent.getsockname()[1]}": "no Ray cluster answers"}
    causes |= {closed_address: "no Ray cluster answers", "auto": "not part of a Ray cluster", "6379": "HOST:PORT"}
    with silent:
        for address, cause in causes.items():
            assert cause in run_in(tmp_path, *ON_RAY, expect=2, RAY_ADDRESS=address)
    assert not any(tmp_path.glob("ray/runs/*.parquet"))
