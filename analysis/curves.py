"""Learning curves. A run that has stopped keeps its last value, so that later bins do not show only the slow runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Floats, Ints, group_means, group_sums
from analysis.evidence import cell_of

MOST_RUNS = 5000
KEYS = ("cell_id", "seed", "episode")


@dataclass(frozen=True)
class RunCurves:
    """Matrices with a row per sampled run and a column per bin of episodes."""

    cell: Ints
    seed: Ints
    episodes: Ints
    running: Flags
    measures: dict[str, Floats]


def sample(runs: pd.DataFrame, most: int = MOST_RUNS) -> pd.DataFrame:
    """The `cell_id` and `seed` of the runs whose curves a report needs: every cell's first seed, its second, ..."""
    usable = runs.loc[runs["status"] != "error", ["cell_id", "seed", "turn"]]
    if len(usable) > most:
        usable = usable[usable["turn"] <= np.partition(usable["turn"].to_numpy(), most)[most]]
        scrambled = pd.util.hash_pandas_object(usable[["cell_id", "seed"]], index=False).to_numpy()
        usable = usable.iloc[np.lexsort((scrambled, usable["turn"].to_numpy()))[:most]]
    return usable[["cell_id", "seed"]].sort_values(["cell_id", "seed"], ignore_index=True)


def by_run(cells: pd.DataFrame, curves: pd.DataFrame | None) -> RunCurves:
    if curves is None or curves.empty:
        nothing = np.zeros(0, dtype=np.int64)
        return RunCurves(nothing, nothing, nothing, np.zeros((0, 0), dtype=bool), {})
    seeds, seed = np.unique(curves["seed"].to_numpy(np.int64), return_inverse=True)
    keys, row = np.unique(cell_of(cells, curves) * len(seeds) + seed, return_inverse=True)
    episodes, column = np.unique(curves["episode"].to_numpy(np.int64), return_inverse=True)
    source = np.full((len(keys), len(episodes)), -1)
    source[row, column] = np.arange(len(curves))
    running = source >= 0
    latest = np.maximum.accumulate(np.where(running, np.arange(len(episodes)), 0), axis=1)
    source = np.take_along_axis(source, latest, axis=1)
    measures = {
        name: np.append(curves[name].to_numpy(float, na_value=np.nan), np.nan)[source]
        for name in sorted(set(curves.columns) - set(KEYS))
    }
    return RunCurves(keys // len(seeds), seeds[keys % len(seeds)], episodes, running, measures)


def table(cells: pd.DataFrame, curves: RunCurves) -> pd.DataFrame:
    """The mean curve of each cell that has sampled runs."""
    present, place, sizes = np.unique(curves.cell, return_inverse=True, return_counts=True)
    bins = len(curves.episodes)
    group, groups = (place[:, None] * bins + np.arange(bins)).ravel(), len(present) * bins
    return pd.DataFrame(
        {
            "cell_id": cells["cell_id"].array.take(np.repeat(present, bins)),
            "episode": np.tile(curves.episodes, len(present)),
            "runs": np.repeat(sizes, bins),
            "running": group_sums(group, curves.running.ravel(), groups).astype(np.int64),
            **{name: group_means(group, values.ravel(), groups) for name, values in curves.measures.items()},
        }
    )
