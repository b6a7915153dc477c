"""How far early stopping let each cell get, along each axis."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from analysis.report.charts import choosing
from analysis.report.charts.spec import BLUE, GREY, LARGE, SMALL, STAR, Chart, coloured, layer, panel, ruled
from analysis.report.charts.strips import MOST_TICKS, Strip
from analysis.report.tables import Tables
from analysis.space import Scale, scales

MOST_AXES, MOST_DOTS = 12, 1000


def charts(tables: Tables) -> Iterator[Chart]:
    design, cells = tables.design, tables.cells
    if not (varied := [scale for scale in scales(design, cells) if scale.varies][:MOST_AXES]):
        return
    rung, stopped, star = (
        cells["rung"].to_numpy(),
        cells["stopped"].to_numpy(),
        np.flatnonzero(choosing.is_recommended(tables)),
    )
    across, up = np.random.default_rng(0).uniform(-0.3, 0.3, (2, len(cells)))  # so that no dot hides another
    rows, size = (
        np.union1d(choosing.sample(tables, MOST_DOTS), np.flatnonzero(~stopped)),
        SMALL if varied[1:] else LARGE,
    )
    rungs, colour = np.arange(rung.max() + 1), coloured(["stopped early", "not stopped"], (GREY, BLUE))
    heights, panels = ruled("y", "rung reached", (-0.6, rungs[-1] + 0.6), rungs, list(map(str, rungs))), []
    for strip in (Strip.of(_as_range(scale), 4) for scale in varied):
        x, y = (
            strip.places + across * (not strip.scale.continuous or np.isnan(strip.scale.position)),
            rung + up * stopped,
        )
        dots = {"cell": rows, "x": x[rows], "y": y[rows], "group": (~stopped[rows]).astype(int)}
        layers = [
            layer({"type": "circle", "size": 40, "opacity": 0.85}, dots, color=colour),
            layer(STAR, {"cell": star, "x": x[star], "y": y[star]}),
        ]
        panels.append(panel(layers, strip.channel("x", size[0]), heights, size))
    caption = (
        f"Each dot is a cell{', and the stopped ones are a sample' * (len(rows) < len(cells))}. On each rung, "
        f"cells ran longer or on more seeds, and those with the better {design.pruned_by} went on. A cell that was "
        "stopped looked worse then, which does not show that it is. The star is the recommendation."
    )
    yield Chart("rungs", "How far each cell got", caption, panels)


def _as_range(scale: Scale) -> Scale:
    """A list of points may have as many values on an axis as it has points."""
    if scale.axis.categorical or len(scale.levels) <= MOST_TICKS:
        return scale
    return Scale(replace(scale.axis, values=None, low=scale.levels[0], high=scale.levels[-1]), scale.position)
