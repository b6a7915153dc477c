"""Where an objective is good, as a heat map. Which axes it shows, and which it holds, are parameters of its spec."""

from collections.abc import Iterator

import numpy as np

from analysis.arrays import Flags, has
from analysis.design import Design
from analysis.regions.assessment import Assessment
from analysis.regions.boxes import Box
from analysis.report.charts import choosing
from analysis.report.charts.parameter_study import horizontal
from analysis.report.charts.spec import GREY, STAR, Chart, Spec, plain, shaded
from analysis.report.charts.strips import Strip
from analysis.report.sentences.phrases import summed_up, where_title
from analysis.report.tables import Tables
from analysis.statistics.verdicts import INSIDE, UNDECIDED

MOST_CELLS, MOST_DOTS = 20_000, 2000
AVERAGED = -1


def charts(assessment: Assessment, tables: Tables) -> Iterator[Chart]:
    design, cells = assessment.design, len(tables.cells)
    bins, levels = int(np.clip(np.sqrt(cells / 5), 3, 16)), 100 if cells <= MOST_CELLS else 30
    strips = [Strip.of(scale, bins, levels) for scale in choosing.by_influence(design, tables)]
    sharing = horizontal(design, [strip.scale for strip in strips])
    # Where each agent has an axis of its own, a heat map would be mostly blank, and the parameter study says all.
    if len(strips) < 2 or (design.scored and 1 < len(sharing) >= len(strips) - 1):
        return
    strips[:2] = sorted(strips[:2], key=lambda strip: design.axes.index(strip.scale.axis))
    is_grid = design.sampler == "grid" and cells <= MOST_CELLS
    best = choosing.best_with(tables, [strip.scale for strip in strips])
    held = [int(strip.tile[cell]) if is_grid else AVERAGED for strip, cell in zip(strips, best, strict=True)]
    params = {"axes": list(map(_described, strips)), "across": 0, "up": 1, "held": held}
    shared = {
        "params": [{"name": name, "value": value} for name, value in params.items()],
        "datasets": {"cells": _cells(design, tables, strips), "boxes": _boxes(assessment, strips)},
    }
    name, view = f"{choosing.prefix(tables, design)}map", _view(design, tables, len(strips), is_grid)
    yield Chart(name, where_title(design), _caption(design, is_grid, cells), [view], 1, shared)


def _described(strip: Strip) -> Spec:
    ticks, names = strip.ticks()
    slant = -40 if sum(len(name) + 2 for name in names) > 45 else 0
    own = {"title": strip.title, "name": strip.scale.title, "bins": strip.bins, "labels": strip.labels}
    return own | {"ticks": plain(ticks), "names": names, "slant": slant}


def _cells(design: Design, tables: Tables, strips: list[Strip]) -> list[Spec]:
    values, rows = choosing.objectives(design, tables), choosing.sample(tables, MOST_CELLS)
    if design.scored:
        marks = np.where(tables.cells["near_best"], "filled", "")
    else:
        marks = np.select(
            [has(tables.cells, "verdict", each) for each in (INSIDE, UNDECIDED)], ["filled", "hollow"], ""
        )
    columns = {
        "cell": rows,
        "tiles": np.column_stack([strip.tile[rows] for strip in strips]),
        "value": np.clip(values, *choosing.drawn_range(design, values))[rows],
        "mark": marks[rows],
        "star": choosing.is_recommended(tables)[rows].astype(int),
    }
    found = [dict(zip(columns, row, strict=True)) for row in zip(*map(plain, columns.values()), strict=True)]
    places = np.column_stack([strip.places[rows] for strip in strips])
    for row, place in zip(found, places, strict=True):
        if row["star"] or (design.sampler != "grid" and len(rows) <= MOST_DOTS):
            row["places"] = plain(place, 4)
    return [row for row in found if row["value"] is not None]


def _boxes(assessment: Assessment, strips: list[Strip]) -> list[Spec]:
    """Returns the regions, or failing those the best candidate."""
    return [
        {
            "proven": region.proven,
            "extents": [_extents(strip, region.box) for strip in strips],
            "taken": [_taken(strip, region.box).tolist() for strip in strips],
        }
        for region in assessment.regions or assessment.candidates[:1]
    ]


def _taken(strip: Strip, box: Box) -> Flags:
    taken = np.isin(np.arange(len(strip.labels)), strip.tile[box.members])
    return taken | (not taken[: strip.bins].any())  # an axis that none of its cells has does not bind it


def _extents(strip: Strip, box: Box) -> list[list[float]]:
    """Returns the stretches of a strip that a box takes up."""
    taken, exact = np.isin(np.arange(len(strip.labels)), strip.tile[box.members]), []
    if strip.scale.continuous and taken[: strip.bins].any():
        exact, taken[: strip.bins] = (
            [plain(strip.scale.unit(np.array(box.bounds[strip.scale.name])) * strip.bins)],
            False,
        )
    changes = np.flatnonzero(np.diff(taken, prepend=False, append=False)).reshape(-1, 2)
    return [*exact, *plain(changes)]


def _view(design: Design, tables: Tables, axes: int, is_grid: bool) -> Spec:
    is_free = [f"across == {n} || up == {n} || held[{n}] < 0" for n in range(axes)]

    def where_held(test: str) -> Spec:
        return {"filter": " && ".join(f"({free} || {test.format(n)})" for n, free in enumerate(is_free))}

    def calculated(**fields: str) -> list[Spec]:
        return [{"calculate": expression, "as": name} for name, expression in fields.items()]

    low, high = choosing.drawn_range(design, choosing.objectives(design, tables))
    title = summed_up(design) if design.scored else "runs that converged"
    colour = shaded(title, low, high, design.maximise, shares=not design.scored)
    shown = where_held("datum.tiles[{0}] == held[{0}] || datum.tiles[{0}] == axes[{0}].bins")
    sums = [("mean", "value", "value"), ("count", "cell", "cells"), ("min", "cell", "cell"), ("max", "mark", "mark")]
    tiles = [
        shown,
        *calculated(x="datum.tiles[across]", y="datum.tiles[up]"),
        {"aggregate": [{"op": op, "field": of, "as": name} for op, of, name in sums], "groupby": ["x", "y"]},
        # Tiles overlap by about a pixel, so that no seam shows between them.
        *calculated(x2="datum.x + 1 + length(axes[across].labels) / 600"),
        *calculated(y2="datum.y + 1 + length(axes[up].labels) / 600"),
    ]
    placed = [shown, {"filter": "isValid(datum.places)"}, *calculated(x="datum.places[across]", y="datum.places[up]")]
    corners = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    size = {"expr": "clamp(9000 / length(axes[across].labels) / length(axes[up].labels), 2, 36)"}
    marks = {
        "transform": [
            *tiles,
            {"filter": "datum.cells == 1 && datum.mark"},
            *calculated(x="datum.x + 0.5", y="datum.y + 0.5"),
        ],
        "mark": {"type": "point", "size": size, "opacity": 1, "strokeWidth": 0.7},
        "encoding": {
            channel: {"condition": {"test": "datum.mark == 'filled'", "value": filled}, "value": hollow}
            for channel, filled, hollow in (("fill", "black", "white"), ("stroke", "white", "black"))
        },
    }
    dots = {
        "transform": placed,
        "mark": {"type": "circle", "size": 34, "opacity": 1, "stroke": GREY, "strokeWidth": 1},
        "encoding": {"color": colour},
    }
    outlines = {
        "data": {"name": "boxes"},
        "transform": [
            where_held("datum.taken[{0}][held[{0}]]"),
            *calculated(wide="datum.extents[across]", tall="datum.extents[up]"),
            *({"flatten": [name]} for name in ("wide", "tall")),
            *calculated(x="datum.wide[0]", x2="datum.wide[1]", y="datum.tall[0]", y2="datum.tall[1]"),
        ],
        "layer": [
            {"mark": {"type": "rect", "fill": None, "stroke": ink, "strokeWidth": width, **dash}, "encoding": corners}
            for ink, width, dash in (
                ("white", 4, {}),
                ("black", 2, {"strokeDash": {"expr": "datum.proven ? [] : [5, 4]"}}),
            )
        ],
    }
    layers = [
        {"transform": tiles, "mark": "rect", "encoding": corners | {"color": colour}},
        marks if is_grid else dots,
        outlines,
        {"transform": [{"filter": "datum.star"}, *placed], "mark": STAR},
    ]
    subtitle = " + ".join(
        f"({free} ? '' : axes[{n}].name + ' = ' + axes[{n}].labels[held[{n}]] + ';  ')"
        for n, free in enumerate(is_free)
    )
    frame = {"width": 480, "height": 340, "title": {"text": {"expr": f"replace({subtitle}, /;  $/, '')"}, "limit": 480}}
    return frame | {"data": {"name": "cells"}, "encoding": {"x": _channel("x"), "y": _channel("y")}, "layer": layers}


def _channel(name: str) -> Spec:
    strip = "axes[across]" if name == "x" else "axes[up]"
    axis = {
        "title": {"signal": f"{strip}.title"},
        "values": {"signal": f"{strip}.ticks"},
        "labelExpr": f"{strip}.names[indexof({strip}.ticks, datum.value)]",
        "labelFlush": False,
        "labelOverlap": "greedy",
    }
    if name == "x":
        axis |= {
            "labelAngle": {"signal": f"{strip}.slant"},
            "labelAlign": {"expr": f"{strip}.slant ? 'right' : 'center'"},
        }
        axis |= {"labelBaseline": "top"}
    scale = {"domain": [0, {"expr": f"length({strip}.labels)"}], "nice": False}
    return {"field": name, "type": "quantitative", "scale": scale, "axis": axis}


def _caption(design: Design, is_grid: bool, cells: int) -> str:
    if not is_grid:
        caption = "A tile is the mean of the cells in it." + " Dots are the cells themselves." * (cells <= MOST_DOTS)
    elif design.scored:
        caption = "A tile with a dot may be the best; the others are shown to be worse than some cell."
    else:
        caption = (
            "A black dot marks a cell that is inside, and a white dot one that is undecided; the others are outside."
        )
    caption += " The star is the recommendation. Outlines are boxes, dashed if unproven."
    caption += " Where axes are averaged, a box's outline also covers cells that lie outside it." * (
        len(design.axes) > 2
    )
    caption += f" A random {MOST_CELLS:,} of the cells are used." * (cells > MOST_CELLS)
    return caption + " The search chose where to look, so tiles are not even samples." * design.guided
