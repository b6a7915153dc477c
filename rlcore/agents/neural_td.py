"""TD(lambda) on action values with a small neural network, after Gatti and Embrechts (ESANN 2014)."""

import math
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Interval

from rlcore import network
from rlcore.contracts import DIVERGED, RUNNING, Agent, Buffer, NonNegative, Positive, Share, Task, Transition, World
from rlcore.randomness import choice, uniform

SMALLEST_SCALE = 1e-12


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
    weights: network.Layers
    traces: network.Layers
    scale: Any  # the true traces are scale * traces, so that decaying them all is one multiplication
    hidden: Any  # scratch space
    next_hidden: Any


def recipe(inputs: int, hidden: int, phi: float) -> tuple[float, float]:
    """(inner, outer) rates: by the size of the layer before, and scaled so that the smaller is 1 / (4 phi)."""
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
    layers = network.layers(task.features, learner.hidden, task.world.actions)
    hidden = network.activations(learner.hidden)
    return Memory(layers, layers, Buffer((1,)), hidden, hidden)


def initialise(learner: Learner, memory: Memory, key: int) -> None:
    network.randomise(memory.weights, learner.hidden, learner.bias, learner.weight_spread, key)


def best_action(memory: Memory, world: World, state: Any) -> tuple[int, float]:
    network.activate(memory.weights, world.observe(world.params, state), memory.next_hidden)
    chosen, best = 0, network.output(memory.weights, memory.next_hidden, 0)
    for action in range(1, memory.weights.outer.shape[1]):
        value = network.output(memory.weights, memory.next_hidden, action)
        if (value > best) & (action < world.available(world.params, state)):
            chosen, best = action, value
    return chosen, best


def choose(learner: Learner, memory: Memory, world: World, state: Any, key: int) -> tuple[int, float, float]:
    """The epsilon-greedy action, its value, and the best action's value."""
    action, best = best_action(memory, world, state)
    if uniform(key) < learner.epsilon:
        action = choice(key, 1, world.available(world.params, state))
        return action, network.output(memory.weights, memory.next_hidden, action), best
    return action, best, best


def greedy(learner: Learner, memory: Memory, world: World, state: Any) -> int:
    return best_action(memory, world, state)[0]


def start(learner: Learner, memory: Memory, world: World, state: Any, key: int) -> int:
    memory.scale[0] = 0.0
    return choose(learner, memory, world, state, key)[0]


def step(learner: Learner, memory: Memory, world: World, transition: Transition, key: int) -> int:
    state, action, reward, next_state, outcome, _ = transition
    inputs = world.observe(world.params, state)
    network.activate(memory.weights, inputs, memory.hidden)
    value = network.output(memory.weights, memory.hidden, action)
    next_action, next_value, best_value = choose(learner, memory, world, next_state, key)

    continues = outcome == RUNNING or (learner.bootstrap_failures and outcome != world.success)
    future = best_value if learner.q_learning else next_value
    error = reward + (learner.gamma * future if continues else 0.0) - value

    scale = memory.scale[0] * learner.decay
    if scale < SMALLEST_SCALE:
        network.shrink(memory.traces.inner, scale)
        network.shrink(memory.traces.outer, scale)
        scale = 1.0
    # The two traces differ in where the error enters: the paper sums it into the trace, the textbook applies it after.
    share, gain = (error / scale, scale) if learner.momentum else (1 / scale, error * scale)
    inner_rate, outer_rate = learner.inner_rate * gain, learner.outer_rate * gain
    network.descend(
        memory.weights, memory.traces, inputs, learner.bias, memory.hidden, action, share, inner_rate, outer_rate
    )
    memory.scale[0] = 0.0 if learner.q_learning and next_value < best_value else scale  # Watkins's cut
    return next_action if math.isfinite(error) else DIVERGED


neural_td = Agent(
    params=Params,
    prepare=prepare,
    memory=memory,
    initialise=initialise,
    start=start,
    step=step,
    greedy=greedy,
    needs=("observations",),
    revision=1,
)
