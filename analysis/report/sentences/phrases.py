"""The phrases that the sentences about scores and about convergence share."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from analysis.design import CLOCKS, Design
from analysis.regions.assessment import Assessment, Region
from analysis.regions.boxes import WHOLE_SPACE
from analysis.regions.contour import Fit
from analysis.report.tables import Tables
from analysis.space import scales
from analysis.text import listed, number, percent, stated

UNCONFIRMED = "The search's best cells have not been confirmed on fresh seeds yet."
STATISTICS = {"mean": "mean", "median": "median", "iqm": "interquartile mean"}


def setting(design: Design, cells: pd.DataFrame, row: int = 0) -> str:
    """Returns a cell's coordinates in words."""
    applying = [scale for scale in scales(design, cells.iloc[[row]]) if not np.isnan(scale.position[0])]
    return ", ".join(scale.equals(scale.position[0]) for scale in applying)


def subject(design: Design) -> str:
    if design.objective in CLOCKS:
        return f"{design.objective} to converge"
    return design.objective if design.scored else "convergence"


def summed_up(design: Design) -> str:
    return f"{STATISTICS[design.statistic]} {subject(design)}"


def where_title(design: Design) -> str:
    return f"Where {subject(design)} is best" if design.scored else "Where it converges"


def fitted_region(tables: Tables, design: Design, shown: Callable[[float], str], goal: str) -> list[str]:
    if not (fit := tables.fit_of(design)):
        return []
    region, count = fit.region, int(fit.in_region.sum())
    size = "none of the cells" if not count else f"{count:,} of the cells"
    size = f"{percent(fit.volume)} of the space" if design.even and count else size
    line = f"A fitted surface, which explains {explained(fit)}, predicts {goal} in {size}."
    if count and not np.isnan(region.low):
        # The region that is drawn is usually better than the one that was rated, so only one end speaks for it.
        end = f"at least {shown(region.low)}" if design.maximise else f"at most {shown(region.high)}"
        line += f" Held-out runs {'confirm that' if region.proven else 'fall short of proving that'}: they put the "
        line += f"average there at {shown(region.estimate)} ({end}, with {stated(design.confidence)} confidence)."
    return [line]


def explained(fit: Fit) -> str:
    return f"{percent(fit.explained)} of the variation between held-out cells"


def rating_run(design: Design) -> str:
    """Returns the name of a run that had no part in choosing the recommendation."""
    return "fresh run" if design.guided else "held-out run"


def interval(design: Design, low: float, high: float, shown: Callable[[float], str]) -> str:
    return f"{stated(design.confidence)} interval {shown(low)} to {shown(high)}"


def shown_like(low: float, high: float) -> Callable[[float], str]:
    """Returns a format with enough digits to tell the ends of an interval apart."""
    apart = np.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 2
    return partial(number, digits=int(np.clip(np.ceil(apart) + 2, 3, 8)))


def where(region: Region) -> str:
    return f"{'across' if region.box.rule == WHOLE_SPACE else 'where'} {region.box.rule}"


def influences(tables: Tables, assessment: Assessment) -> list[str]:
    design = assessment.design
    terms = tables.influences_on(design).to_dict("records")
    clear = [term for term in terms if term["p_value"] <= 1 - design.confidence and term["share"] >= 0.05]
    titles = {axis.name: axis.title for axis in design.axes}
    names = [
        f"{titles[term['axis']]}{'' if pd.isna(term['other_axis']) else ' together with ' + titles[term['other_axis']]}"
        f" ({percent(term['share'])})"
        for term in sorted(clear, key=lambda term: -term["share"])[:3]
    ]
    what = f"the number of {subject(design)}" if design.objective in CLOCKS else subject(design)
    return [f"By share of its variation, {what} depends most on {listed(names)}."] if names and terms[1:] else []
