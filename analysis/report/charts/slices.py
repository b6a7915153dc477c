"""Slices through the fitted surface, with its contour at the level that a region must reach."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from analysis.arrays import Floats
from analysis.regions.contour import Fit
from analysis.regions.surface import features
from analysis.report.charts import choosing
from analysis.report.charts.spec import STAR, Chart, Spec, layer, panel, shaded
from analysis.report.charts.strips import Strip
from analysis.report.sentences.phrases import explained, summed_up
from analysis.report.tables import Tables
from analysis.space import Scale
from analysis.text import number, stated

STEPS, MOST_AXES = 32, 3


def charts(fit: Fit, tables: Tables) -> Iterator[Chart]:
    design, varied = fit.design, choosing.by_influence(fit.design, tables)
    strips = [Strip.of(scale, STEPS, STEPS) for scale in varied[:MOST_AXES]]
    strips = [replace(strip, labels=strip.labels[: strip.bins]) for strip in strips]
    pairs = [sorted(pair, key=lambda strip: design.axes.index(strip.scale.axis)) for pair in combinations(strips, 2)]
    if not pairs:
        return
    size = (230, 210) if pairs[1:] else (480, 340)
    level = number(fit.level, 4) if design.scored else stated(fit.level)
    caption = f"The surface explains {explained(fit)}. The line is its contour at {level}."
    caption += " The star is the recommendation."
    caption += " Each slice holds the other axes at that setting." * (len(varied) > 2)
    panels = [_slice(fit, tables, across, up, size) for across, up in pairs]
    yield Chart(f"{choosing.prefix(tables, design)}surface", "The fitted surface", caption, panels)


def _slice(fit: Fit, tables: Tables, across: Strip, up: Strip, size: tuple[int, int]) -> Spec:
    from contourpy import contour_generator

    design, (x, y) = fit.design, np.meshgrid(np.arange(across.bins), np.arange(up.bins))
    tiles, best = {across.scale.name: (across, x.ravel()), up.scale.name: (up, y.ravel())}, choosing.ranked(tables)[0]
    scales = [
        Scale(
            scale.axis,
            _middles(tiles[scale.name][0])[tiles[scale.name][1]]
            if scale.name in tiles
            else np.full(x.size, scale.position[best]),
        )
        for scale in fit.scales
    ]
    values = fit.predict(features(scales)).reshape(x.shape)
    low, high = choosing.drawn_range(design, choosing.objectives(design, tables))
    colour = shaded(
        summed_up(design) if design.scored else "chance of converging", low, high, design.maximise, not design.scored
    )
    # Tiles overlap a little, so that no seam shows between them.
    ends = {"x2": np.minimum(x + 1.1, across.bins).ravel(), "y2": np.minimum(y + 1.1, up.bins).ravel()}
    data = {"x": x.ravel(), "y": y.ravel(), "value": values.ravel(), **ends}
    layers = [layer("rect", data, x2="x2", y2="y2", color=colour)]
    xs, ys = (np.concatenate([[0], strip.centres, [strip.bins]]) for strip in (across, up))
    lines: Any = contour_generator(xs, ys, np.pad(values, 1, mode="edge")).lines(fit.level)
    if lines:
        points, line = np.concatenate(lines), np.repeat(np.arange(len(lines)), list(map(len, lines)))
        path = {"x": points[:, 0], "y": points[:, 1], "line": line, "order": np.arange(len(line))}
        for ink, width in (("white", 4), ("black", 1.8)):
            layers.append(
                layer({"type": "line", "color": ink, "strokeWidth": width}, path, detail="line", order="order")
            )
    star = np.flatnonzero(choosing.is_recommended(tables) & (across.tile < across.bins) & (up.tile < up.bins))
    layers.append(layer(STAR, {"cell": star, "x": across.places[star], "y": up.places[star]}))
    return panel(layers, across.channel("x", size[0]), up.channel("y"), size)


def _middles(strip: Strip) -> Floats:
    if strip.scale.continuous:
        return strip.scale.evenly(2 * strip.bins + 1)[1::2]
    return np.array([part[len(part) // 2] for part in np.array_split(strip.scale.levels, strip.bins)])
