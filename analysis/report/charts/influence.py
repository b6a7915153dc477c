"""What matters: the sensitivity table as bars."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.design import Design
from analysis.report.charts.choosing import prefix
from analysis.report.charts.spec import BLUE, GREY, Chart, coloured, layer, measured, panel, ruled
from analysis.report.sentences.phrases import subject
from analysis.report.tables import Tables
from analysis.text import brief

MOST_PAIRS = 4


def charts(design: Design, tables: Tables) -> Iterator[Chart]:
    terms = tables.influences_on(design).dropna(subset="share")
    single = terms["other_axis"].isna()
    terms = pd.concat([terms[single], terms[~single].head(MOST_PAIRS)])
    if len(terms) < 2 or not terms["share"].any():
        return
    titles = {axis.name: brief(axis.title, 22) for axis in design.axes}
    names = [" with ".join(term.dropna().map(titles)) for _, term in terms[["axis", "other_axis"]].iterrows()]
    clear, rows = (terms["p_value"] <= 1 - design.confidence) | (not design.even), -np.arange(len(terms))
    data = {"x": 0, "x2": terms["share"], "y": rows - 0.38, "y2": rows + 0.38, "group": clear.astype(int)}
    bars = layer("rect", data, x2="x2", y2="y2", color=coloured(["", ""], (GREY, BLUE)))
    x = measured("x", "share of the variation between cells", (0, 1), shares=True)
    view = panel([bars], x, ruled("y", "", (rows[-1] - 0.6, 0.6), rows, names), (400, 22 * len(terms)))
    caption = "A pair's bar is what its axes do together beyond the sum of what each does alone. " + (
        "Grey bars could be noise."
        if design.even
        else "These shares only describe the cells that were tried, and small ones may be noise."
    )
    yield Chart(f"{prefix(tables, design)}sensitivity", f"What matters for {subject(design)}", caption, [view])
