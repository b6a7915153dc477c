"""TD(lambda) learns action values with a small neural network, after Gatti and Embrechts (ESANN 2014)."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from rlcore import network
from rlcore.contracts import (
    DIVERGED,
    OK,
    RUNNING,
    Agent,
    Decision,
    Key,
    NonNegative,
    Positive,
    Share,
    Task,
    Transition,
    World,
    buffer,
)
from rlcore.network import Network
from rlcore.randomness import epsilon_greedy_draw


class Params(NamedTuple):
    epsilon: Share = 0.1
    gamma: Share = 0.99
    lambda_: Share = 0.8
    alpha: NonNegative = 0.001  # of the output layer
    alpha_ratio: NonNegative = 1.0  # hidden layer's rate / output layer's
    hidden: Annotated[int, Interval(ge=1, le=100_000)] = 51
    trace: Literal["eligibility", "momentum"] = "eligibility"  # momentum: the paper's printed update
    target: Literal["sarsa", "q-learning"] = "sarsa"
    bootstrap_failures: bool = False  # a failed episode's last state keeps its value
    bias: bool = True
    weight_spread: NonNegative = 0.1  # weights start uniformly between minus and plus this
    learning_rates: Literal["given", "recipe"] = "given"  # recipe: the paper's, from the layers' sizes and phi
    phi: Positive = 500.0


class Learner(NamedTuple):
    epsilon: float
    gamma: float
    decay: float
    inner_rate: float
    outer_rate: float
    momentum: bool
    q_learning: bool
    bootstrap_failures: bool
    hidden: int
    bias: bool
    weight_spread: float


class Memory(NamedTuple):
    networks: NDArray[np.record]  # an array of one


def recipe(inputs: int, hidden: int, phi: float) -> tuple[float, float]:
    """Returns the inner and outer rates, by the size of the layer before. The smaller is 1 / (4 phi)."""
    inner, outer = 1 / math.sqrt(inputs), 1 / math.sqrt(3 * hidden)
    scale = 1 / (4 * phi * min(inner, outer))
    return inner * scale, outer * scale


def prepare(params: Params, task: Task) -> Learner:
    by_recipe, momentum = params.learning_rates == "recipe", params.trace == "momentum"
    for ignored in ("alpha", "alpha_ratio") if by_recipe else ("phi",):
        if getattr(params, ignored) != Params._field_defaults[ignored]:
            raise ValueError(f'{ignored} has no effect with learning_rates = "{params.learning_rates}"')
    given = params.alpha * params.alpha_ratio, params.alpha
    return Learner(
        params.epsilon,
        params.gamma,
        params.lambda_ if momentum else params.gamma * params.lambda_,
        *(recipe(task.features, params.hidden, params.phi) if by_recipe else given),
        momentum,
        params.target == "q-learning",
        params.bootstrap_failures,
        params.hidden,
        params.bias,
        params.weight_spread,
    )


def memory(learner: Learner, task: Task) -> Memory:
    return Memory(buffer((1,), network.record_type(task.features, learner.hidden, task.world.actions)))


def initialise(learner: Learner, memory: Memory, key: Key) -> None:
    network.randomise(memory.networks[0], learner.hidden, learner.bias, learner.weight_spread, key)


def best_action(net: Network, world: World, state: object) -> int:
    """Returns the best action in the state that the network saw last."""
    chosen, best = 0, net.values[0]
    for action in range(1, len(net.values) - 1):
        better = (net.values[action] > best) & (action < world.available(world.params, state))
        chosen, best = (action, net.values[action]) if better else (chosen, best)
    return chosen


def explore(learner: Learner, world: World, state: object, best: int, key: Key) -> int:
    chance, other = epsilon_greedy_draw(key, world.available(world.params, state))
    return other if chance < learner.epsilon else best


def greedy(learner: Learner, memory: Memory, world: World, state: object) -> int:
    network.evaluate(memory.networks[0], world.observe(world.params, state))
    return best_action(memory.networks[0], world, state)


def start(learner: Learner, memory: Memory, world: World, state: object, key: Key) -> Decision:
    network.forget_traces(memory.networks[0])
    return explore(learner, world, state, greedy(learner, memory, world, state), key), OK


def inner_layer(learner: Learner, memory: Memory, world: World, transition: Transition) -> None:
    inputs = world.observe(world.params, transition.state)
    next_inputs = world.observe(world.params, transition.next_state)
    network.inner_layer(memory.networks[0], inputs, transition.action, next_inputs)


def outer_layer(learner: Learner, memory: Memory, world: World, transition: Transition) -> None:
    network.outer_layer(memory.networks[0])


def read_values(learner: Learner, memory: Memory, world: World, transition: Transition) -> None:
    network.read_values(memory.networks[0])


def step(learner: Learner, memory: Memory, world: World, transition: Transition, key: Key) -> Decision:
    _, _, reward, next_state, outcome, _ = transition
    net = memory.networks[0]
    best = best_action(net, world, next_state)
    next_action = explore(learner, world, next_state, best, key)

    continues = outcome == RUNNING or (learner.bootstrap_failures and outcome != world.success)
    future = net.values[best if learner.q_learning else next_action]
    error = reward + (learner.gamma * future if continues else 0.0) - net.values[len(net.values) - 1]

    # The two traces differ in where the error enters: the paper sums it into the trace, the textbook applies it after.
    share, gain = (error, 1.0) if learner.momentum else (1.0, error)
    network.owe_update(net, learner.decay, share, learner.inner_rate * gain, learner.outer_rate * gain)
    if learner.q_learning and net.values[next_action] < future:  # Watkins's cut
        network.forget_traces(net)
    return next_action, OK if math.isfinite(error) else DIVERGED


def export(learner: Learner, memory: Memory) -> dict[str, NDArray[np.float32]]:
    """The actions' values are output_weights @ tanh(hidden_weights @ observation + hidden_bias) + output_bias."""
    net, hidden = memory.networks.copy()[0], learner.hidden
    with np.errstate(all="ignore"):  # a diverged network overflows
        network.evaluate(net, net.inputs[network.STATE].copy())  # makes the update that is owed
    inner, outer = (layer.swapaxes(1, 2).reshape(-1, layer.shape[1]) for layer in (net.inner, net.outer))  # by unit
    return {
        "hidden_weights": inner[:hidden, :-1],
        "hidden_bias": inner[:hidden, -1],
        "output_weights": outer[:hidden].T,
        "output_bias": outer[hidden],
    }


neural_td = Agent(
    params=Params,
    prepare=prepare,
    memory=memory,
    initialise=initialise,
    start=start,
    stages=(inner_layer, outer_layer, read_values),
    step=step,
    greedy=greedy,
    export=export,
    fixed=("hidden", "bias", "weight_spread"),
    needs=("observations",),
    revision=1,
)
