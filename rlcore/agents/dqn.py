"""DQN (Mnih and others, 2015) learns action values from replayed transitions, against a copy of its network that lags.

Its parameters and the order of its steps are those of Stable-Baselines3, whose loss is Huber's.
"""

import math
from typing import Annotated, Literal, NamedTuple

from annotated_types import Interval

from rlcore.contracts import (
    DIVERGED,
    OK,
    Agent,
    Count,
    Decision,
    Floats,
    Key,
    NonNegative,
    Positive,
    Share,
    Task,
    Transition,
    World,
    buffer,
)
from rlcore.deep import dense, optimisers, replay, rows
from rlcore.matrices import Matrix
from rlcore.randomness import choice, split, uniform


class Params(NamedTuple):
    learning_rate: NonNegative = 1e-3
    gamma: Share = 0.99
    epsilon: Share = 0.1
    batch_size: Count = 64
    buffer_size: Count = 100_000
    learning_starts: Annotated[int, Interval(ge=0, le=10**15)] = 1000  # steps, taken at random, before the first update
    train_freq: Count = 4  # steps between updates,
    gradient_steps: Count = 1  # each of this many batches
    target_update_interval: Count = 100  # in steps
    loss: Literal["mse", "huber"] = "mse"  # Huber's hardly heeds the rare large errors at the end of an episode
    max_grad_norm: Positive = 10.0
    net_arch: dense.Widths = (64, 64)
    activation: dense.Activation = "relu"


class Memory(NamedTuple):
    online: dense.Network
    target: dense.Network
    transitions: replay.ReplayBuffer
    observation: Matrix  # a batch of one
    gradients: Matrix  # of the loss, by row of the batch and action
    loss: Floats  # of the latest batch, in an array of one


def memory(params: Params, task: Task) -> Memory:
    network = dense.network(task.features, params.net_arch, task.world.actions, params.activation, params.batch_size)
    return Memory(
        network,
        network,
        replay.replay_buffer(task, params.buffer_size, params.batch_size),
        buffer((1, task.features), "float32"),
        buffer((params.batch_size, task.world.actions), "float32"),
        buffer(1),
    )


def initialise(params: Params, memory: Memory, key: Key) -> None:
    dense.initialise_uniform(memory.online, key)
    optimisers.copy_values(memory.online.parameters, memory.target.parameters)


def greedy(params: Params, memory: Memory, world: World, state: object) -> int:
    rows.put_observation(memory.observation, 0, world, state)
    return rows.argmax(dense.forward(memory.online, memory.observation)[0], world.available(world.params, state))


def act(params: Params, memory: Memory, world: World, state: object, key: Key) -> Decision:
    if memory.transitions.added[0] < params.learning_starts or uniform(key, 0) < params.epsilon:
        return choice(key, 1, world.available(world.params, state)), OK
    return greedy(params, memory, world, state), OK


def update(params: Params, memory: Memory, batch: replay.Transitions) -> None:
    """Takes one step of Adam on the batch's mean loss."""
    next_values = dense.forward(memory.target, batch.next_observations)
    values = dense.forward(memory.online, batch.observations)
    loss, share, steepest = 0.0, 1 / len(values), 1.0 if params.loss == "huber" else math.inf
    for row in range(len(values)):
        action, open_actions = int(batch.actions[row, 0]), batch.next_actions[row]
        future = next_values[row, rows.argmax(next_values[row], open_actions)] if open_actions else 0.0
        error = values[row, action] - (batch.rewards[row] + params.gamma * future)
        slope = min(max(error, -steepest), steepest)
        loss += share * slope * (error - 0.5 * slope)
        for each in range(values.shape[1]):
            memory.gradients[row, each] = share * slope if each == action else 0.0
    memory.loss[0] = loss
    dense.backward(memory.online, batch.observations, memory.gradients)
    optimisers.clip_gradients((memory.online.parameters,), params.max_grad_norm)
    optimisers.adam(memory.online.parameters, params.learning_rate)


def step(params: Params, memory: Memory, world: World, transition: Transition, key: Key) -> Decision:
    steps = replay.add(memory.transitions, world, transition)
    if steps % params.target_update_interval == 0:
        optimisers.copy_values(memory.online.parameters, memory.target.parameters)
    if steps % params.train_freq == 0 and steps > params.learning_starts:
        for number in range(params.gradient_steps):
            update(params, memory, replay.sample(memory.transitions, split(key, 2 + number)))
            if not math.isfinite(memory.loss[0]):
                return 0, DIVERGED
    return (0, OK) if transition.last else act(params, memory, world, transition.next_state, key)


def report(params: Params, memory: Memory) -> tuple[float]:
    return (memory.loss[0],)


def export(params: Params, memory: Memory) -> dict[str, Matrix]:
    return dense.export(memory.online, "q")


def trimmed(params: Params, memory: Memory) -> Memory:
    return memory._replace(transitions=replay.trimmed(memory.transitions))


dqn = Agent(
    params=Params,
    memory=memory,
    initialise=initialise,
    start=act,
    step=step,
    greedy=greedy,
    curves=("loss",),
    report=report,
    export=export,
    trimmed=trimmed,
    fixed=("net_arch", "activation", "buffer_size", "batch_size"),
    needs=("observations",),
    revision=1,
)
