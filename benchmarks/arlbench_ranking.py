"""Runs `ppo` at the 256 settings of ARLBench's CartPole sweep, and compares the two rankings.

python -m benchmarks.arlbench_ranking cc_cartpole_ppo.csv.gz [--seeds 3] [--out DIR]

The file is from results_combined/sobol of github.com/automl/arlbench (Becktepe, Dierkes and others; BSD-3). What
it does not vary is in runscripts/configs/experiments/cc_cartpole_ppo.yaml there.
"""

import argparse
from itertools import combinations
from statistics import mean

import pandas as pd

import sweeps

NAMES = {"clip_eps": "clip_range", "vf_clip_eps": "clip_range_vf", "minibatch_size": "batch_size"}
ROLLOUT = 8 * 32  # their environments, and the steps of each
EVERY = 40 * ROLLOUT  # they round 10,000 steps up to whole rollouts


def self_correlation(by_seed: pd.DataFrame, seeds: int) -> float:
    """Returns about what a perfect copy of their agent would score, given the noise of seeds and the ties."""
    return mean(
        by_seed[some].mean(axis=1).corr(by_seed.drop(columns=some).mean(axis=1), method="spearman")
        for some in map(list, combinations(by_seed, seeds))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", default="results/arlbench")
    options = parser.parse_args()
    data = pd.read_csv(options.file)
    points = data.groupby("run_id").first().filter(like="hp_config.")
    points = points.rename(columns=lambda name: name.removeprefix("hp_config.")).rename(columns=NAMES)
    points["vf_coef"] /= 2  # their loss is half the squared error
    study = {
        "seeds": options.seeds,
        "steps": 10 * EVERY,
        "env": {"name": "cart-pole", "scale_observations": False},
        "agent": {"name": "ppo", "n_steps": ROLLOUT, "n_epochs": 20},
        "evaluation": {"every": EVERY, "episodes": 32},
        "search": {"sampler": "list", "points": points.to_dict("records")},
    }
    runs = sweeps.run(study, options.out, workers=options.workers, figures=False).runs
    ours = runs.groupby("learning_rate")[["eval_return_final", "eval_return_auc"]].mean().loc[points["learning_rate"]]
    for name, rows in {"final": data[data["budget"] == data["budget"].max()], "auc": data}.items():
        theirs, own = rows.groupby("run_id")["performance"].mean(), ours[f"eval_return_{name}"].set_axis(points.index)
        correlation = own.corr(theirs, method="spearman")
        print(f"{name}: Spearman {correlation:.2f}; the mean returns are {own.mean():.0f} and {theirs.mean():.0f}")
        by_seed = rows.pivot_table(index="run_id", columns="seed", values="performance")
        print(f"  {options.seeds} of their seeds against their others: {self_correlation(by_seed, options.seeds):.2f}")
        gap = own - theirs
        for axis in points.corrwith(gap, method="spearman").abs().nlargest(2).index:
            groups = pd.qcut(points[axis], 5, precision=6) if points[axis].nunique() > 10 else points[axis]
            for group, gaps in gap.groupby(groups, observed=True):
                print(f"  {axis} = {group}: ours less theirs is {gaps.mean():.0f}, give or take {gaps.sem():.0f}")


if __name__ == "__main__":
    main()
