"""Sentences that describe where the best of many scattered cells lie, on the axes that matter."""

import numpy as np

from analysis.arrays import Flags
from analysis.regions.assessment import Assessment
from analysis.report.sentences.phrases import subject
from analysis.report.tables import Tables
from analysis.space import Scale
from analysis.statistics.scores import summarise
from analysis.text import counted, percent

FEWEST_CELLS = 40
LEAST_SHARE = 0.15  # of the variation, for an axis to be named
MOST_AXES = 2
LEAST_GAP = 0.15  # by which a range must hold more of the best cells than of the others


def best_ranges(tables: Tables, assessment: Assessment) -> list[str]:
    """A box must bound every axis to be near the best, which buries the one or two that decide whether it learns."""
    design, evidence = assessment.design, assessment.evidence
    gains = summarise(evidence.gains, design.statistic)
    if (design.sampler == "grid" and design.even) or (known := ~np.isnan(gains)).sum() < FEWEST_CELLS:
        return []
    best = gains > (quartile := np.nanquantile(gains, 0.75))
    best = best if best.any() else gains == quartile  # at a ceiling, more than a quarter tie
    terms = tables.influences_on(design)
    terms = terms[terms["other_axis"].isna() & (terms["share"] >= LEAST_SHARE)].head(MOST_AXES)
    scales, lines = {scale.name: scale for scale in evidence.scales}, []
    for name, share in zip(terms["axis"], terms["share"], strict=True):
        if (scale := scales[name]).axis.categorical or np.isnan(scale.position[best]).any():
            continue
        rule, inside = _middle(scale, best)
        if (known & ~best).any() and inside[best].mean() - inside[known & ~best].mean() >= LEAST_GAP:
            lines.append(
                f"Of the best {counted(int(best.sum()), 'cell')} tried, {percent(inside[best].mean())} have {rule}, "
                f"against {percent(inside[known & ~best].mean())} of the others."
            )
            # A search ties its axes together, so a lesser axis's share may be only the echo of the first one's.
            if not design.even and name == terms["axis"].iloc[0]:
                lines[-1] += f" That axis accounts for {percent(share)} of the variation in {subject(design)}."
    return lines


def _middle(scale: Scale, cells: Flags) -> tuple[str, Flags]:
    """Returns the range that holds about nine in ten of these cells, in words, and all the cells in it."""
    low = scale.rounded(float(np.quantile(scale.position[cells], 0.05, method="lower")), -1)
    high = scale.rounded(float(np.quantile(scale.position[cells], 0.95, method="higher")), 1)
    rule = scale.equals(low) if low == high else f"{scale.label(low)} <= {scale.title} <= {scale.label(high)}"
    return rule, (low <= scale.position) & (scale.position <= high)
