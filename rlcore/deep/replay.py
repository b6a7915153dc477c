"""A replay buffer keeps the latest transitions, and gives batches of them at random."""

from typing import NamedTuple

import numpy as np

from rlcore.contracts import RUNNING, Ints, Key, Task, Transition, World, buffer
from rlcore.deep.rows import put, put_action, put_observation
from rlcore.matrices import Matrix
from rlcore.primitives import Vector, outlined
from rlcore.randomness import choice


class Transitions(NamedTuple):
    """Each array has a row for each transition."""

    observations: Matrix
    actions: Matrix  # a discrete one is its number, in a row of one
    rewards: Vector
    next_observations: Matrix
    next_actions: Ints  # how many are open in the next state: 0 if it is terminal, but not after a time-out


class ReplayBuffer(NamedTuple):
    stored: Transitions
    batch: Transitions
    added: Ints  # how many ever, in an array of one


def replay_buffer(task: Task, size: int, batch_size: int) -> ReplayBuffer:
    """Returns the buffers. Room that a run does not fill costs nothing."""
    return ReplayBuffer(_transitions(task, size, False), _transitions(task, batch_size, True), buffer(1, "int64"))


def _transitions(task: Task, rows: int, zeroed: bool) -> Transitions:
    observations = buffer((rows, task.features), "float32", zeroed)
    actions = buffer((rows, np.size(task.world.example_action)), "float32", zeroed)
    rewards, next_actions = buffer(rows, "float32", zeroed), buffer(rows, "int32", zeroed)
    return Transitions(observations, actions, rewards, observations, next_actions)


def trimmed(replay: ReplayBuffer) -> ReplayBuffer:
    return replay._replace(stored=Transitions._make(each[: replay.added[0]] for each in replay.stored))


def add(replay: ReplayBuffer, world: World, transition: Transition) -> int:
    """Stores the transition, over the oldest if the buffer is full. Returns how many have been added, ever."""
    stored, row = replay.stored, replay.added[0] % len(replay.stored.rewards)
    put_observation(stored.observations, row, world, transition.state)
    put_action(stored.actions, row, transition.action)
    stored.rewards[row] = transition.reward
    put_observation(stored.next_observations, row, world, transition.next_state)
    goes_on = transition.outcome == RUNNING
    stored.next_actions[row] = world.available(world.params, transition.next_state) if goes_on else 0
    replay.added[0] += 1
    return int(replay.added[0])


def sample(replay: ReplayBuffer, key: Key) -> Transitions:
    """Returns a batch that is drawn uniformly, with replacement. It lasts until the next one."""
    _fill_batch(replay, key)
    return replay.batch


@outlined
def _fill_batch(replay: ReplayBuffer, key: Key) -> None:
    stored, batch, added = replay
    if not added[0]:
        raise ValueError("the replay buffer is empty")
    for row in range(len(batch.rewards)):
        drawn = choice(key, row, min(added[0], len(stored.rewards)))
        put(batch.observations, row, stored.observations[drawn])
        put(batch.actions, row, stored.actions[drawn])
        put(batch.next_observations, row, stored.next_observations[drawn])
        batch.rewards[row], batch.next_actions[row] = stored.rewards[drawn], stored.next_actions[drawn]
