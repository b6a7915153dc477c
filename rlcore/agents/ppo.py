"""PPO (Schulman and others, 2017) gathers a rollout with its policy, and then improves the policy by clipped steps.

It has separate networks for the actor and the critic, and takes discrete or continuous actions. Its parameters and its
loss are those of Stable-Baselines3, with one environment.
"""

import math
from typing import NamedTuple

import numpy as np

from rlcore.contracts import (
    DIVERGED,
    OK,
    RUNNING,
    Action,
    Agent,
    Box,
    Count,
    Decision,
    Discrete,
    Floats,
    Ints,
    Key,
    NonNegative,
    Positive,
    Share,
    Task,
    Transition,
    World,
    buffer,
)
from rlcore.deep import dense, distributions, optimisers, rows
from rlcore.maths import exp
from rlcore.matrices import Matrix
from rlcore.randomness import shuffle, split

ADAM_EPSILON = 1e-5
VALUE_LOSS, APPROX_KL = range(2)


class Params(NamedTuple):
    learning_rate: NonNegative = 3e-4
    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    n_steps: Count = 2048  # in a rollout
    n_epochs: Count = 10
    batch_size: Count = 64
    clip_range: NonNegative = 0.2
    clip_range_vf: NonNegative | None = None
    normalize_advantage: bool = True
    ent_coef: float = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
    log_std_init: float = 0.0
    net_arch: dense.Widths = (64, 64)
    activation: dense.Activation = "tanh"


class Learner(NamedTuple):
    params: Params
    value_range: float
    policy: distributions.Distribution


class Steps(NamedTuple):
    """Each array has a row for each step."""

    observations: Matrix
    actions: Matrix  # as drawn, before any clipping
    available: Ints
    log_probs: Floats
    values: Floats
    advantages: Floats


class Memory(NamedTuple):
    actor: dense.Network
    critic: dense.Network
    head: distributions.Head
    rollout: Steps
    rewards: Floats
    ends: Ints  # 1 where the next row is not the next step
    filled: Ints  # rows of the rollout, in an array of one
    order: Ints
    batch: Steps
    observation: Matrix  # a batch of one, like the action
    action: Matrix
    log_prob_gradients: Floats  # of the loss, by row of the batch
    actor_gradients: Matrix
    critic_gradients: Matrix
    statistics: Floats  # means over the latest update


def prepare(params: Params, task: Task) -> Learner:
    """`clip_range_vf` is always a number here, so that runs with and without one share their machine code."""
    value_range = math.inf if params.clip_range_vf is None else params.clip_range_vf
    return Learner(params._replace(clip_range_vf=None), value_range, distributions.distribution_for(task.world))


def memory(learner: Learner, task: Task) -> Memory:
    params, outputs, action_size = learner.params, task.world.actions, np.size(task.world.example_action)
    length, batch_size = params.n_steps, min(params.batch_size, params.n_steps)

    def table(count: int, columns: int) -> Matrix:
        return buffer((count, columns), "float32")  # type: ignore[no-any-return]

    def steps(count: int) -> Steps:
        numbers = buffer(count)
        return Steps(table(count, task.features), table(count, action_size), buffer(count, "int64"), *[numbers] * 3)

    return Memory(
        actor=dense.network(task.features, params.net_arch, outputs, params.activation, batch_size),
        critic=dense.network(task.features, params.net_arch, 1, params.activation, batch_size),
        head=distributions.head(task.world, batch_size),
        rollout=steps(length),
        rewards=buffer(length),
        ends=buffer(length, "int64"),
        filled=buffer(1, "int64"),
        order=buffer(length, "int64"),
        batch=steps(batch_size),
        observation=table(1, task.features),
        action=table(1, action_size),
        log_prob_gradients=buffer(batch_size),
        actor_gradients=table(batch_size, outputs),
        critic_gradients=table(batch_size, 1),
        statistics=buffer(2),
    )


def initialise(learner: Learner, memory: Memory, key: Key) -> None:
    dense.initialise_orthogonal(memory.actor, split(key, 0), 0.01)
    dense.initialise_orthogonal(memory.critic, split(key, 1), 1.0)
    for index in range(len(memory.head.log_std.values)):
        memory.head.log_std.values[index] = learner.params.log_std_init
    for row in range(len(memory.order)):
        memory.order[row] = row


def act(learner: Learner, memory: Memory, world: World, state: object, key: Key) -> Decision:
    """Draws an action, and starts the rollout's next row with it."""
    rollout, row = memory.rollout, memory.filled[0]
    rows.put_observation(rollout.observations, row, world, state)
    rollout.available[row] = available = world.available(world.params, state)
    outputs = dense.forward(memory.actor, rollout.observations[row : row + 1])[0]
    rollout.log_probs[row] = learner.policy.draw(memory.head, outputs, available, split(key, 0), rollout.actions, row)
    return rows.action_in(rollout.actions, row, world), OK


def greedy(learner: Learner, memory: Memory, world: World, state: object) -> Action:
    rows.put_observation(memory.observation, 0, world, state)
    outputs = dense.forward(memory.actor, memory.observation)[0]
    learner.policy.mode(outputs, world.available(world.params, state), memory.action, 0)
    return rows.action_in(memory.action, 0, world)


def step(learner: Learner, memory: Memory, world: World, transition: Transition, key: Key) -> Decision:
    row = memory.filled[0]
    is_full = row + 1 == len(memory.rewards)
    memory.rewards[row], memory.ends[row] = transition.reward, transition.last or is_full
    if memory.ends[row] and transition.outcome == RUNNING:  # the return goes on, although the rollout does not
        rows.put_observation(memory.observation, 0, world, transition.next_state)
        memory.rewards[row] += learner.params.gamma * dense.forward(memory.critic, memory.observation)[0, 0]
    memory.filled[0] = 0 if is_full else row + 1
    if is_full:
        estimate_advantages(learner.params, memory)
        improve(learner, memory, split(key, 1))
        if not math.isfinite(memory.statistics[VALUE_LOSS] + memory.statistics[APPROX_KL]):
            return world.example_action, DIVERGED
    if transition.last:
        return world.example_action, OK
    return act(learner, memory, world, transition.next_state, key)


def estimate_advantages(params: Params, memory: Memory) -> None:
    """Takes the generalised advantage estimate. The critic has not changed during the rollout, so it runs only now."""
    rollout, batch_size = memory.rollout, len(memory.batch.values)
    for first in range(0, len(rollout.values), batch_size):
        values = dense.forward(memory.critic, rollout.observations[first : first + batch_size])
        for row in range(len(values)):
            rollout.values[first + row] = values[row, 0]
    next_value = advantage = 0.0
    for row in range(len(rollout.values) - 1, -1, -1):
        discount = 0.0 if memory.ends[row] else params.gamma
        error = memory.rewards[row] + discount * next_value - rollout.values[row]
        rollout.advantages[row] = advantage = error + discount * params.gae_lambda * advantage
        next_value = rollout.values[row]


def improve(learner: Learner, memory: Memory, key: Key) -> None:
    """Passes over the rollout `n_epochs` times, in shuffled batches."""
    rollout, batch, order = memory.rollout, memory.batch, memory.order
    memory.statistics[VALUE_LOSS] = memory.statistics[APPROX_KL] = 0.0
    for epoch in range(learner.params.n_epochs):
        shuffle(order, split(key, epoch))
        for first in range(0, len(order), len(batch.values)):
            size = min(len(batch.values), len(order) - first)
            for row in range(size):
                drawn = order[first + row]
                rows.put(batch.observations, row, rollout.observations[drawn])
                rows.put(batch.actions, row, rollout.actions[drawn])
                batch.available[row], batch.log_probs[row] = rollout.available[drawn], rollout.log_probs[drawn]
                batch.values[row], batch.advantages[row] = rollout.values[drawn], rollout.advantages[drawn]
            value_loss, approx_kl = update(learner, memory, size)
            memory.statistics[VALUE_LOSS] += value_loss * size / (len(order) * learner.params.n_epochs)
            memory.statistics[APPROX_KL] += approx_kl * size / (len(order) * learner.params.n_epochs)


def update(learner: Learner, memory: Memory, size: int) -> tuple[float, float]:
    """Takes one step of Adam on the batch's first rows. Returns the critic's loss, and how far the policy had moved."""
    statistics = critic_gradients(learner, memory, size), actor_gradients(learner, memory, size)
    groups = memory.actor.parameters, memory.critic.parameters, memory.head.log_std
    optimisers.clip_gradients(groups, learner.params.max_grad_norm)
    for group in groups:
        optimisers.adam(group, learner.params.learning_rate, ADAM_EPSILON)
    return statistics


def critic_gradients(learner: Learner, memory: Memory, size: int) -> float:
    """The loss is `vf_coef` times the mean squared error of the values, each held near its old one.

    A value's target is its old one plus the advantage.
    """
    batch, gradients, loss = memory.batch, memory.critic_gradients[:size], 0.0
    values, weight = dense.forward(memory.critic, batch.observations[:size]), 2 * learner.params.vf_coef / size
    for row in range(size):
        change = values[row, 0] - batch.values[row]
        error = min(max(change, -learner.value_range), learner.value_range) - batch.advantages[row]
        gradients[row, 0] = 0.0 if abs(change) > learner.value_range else weight * error
        loss += error * error
    dense.backward(memory.critic, batch.observations[:size], gradients)
    return loss / size


def actor_gradients(learner: Learner, memory: Memory, size: int) -> float:
    """The loss is minus the mean clipped objective, minus `ent_coef` times the mean entropy."""
    params, batch, head, gradients = learner.params, memory.batch, memory.head, memory.log_prob_gradients[:size]
    outputs = dense.forward(memory.actor, batch.observations[:size])
    learner.policy.evaluate(head, outputs, batch.available[:size], batch.actions[:size])
    mean, scale = standardising(batch.advantages[:size]) if params.normalize_advantage and size > 1 else (0.0, 1.0)
    ratios, divergence = gradients, 0.0  # each gives way to its gradient
    for row in range(size):
        ratios[row] = exp(head.log_probs[row] - batch.log_probs[row])
    for row in range(size):
        ratio, advantage = ratios[row], (batch.advantages[row] - mean) * scale
        gain = ratio - 1 if advantage > 0 else 1 - ratio
        gradients[row] = 0.0 if gain > params.clip_range else -advantage * ratio / size
        divergence += ratio - 1 - (head.log_probs[row] - batch.log_probs[row])
    of_outputs = memory.actor_gradients[:size]
    learner.policy.backward(head, batch.actions[:size], gradients, -params.ent_coef / size, of_outputs)
    dense.backward(memory.actor, batch.observations[:size], of_outputs)
    return divergence / size


def standardising(values: Floats) -> tuple[float, float]:
    """Returns the mean, and the factor that makes the standard deviation 1."""
    total = squares = 0.0
    for value in values:
        total += value
    mean = total / len(values)
    for value in values:
        squares += (value - mean) * (value - mean)
    return mean, 1 / (math.sqrt(squares / (len(values) - 1)) + 1e-8)


def report(learner: Learner, memory: Memory) -> tuple[float, float]:
    return memory.statistics[VALUE_LOSS], memory.statistics[APPROX_KL]


def export(learner: Learner, memory: Memory) -> dict[str, Matrix]:
    log_std = memory.head.log_std.values[: memory.actor.outputs.shape[1]]
    networks = dense.export(memory.actor, "actor") | dense.export(memory.critic, "critic")
    return networks | ({"log_std": log_std} if len(log_std) else {})


ppo = Agent(
    params=Params,
    prepare=prepare,
    memory=memory,
    initialise=initialise,
    start=act,
    step=step,
    greedy=greedy,
    curves=("value_loss", "approx_kl"),
    report=report,
    export=export,
    fixed=("net_arch", "activation", "n_steps", "batch_size", "log_std_init"),
    needs=("observations",),
    spaces=(Discrete, Box),
    revision=1,
)
