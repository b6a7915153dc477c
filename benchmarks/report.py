"""Time and peak memory of a report: python -m benchmarks.report [--side 10] [--seeds 100]

The default is 1,000,000 runs in 10,000 cells on four axes. Peak memory includes the input frames.
"""

import argparse
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from analysis.design import Design
from analysis.report import tables, writing
from analysis.statistics import curves
from tests.analysis import synthetic


def study(side: int, seeds: int) -> tuple[Design, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Returns a grid's design, its cells, its runs in no order, and the sampled runs' curves."""
    rng, values = np.random.default_rng(0), np.linspace(0, 1, side).round(4).tolist()
    design, cells = synthetic.grid(dict.fromkeys(("x", "y", "u", "v"), values), seeds=seeds)
    runs = synthetic.simulate(rng, design, cells, synthetic.truth("ridge", cells)).sample(frac=1, random_state=0)
    return design, cells, runs, synthetic.learning_curves(rng, runs.merge(curves.sample(runs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10, help="values on each of the four axes")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    design, cells, runs, sampled = study(options.side, options.seeds)

    start = time.perf_counter()
    built = tables.build(design, cells, runs, sampled)
    middle = time.perf_counter()
    with TemporaryDirectory() as folder:
        writing.write(Path(folder), built, figures=True)
    end = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{len(runs):,} runs in {len(cells):,} cells")
    print(f"tables {middle - start:.2f} s, files and page {end - middle:.2f} s, peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
