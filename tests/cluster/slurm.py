"""Takes jobs of `rlsweep slurm` through a real Slurm of two nodes, as ordinary users. As root, in the checkout:

    python -m tests.cluster.slurm [SCENE...]

It needs slurmctld, slurmd, slurm-client, munge, openssh-server and iproute2. Nothing in it can reach a network outside.
"""

import os
import re
import shutil
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.cluster.machines import CHECKOUT, PASSWD, PYTHON, Machine, build_network, call, furnish, rehearse
from tests.sweeps.support import assert_same_record, record, wait_until

SOFTWARE, SETTINGS = Path("/home/software"), Path("/home/slurm")
INTERPRETER = Path("/media")  # where users see this Python, which may be installed in root's home
AWKWARD = 'it\'s 100%j "$HOME" `x` #1'
UIDS = {"user1": 2001, "user2": 2002}

# No control groups and no binding to cores: nothing but rlsweep keeps a job within what it was given.
SLURM_CONF = """
ClusterName=rehearsal
SlurmctldHost=laptop
SlurmUser=root
AuthInfo=cred_expire=10  # which is also how long a requeued job waits
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
SlurmctldLogFile=/home/slurm/controller.log
SlurmdLogFile=/home/slurm/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
GresTypes=gpu
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=head,worker CPUs=4 RealMemory=8000 Gres=gpu:3
PartitionName=main Nodes=ALL Default=YES
PartitionName=graceful Nodes=ALL GraceTime=5
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""
START = """
mkdir -p /run/munge /run/state /run/spool
mkdir -m 1777 /run/lock
mknod /run/gpu0 c 1 3
mknod /run/gpu1 c 1 5
mknod /run/gpu2 c 1 7
munged --force --key-file=/home/slurm/munge.key --log-file=/run/munge/log --seed-file=/run/munge/seed
"""


def build_cluster(scratch):
    """Returns the nodes. They share /home with this machine, which is the login node and the controller."""
    build_network(scratch)
    (scratch / "home").mkdir()
    (scratch / "passwd").write_text(PASSWD)
    for source, target in {scratch / "home": "/home", scratch / "passwd": "/etc/passwd"}.items():
        call("mount", "--bind", source, target)
    call("mount", "--bind", sys.base_prefix, INTERPRETER)
    for hidden in ("/run", "/sys/fs/cgroup"):
        call("mount", "-t", "tmpfs", "none", hidden)

    furnish(SOFTWARE)
    for package in ("analysis", "rlcore", "sweeps"):
        shutil.copytree(CHECKOUT / package, SOFTWARE / "rlsweep" / package)
    os.environ.update(SLURM_CONF=str(SETTINGS / "slurm.conf"), LD_LIBRARY_PATH=str(INTERPRETER / "lib"))
    python = INTERPRETER / PYTHON.relative_to(Path(sys.base_prefix).resolve())
    call("env", f"HOME={SOFTWARE}", "bash", "-e", SOFTWARE / "install.sh", python)
    call(python, "-m", "compileall", "-q", SOFTWARE / "rlsweep")

    SETTINGS.mkdir()
    (SETTINGS / "slurm.conf").write_text(SLURM_CONF)
    (SETTINGS / "gres.conf").write_text("Name=gpu File=/run/gpu[0-2]\n")
    (SETTINGS / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (SETTINGS / "munge.key").write_bytes(os.urandom(128))
    (SETTINGS / "munge.key").chmod(0o600)
    call("sh", "-ec", f"{START}slurmctld")
    nodes = [Machine(name, scratch) for name in ("head", "worker")]
    for node in nodes:
        (node.disk / "tmp").chmod(0o1777)
        call(*node.entering(), "sh", "-ec", f"{START}slurmd")
    wait_until(lambda: set(output("sinfo", "--noheader", "--format=%t").split()) == {"idle"})
    return nodes


def output(*command):
    return subprocess.check_output(command, text=True)


class User:
    def __init__(self, name):
        self.uid, self.home = UIDS[name], Path("/home", name)
        shutil.copytree(Path(__file__).with_name("study"), folder := self.home / AWKWARD)
        call("chown", "-R", f"{self.uid}:100", self.home)
        self.folder, self.slow = folder, self.home / "slow"
        self.environment = {name: os.environ[name] for name in ("SLURM_CONF", "LD_LIBRARY_PATH")}
        self.environment |= {"HOME": str(self.home), "PATH": f"{SOFTWARE}/rlsweep/venv/bin:/usr/bin:/bin"}

    def run(self, *command, expect=0, input=None, **variables):
        print("$", *command, flush=True)
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | variables,
            user=self.uid,
            group=100,
            extra_groups=[],
            input=input,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout if expect == 0 else done.stderr

    def submit(self, study, out, *options, **variables):
        printed = self.run("rlsweep", "slurm", study, "--no-figures", "--out", out, *options, **variables)
        return Job(self, printed, out)

    def started(self, node):
        log = self.home / f"started-on-{node}"
        return len(log.read_text().split()) if log.exists() else 0

    def wait_for_work(self, *nodes):
        """Returns once runs of walk.toml have finished on each of these nodes since now."""
        before = {node: self.started(node) for node in nodes}
        wait_until(lambda: all(self.started(node) > count + 5 for node, count in before.items()), 240)


class Job:
    def __init__(self, user, printed, out):
        self.id, self.results = re.search(r"Submitted batch job (\d+)", printed)[1], user.folder / out
        self.log = user.folder / f"slurm-{self.id}.out"

    def __getitem__(self, field):
        return re.search(rf"\b{field}=(.*?)( \w+=|$)", output("scontrol", "show", "job", self.id), re.MULTILINE)[1]

    def wait_for(self, field, value):
        deadline = time.monotonic() + 300
        while self[field] != value and self["JobState"] not in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"):
            assert time.monotonic() < deadline, f"job {self.id} has not reached {field}={value}"
            time.sleep(0.5)
        assert self[field] == value, f"{self['JobState']}\n{self.log.read_text()}"

    def run_out_of_time(self):
        """Brings the limit so near that Slurm's next check gives the warning."""
        call("scontrol", "update", f"JobId={self.id}", "EndTime=now+85")

    def equals(self, local):
        self.wait_for("JobState", "COMPLETED")
        assert_same_record(self.results, local)
        print(self.log.read_text())
        print(f"ok: job {self.id}: {len(record(local))} runs, bit for bit those of the local run\n", flush=True)


class Rehearsal:
    def __init__(self, scratch):
        self.nodes = build_cluster(scratch)
        self.user, self.other = User("user1"), User("user2")
        self.user.run("rlsweep", "run", "walk.toml", "--no-figures", "--out", "local")
        self.local = self.user.folder / "local"

    def play(self, names):
        for name in names or ("refusals", "short", "bundled", "requeued", "neighbours", "no_progress", "lost_node"):
            getattr(self, name)()
            wait_until(lambda: not self.leftovers(), 60)
            assert not (reached := [file for node in self.nodes for file in node.disk.glob("tmp/reached-*")]), reached
        print("ok: nothing is left on the nodes, and nothing reached for an address outside")

    def leftovers(self):
        files = [file for node in self.nodes for file in (node.disk / "tmp").iterdir()]
        return [file for file in files if file.name.startswith(("ray", "rlsweep"))] + self.users_processes()

    def users_processes(self):
        found = psutil.process_iter(["name", "uids", "status"])
        return [each for each in found if each.info["uids"].real in UIDS.values() and each.info["status"] != "zombie"]

    def refusals(self):
        assert "invalid partition" in self.user.run("rlsweep", "slurm", "walk.toml", "--partition", "none", expect=2)
        unshared = self.user.submit("walk.toml", "/run/lock/results", "--cpus-per-node", "1")
        unshared.wait_for("JobState", "FAILED")
        assert "a file system that the nodes share" in unshared.log.read_text()

        (self.user.home / "srun").symlink_to("/bin/false")
        self.user.slow.touch()
        path = f"{self.user.home}:{self.user.environment['PATH']}"
        alone = self.user.submit("walk.toml", "alone", "--nodes", "2", "--cpus-per-node", "1", PATH=path)
        alone.wait_for("JobState", "FAILED")
        assert "none of the job's other nodes could join" in alone.log.read_text()
        print("ok: jobs that could not work were refused, or failed at once\n", flush=True)

    def short(self):
        """The sweep is over before the second node has joined, which must still clear up."""
        self.user.slow.unlink(missing_ok=True)
        job = self.user.submit("walk.toml", "short", "--set", "seeds=1", "--nodes", "2", "--cpus-per-node", "1")
        job.wait_for("JobState", "COMPLETED")
        assert "error" not in job.log.read_text(), job.log.read_text()

    def bundled(self):
        """A compiled study takes whole nodes."""
        self.user.run("rlsweep", "run", "demo", "--set", "seeds=20", "--no-figures", "--out", "local-demo")
        job = self.user.submit("demo", "demo", "--set", "seeds=20", "--nodes", "2")
        job.equals(self.user.folder / "local-demo")
        assert job["NumCPUs"] == "8"

    def requeued(self):
        """One job meets its time limit, is pre-empted with a grace time, and is pre-empted without."""
        self.user.slow.touch()
        options = ("--partition", "graceful", "--nodes", "2", "--cpus-per-node", "1", "--time", "10")
        job = self.user.submit("walk.toml", f"results {AWKWARD}", *options, SBATCH_PARTITION="urgent")
        self.user.wait_for_work("head", "worker")
        self.check_token()
        job.run_out_of_time()
        job.wait_for("Restarts", "1")
        call("scontrol", "update", f"JobId={job.id}", "TimeLimit=10")
        for restarts in ("2", "3"):
            job.wait_for("JobState", "RUNNING")
            self.user.wait_for_work("head", "worker")
            self.other.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--wrap=sleep 15")
            job.wait_for("Restarts", restarts)
            job.wait_for("JobState", "PENDING")
            call("scontrol", "update", f"JobId={job.id}", "Partition=main")
        self.user.slow.unlink()
        job.equals(self.local)
        turns = re.split(r"Job \d+, turn \d", job.log.read_text())[1:]
        stored = [int(re.search(r"(\d+) stored", turn)[1]) for turn in turns]
        assert len(turns) == 4 and stored == sorted(set(stored)), stored
        assert all(f"{node.address} did" in turn for node in self.nodes for turn in turns[:3])

    def check_token(self):
        files = [file for node in self.nodes for file in node.disk.glob("tmp/rlsweep-*/token")]
        (token,) = {file.read_bytes() for file in files}
        assert len(files) == 2 and all(stat.S_IMODE(file.parent.stat().st_mode) == 0o700 for file in files)
        for process in self.users_processes():
            with suppress(psutil.NoSuchProcess):
                assert token.decode() not in str([process.cmdline(), process.environ()])
        assert not any(token in file.read_bytes() for file in self.user.home.rglob("*.out"))
        raylet = next(" ".join(each.cmdline()) for each in self.users_processes() if each.info["name"] == "raylet")
        address = re.search(r"--gcs-address=(\S+)", raylet)[1]
        program = f"import ray; ray.init({address!r})"
        refusal = self.other.run("python", "-c", program, expect=1, RAY_AUTH_MODE="disabled")
        assert "AuthenticationError" in refusal, refusal

    def neighbours(self):
        """Three jobs of two users share both nodes. One is cancelled, and the others do not notice."""
        for user in (self.user, self.other):
            user.slow.touch()
        sharing = ("--nodes", "2", "--cpus-per-node", "1")
        cancelled = self.other.submit("walk.toml", "cancelled", *sharing)
        kept = self.user.submit("walk.toml", "kept", *sharing, "--", "--gpus=2")
        self.other.wait_for_work("head", "worker")
        self.other.run("sbatch", "--nodelist=worker", "--gres=gpu:1", "--mem=1", "--job-name=hog", "--wrap=sleep 600")
        self.other.run("scancel", cancelled.id)
        cancelled.wait_for("JobState", "CANCELLED")
        assert 0 < len(record(cancelled.results)) < len(record(self.local))

        # The script is submitted as printed. Other jobs have the head's first GPU, and the worker's first two.
        options = ("--nodes", "2", "--cpus-per-node", "2", "--gpus-per-node", "1", "--print")
        more = ("--", "--mem", "3000M", f"--comment={AWKWARD} \\")
        script = self.user.run("rlsweep", "slurm", "granted.toml", "--no-figures", *options, *more)
        granted = Job(self.user, self.user.run("sbatch", input=script), "results/granted")
        assert granted["Comment"].strip() == f"{AWKWARD} \\"
        granted.wait_for("JobState", "COMPLETED")
        self.other.run("scancel", "--name=hog")
        rows = record(granted.results)
        assert set(rows["text.place"]) == {"head 1", "worker 2"}, rows["text.place"]
        assert set(rows["metric.spare"]) == {3000 * 2**20 // 2 // 2}  # half, between a node's two workers

        self.user.wait_for_work("head", "worker")
        for user in (self.user, self.other):
            user.slow.unlink()
        kept.equals(self.local)
        assert "on 2 cores of 2 Ray nodes" in kept.log.read_text() and "lost" not in kept.log.read_text()
        assert (cancelled["JobState"], cancelled["Restarts"]) == ("CANCELLED", "0")

    def no_progress(self):
        """The run hangs at its fourth step in every turn. A later job goes on from its checkpoint."""
        self.user.slow.touch()
        options = ("--set", "seeds=1", "--cpus-per-node", "1", "--time", "10")
        job = self.user.submit("resume.toml", "stuck", *options)
        for turn in (1, 2):
            wait_until(lambda: self.reports(job).count("[4,") == turn, 240)  # noqa: B023
            job.run_out_of_time()
            job.wait_for("Restarts", "1")
            if turn == 1:
                call("scontrol", "update", f"JobId={job.id}", "TimeLimit=10")
        job.wait_for("JobState", "FAILED")
        assert job["Restarts"] == "1" and "not requeued again" in job.log.read_text()
        self.user.slow.unlink()
        self.user.submit("resume.toml", "stuck", *options, "--", "-w", "worker").wait_for("JobState", "COMPLETED")
        (row,) = record(job.results).to_dict("records")
        assert (row["text.begun_on"], row["text.ended_on"]) == ("head", "worker")
        assert row["at.step"] == np.arange(1, 7).tobytes()
        print("ok: a job without progress ended, and the next went on from the checkpoint\n", flush=True)

    def reports(self, job):
        return "".join(file.read_text() for file in job.results.glob("artifacts/*/reports*"))

    def lost_node(self):
        """The driver's node dies with the folder's lock in hand, and Slurm requeues the job on the other."""
        self.user.slow.touch()
        job = self.user.submit("walk.toml", "lost", "--cpus-per-node", "1")
        self.user.wait_for_work("head")
        self.nodes.pop(0).kill()
        call("scontrol", "update", "NodeName=head", "State=DOWN", "Reason=killed")
        self.user.slow.unlink()
        job.equals(self.local)
        assert "turn 2, on worker" in job.log.read_text()


if __name__ == "__main__":
    rehearse(lambda scratch: Rehearsal(scratch).play(sys.argv[2:]))
