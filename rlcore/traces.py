"""Keeps eligibility traces over a large table of weights, of which only the few that were used lately are visited."""

from typing import NamedTuple

from rlcore.contracts import Floats, Ints, buffer

FADED = 1e-4  # a trace below this is dropped
BYTES_PER_WEIGHT = 8 + 8


class Traces(NamedTuple):
    levels: Floats  # by weight; whoever adds a weight sets its level to 0
    live: Ints  # the weights whose level is not 0
    size: Ints  # of those


def traces(weights: int) -> Traces:
    return Traces(buffer((weights,), zeroed=False), buffer((weights,), "int64", zeroed=False), buffer((1,), "int64"))


def trimmed(traces: Traces, weights: int) -> Traces:
    return traces._replace(levels=traces.levels[:weights], live=traces.live[: traces.size[0]])


def mark(traces: Traces, weight: int, accumulate: bool) -> None:
    if not traces.levels[weight]:
        traces.live[traces.size[0]] = weight
        traces.size[0] += 1
    traces.levels[weight] = traces.levels[weight] + 1 if accumulate else 1.0


def apply(traces: Traces, weights: Floats, change: float, decay: float) -> None:
    """Moves each weight by `change` times its trace, which then decays."""
    kept = 0
    for place in range(traces.size[0]):
        weight = traces.live[place]
        level = traces.levels[weight]
        weights[weight] += change * level
        stays = level * decay >= FADED
        traces.levels[weight], traces.live[kept] = level * decay if stays else 0.0, weight
        kept += stays
    traces.size[0] = kept


def forget(traces: Traces) -> None:
    for place in range(traces.size[0]):
        traces.levels[traces.live[place]] = 0.0
    traces.size[0] = 0
