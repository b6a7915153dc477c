"""The classic parameter study: the objective against one axis, with a line and a band for each value of another."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from analysis.arrays import Flags, Floats, Ints, has
from analysis.design import Design
from analysis.report.charts import choosing
from analysis.report.charts.spec import (
    BLUE,
    GREY,
    INK,
    LARGE,
    SMALL,
    STAR,
    VERMILION,
    Chart,
    Spec,
    coloured,
    layer,
    measured,
    padded,
    panel,
    ruled,
)
from analysis.report.charts.strips import Strip
from analysis.report.sentences.phrases import summed_up, where_title
from analysis.report.tables import Tables
from analysis.space import Scale
from analysis.statistics.scores import summarise
from analysis.statistics.verdicts import INSIDE, OUTSIDE, UNDECIDED
from analysis.text import brief, listed, number, stated

MOST_LINES, MOST_PANELS, MOST_TICKS, MOST_DOTS = 12, 6, 17, 2000


def charts(design: Design, tables: Tables) -> Iterator[Chart]:
    varied = choosing.by_influence(design, tables)
    if not varied or np.isnan(choosing.objectives(design, tables)).all():
        return
    if design.scored:
        is_lined = design.sampler == "grid" and max(len(scale.levels) for scale in varied) <= MOST_DOTS
        yield _lines(design, tables, varied) if is_lined else _dots(design, tables, varied)
    elif len(varied) == 1:
        yield _profile(design, tables, Strip.of(varied[0], 8))


def horizontal(design: Design, varied: list[Scale]) -> list[Scale]:
    """Returns the finest numeric axis, and those that can share its ruler since no cell has two of them."""
    ranked = sorted(varied, key=lambda s: (s.axis.categorical, -len(s.levels), design.axes.index(s.axis)))
    chosen = ranked[:1]
    for scale in ranked[1:]:
        if not scale.axis.categorical and np.isnan([scale.position + each.position for each in chosen]).all():
            chosen.append(scale)
    return sorted(chosen, key=lambda scale: design.axes.index(scale.axis))


def _lines(design: Design, tables: Tables, varied: list[Scale]) -> Chart:
    across = horizontal(design, varied)
    others = [scale for scale in varied if not any(scale is each for each in across)]
    others.sort(key=lambda scale: not scale.axis.categorical)
    line = next((scale for scale in others if len(scale.levels) <= MOST_LINES), None)
    facet = next((scale for scale in others if scale is not line and len(scale.levels) <= MOST_PANELS), None)
    held = [scale for scale in others if scale is not line and scale is not facet]
    shown, setting = choosing.through_best(tables, held)
    lines, size = _groups(line, shown), SMALL if facet else LARGE
    x, places = _ruler(across, size[0])
    labels = []
    for label, on_line in lines.items():
        own = [scale.title for scale in across if across[1:] and not np.isnan(scale.position[on_line]).all()]
        labels.append(f"{label.rpartition(' = ')[2]} ({brief(listed(own))})" if own else label)
    group, colour, y = np.argmax(list(lines.values()), axis=0), coloured(labels), _heights(design, tables, shown)
    panels = []
    for title, in_panel in _groups(facet, shown).items():
        rows = np.flatnonzero(in_panel & ~np.isnan(places))
        data = _cells(design, tables, rows, places, y) | {"group": group[rows]}
        # A line that has no such parameter, like an agent without one, goes right across.
        flat = np.repeat(np.flatnonzero(in_panel & np.isnan(places)), 2)
        level = _cells(design, tables, flat, places, y) | {"x": np.resize(x["scale"]["domain"], len(flat))}
        layers = _band(data, colour, across[0].axis.categorical)
        layers += _band(level | {"group": group[flat]}, colour, False)[:2] if len(flat) else []
        panels.append(panel([*layers, *_marks(design, tables, rows, places, y)], x, y, size, title))
    caption = (
        f"Each point is a cell, with its own {stated(design.confidence)} interval. The star is the recommendation."
    )
    caption += " Intervals that overlap do not make a tie, since cells share their seeds." * (not design.imported)
    caption += f" The other axes are held at {setting}." * bool(held) + _off_scale(design, tables, shown)
    return Chart("parameter-study", "Parameter study", caption, panels)


def _groups(scale: Scale | None, shown: Flags) -> dict[str, Flags]:
    if scale is None:
        return {"": shown}
    groups = {f"{brief(scale.title)} = {brief(scale.label(at), 28)}": scale.position == at for at in scale.levels}
    groups[f"without {brief(scale.title)}"] = np.isnan(scale.position)
    return {label: rows & shown for label, rows in groups.items() if (rows & shown).any()}


def _ruler(across: list[Scale], width: float) -> tuple[Spec, Floats]:
    """Returns the x channel, and where each cell lies on it: by its value, its logarithm or its rank."""
    levels = np.unique(np.concatenate([scale.levels for scale in across]))
    spacings = [levels, *([np.log(levels)] if levels[0] > 0 else [])]
    evenness = [np.diff(each).min() / np.ptp(each) * (len(each) - 1) for each in spacings]
    places = spacings[int(np.argmax(evenness))] if not across[0].axis.log and evenness[0] < 0.1 else spacings[0]
    if across[0].axis.log is True:
        places = spacings[-1]
    elif across[0].axis.log or max(evenness) < 0.05:
        places = np.arange(len(levels), dtype=float)
    note = "" if places is spacings[0] else " (log scale)" if places is spacings[-1] else " (evenly spaced)"
    places, ticks = (places - places[0]) / np.ptp(places), list[int]()
    for index in range(len(levels)):
        if not ticks or places[index] - places[ticks[-1]] >= 1 / MOST_TICKS:
            ticks.append(index)
    labels = [brief(across[0].label(at)) if across[0].axis.categorical else number(at) for at in levels[ticks]]
    title, room = " / ".join(brief(scale.title, 36) for scale in across) + note, 0.05 + 0.3 * (len(levels) < 4)
    channel = ruled("x", title, (-room, 1 + room), places[ticks], labels, int(width / 7))
    return channel, np.interp(np.fmax.reduce([scale.position for scale in across]), levels, places)


def _heights(design: Design, tables: Tables, shown: Flags) -> Spec:
    """Returns the y channel, on a scale that cells which blew up cannot flatten."""
    if not design.scored:
        return measured("y", "runs that converged", padded(0, 1), shares=True)
    values = choosing.objectives(design, tables)
    low, high = choosing.drawn_range(design, values[shown])
    drawn = shown & (low <= values) & (values <= high)
    ends = np.array([choosing.objectives(design, tables, end)[drawn] for end in ("_low", "_high")])
    # An interval of the usual width always fits.
    room = np.fmax((high - low) / 3, summarise(ends[1] - ends[0], "median"))
    return measured("y", summed_up(design), padded(low, high, np.clip(ends, low - room, high + room)))


def _cells(design: Design, tables: Tables, rows: Ints, x: Floats, y: Spec) -> Spec:
    bottom, top = y["scale"]["domain"]
    reach = 100 * (top - bottom)  # far enough to keep a line's slope, and near enough to be drawn
    values = [
        np.clip(choosing.objectives(design, tables, end)[rows], bottom - reach, top + reach)
        for end in ("", "_low", "_high")
    ]
    values[1:] = np.where((bottom <= values[0]) & (values[0] <= top), values[1:], np.nan)  # a blow-up's would flood all
    return {"cell": rows, "x": x[rows], **dict(zip(("y", "low", "high"), values, strict=True))}


def _band(data: Spec, colour: Spec, apart: bool) -> list[Spec]:
    spread = {"type": "rule", "strokeWidth": 4, "opacity": 0.5} if apart else {"type": "area", "opacity": 0.16}
    dot = {"type": "circle", "opacity": 1, "clip": True, "size": 60 if apart else 28 if len(data["x"]) < 300 else 4}
    return [
        layer(spread | {"clip": True}, data, y="low", y2="high", color=colour),
        *([] if apart else [layer({"type": "line", "clip": True}, data, color=colour)]),
        layer(dot, data, color=colour),
    ]


def _marks(design: Design, tables: Tables, rows: Ints, x: Floats, y: Spec) -> list[Spec]:
    """Marks the cells that lie off the scale, and the recommended one."""
    values, (bottom, top) = choosing.objectives(design, tables), y["scale"]["domain"]
    marks = []
    for beyond, edge, way in ((rows[values[rows] > top], top, "up"), (rows[values[rows] < bottom], bottom, "down")):
        triangle = {"type": "point", "shape": f"triangle-{way}", "fill": GREY, "stroke": None, "size": 50, "opacity": 1}
        marks += [layer(triangle, {"cell": beyond, "x": x[beyond], "y": edge})] if len(beyond) else []
    star = rows[choosing.is_recommended(tables)[rows]]
    return [*marks, layer(STAR, {"cell": star, "x": x[star], "y": np.clip(values[star], bottom, top)})]


def _dots(design: Design, tables: Tables, varied: list[Scale]) -> Chart:
    rows, everything = choosing.sample(tables, MOST_DOTS), np.ones(len(tables.cells), bool)
    near = tables.cells["near_best"].to_numpy()
    rows, size = rows[np.argsort(near[rows], kind="stable")], SMALL if varied[1:] else LARGE
    y, colour = _heights(design, tables, everything), coloured(["shown to be worse", "may be the best"], (GREY, BLUE))
    dot, panels = {"type": "circle", "size": 22 / ceil(len(rows) / 300) + 4, "clip": True, "opacity": 0.8}, []
    for strip in (Strip.of(scale, 8) for scale in varied[:MOST_PANELS]):
        # Cells that share a value are spread out, so that none hides another.
        x = strip.places + np.random.default_rng(0).uniform(-0.3, 0.3, len(near)) * (not strip.scale.continuous)
        data = {key: each for key, each in _cells(design, tables, rows, x, y).items() if key not in ("low", "high")}
        layers = [
            layer(dot, data | {"group": near[rows].astype(int)}, color=colour),
            *_marks(design, tables, rows, x, y),
        ]
        panels.append(panel(layers, strip.channel("x", size[0]), y, size))
    caption = "Each dot is a cell, whatever its other axes. The star is the recommendation."
    caption += f" A random {MOST_DOTS:,} of the cells are drawn." * (len(near) > MOST_DOTS)
    return Chart("parameter-study", "Parameter study", caption + _off_scale(design, tables, everything), panels)


def _profile(design: Design, tables: Tables, strip: Strip) -> Chart:
    rows, verdicts = choosing.sample(tables, MOST_DOTS), (INSIDE, UNDECIDED, OUTSIDE)
    y, group = (
        _heights(design, tables, strip.tile >= 0),
        np.argmax([has(tables.cells, "verdict", each) for each in verdicts], axis=0),
    )
    data = _cells(design, tables, rows, strip.places, y) | {"group": group[rows]}
    threshold = layer(
        {"type": "line", "color": INK, "strokeDash": [2, 3], "strokeWidth": 1},
        {"x": [0, len(strip.labels)], "y": design.probability},
    )
    layers = [threshold, *_band(data, coloured(verdicts, (BLUE, GREY, VERMILION)), apart=True)]
    view = panel([*layers, *_marks(design, tables, rows, strip.places, y)], strip.channel("x", LARGE[0]), y, LARGE)
    caption = (
        f"Each cell with its own {stated(design.confidence)} interval. The dotted line is the threshold. "
        "A verdict asks more than an interval clear of the line, since all verdicts hold at once."
    )
    return Chart(f"{choosing.prefix(tables, design)}map", where_title(design), caption, [view])


def _off_scale(design: Design, tables: Tables, shown: Flags) -> str:
    values = choosing.objectives(design, tables)[shown]
    low, high = choosing.drawn_range(design, values)
    return " Triangles mark cells that lie off the scale." * bool(((values < low) | (values > high)).any())
