"""The measurements. Each takes a scratch folder and a number of rounds, and yields lines."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.buckets import buckets
from benchmarks.deep import deep, deep_shapes
from benchmarks.features import features
from benchmarks.importing import imports
from benchmarks.measuring import AVX2, PEERS, RLSWEEP, again, cost, medians, nanoseconds_per_step, peer, sweep
from rlcore.envs import truck as truck_module
from sweeps.study.document import TEMPLATE, read

TRUCK: dict[str, Any] = {
    "seeds": 8,
    "episodes": 40_000,
    "env": {"name": "truck", "failure_reward": -0.5},
    "agent": {"name": "neural-td", "alpha_ratio": 8, "bootstrap_failures": True},
    "space": {"epsilon": [0.02, 0.1], "gamma": [0.975, 0.99], "lambda": [0.6, 0.85], "alpha": [0.00025, 0.0005]},
    "convergence": {"rule": "plateau", "stop": False},
}
JEEP: dict[str, Any] = {
    "seeds": 32,
    "episodes": 20_000,
    "env": {"name": "jeep", "distance": 6, "tank": 3},
    "agent": {"name": "td-value", "epsilon": 0.1, "gamma": 0.99},
    "convergence": {"rule": "greedy-optimal", "stop": False},
}
TINY = JEEP | {"episodes": 1, "agent": {"name": "td-value"}, "env": {"name": "jeep", "distance": 4}}
HUNDRED = {"from": 0.01, "to": 1, "count": 100}


def changed(study: dict[str, Any], **tables: Any) -> dict[str, Any]:
    return study | {name: study.get(name, {}) | new if isinstance(new, dict) else new for name, new in tables.items()}


def _per_step(scratch: Path, study: dict[str, Any], *options: Any, **environment: str) -> partial[float]:
    sweep(scratch, study | {"episodes": 1000, "seeds": 1}, **environment)  # compiles
    return partial(nanoseconds_per_step, scratch, study, *options, **environment)


def truck(scratch: Path, rounds: int) -> Iterator[str]:
    flags = "-O3", "-march=native", "-mprefer-vector-width=512", "-ffast-math"
    cost("cc", *flags, PEERS / "truck.c", "-lm", "-o", scratch / "truck")
    peers = {
        "C": partial(peer, scratch / "truck", 50_000_000),
        "JAX": partial(peer, "truck_jax.py"),
        "NumPy": partial(peer, "truck_numpy.py"),
    }
    ours = {
        "128 runs, 1 worker": _per_step(scratch, TRUCK, "--workers", 1),
        "128 runs, 2 workers": _per_step(scratch, TRUCK, "--workers", 2),
    }
    ns = medians(rounds, ours | peers)
    yield "ns per step: " + ", ".join(f"{name} {ns[name]:,.0f}" for name in peers)
    for name in ours:
        yield f"{name}: {ns[name]:.1f} ns; " + ", ".join(f"{ns[other] / ns[name]:.2f}x {other}" for other in peers)


def truck_avx2(scratch: Path, rounds: int) -> Iterator[str]:
    cost("cc", "-O3", "-march=znver3", "-ffast-math", PEERS / "truck.c", "-lm", "-o", scratch / "truck")
    ours = _per_step(scratch, TRUCK, "--workers", 1, **AVX2)
    ns = medians(rounds, {"ours": ours, "C": partial(peer, scratch / "truck", 50_000_000)})
    yield f"128 runs, 1 worker: {ns['ours']:.1f} ns per step, C {ns['C']:.0f}: {ns['C'] / ns['ours']:.2f}x"


def variants(scratch: Path, rounds: int) -> Iterator[str]:
    base = changed(TRUCK, seeds=4)
    copy = shutil.copy(truck_module.__file__, scratch / "my_truck.py")
    studies = {
        "51 hidden units": base,
        "11 hidden units": changed(base, agent={"hidden": 11}),
        "128 hidden units": changed(base, agent={"hidden": 128}),
        "momentum trace": changed(base, agent={"trace": "momentum"}),
        "early stopping": base | {"seeds": 16, "convergence": {"rule": "threshold", "level": 0.6}},
        "mountain-car": base | {"env": {"name": "mountain-car"}, "episodes": 10_000},
        "plug-in copy of the truck": changed(base, env={"name": f"{copy}:truck"}),
    }
    ns = medians(rounds, {name: _per_step(scratch, study, "--workers", 1) for name, study in studies.items()})
    yield from (f"{name}: {each:.1f} ns, {each / ns['51 hidden units']:.2f} of the first" for name, each in ns.items())


def alone(scratch: Path, rounds: int) -> Iterator[str]:
    one = TRUCK | {"seeds": 1, "episodes": 400_000, "space": {"alpha": 0.00025}}
    ns = medians(rounds, {"ours": _per_step(scratch, one), "JAX": partial(peer, "truck_jax.py", 1, 1_000_000)})
    yield f"one run: {ns['ours']:.0f} ns per step, JAX {ns['JAX']:,.0f}: {ns['JAX'] / ns['ours']:.1f}x"


def jeep(scratch: Path, rounds: int) -> Iterator[str]:
    plane = JEEP | {"env": {"name": "jeep2d", "width": 3, "height": 3, "tank": 4}, "seeds": 64, "episodes": 100_000}
    for name, study in {"1D": JEEP | {"seeds": 128}, "2D": plane}.items():
        ns = medians(
            rounds, {"ours": _per_step(scratch, study, "--workers", 1), "dict": partial(peer, "jeep_dict.py", name)}
        )
        yield f"{name}: {ns['ours']:.1f} ns per step, plain Python {ns['dict']:,.0f}: {ns['dict'] / ns['ours']:.0f}x"


def overhead(scratch: Path, rounds: int) -> Iterator[str]:
    studies = {
        "100,000 runs in 1,000 cells": (
            TINY | {"seeds": 100, "space": {"epsilon": HUNDRED, "gamma": HUNDRED | {"count": 10}}}
        ),
        "1,000,000 runs in 100 cells": (TINY | {"seeds": 10_000, "space": {"epsilon": HUNDRED}}),
        "1,000,000 runs in 10,000 cells": (TINY | {"seeds": 100, "space": {"epsilon": HUNDRED, "gamma": HUNDRED}}),
    }
    sweep(scratch, TINY)
    latest = {}

    def microseconds(name: str) -> float:
        latest[name] = sweep(scratch, studies[name])
        return latest[name][0].cpu / int(name.split()[0].replace(",", "")) * 1e6

    us = medians(
        rounds,
        {name: partial(microseconds, name) for name in studies} | {"Optuna": partial(peer, "optuna_ask_tell.py")},
    )
    yield f"Optuna's ask and tell, in memory: {us['Optuna']:.0f} us of CPU per trial"
    for name, (spent, _) in latest.items():
        share = us[name] / us["Optuna"]
        totals = f"{spent.wall:.1f} s, {spent.memory / 1e9:.2f} GB"
        yield f"{name}: {us[name]:.1f} us of CPU per run, {share:.3f} of Optuna's; {totals}"
    folder = latest[name][1]
    seconds = medians(
        rounds, {"again": lambda: again(folder).wall, "status": lambda: cost(RLSWEEP, "status", folder).wall}
    )
    yield f"the last, run again: {seconds['again']:.1f} s; its status: {seconds['status']:.1f} s"


def function(scratch: Path, rounds: int) -> Iterator[str]:
    """What each further run of a function that does nothing costs, on one worker."""
    (scratch / "idle.py").write_text("import numpy\ndef train(params, seed): return {'v': numpy.random.rand()}")
    study = {"trainer": f"{scratch / 'idle.py'}:train", "search": {"objective": "v"}}

    def ours(runs: int) -> float:
        return sweep(scratch, study | {"seeds": runs}, "--workers", 1)[0].wall

    def tune(runs: int) -> float:
        return cost(sys.executable, "-m", "benchmarks.peers.tuners", "tune", runs, 0).wall

    ms = medians(
        rounds,
        {
            "ours": lambda: (ours(2010) - ours(10)) / 2000 * 1e3,
            "a bare fork with NumPy loaded": partial(peer, "fork.py"),
            "Ray Tune, reusing its processes on all cores": lambda: (tune(110) - tune(10)) / 100 * 1e3,
        },
    )
    yield f"a run in a process of its own: {(own := ms.pop('ours')):.1f} ms"
    yield from (f"{name}: {each:.1f} ms, {each / own:.2f}x ours" for name, each in ms.items())


def cells(scratch: Path, rounds: int) -> Iterator[str]:
    """Once, whatever the rounds: it takes minutes."""
    spent, _ = sweep(scratch, TINY | {"seeds": 1, "space": dict.fromkeys(("epsilon", "gamma", "alpha"), HUNDRED)})
    yield f"1,000,000 cells of one run: {spent.cpu:.0f} us of CPU each; {spent.wall:.0f} s, {spent.memory / 1e9:.1f} GB"


def scaling(scratch: Path, rounds: int) -> Iterator[str]:
    # From divergence within milliseconds to the whole budget.
    uneven = changed(TRUCK, seeds=20, space={"alpha": [0.0001, 0.0004, 0.003, 0.3]}, convergence={"stop": True})
    nothing = changed(uneven, episodes=2, convergence={"window": 1, "span": 2})
    sweep(scratch, nothing)
    for backend in ("local", "ray"):

        def seconds(workers: int, backend: str = backend) -> float:
            options = "--backend", backend, "--workers", workers
            return sweep(scratch, uneven, *options)[0].wall - sweep(scratch, nothing, *options)[0].wall

        one, two = medians(rounds, {"one": partial(seconds, 1), "two": partial(seconds, 2)}).values()
        yield f"{backend}: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x"


def start(scratch: Path, rounds: int) -> Iterator[str]:
    small = read(TEMPLATE) | {"seeds": 4, "episodes": 500}
    sweep(scratch, small)
    seconds = medians(
        5 * rounds,
        {
            "imports": lambda: cost(sys.executable, "-c", "import numba, pandas, pyarrow").wall,
            "small": lambda: sweep(scratch, small)[0].wall,
            "help": lambda: cost(RLSWEEP, "--help").wall,
            "list": lambda: cost(RLSWEEP, "list").wall,
        },
    )
    ratio = seconds["small"] / seconds["imports"]
    yield f"a small study: {seconds['small']:.2f} s, {ratio:.2f}x the {seconds['imports']:.2f} s of the imports"
    yield f"--help: {seconds['help']:.2f} s; list: {seconds['list']:.2f} s"
    for name, study in {"jeep": small, "truck": TRUCK | {"episodes": 1000, "seeds": 1}}.items():
        cold = medians(
            rounds, {name: lambda s=study: sweep(scratch, s, RLSWEEP_CACHE=tempfile.mkdtemp(dir=scratch))[0].wall}
        )
        yield f"the first {name} study on a machine: {cold[name]:.1f} s"


def today(scratch: Path, rounds: int) -> Iterator[str]:
    """Sixteen truck runs of about 100,000 steps each, from the command's start to its end."""
    study = TRUCK | {"seeds": 1, "episodes": 2000}
    folder = sweep(scratch, study)[1]
    steps = int(pd.read_parquet(folder / "report/runs.parquet")["steps"].mean())
    tuners = {name: (sys.executable, "-m", "benchmarks.peers.tuners", name, 16, steps) for name in ("tune", "optuna")}
    contenders = {name: lambda command=command: cost(*command).wall for name, command in tuners.items()}
    wall = medians(rounds, {"ours": lambda: sweep(scratch, study)[0].wall} | contenders)
    yield f"16 runs of {steps:,} steps: {wall['ours']:.2f} s"
    yield from (
        f"{name} on the NumPy peer: {wall[name]:.1f} s, {wall[name] / wall['ours']:.0f}x ours" for name in tuners
    )


ROWS = {
    row.__name__: row
    for row in (
        *(truck, truck_avx2, variants, alone, jeep, deep, deep_shapes),
        *(overhead, function, cells, scaling, start, today, imports, features, buckets),
    )
}
