"""Which axes and cells a chart shows."""

import numpy as np

from analysis.arrays import Flags, Floats, Ints, floats
from analysis.design import Design
from analysis.report.tables import Tables
from analysis.space import Scale, scales
from analysis.statistics.scores import fence


def by_influence(design: Design, tables: Tables) -> list[Scale]:
    """Returns the axes that vary, with those that matter most to the design's objective first."""
    terms = tables.influences_on(design)
    ranked = terms.loc[terms["other_axis"].isna(), "axis"].tolist()
    varied = [scale for scale in scales(design, tables.cells) if scale.varies]
    return sorted(varied, key=lambda scale: ranked.index(scale.name) if scale.name in ranked else len(ranked))


def is_recommended(tables: Tables) -> Flags:
    return np.asarray(tables.cells["cell_id"].isin(tables.recommendation["cell_id"]))


def ranked(tables: Tables) -> Ints:
    """Returns the cells in order: the recommended one, and then the best first, or those that got furthest."""
    rungs = [-tables.cells["rung"].to_numpy()] if tables.design.pruned_by else []
    return np.lexsort((*rungs, -tables.design.sign * floats(tables.cells["objective"]), ~is_recommended(tables)))


def best_with(tables: Tables, held: list[Scale], among: Flags | None = None) -> list[int]:
    """Returns for each axis the first cell that has it, which is usually the recommended one."""
    order = ranked(tables)
    order = order if among is None else order[among[order]]
    return [int(order[np.argmax(~np.isnan(scale.position[order]))]) for scale in held]


def through_best(tables: Tables, held: list[Scale], among: Flags | None = None) -> tuple[Flags, str]:
    """Returns the cells that agree with the best one on these axes, and its values on them in words."""
    values = [scale.position[cell] for scale, cell in zip(held, best_with(tables, held, among), strict=True)]
    differs = [np.abs(scale.position - value) > 0 for scale, value in zip(held, values, strict=True)]
    words = ", ".join(scale.equals(value) for scale, value in zip(held, values, strict=True) if not np.isnan(value))
    return np.asarray(~np.any([np.zeros(len(tables.cells), dtype=bool), *differs], axis=0)), words


def sample(tables: Tables, most: int) -> Ints:
    """Returns an even sample of the cells, in their order, that has the recommended one."""
    luck = np.random.default_rng(0).permutation(len(tables.cells))
    return np.flatnonzero((luck < most) | is_recommended(tables))


def objectives(design: Design, tables: Tables, end: str = "") -> Floats:
    return floats(tables.cells[("objective" if design.scored else "probability") + end])


def drawn_range(design: Design, values: Floats) -> tuple[float, float]:
    """Returns the range of the cells' objectives, less those that blew up."""
    if not design.scored:
        return 0.0, 1.0
    gains = design.sign * values
    kept = values[gains >= fence(gains)]
    low, high = (kept.min(), kept.max()) if len(kept) else (0.0, 0.0)
    room = 0.0 if high > low else abs(low) / 10 or 1.0
    return float(low - room), float(high + room)


def prefix(tables: Tables, design: Design) -> str:
    """The objective's figures have the plain names."""
    return "" if design.objective == tables.design.objective else "convergence-"
