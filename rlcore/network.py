"""The network has one tanh layer, a linear output for each action, and traces of its gradient.

Hidden units come in blocks of WIDTH, each of which is one Vector. `inner[block, i]` holds the weights from input i,
the last being the bias, and `outer[block, a]` those to the output of action a. The outputs' bias is one more hidden
unit, held at 1. Units that only fill the last block have no weights, and so never get any.

A forward pass evaluates a state and the next one. It is `inner_layer`, `outer_layer` and `read_values`, apart so that
each fits in 16 registers.

Three things make it fast. A network is one NumPy record, so the compiler knows every size and offset. An update is
owed until the next forward pass, which makes it while it has the weights at hand. And the true traces are `scale`
times the stored ones, so that decaying them all is one multiplication.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlcore.contracts import Action, Observation
from rlcore.maths import tanh
from rlcore.primitives import WIDTH, Vector, add_products, fma, load, store, sum_rows
from rlcore.randomness import uniform

STATE, NEXT, LAST = range(3)  # of the inputs and the hidden units; LAST is the state whose update is owed
SATURATING = 100.0  # a bias at which tanh is exactly 1, and its slope exactly 0
SMALLEST_SCALE = 1e-12
NEGLIGIBLE = 1e-20
Network = Any  # a record of `record_type`, whose fields no type checker knows
Layer = NDArray[np.float32]


@cache
def record_type(inputs: int, hidden: int, actions: int) -> np.dtype[np.void]:
    blocks = hidden // WIDTH + 1
    # Narrower instructions are cheaper, so a last block of 4 or 8 units is not filled up to WIDTH.
    narrow = min(width for width in (4, 8, WIDTH) if width > hidden % WIDTH)
    inner, outer = (blocks, inputs + 1, WIDTH), (blocks, actions, WIDTH)
    fields = [
        ("inner", "f4", inner),
        ("inner_traces", "f4", inner),
        ("outer", "f4", outer),
        ("outer_traces", "f4", outer),
        ("hidden", "f4", (2, blocks, WIDTH)),
        ("sums", "f4", (actions + 1, WIDTH)),
        ("narrow", "f4", (narrow,)),  # as wide as the Vectors of the last block
        ("values", "f4", (actions + 1,)),  # of each action in the next state, then of the action taken
        ("inputs", "f4", (3, inputs)),
        *((name, "u4") for name in ("action", "last_action")),
        *((name, "f4") for name in ("bias", "share", "inner_rate", "outer_rate", "scale")),
    ]
    return np.dtype((np.record, fields))


def randomise(net: Network, hidden: int, bias: bool, spread: float, key: int) -> None:
    inputs, actions = net.inputs.shape[1], net.outer.shape[1]
    net.bias = bias
    for unit in range(hidden + bias):
        block, place = divmod(unit, WIDTH)
        draw = unit * (inputs + 1 + actions)
        for action in range(actions):
            net.outer[block, action, place] = uniform(key, draw + action, -spread, spread)
        if unit == hidden:
            net.inner[block, inputs, place] = SATURATING
            break
        for i in range(inputs + bias):
            net.inner[block, i, place] = uniform(key, draw + actions + i, -spread, spread)


def inner_layer(net: Network, inputs: Observation, action: Action, next_inputs: Observation) -> None:
    """Leaves the hidden units' fields in `hidden`."""
    for i in range(len(inputs)):  # As one loop, these three make a step about 3% slower with AVX-512.
        net.inputs[LAST, i] = net.inputs[STATE, i]
    for i in range(len(inputs)):
        net.inputs[STATE, i] = inputs[i]
    for i in range(len(inputs)):
        net.inputs[NEXT, i] = next_inputs[i]
    net.last_action, net.action = net.action, action
    last = len(net.inner) - 1
    for block in range(last):
        _inner_block(net, block, net.inner)
    _inner_block(net, last, net.narrow)


def outer_layer(net: Network) -> None:
    """Squashes the fields, and leaves WIDTH partial sums of each value."""
    actions, last, rate = net.outer.shape[1], len(net.outer) - 1, net.outer_rate
    for state in (STATE, NEXT):
        for block in range(last):
            store(net.hidden, (state, block), tanh(load(net.hidden, (state, block), net.hidden)))
        store(net.hidden, (state, last), tanh(load(net.hidden, (state, last), net.narrow)))
    for action in range(actions):
        _output(net, action, action, NEXT, rate)
    _output(net, actions, net.action, STATE, None)
    net.share, net.inner_rate, net.outer_rate = 0.0, 0.0, 0.0


def read_values(net: Network) -> None:
    sum_rows(net.sums, net.values)


def evaluate(net: Network, inputs: Observation) -> None:
    """Makes a whole forward pass for one state, which leaves no update owed."""
    inner_layer(net, inputs, 0, inputs)
    outer_layer(net)
    read_values(net)


def _move(layer: Layer, index: tuple[int, ...], direction: Vector, rate: float, like: Layer) -> Vector:
    """Adds rate * direction to a row, and returns the row. Here and below, `like` gives the Vectors' width."""
    moved = fma(direction, rate, load(layer, index, like))
    store(layer, index, moved)
    return moved


def _inner_block(net: Network, block: int, like: Layer) -> None:
    inputs, taken, share, rate = net.inputs, (block, net.last_action), net.share, net.inner_rate
    hidden = load(net.hidden, (STATE, block), like)
    slope = fma(-hidden, hidden, 1.0) * (load(net.outer, taken, like) * share)
    _move(net.outer_traces, taken, hidden, share, like)
    bias = block, inputs.shape[1]
    field = next_field = _move(net.inner, bias, _move(net.inner_traces, bias, slope, net.bias, like), rate, like)
    for i in range(inputs.shape[1]):
        trace = _move(net.inner_traces, (block, i), slope, inputs[LAST, i], like)
        weights = _move(net.inner, (block, i), trace, rate, like)
        field, next_field = fma(weights, inputs[STATE, i], field), fma(weights, inputs[NEXT, i], next_field)
    store(net.hidden, (STATE, block), field)
    store(net.hidden, (NEXT, block), next_field)


def _output(net: Network, row: int, action: Action, state: int, rate: float | None) -> None:
    """Fills a row of `sums`. Given a rate, it first moves the action's weights along their traces."""
    store(net.sums, (row,), 0.0)
    sums, last = load(net.sums, (row,), net.sums), len(net.outer) - 1
    for block in range(last):
        sums = _add(net, sums, (block, action), state, rate, net.outer)
    store(net.sums, (row,), _add(net, sums, (last, action), state, rate, net.narrow))


def _add(net: Network, sums: Vector, index: tuple[int, int], state: int, rate: float | None, like: Layer) -> Vector:
    if rate is None:
        weights = load(net.outer, index, like)
    else:
        weights = _move(net.outer, index, load(net.outer_traces, index, like), rate, like)
    return add_products(sums, weights, load(net.hidden, (state, index[0]), like))


def owe_update(net: Network, decay: float, share: float, inner_rate: float, outer_rate: float) -> None:
    """Owes traces = decay * traces + share * the taken action's gradient, and then weights += rate * traces."""
    scale = net.scale * decay
    if scale < SMALLEST_SCALE:
        _shrink(net.inner_traces, scale)
        _shrink(net.outer_traces, scale)
        scale = 1.0
    net.scale, net.share, net.inner_rate, net.outer_rate = (
        scale,
        share * (1 / scale),
        inner_rate * scale,
        outer_rate * scale,
    )


def forget_traces(net: Network) -> None:
    """The traces are cleared after the update that is owed."""
    net.scale = 0.0


def _shrink(traces: Layer, factor: float) -> None:
    for block in range(traces.shape[0]):
        for row in range(traces.shape[1]):
            # Adding and subtracting rounds tiny values to 0 before they turn denormal, which some processors crawl on.
            store(traces, (block, row), fma(load(traces, (block, row), traces), factor, NEGLIGIBLE) - NEGLIGIBLE)
