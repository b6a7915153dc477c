"""The curves of runs that are under way."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.design import curve_of
from analysis.report.charts.spec import COLOURS, LARGE, SMALL, Chart, coloured, layer, measured, padded, panel
from analysis.report.sentences.phrases import setting
from analysis.report.tables import Tables
from analysis.statistics.curves import KEYS
from analysis.text import brief, counted

MOST_CURVES, MOST_RUNS, MOST_POINTS = 6, 50, 100


def charts(tables: Tables) -> Iterator[Chart]:
    if tables.unfinished is None:
        return
    design = tables.design
    run = tables.unfinished.groupby(["cell_id", "seed"], sort=False).ngroup()
    points = tables.unfinished.assign(seed=run)[run < MOST_RUNS].dropna(axis="columns", how="all")
    group, cell_ids = pd.factorize(points["cell_id"])
    rows = pd.Index(tables.cells["cell_id"]).get_indexer(cell_ids)
    labels = [brief(setting(design, tables.cells, row), 60) for row in rows]
    names = sorted(points.columns.difference(list(KEYS)), key=lambda name: name != curve_of(design.objective))
    colour, panels = coloured(labels, legend=len(labels) <= len(COLOURS)), []
    for name in names[:MOST_CURVES]:
        curves = pd.DataFrame({"run": points["seed"], "group": group, "x": points["step"], "y": points[name]})
        by_run = (curves := curves[np.isfinite(curves["y"])]).groupby("run")["y"]
        means = curves.groupby(["run", "group", by_run.cumcount() * MOST_POINTS // by_run.transform("size")]).mean()
        lines = means.reset_index(["run", "group"])
        layers = [
            layer("line", dict(lines.items()), color=colour, detail="run"),
            layer("circle", dict(lines.drop_duplicates("run", keep="last").items()), color=colour),
        ]
        x, y = measured("x", "step", padded(lines["x"])), measured("y", name, padded(lines["y"]))
        panels.append(panel(layers, x, y, SMALL if names[1:] else LARGE))
    shown = f"{MOST_RUNS} of " * int(run.max() >= MOST_RUNS) + counted(int(run.max()) + 1, "run")
    caption = f"What {shown} reported so far, coloured by cell. No verdict or interval rests on this."
    yield from [Chart("unfinished", "Unfinished runs", caption, panels)] if panels else ()
