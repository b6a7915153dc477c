"""Learning time against each axis, with its spread."""

from collections.abc import Iterator

import numpy as np

from analysis.arrays import Flags, Ints, has
from analysis.design import CLOCKS, Design
from analysis.report.charts import choosing
from analysis.report.charts.spec import BLUE, GREY, Chart, Spec, coloured, layer, measured, padded, panel
from analysis.report.charts.strips import Strip
from analysis.report.tables import Tables
from analysis.space import Scale
from analysis.statistics import survival, verdicts
from analysis.statistics.evidence import cell_of
from analysis.text import brief

MOST_AXES, MOST_METHODS, MOST_STEPS = 6, 7, 400
SIZE = (330, 180)
_METHOD = "Kaplan-Meier estimates, in which runs that did not converge count as never doing so."


def charts(design: Design, tables: Tables) -> Iterator[Chart]:
    limits = {
        clock: survival.horizon(design, tables.runs, clock)
        for clock in CLOCKS
        if (tables.runs[survival.CONVERGED_COLUMN[clock]] > 0).any()
    }
    varied = choosing.by_influence(design, tables)
    if limits:
        yield _against_axes(design, tables, varied, limits) if varied else _progress(tables, limits)


def _against_axes(design: Design, tables: Tables, varied: list[Scale], limits: dict[str, float]) -> Chart:
    cell, sliced = cell_of(tables.cells, tables.runs), design.sampler == "grid"
    usable = has(tables.runs, "phase", "search")
    if not sliced:  # pooled cells must weigh the same, however many seeds their results earned them
        usable &= tables.runs["turn"].to_numpy() < verdicts.looks(design)[0]
    methods = next(
        (each for each in varied if each.axis.categorical and len(each.levels) <= MOST_METHODS and varied[1:]), None
    )
    lines = {brief(methods.label(at), 28): methods.position == at for at in methods.levels} if methods else {}
    lines, panels = lines or {"": np.ones(len(tables.cells), bool)}, []
    for scale in [each for each in varied if each is not methods][:MOST_AXES]:
        strip, group = Strip.of(scale, 8, 24), np.full(len(tables.cells), -1)
        held = [each for each in varied if each is not scale and each is not methods]
        for place, among in enumerate(lines.values()):
            chosen = choosing.through_best(tables, held, among)[0] if sliced else _through_box(tables, scale, methods)
            group = np.where(among & chosen, place * len(strip.labels) + strip.tile, group)
        rows = np.flatnonzero(usable & (group[cell] >= 0))
        panels += [_spread(tables, rows, group[cell[rows]], strip, list(lines), *each) for each in limits.items()]
    caption = (
        f"{_METHOD} Dots are medians, bars reach from the first to the third quartile, and crosses are means "
        'that are cut off at the budget or the longest run. "None" marks where too few converged for a median.'
    )
    if sliced and len(varied) > 1 + bool(methods):
        caption += f" The other axes are held at the best cell{f' of each {methods.title}' if methods else ''}."
    elif len(varied) > 1 + bool(methods):
        within = [f", as far as they lie in the box: {each.box.rule}" for each in tables.assessments[-1].boxes[:1]]
        caption += f" Runs are pooled over the other axes{''.join(within)}."
    return Chart("times", "How long it takes", caption, panels, 2)


def _through_box(tables: Tables, *free: Scale | None) -> Flags:
    """Returns the cells that lie in the first box, if there is one, on every axis but these."""
    names = [scale.name for scale in free if scale]
    tests = [
        test for each in tables.assessments[-1].boxes[:1] for name, test in each.box.passes.items() if name not in names
    ]
    return np.asarray(np.all([np.ones(len(tables.cells), dtype=bool), *tests], axis=0))


def _spread(tables: Tables, rows: Ints, group: Ints, strip: Strip, lines: list[str], clock: str, limit: float) -> Spec:
    tiles = len(strip.labels)
    curve = survival.time_to_converge(tables.runs.iloc[rows], group, tiles * len(lines), clock, limit)
    first, median, third = (curve.quantile(share) for share in (0.25, 0.5, 0.75))
    mean, line = survival.restricted_mean(curve), np.repeat(np.arange(len(lines)), tiles)
    x, third = np.tile(strip.centres, len(lines)) + 0.12 * (line - line.mean()), np.fmin(third, limit)
    lacking = np.isnan(median) & ~np.isnan(mean)
    mean = np.where(lacking, np.nan, mean)  # which would be little but the limit
    data, colour = {"x": x, "y": median, "low": first, "high": third, "mean": mean, "group": line}, coloured(lines)
    # These stand above the plot, where they cannot be read as a time.
    above = {
        "type": "text",
        "text": "none" if tiles <= 10 else "∅",
        "fontSize": 10,
        "dy": {"expr": "-6 - 10 * datum.group"},
    }
    layers = [
        layer({"type": "rule", "strokeWidth": 5, "opacity": 0.3}, data, y="low", y2="high", color=colour),
        *([] if strip.scale.axis.categorical else [layer("line", data, color=colour)]),
        layer({"type": "circle", "opacity": 1}, data, color=colour),
        layer({"type": "point", "shape": "M-1,-1L1,1M-1,1L1,-1", "strokeWidth": 1, "color": GREY}, data, y="mean"),
        layer(
            above,
            {"x": np.tile(strip.centres, len(lines))[lacking], "group": line[lacking]},
            y={"value": 0},
            color=colour,
        ),
    ]
    y = measured(
        "y",
        f"{clock} to converge",
        padded(first, third[~np.isnan(first)], mean, [limit] * bool(np.isnan(first).all()), log=True),
        log=True,
    )
    return panel(layers, strip.channel("x", SIZE[0]), y, SIZE)


def _progress(tables: Tables, limits: dict[str, float]) -> Chart:
    panels = []
    for clock, limit in limits.items():
        curve = survival.time_to_converge(tables.runs, np.zeros(len(tables.runs), dtype=np.int64), 1, clock, limit)
        thinned = slice(None, None, -(1 + len(curve.time) // MOST_STEPS))
        data = {"x": np.append(curve.time[thinned], 0), "y": 1 - np.append(curve.surviving[thinned], 1)}
        steps = layer({"type": "line", "interpolate": "step-after", "color": BLUE}, data)
        panels.append(panel([steps], measured("x", clock), measured("y", "runs converged", (0, 1), shares=True), SIZE))
    return Chart("times", "How long it takes", _METHOD, panels, 2)
