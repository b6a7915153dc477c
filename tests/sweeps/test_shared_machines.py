"""What a scheduler or a container grants, as opposed to what the machine has."""

import psutil
import pytest

from sweeps.backends.machine import usable_cores, visible_gpus
from sweeps.trainers.memory import granted_bytes


@pytest.mark.parametrize(
    ("membership", "limits", "granted"),
    [
        ("0::/slurm/job/step\n", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "8000"}, 8000),
        ("0::/\n", {"memory.max": "7000"}, 7000),
        ("3:cpu:/other\n2:memory:/job\n", {"memory/job/memory.limit_in_bytes": "6000", "other/memory.max": "1"}, 6000),
        ("2:memory:/\n", {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, psutil.virtual_memory().total),
    ],
)
def test_memory_is_the_least_that_a_control_group_grants(tmp_path, membership, limits, granted):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in limits.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert granted_bytes(tmp_path) == granted


@pytest.mark.parametrize(
    ("variable", "gpus"),
    [("NoDevFiles", []), ("", []), ("0, 2", ["0", "2"]), ("1,-1,2", ["1"]), ("GPU-8f,MIG-a1", ["GPU-8f", "MIG-a1"])],
)
def test_gpus_are_those_that_cuda_would_see(monkeypatch, variable, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert visible_gpus() == gpus


@pytest.mark.parametrize(
    ("variables", "megabytes"),
    [({"MEM_PER_NODE": 300}, 300), ({"MEM_PER_CPU": 50, "CPUS_ON_NODE": 4}, 200), ({"MEM_PER_NODE": 0}, None)],
)
def test_a_slurm_jobs_memory_counts_without_a_control_group(tmp_path, monkeypatch, variables, megabytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert granted_bytes(tmp_path) == (megabytes * 2**20 if megabytes else psutil.virtual_memory().total)


def test_cores_are_at_most_a_slurm_jobs(monkeypatch):
    everything = usable_cores()
    for granted, usable in ((1, 1), (10_000, everything)):
        monkeypatch.setenv("SLURM_CPUS_ON_NODE", str(granted))
        assert usable_cores() == usable
