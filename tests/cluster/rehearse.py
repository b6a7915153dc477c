"""Takes a cluster of two machines through Ray's real commands, and through losses. As root, in the checkout:

    python -m tests.cluster.rehearse

It needs openssh-server, rsync, tmux and iproute2. Nothing in it can reach a network outside.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml

from tests.cluster.machines import ADDRESSES, CHECKOUT, Machine, build_network, furnish, rehearse
from tests.sweeps.support import assert_same_record, record, wait_until

SUBMIT = "ray submit cluster.yaml sweeps/submit.py --"
BUNDLED = "demo --set seeds=20 --no-figures"
WALK = "study/walk.toml --no-figures"


def own_machines(key):
    """cluster.yaml, changed as docs/clusters.md says, less its downloads, and with one core for each machine."""
    config = yaml.safe_load((CHECKOUT / "cluster.yaml").read_text())
    del config["head_node_type"], config["available_node_types"], config["max_workers"]
    config["provider"] = {"type": "local", "head_ip": ADDRESSES["head"], "worker_ips": [ADDRESSES["worker"]]}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": str(key)}
    config["setup_commands"] = ["bash -e ~/install.sh", *(c for c in config["setup_commands"] if "/uv " not in c)]
    for role in ("head", "worker"):
        config[f"{role}_start_ray_commands"][-1] += " --num-cpus=1"
    return config


class Rehearsal:
    def __init__(self, scratch):
        build_network(scratch)
        self.head, self.worker = Machine("head", scratch), Machine("worker", scratch)
        self.log = scratch / "latest.log"
        furnish(home := scratch / "laptop")
        self.folder = home / "rlsweep"
        self.folder.mkdir()
        config = own_machines(scratch / "key")
        subprocess.run(["cp", "-r", *config["file_mounts"].values(), self.folder], cwd=CHECKOUT, check=True)
        shutil.copytree(Path(__file__).with_name("study"), self.folder / "study")
        (self.folder / "cluster.yaml").write_text(yaml.safe_dump(config))
        self.environment = {"HOME": home, "RAY_TMPDIR": home, "PATH": f"{self.folder}/venv/bin:{os.environ['PATH']}"}
        self.environment |= {"PYTHONUNBUFFERED": "1", "TMPDIR": home, "USER": "root"}
        self.run(f"bash -e {home}/install.sh")

    def start(self, command, log=None):
        print(f"$ {command}", flush=True)
        with (log or self.log).open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            return subprocess.Popen(
                shlex.split(command), cwd=self.folder, env=self.environment, start_new_session=True, **streams
            )

    def finish(self, process, succeeds=True):
        code, text = process.wait(300), self.printed()
        assert (code == 0) == succeeds, text
        for line in re.findall(r"(?:Results go|Nodes?:? \d|A worker was|rlsweep: |\w+: \d+ cells).*", text):
            print(f"    {line}", flush=True)
        return text

    def run(self, command, succeeds=True):
        return self.finish(self.start(command), succeeds)

    def printed(self):
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", self.log.read_text())

    def compare(self, name, local):
        self.run(f"ray rsync-down cluster.yaml ~/results/{name}/ results/{name}")
        assert_same_record(fetched := self.folder / "results" / name, self.folder / local)
        print(f"ok: {name}: {len(record(fetched))} runs, bit for bit those of the local run\n", flush=True)

    def assert_both_worked(self):
        assert all(f"{node.address} did" in self.printed() for node in (self.head, self.worker)), self.printed()

    @contextmanager
    def slow_sweep(self, command):
        """Yields once the worker has just begun a run. The sweep speeds up afterwards."""
        for node in (self.head, self.worker):
            (node.home / f"started-on-{node.name}").unlink(missing_ok=True)
            (node.home / "slow").touch()
        process = self.start(command)
        wait_until(lambda: len(self.worker.started()) >= 6 or process.poll() is not None, 240)
        assert process.poll() is None, self.printed()
        yield process
        for node in (self.head, self.worker):
            (node.home / "slow").unlink()

    def survive(self, name, mishap):
        with self.slow_sweep(f"{SUBMIT} {WALK} --out results/{name}") as sweep:
            mishap()
            began, lost = time.monotonic(), self.worker.started()[-1]
            wait_until(lambda: lost in self.head.started(), 60)
            print(f"    {name}: its run was going again on the head after {time.monotonic() - began:.0f} s")
        self.finish(sweep)
        self.assert_both_worked()
        self.compare(name, "local-walk")

    def play(self):
        self.run(f"rlsweep run {BUNDLED} --out local-demo")
        self.run(f"rlsweep run {WALK} --out local-walk")
        assert "meant for a running cluster" in self.run(f"python sweeps/submit.py {BUNDLED}", succeeds=False)
        self.run("ray up cluster.yaml --yes")
        self.run("ray rsync-up cluster.yaml study/ ~/study")
        for scene in (self.late_worker, self.bundled, self.job, self.other_code, self.dropped_connection, self.tmux):
            scene()
        self.survive("killed-node", self.worker.kill)
        self.worker.boot()
        self.checkpoint()
        self.worker.boot()
        self.survive("cut-link", self.worker.cut_link)
        self.worker.mend_link()
        assert "Tables:" in self.run("rlsweep report results/demo --no-figures")
        assert self.head.runs("raylet")
        self.run("ray down cluster.yaml --yes")
        assert not self.head.runs("raylet")
        wait_until(lambda: not self.worker.runs("raylet"), 240)  # Ray leaves it to notice that its head is gone
        print("ok: no Ray is left on either machine")

    def late_worker(self):
        with self.slow_sweep(f"{SUBMIT} {WALK}") as sweep:
            pass
        self.finish(sweep)
        self.assert_both_worked()
        self.compare("walk", "local-walk")

    def bundled(self):
        self.run(f"{SUBMIT} {BUNDLED}")
        self.assert_both_worked()
        self.compare("demo", "local-demo")

    def job(self):
        tunnel = self.start("ray dashboard cluster.yaml", self.log.with_name("tunnel.log"))
        wait_until(lambda: ":8265" in subprocess.check_output(["ss", "-ltn"], text=True))
        command = "python -m sweeps.submit walk.toml --no-figures --out results/job"
        with self.slow_sweep(f"ray job submit --address http://127.0.0.1:8265 --working-dir study -- {command}") as job:
            pass
        self.finish(job)
        os.killpg(tunnel.pid, signal.SIGKILL)
        self.assert_both_worked()
        self.compare("job", "local-walk")

    def other_code(self):
        original = (edited := self.worker.home / "rlsweep/rlcore/training/loop.py").read_text()
        edited.write_text(f"{original}\n# edited\n")
        (self.head.home / "slow").touch()
        sweep = self.start(f"ray exec cluster.yaml 'rlsweep run {WALK} --backend ray --out results/other-code'")
        wait_until(lambda: f"Node {self.worker.address} is refused" in self.printed())
        (self.head.home / "slow").unlink()
        assert f"{self.worker.address} did" not in self.finish(sweep)
        edited.write_text(original)
        self.compare("other-code", "local-walk")

    def dropped_connection(self):
        with self.slow_sweep(command := f"{SUBMIT} {WALK} --out results/dropped") as sweep:
            os.killpg(sweep.pid, signal.SIGKILL)
            wait_until(lambda: not self.head.runs("ray::run_batch"), 30)
        assert re.search(r": [1-9]\d* stored, [1-9]\d* new", self.run(command))
        self.compare("dropped", "local-walk")

    def checkpoint(self):
        def saved():
            return {each.read_text() for each in self.head.home.glob("results/resume/artifacts/[!.]*/files/machine")}

        for node in (self.head, self.worker):
            (node.home / "slow").touch()
        sweep = self.start(f"{SUBMIT} study/resume.toml --no-figures")
        wait_until(lambda: "worker" in saved(), 240)
        self.worker.kill()
        for node in (self.head, self.worker):
            (node.home / "slow").unlink()
        self.finish(sweep)
        rows = record(self.head.home / "results/resume")
        assert ("worker", "head") in zip(rows["text.begun_on"], rows["text.ended_on"], strict=True)
        assert set(rows["at.step"]) == {np.arange(1, 7).tobytes()}
        print("ok: a run of the lost machine went on from its checkpoint on the head\n", flush=True)

    def tmux(self):
        self.run(f"ray submit --tmux cluster.yaml sweeps/submit.py -- {WALK} --out results/tmux")
        wait_until((self.head.home / "results/tmux/report/runs.parquet").exists)
        self.compare("tmux", "local-walk")


if __name__ == "__main__":
    rehearse(lambda scratch: Rehearsal(scratch).play())
