"""Learning curves with bands, against each clock, and how episodes ended."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Floats, has, ratio
from analysis.design import Design, curve_of, maximises, stage_metric
from analysis.report.charts.choosing import by_influence, is_recommended
from analysis.report.charts.spec import COLOURS, Chart, Spec, coloured, layer, measured, padded, panel
from analysis.report.charts.strips import Strip
from analysis.report.tables import Tables
from analysis.statistics import curves as curve_table
from analysis.statistics.curves import SHARE, RunCurves
from analysis.statistics.scores import fence
from analysis.text import brief, counted, stated

MOST_CURVES = 3
NEARLY_ALL, FEWEST = 0.9, 0.25  # the fractions of a group's runs that a solid and a dotted line stand for
RARE = 0.005  # the share of episodes below which a way of ending could not be seen
WIDTHS = (520, 330, 230)  # of a panel, by how many there are in a row
Groups = dict[str, Flags]


def sampled(tables: Tables) -> list[RunCurves]:
    """Returns the runs' curves on each clock that has enough points for a line."""
    design, points = tables.design, tables.points
    if points is None:
        return []
    found = [
        curve_table.by_run(design, tables.cells, points, clock, even=True)
        for clock in curve_table.clocks(design, points)
    ]
    return [each for each in found if len(each.edges) > 1 and worth_drawing(design, each)]


def charts(tables: Tables, by_clock: list[RunCurves]) -> Iterator[Chart]:
    design = tables.design
    for place, curves in enumerate(by_clock):
        measures = worth_drawing(design, curves)
        groupings = [_by_outcome(tables, curves), *_by_strongest_axis(tables, curves)]
        panels = [
            _bands(design, curves, measure, groups, WIDTHS[len(measures) - 1], keyed=measure == measures[0])
            for groups in groupings
            for measure in measures
        ]
        caption = f"The median run, in a band from the first to the third quartile. {_note(tables, curves)}"
        if ends := _stage_ends(tables, f"{curves.clock}s"):
            caption += " A grey line marks where the median run goes on to its next stage."
            for each in panels:
                each["layer"].append(
                    layer(
                        {"type": "rule", "color": "grey", "clip": True},
                        {"x": ends},
                        y={"value": 0},
                        y2={"value": "height"},
                    )
                )
        name, apart = (
            f"curves-by-{curves.clock}" if place else "curves",
            {"resolve": {"scale": {"color": "independent"}}},
        )
        yield Chart(name, f"Learning curves, by {curves.clock}", caption, panels, len(measures), apart)
    for curves in by_clock[:1]:
        shares = sorted(
            (name for name in curves.measures if name.startswith(SHARE)), key=lambda name: name != f"{SHARE}goal"
        )
        if sum(np.nanmean(curves.measures[name]) >= RARE for name in shares) > 1:
            yield _endings(design, curves, shares, _by_outcome(tables, curves))


def _stage_ends(tables: Tables, clock: str) -> list[float]:
    names = [stage_metric(number, clock) for number in range(1, len(tables.design.stages))]
    return tables.runs[names].cumsum(axis=1).median().tolist() if names and names[0] in tables.runs else []


def of_cells(design: Design, curves: RunCurves, measures: list[str]) -> Chart:
    """Returns the chart of the runs of one or two cells, which the page fills in."""
    steps = [{"flatten": ["x", *(f"y{place}" for place in range(len(measures)))]}]
    encoding = {"color": coloured(["", ""]), "detail": {"field": "seed"}}
    lines = {"data": {"name": "runs"}, "transform": steps, "mark": {"type": "line", "strokeWidth": 1, "opacity": 0.6}}
    panels = [
        panel([lines | {"encoding": encoding}], _clock(design, curves), measured(f"y{place}", _title(name)), (330, 200))
        for place, name in enumerate(measures)
    ]
    return Chart("cell-curves", "", "", panels, 2)


def _note(tables: Tables, curves: RunCurves) -> str:
    design, total = tables.design, int((~has(tables.runs, "status", "error")).sum())
    note = f"Drawn from {counted(len(curves.cell), 'run')}{f', a sample of {total:,}' * (len(curves.cell) < total)}."
    if not curves.running[:, -1].all():
        note += (
            f" A line is solid while {stated(NEARLY_ALL)} of its runs are going. Where it is dotted, it shows"
            " only those that lasted, which may be unlike the rest."
        )
    return note + " Cells that were given more seeds weigh more." * bool(
        design.adaptive or design.guided or design.pruned_by
    )


def worth_drawing(design: Design, curves: RunCurves) -> list[str]:
    """Returns the objective's curve and the trainer's own, and then the usual ones that vary."""
    usual = ["return", "length", "success", "reward"]
    own = [name for name in curves.measures if name not in (*usual, "episode", "step") and not name.startswith(SHARE)]
    has_endings = any(name.startswith(SHARE) for name in curves.measures)
    fillers = ["return", "length", *["success"] * (not has_endings)]
    fillers = [name for name in fillers if np.isfinite(curves.measures.get(name, [[]])).any(axis=0).sum() > 1]
    asked = dict.fromkeys([curve_of(design.objective), *own, *(fillers or ["reward"])])
    wanted = [name for name in asked if name and name in curves.measures]
    varying = [name for name in wanted if np.nanmax(curves.measures[name]) > np.nanmin(curves.measures[name])]
    return (varying or wanted)[:MOST_CURVES]


def _by_outcome(tables: Tables, curves: RunCurves) -> Groups:
    if tables.design.scored or tables.design.pruned_by:
        chosen = is_recommended(tables)[curves.cell]
        return {"recommended": chosen, "all others": ~chosen} if 0 < chosen.mean() < 1 else {"all": curves.cell >= 0}
    runs = tables.runs
    winners = runs.loc[has(runs, "status", "converged") & runs["seed"].isin(curves.seed), ["cell_id", "seed"]]
    keys = pd.MultiIndex.from_arrays([tables.cells["cell_id"].take(curves.cell), curves.seed])
    converged = keys.isin(pd.MultiIndex.from_frame(winners))
    return {"converged": converged, "did not converge": ~converged}


def _by_strongest_axis(tables: Tables, curves: RunCurves) -> Iterator[Groups]:
    """The methods come before any other axis."""
    whole = [scale for scale in by_influence(tables.design, tables) if not np.isnan(scale.position).any()]
    for scale in sorted(whole, key=lambda scale: scale.name != tables.design.methods)[:1]:
        strip = Strip.of(scale, 4, 5)
        yield {
            f"{brief(scale.title)} = {brief(label, 24)}": strip.tile[curves.cell] == tile
            for tile, label in enumerate(strip.labels[: len(COLOURS)])
        }


def _title(measure: str) -> str:
    return brief(measure, 30) + {"return": " per episode", "length": " of an episode"}.get(measure, "")


def _bands(design: Design, curves: RunCurves, measure: str, groups: Groups, width: int, keyed: bool) -> Spec:
    parts, labels = [], list[str]()
    for label, rows in groups.items():
        if rows.any():
            quartiles = pd.DataFrame(np.clip(curves.measures[measure][rows], -1e30, 1e30)).quantile([0.25, 0.5, 0.75])
            own = {"x": curves.edges, "going": curves.running[rows].mean(axis=0), "group": len(labels)}
            parts.append(quartiles.T.set_axis(["low", "y", "high"], axis=1).assign(**own).dropna())
            labels.append(f"{label} ({rows.sum():,})")
    points, colour = pd.concat(parts), coloured(labels, legend=keyed)
    sign = design.sign if measure == curve_of(design.objective) else 1 if maximises(measure, "auto") else -1
    drawn = points[points["going"] >= FEWEST]
    x = _clock(design, curves, max(drawn["x"].max(), curves.edges[1]))
    bottom, top = domain = _heights(drawn, sign, log_clock=x["scale"].get("type") == "log")
    points["y"] = points["y"].clip(101 * bottom - 100 * top, 101 * top - 100 * bottom)
    points[["low", "high"]] = points[["low", "high"]].clip(bottom, top)
    solid, dotted = (
        {name: column for name, column in points[points["going"] >= least].items() if name != "going"}
        for least in (NEARLY_ALL, FEWEST)
    )
    line = {"type": "line", "clip": not drawn["y"].between(bottom, top).all()}  # Clipping makes a PNG slow to draw.
    layers = [
        layer({"type": "area", "opacity": min(0.18, 0.45 / len(labels))}, solid, y="low", y2="high", color=colour),
        layer(line | {"strokeDash": [2, 3], "strokeWidth": 1.5}, dotted, color=colour),
        layer(line, solid, color=colour),
    ]
    return panel(layers, x, measured("y", _title(measure), domain), (width, 190))


def _heights(points: pd.DataFrame, sign: float, log_clock: bool) -> Floats:
    """Runs that blow up, and the wild first episodes, must not flatten the rest. `sign` makes more better."""
    is_later = log_clock | (points["x"] >= points.groupby("group")["x"].transform("max") / 10)
    later = points.loc[is_later, ["y", "low", "high"] if log_clock else ["y"]].to_numpy().ravel()
    everything = points[["low", "high"]].to_numpy()
    if not len(later) or not (room := np.ptp(kept := later[sign * later >= fence(sign * later)])):
        return padded(everything)
    # Learning itself is a rise from far below the final values, so the scale reaches down as far as they are large.
    room = max(room, float(np.abs(np.median(kept)))) if (kept > 0).all() else room
    return padded(np.clip(everything, kept.min() - room, kept.max() + room))


def _endings(design: Design, curves: RunCurves, shares: list[str], groups: Groups) -> Chart:
    panels, colour = [], coloured([brief(name.removeprefix(SHARE).replace("_", " ")) for name in shares])
    for label, rows in groups.items():
        if rows.any():
            sums = np.array([np.nansum(curves.measures[name][rows], axis=0) for name in shares])
            shown = (sums.sum(axis=0) > 0) & (curves.running[rows].mean(axis=0) >= FEWEST)
            parts = ratio(sums, sums.sum(axis=0))[:, shown]
            data = {"x": np.tile(curves.edges[shown], len(shares)), "y": parts.cumsum(axis=0).ravel()}
            data |= {"y2": data["y"] - parts.ravel(), "group": np.repeat(np.arange(len(shares)), shown.sum())}
            y, title = measured("y", "episodes", (0, 1), shares=True), f"{label}: {counted(int(rows.sum()), 'run')}"
            panels.append(
                panel([layer("area", data, y2="y2", color=colour)], _clock(design, curves), y, (330, 190), title)
            )
    caption = f"Among the runs that were still going, for as long as {stated(FEWEST)} of them were."
    return Chart("endings", "How episodes ended", caption, panels, 2)


def _clock(design: Design, curves: RunCurves, end: float | None = None) -> Spec:
    """Runs that stop when they converge differ in length by orders of magnitude."""
    log = design.stops_early and curves.edges[0] > 0
    channel = measured("x", curves.clock, (curves.edges[0] * log, end or curves.edges[-1]), log=log)
    return channel | {
        "axis": channel["axis"]
        | {"format": ",.0f" if curves.edges[-1] < 1e6 else "~s", "tickCount": 4, "tickMinStep": 1}
    }
