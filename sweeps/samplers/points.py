"""Points that are chosen before any result is known: a grid, a Sobol sequence or a Latin hypercube."""

import itertools
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from sweeps.cells import Point
from sweeps.study.model import Study
from sweeps.study.ranges import Choices, Interval
from sweeps.study.space import Axis

DIGITS = 6  # of a sampled value, relative to its axis: short enough to retype, and the same on every machine


def planned_points(study: Study) -> Iterable[Point]:
    if study.search.sampler == "grid":
        return itertools.product(*(axis.extent.values for axis in study.axes if isinstance(axis.extent, Choices)))
    from scipy.stats import qmc

    engine = (qmc.Sobol if study.search.sampler == "sobol" else qmc.LatinHypercube)(
        len(study.axes), rng=study.search.seed
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that powers of two are the most even
        shares = engine.random(study.search.points)
    # Axes take the dimensions in a fixed order, so that reordering a study's lines changes no point.
    dimensions = [in_fixed_order(study.axes).index(axis) for axis in study.axes]
    return (
        [value_at(axis.extent, row[d]) for axis, d in zip(study.axes, dimensions, strict=True)]
        for row in shares.tolist()
    )


def in_fixed_order(axes: Sequence[Axis]) -> list[Axis]:
    return sorted(axes, key=lambda axis: (axis.role, axis.key or ""))


def value_at(extent: Choices | Interval, share: float) -> Any:
    """The value this share of the way along an axis, for a share in [0, 1)."""
    if isinstance(extent, Choices):
        numeric = isinstance(extent.values[0], int | float)
        return (extent.values if numeric else sorted(extent.values, key=repr))[int(share * len(extent.values))]
    whole = isinstance(extent.low, int)
    low, high = extent.low, extent.high + whole
    value = low * (high / low) ** share if extent.log else low + (high - low) * share
    return min(math.floor(value), extent.high) if whole else rounded(extent, value)


def rounded(extent: Interval, value: float) -> float:
    scale = min(value, extent.high - extent.low) if extent.log else extent.high - extent.low
    return min(max(round(value, DIGITS - math.ceil(math.log10(scale))), extent.low), extent.high) + 0.0
