"""Shows how often the deep agents solve their tasks, beside Stable-Baselines3 on Gymnasium at the same settings.

python -m benchmarks.deep_learning FIGURE.png [--peer-seeds 5] [--out DIR]

A seed of the peer takes about four minutes for all cases, so all results are kept in DIR. Delete it to train
them again.
"""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

import sweeps
from benchmarks.peers.deep_sb3 import greedy_returns

SEEDS, EVALUATIONS, EPISODES = range(100, 120), 10, 10  # the settings were chosen on seeds below 100
ENVS = {
    "CartPole-v1": {"name": "cart-pole", "scale_observations": False},
    "Acrobot-v1": {"name": "acrobot"},
    "Pendulum-v1": {"name": "pendulum"},
}
DQN = {
    "name": "dqn",
    "learning_rate": {"start": 4e-3, "end": 0},
    "epsilon": {"start": 1, "end": 0.1, "over": 0.2},
    "train_freq": 256,
    "gradient_steps": 128,
    "target_update_interval": 256,
}
PPO = {"name": "ppo", "learning_rate": {"start": 2e-3, "end": 0}, "batch_size": 128}


class Case(NamedTuple):
    env: str
    agent: dict[str, Any]
    steps: int
    level: float  # the last evaluation's mean return that counts as solving the task

    @property
    def every(self) -> int:
        return self.steps // EVALUATIONS

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self, sort_keys=True).encode()).hexdigest()[:16]


CASES = [
    Case("CartPole-v1", DQN, 50_000, 475),
    Case("Acrobot-v1", DQN, 50_000, -100),
    Case("CartPole-v1", PPO | {"n_steps": 1024}, 50_000, 475),
    Case("Acrobot-v1", PPO | {"n_steps": 1024}, 50_000, -100),
    Case("Pendulum-v1", PPO | {"gamma": 0.95}, 100_000, -250),
]


def ours(case: Case, folder: Path) -> np.ndarray:
    """Returns a row of evaluations for each seed."""
    study = {"seeds": list(SEEDS), "steps": case.steps, "env": ENVS[case.env], "agent": case.agent}
    sweeps.run(study | {"evaluation": {"every": case.every, "episodes": EPISODES}}, folder, figures=False)
    curves = pd.read_parquet(folder / "runs", columns=["curve.eval_return"])["curve.eval_return"]
    return np.array([curve[~np.isnan(curve)] for curve in curves])


def theirs(case: Case, folder: Path, seeds: int) -> np.ndarray:
    """Returns a row of evaluations for at least this many seeds, and for any others that the folder holds."""
    for seed in SEEDS[:seeds]:
        if not (file := folder / f"peer-{seed}.json").exists():
            file.write_text(json.dumps(greedy_returns(case.env, case.agent, case.steps, case.every, EPISODES, seed)))
    return np.array([json.loads(file.read_text()) for file in folder.glob("peer-*.json")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure")
    parser.add_argument("--peer-seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, default="results/deep-learning")
    options = parser.parse_args()
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    *panels, spare = figure.subplots(2, 3).flat
    for panel, case in zip(panels, CASES, strict=True):
        title, folder = f"{case.agent['name']} on {ENVS[case.env]['name']}", options.out / case.digest
        own, peer = ours(case, folder), theirs(case, folder, options.peer_seeds)
        steps = range(case.every, case.steps + 1, case.every)
        for name, returns in {"rlsweep": own, "Stable-Baselines3": peer}.items():
            low, median, high = np.quantile(returns, [0.25, 0.5, 0.75], axis=0)
            (line,) = panel.plot(steps, median, label=name)
            panel.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
            solved = f"{(returns[:, -1] >= case.level).sum()} of {len(returns)} seeds reach {case.level}"
            print(f"{title}, {name}: {solved}; the mean of all evaluations is {returns.mean():.0f}")
        print(
            f"  Mann and Whitney's test of the seeds' means: p = {mannwhitneyu(own.mean(1), peer.mean(1)).pvalue:.2f}"
        )
        panel.axhline(case.level, color="grey", linestyle=":", label="counts as solved")
        panel.set_title(f"{title}: {len(own)} and {len(peer)} seeds", fontsize="medium")
        panel.set(xlabel="step", ylabel="greedy return", xticks=[0, case.steps // 2, case.steps])
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center", title="Median and quartiles", frameon=False)
    spare.set_axis_off()
    figure.savefig(options.figure, dpi=90)


if __name__ == "__main__":
    main()
