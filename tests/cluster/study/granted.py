"""A trainer that tells what it was given. It waits until runs have begun on two machines."""

import os
import socket
import time
from pathlib import Path

from sweeps.trainers.memory import spare_bytes


def train(params, seed):
    (Path.home() / f"granted-on-{socket.gethostname()}").touch()
    while not all(os.access(Path.home() / f"granted-on-{node}", os.F_OK) for node in ("head", "worker")):
        time.sleep(0.1)
    return {"spare": spare_bytes(), "place": f"{socket.gethostname()} {os.environ['CUDA_VISIBLE_DEVICES']}"}
