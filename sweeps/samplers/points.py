"""Points that are chosen before any result is known: a grid, a list, a Sobol sequence or a Latin hypercube."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from sweeps.samplers.cells import Point
from sweeps.study import grid
from sweeps.study.model import Study
from sweeps.study.ranges import Choices, Interval
from sweeps.study.space import Axis

DIGITS = 6  # of a sampled value, relative to its axis: short enough to retype, and the same on every machine


def planned_points(study: Study) -> Iterable[Point]:
    if study.search.enumerates:
        return grid.points(study.axes)
    from scipy.stats import qmc

    tasks, axes = study.task_axes, [axis for axis in study.axes if axis.name not in study.compare.tasks]
    engine = (qmc.Sobol if study.search.sampler == "sobol" else qmc.LatinHypercube)(len(axes), rng=study.search.seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that powers of two are the most even
        fractions = engine.random(study.search.points)
    # Axes take the dimensions in a fixed order, so that reordering a study's lines changes no point.
    columns = {
        axis.name: values_at(axis.extent, column)
        for axis, column in zip(in_fixed_order(axes), fractions.T.tolist(), strict=True)
    }
    by_task = [{axis.name: value for axis, value in zip(tasks, task, strict=True)} for task in grid.points(tasks)]
    return (
        [task[axis.name] if axis.name in task else columns[axis.name][row] for axis in study.axes]
        for row in range(study.search.points)
        for task in by_task
    )


def in_fixed_order(axes: Sequence[Axis]) -> list[Axis]:
    return sorted(axes, key=lambda axis: (axis.role, axis.key or "", sorted(axis.parts)))


def values_at(extent: Choices | Interval, fractions: Iterable[float]) -> list[Any]:
    """Returns the values at these fractions of the way along an axis, each in [0, 1)."""
    if isinstance(extent, Choices):
        values = ordered(extent)
        return [values[int(each * len(values))] for each in fractions]
    if extent.log == "complement":
        first, last = 1 - extent.low, 1 - extent.high
        return [rounded(extent, 1 - first * (last / first) ** each) for each in fractions]
    whole = isinstance(extent.low, int)
    low, high = extent.low, extent.high + whole
    exact = (low * (high / low) ** each if extent.log else low + (high - low) * each for each in fractions)
    return [min(math.floor(value), extent.high) if whole else rounded(extent, value) for value in exact]


def is_numeric(extent: Choices | Interval) -> bool:
    """A list of numbers has been sorted, and is of one type."""
    return isinstance(extent, Interval) or {type(value) for value in extent.values} <= {int, float}


def ordered(extent: Choices) -> Sequence[Any]:
    """Returns the values in an order that does not depend on how the study lists them."""
    return extent.values if is_numeric(extent) else sorted(extent.values, key=repr)


def rounded(extent: Interval, value: float) -> float:
    span = extent.high - extent.low
    scale = min(1 - value if extent.log == "complement" else value, span) if extent.log else span
    return min(max(round(value, DIGITS - math.ceil(math.log10(scale))), extent.low), extent.high) + 0.0
