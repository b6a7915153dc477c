"""Each feature at a usual size and at ten times that: by the command, by the Python API, and by the command on Ray."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.measuring import RLSWEEP, Cost, cost, sweep

SIZES = 1, 10
TRAINERS = """
import numpy as np

def train(params, seed, run):
    for step in range(1, 21):
        run.report(step, **{"return": step * params["lr"] + np.random.rand()})

def train_many(params, seeds):
    return {"returns": params["lr"][:, None] * np.arange(100) + np.sin(seeds)[:, None]}
"""
SCRIPT = 'for step in 1 2 3 4 5; do echo "step=$step return=$(($2 % 7 + step)) lr=$1"; done'
RATES = {"lr": {"from": 0.1, "to": 1, "count": 10}}
CLIFF = {"env": "cliff-walking", "agent": "sarsa", "episodes": 200}
GRID = {"alpha": {"from": 0.05, "to": 0.5, "count": 10}, "gamma": [0.9, 0.95, 0.99, 1.0]}
WRITE_TABLE = """
import sys, numpy as np, pandas as pd
shape = 100, 10 * int(sys.argv[2]), 50
cell, seed, step = np.unravel_index(np.arange(np.prod(shape)), shape)
score = (cell % 10) * step + np.random.default_rng(0).normal(size=len(cell))
rows = pd.DataFrame({"a": cell % 10, "b": cell // 10, "seed": seed, "step": step + 1, "score": score})
rows.to_csv(sys.argv[1], index=False)
"""
Ways = dict[str, Callable[[], Cost]]


def studies(scratch: Path) -> dict[str, dict[str, Any]]:
    """Returns them at their usual sizes. Ten times the size is ten times the seeds."""
    (code := scratch / "trainers.py").write_text(TRAINERS)
    (script := scratch / "train.sh").write_text(SCRIPT)
    schedule = {"name": "sarsa", "epsilon": {"start": 0.3, "end": 0.05, "over": 0.5}}
    stages = {"env": "cliff-walking", "agent": "sarsa", "stage": [{"episodes": 300}, {"episodes": 100}]}
    compared = {"env": ["cliff-walking", "catch"], "agent": ["sarsa", "q-learning"], "alpha": GRID["alpha"]}
    return {
        "score study": CLIFF | {"seeds": 10, "space": GRID},
        "function": {"seeds": 5, "trainer": f"{code}:train", "space": RATES},
        "vectorised": {"seeds": 20, "trainer": {"function": f"{code}:train_many", "vectorize": 200}, "space": RATES},
        "command": {"seeds": 5, "trainer": {"command": ["sh", str(script), "{lr}", "{seed}"]}, "space": RATES},
        "early stopping": CLIFF | {"seeds": 10, "space": GRID, "search": {"early_stopping": True}},
        "schedule": CLIFF | {"seeds": 10, "agent": schedule, "space": GRID},
        "stages": stages | {"seeds": 10, "space": {f"stage.2.{name}": axis for name, axis in GRID.items()}},
        "comparison": {"seeds": 10, "episodes": 200, "space": compared},
    }


def _api(code: str, *arguments: object) -> Cost:
    return cost(sys.executable, "-c", f"import sys, sweeps; _, *given = sys.argv; {code}", *arguments)


def _running(scratch: Path, study: dict[str, Any], size: int) -> Ways:
    study = study | {"seeds": study["seeds"] * size}
    (file := scratch / "study.toml").write_text(tomli_w.dumps(study))
    return {
        "command": lambda: sweep(scratch, study)[0],
        "API": lambda: _api("sweeps.run(*given, figures=False)", file, tempfile.mkdtemp(dir=scratch)),
        "Ray": lambda: sweep(scratch, study, "--backend", "ray")[0],
    }


def _importing(scratch: Path, size: int) -> Ways:
    cost(sys.executable, "-c", WRITE_TABLE, table := scratch / "table.csv", size)
    options = "--axes", "a", "b", "--metrics", "score", "--step", "step", "--no-figures"
    call = "sweeps.import_runs(*given, axes=['a', 'b'], metrics='score', step='step', figures=False)"
    return {
        "command": lambda: cost(RLSWEEP, "import", table, "--out", tempfile.mkdtemp(dir=scratch), *options),
        "API": lambda: _api(call, table, tempfile.mkdtemp(dir=scratch)),
    }


def _judging_again(scratch: Path, size: int) -> Ways:
    folder = sweep(scratch, CLIFF | {"seeds": 10 * size, "space": GRID})[1]
    return {
        "command": lambda: cost(RLSWEEP, "report", folder, "--set", "convergence.level=-30", "--no-figures"),
        "API": lambda: _api("sweeps.load(*given, {'convergence.level': -30}).write_report(False)", folder),
    }


def features(scratch: Path, rounds: int) -> Iterator[str]:
    """Measures once, whatever the rounds, since that takes minutes. Each pair is of the usual size and the larger."""
    cases: dict[str, Callable[[int], Ways]] = {}
    for name, study in studies(scratch).items():
        if name in ("score study", "comparison"):  # between them, they compile all that the others need
            sweep(scratch, study | {"seeds": 1})
        cases[name] = partial(_running, scratch, study)
    cases |= {"import": partial(_importing, scratch), "judging again": partial(_judging_again, scratch)}
    for name, ways in cases.items():
        usual, large = ({way: measure().wall for way, measure in ways(size).items()} for size in SIZES)
        line = f"{name}: {usual['command']:.1f} s; ten times the size {large['command'] / usual['command']:.1f}x"
        for way, peer in (("API", "the command"), ("Ray", "local")):
            if way in usual:
                line += f"; {way} {usual[way] / usual['command']:.2f}x and {large[way] / large['command']:.2f}x {peer}"
        yield line
