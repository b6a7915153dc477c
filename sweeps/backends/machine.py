"""Finds the cores and GPUs that this process may use."""

import os
import shutil
import subprocess
from itertools import takewhile

from loky import cpu_count


def usable_cores() -> int:
    """Not every Slurm site hides the cores that a job was not given."""
    cores = int(cpu_count())
    return min(cores, int(os.environ.get("SLURM_CPUS_ON_NODE", cores)))


def visible_gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        # CUDA stops at the first name that is no device's, such as -1 or Slurm's NoDevFiles.
        names = map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        return list(takewhile(lambda name: name.isdigit() or name.startswith(("GPU-", "MIG-")), names))
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []
