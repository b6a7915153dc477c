"""How much memory a worker may use. A scheduler or a container grants less than the machine has."""

import os
from pathlib import Path, PurePosixPath

import psutil

LIMIT_FILES = {"": "memory.max", "memory": "memory/memory.limit_in_bytes"}  # by controller: cgroups v2 and v1


def granted_bytes(root: Path = Path("/")) -> int:
    """Returns the least of the machine's memory, a Slurm job's, and the limits of this process's control groups."""
    limits, membership = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in LIMIT_FILES:
            name, own = PurePosixPath(LIMIT_FILES[controller]), PurePosixPath(group.lstrip("/"))
            files = (root / "sys/fs/cgroup" / name.parent / each / name.name for each in (own, *own.parents))
            limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    # Not every site enforces a job's memory by a control group. --mem=0 asks for all.
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}", 0)) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return int(min(filter(None, [*limits, (per_node or per_cpu * cpus) * 2**20])))


def spare_bytes() -> int:
    """Returns a worker's part of half the memory. The driver, which only checks sizes, counts as the only worker."""
    return granted_bytes() // 2 // int(os.environ.get("RLSWEEP_WORKERS", 1))
