"""A network with one tanh layer and a linear output for each action, with traces of its gradient.

Hidden units are handled in blocks of WIDTH, one vector instruction for each block. `inner[block, i]` holds the weights
from input i, the last being the bias, and `outer[block, a]` those to the output of action a. The outputs' bias is one
more hidden unit, held at 1. Units that only fill the last block have no weights, and so never get any.
"""

from typing import Any, NamedTuple

from rlcore.contracts import Buffer
from rlcore.maths import tanh
from rlcore.primitives import WIDTH, fma, load, splat, store, total
from rlcore.randomness import uniform

SATURATING = 100.0  # a bias at which tanh is exactly 1, and its slope exactly 0
NEGLIGIBLE = 1e-20


class Layers(NamedTuple):
    inner: Any
    outer: Any


def activations(hidden: int) -> Buffer:
    return Buffer((hidden // WIDTH + 1, WIDTH), "float32")


def layers(inputs: int, hidden: int, actions: int) -> Layers:
    blocks = activations(hidden).shape[0]
    return Layers(Buffer((blocks, inputs + 1, WIDTH), "float32"), Buffer((blocks, actions, WIDTH), "float32"))


def randomise(weights: Layers, hidden: int, bias: bool, spread: float, key: int) -> None:
    inputs, actions = weights.inner.shape[1] - 1, weights.outer.shape[1]
    for unit in range(hidden + bias):
        block, place, draw = unit // WIDTH, unit % WIDTH, unit * (inputs + 1 + actions)
        for action in range(actions):
            weights.outer[block, action, place] = uniform(key, draw + action, -spread, spread)
        if unit == hidden:
            weights.inner[block, inputs, place] = SATURATING
            break
        for i in range(inputs + bias):
            weights.inner[block, i, place] = uniform(key, draw + actions + i, -spread, spread)


def activate(weights: Layers, inputs: Any, hidden: Any) -> None:
    for block in range(len(hidden)):
        field = load(weights.inner, (block, len(inputs)))
        for i in range(len(inputs)):
            field = fma(load(weights.inner, (block, i)), splat(inputs[i]), field)
        store(hidden, (block,), tanh(field))


def output(weights: Layers, hidden: Any, action: int) -> float:
    sums = load(weights.outer, (0, action)) * load(hidden, (0,))
    for block in range(1, len(hidden)):
        sums = fma(load(weights.outer, (block, action)), load(hidden, (block,)), sums)
    return total(sums)


def descend(
    weights: Layers,
    traces: Layers,
    inputs: Any,
    bias: bool,
    hidden: Any,
    action: int,
    share: float,
    inner_rate: float,
    outer_rate: float,
) -> None:
    """traces += share * the gradient of the action's output; then weights += each layer's rate * traces."""
    for block in range(len(hidden)):
        y = load(hidden, (block,))
        back = fma(-y, y, splat(1.0)) * (load(weights.outer, (block, action)) * splat(share))
        for i in range(len(inputs) + 1):
            trace = fma(back, splat(inputs[i] if i < len(inputs) else bias), load(traces.inner, (block, i)))
            store(traces.inner, (block, i), trace)
            store(weights.inner, (block, i), fma(trace, splat(inner_rate), load(weights.inner, (block, i))))
        store(traces.outer, (block, action), fma(y, splat(share), load(traces.outer, (block, action))))
        for a in range(weights.outer.shape[1]):
            trace = load(traces.outer, (block, a))
            store(weights.outer, (block, a), fma(trace, splat(outer_rate), load(weights.outer, (block, a))))


def shrink(layer: Any, factor: float) -> None:
    for block in range(layer.shape[0]):
        for row in range(layer.shape[1]):
            # Adding and subtracting rounds tiny values to 0 before they turn denormal, which some processors crawl on.
            store(
                layer,
                (block, row),
                fma(load(layer, (block, row)), splat(factor), splat(NEGLIGIBLE)) - splat(NEGLIGIBLE),
            )
