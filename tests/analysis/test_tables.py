import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis.design import RESERVED_NAMES
from analysis.report import summary, tables
from analysis.statistics import curves
from tests.analysis import synthetic

ROOT = Path(__file__).parents[2]


def study(kind):
    rng = np.random.default_rng(0)
    if kind == "guided":
        design, cells, runs = synthetic.guided_search(rng)
    else:
        design, cells = synthetic.square(6) if kind == "grid" else synthetic.scatter(rng, 300, seeds=4)
        runs = synthetic.simulate(rng, design, cells, synthetic.truth("box", cells))
    return design, cells, runs, synthetic.learning_curves(rng, runs)


@pytest.mark.parametrize("kind", ["grid", "scatter", "guided"])
def test_shuffling_the_rows_changes_no_table(kind):
    design, *frames = study(kind)
    shuffled = [frame.sample(frac=1, random_state=1) for frame in frames]
    first, second = tables.build(design, *frames), tables.build(design, *shuffled)
    for name in tables.NAMES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    pd.testing.assert_frame_equal(curves.sample(frames[1], 100), curves.sample(shuffled[1], 100))


@pytest.mark.parametrize("kind", ["grid", "scatter", "guided"])
@pytest.mark.parametrize("finished", [0, 1, 7, 150])
def test_a_sweep_can_be_reported_at_any_moment(kind, finished):
    design, cells, runs, _ = study(kind)
    report = tables.build(design, cells, runs.sample(finished, random_state=0))
    assert len(report.runs) == finished and len(report.cells) == len(cells)
    assert report.regions.empty and "inside" not in set(report.cells["verdict"])
    assert not re.search(r"\bnan\b|n/a", " ".join(summary.sentences(report)))


def test_every_column_is_documented_and_cannot_clash_with_an_axis():
    report = tables.build(*study("grid"))
    sections = dict(part.split("\n", 1) for part in (ROOT / "docs/tables.md").read_text().split("\n## ")[1:])
    for name in set(tables.NAMES) - {"candidates", "recommendation"}:
        columns = {re.sub(r"^[xy](?=_|$)", "AXIS", column) for column in getattr(report, name)}
        columns = {re.sub("^share_.*", "share_OUTCOME", column.replace("score", "METRIC")) for column in columns}
        assert columns <= set(re.findall(r"`(\w+)`", sections[f"{name}.parquet"]))
    scores, axes = np.random.default_rng(0).normal(size=(8, 3)), {"x": ["a", "b"], "y": ["c", "d"], "z": [1, 2]}
    for name, frame in (
        tables.build(*synthetic.scored(*synthetic.grid(axes), scores, methods="x", tasks=("y",))).frames().items()
    ):
        section = sections[{"candidates": "regions", "recommendation": "cells"}.get(name, name) + ".parquet"]
        assert {each for each in frame if not re.match(r"([xyz]|score)(_|$)", each)} <= set(
            re.findall(r"`(\w+)`", section)
        )
    assert set(report.recommendation) <= set(report.cells)
    assert {*report.runs, *report.cells} - RESERVED_NAMES == {"x", "y", "score", "score_mean"}


def test_sample_is_bounded_and_spread_over_the_cells():
    _, cells, runs, _ = study("grid")
    sizes = curves.sample(runs, 100).groupby("cell_id").size()
    assert (sizes.sum(), len(sizes), sizes.max() - sizes.min()) == (100, len(cells), 1)


def test_a_run_that_stopped_adds_nothing_to_later_bins():
    design, cells = synthetic.grid({}, seeds=2)
    runs = synthetic.simulate(np.random.default_rng(0), design, cells, [0.5])
    stored = pd.DataFrame({"cell_id": "c0", "seed": [0, 1, 1], "episode": [1, 1, 2], "return": [1.0, 0.0, 0.2]})
    curve = tables.build(design, cells, runs, stored).curves
    assert curve[["runs", "running", "return"]].to_numpy().tolist() == [[2, 2, 0.5], [2, 1, 0.2]]


def test_tables_need_no_slow_imports():
    script = "import sys, analysis.report.writing, analysis.report.summary; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, capture_output=True, text=True)
    assert not {"matplotlib", "jinja2", "scipy.stats", "sklearn"} & set(loaded.stdout.split())
