"""A user's trainer. It notes each start in its machine's home, and is slow for as long as that holds a file `slow`."""

import os
import socket
import time
from pathlib import Path

from analysis import distance


def train(params, seed):
    with (Path.home() / f"started-on-{socket.gethostname()}").open("a") as log:
        log.write(f"{params['drift']}/{seed}\n")
    time.sleep(1.5 * os.access(Path.home() / "slow", os.F_OK))  # unlike exists(), this makes no input of it
    reached = distance(params["drift"], seed)
    return {"converged": reached > 5, "distance": reached}
