"""The rows of the deep agents' speed. REJAX_PYTHON names the Python of an environment that has rejax."""

import json
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measuring import AVX2, PEERS, medians, nanoseconds_per_step, peer, sweep

# These are the settings of peers/deep_rejax.py, whose four environments make a rollout of 512 steps.
AGENTS: dict[str, dict[str, Any]] = {
    "ppo": {"name": "ppo", "learning_rate": 1e-3, "n_steps": 512, "n_epochs": 4, "batch_size": 128},
    "dqn": {
        "name": "dqn",
        "epsilon": {"start": 1.0, "end": 0.05, "over": 0.1},
        "buffer_size": 10_000,
        "learning_starts": 256,
        "target_update_interval": 500,
    },
}
STEPS = {"ppo": 640_000, "dqn": 96_000}  # for each of 16 runs
PICTURE = {"name": "catch", "rows": 20, "columns": 20}
INSTRUCTIONS = {"native": {}, "AVX2": AVX2}


def _per_step(scratch: Path, study: dict[str, Any], **environment: str) -> partial[float]:
    sweep(scratch, study | {"steps": 10, "seeds": 1}, **environment)  # compiles
    return partial(nanoseconds_per_step, scratch, study, "--workers", 1, **environment)


def _study(name: str, **changes: Any) -> dict[str, Any]:
    return {"seeds": 16, "steps": STEPS[name], "env": "cart-pole", "agent": AGENTS[name]} | changes


def deep(scratch: Path, rounds: int) -> Iterator[str]:
    """Our time is that of the whole command. The peers' is that of training alone, with all of the processor's
    instructions."""
    rejax = os.environ["REJAX_PYTHON"], PEERS / "deep_rejax.py"
    for name, steps in STEPS.items():
        ours = {each: _per_step(scratch, _study(name), **INSTRUCTIONS[each]) for each in INSTRUCTIONS}
        peers = {
            "rejax, 16 seeds": partial(peer, *rejax, name, 16, steps // 15),
            "rejax, 1 seed": partial(peer, *rejax, name, 1, steps // 2),
            "Stable-Baselines3": partial(peer, "deep_sb3.py", "CartPole-v1", json.dumps(AGENTS[name]), 10_240),
        }
        us = {each: ns / 1000 for each, ns in medians(rounds, ours | peers).items()}
        yield f"{name}, us per step: " + ", ".join(f"{each} {us[each]:.1f}" for each in peers)
        best = min(us["rejax, 16 seeds"], us["rejax, 1 seed"])
        for each in ours:
            ratios = f"{best / us[each]:.2f}x rejax, {us['Stable-Baselines3'] / us[each]:.0f}x Stable-Baselines3"
            yield f"{name}, {each}: {us[each]:.2f} us; {ratios}"


def _microseconds_of_training(scratch: Path, study: dict[str, Any]) -> float:
    runs = pd.read_parquet(sweep(scratch, study, "--workers", 1)[1] / "report/runs.parquet")
    return float(runs["seconds"].sum() / runs["steps"].sum() * 1e6)


def deep_shapes(scratch: Path, rounds: int) -> Iterator[str]:
    """These studies are short, so their time is that of the runs alone."""
    for name, agent in AGENTS.items():
        steps = {"ppo": 1_536_000, "dqn": 600_000}[name]  # each study takes about 4 s
        studies = {
            "one run": _study(name, seeds=1, steps=steps),
            "16 units": _study(name, seeds=5, steps=steps, agent=agent | {"net_arch": [16, 16]}),
            "256 units": _study(name, seeds=2, steps=steps // 25, agent=agent | {"net_arch": [256, 256]}),
            "400 inputs": _study(name, seeds=2, steps=steps // 10, env=PICTURE),
        }
        us = medians(rounds, {shape: partial(_microseconds_of_training, scratch, studies[shape]) for shape in studies})
        yield f"{name}, us per step: " + ", ".join(f"{shape} {each:.2f}" for shape, each in us.items())
        cold = sweep(scratch, _study(name, seeds=1, steps=10), RLSWEEP_CACHE=tempfile.mkdtemp(dir=scratch))[0]
        yield f"the first {name} study on a machine: {cold.wall:.1f} s"
