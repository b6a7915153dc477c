"""A bucket beside a local folder. The server is on loopback, so this shows the costs of rlsweep and MinIO alone."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tomli_w

from benchmarks.features import CLIFF, GRID, RATES, SIZES
from benchmarks.measuring import RLSWEEP, cost, medians
from tests.sweeps import minio

SAVING = """
def train(params, seed, run):
    for step in range(1, 21):
        run.report(step, **{"return": step * params["lr"] + seed % 7})
    (run.dir / "model").write_bytes(bytes(100_000))
"""


def buckets(scratch: Path, rounds: int) -> Iterator[str]:
    if not minio.is_available():
        yield "skipped: it needs minio, iproute2, and the right to make namespaces"
        return
    done = minio.isolated("-m", __name__, scratch, rounds, capture_output=True, text=True)
    yield from (done.stdout + done.stderr).splitlines()


def compare(scratch: Path, rounds: int) -> Iterator[str]:
    (code := scratch / "saving.py").write_text(SAVING)
    studies = {
        "compiled runs": (CLIFF | {"space": GRID}, 40, 25),
        "runs that save 100 kB": ({"trainer": f"{code}:train", "space": RATES}, 10, 10),
    }
    latest: dict[str, str] = {}

    def seconds(command: str, root: str) -> float:
        """Each command is on a machine that has no copy yet."""
        machine = Path(tempfile.mkdtemp(dir=scratch))
        if command == "run":
            latest[root] = f"{root}/{machine.name}-results"
        arguments = (file, "--no-figures", "--out") if command == "run" else ()
        return cost(RLSWEEP, command, *arguments, latest[root], XDG_DATA_HOME=str(machine)).wall

    file, roots = scratch / "study.toml", {"folder": str(scratch), "bucket": f"s3://{minio.BUCKET}"}
    for name, (study, cells, seeds) in studies.items():
        file.write_text(tomli_w.dumps(study | {"seeds": 1}))
        seconds("run", roots["folder"])  # compiles
        for size in SIZES:
            file.write_text(tomli_w.dumps(study | {"seeds": seeds * size}))
            for command in ("run", "status"):
                wall = medians(rounds, {place: partial(seconds, command, root) for place, root in roots.items()})
                ratio = f"{wall['bucket'] / wall['folder']:.2f}x the {wall['folder']:.2f} s of a folder"
                yield f"{cells * seeds * size:,} {name}, {command}: {wall['bucket']:.2f} s, {ratio}"


if __name__ == "__main__":  # inside the namespaces, with which the server ends
    minio.Server(Path(sys.argv[1]))
    print(*compare(Path(sys.argv[1]), int(sys.argv[2])), sep="\n")
