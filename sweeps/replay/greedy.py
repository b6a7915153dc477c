"""Plays a learned policy without exploring, in machine code like that which trained it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rlcore.contracts import RUNNING, Policy, Task, World
from rlcore.native.calls import CompiledCodeError, CompileError, call
from rlcore.native.layout import Records
from rlcore.primitives import flattened, from_bits, shaped_like
from rlcore.randomness import split
from sweeps.errors import InputError

STREAM = 1000  # of a run's keys; training and its rules use none so high, so these starts are new to the agent
MOST_STEPS = 100_000
CUT_OFF = "cut_off"  # the ending of an episode that was still going then
TRAILS = 12
INVALID = -1


class Trail(NamedTuple):
    states: list[Any]  # one more than there are actions
    actions: list[int]
    ending: str


class Evaluation(NamedTuple):
    episodes: pd.DataFrame  # ending, steps, return
    trails: list[Trail]  # of the first episodes


class Game(NamedTuple):
    world: World
    policy: Policy
    limit: int
    key: Any  # these four are arrays of one
    steps: Any
    outcome: Any
    reward: Any


class Moment(NamedTuple):
    action: int  # that led here
    state: Any


def play(game: Any, moments: Any) -> None:
    """One episode. Runs only compiled: both arguments are records."""
    world, policy, key = game.world, game.policy, game.key[0]
    moments[0].state = world.reset(world.params, split(key, 0))
    steps, outcome, total = 0, RUNNING, 0.0
    while outcome == RUNNING and steps < game.limit:
        state = moments[steps].state
        action = policy.choose(policy.params, policy.memory, world, state)
        if not 0 <= action < world.actions:
            outcome = INVALID
            break
        steps += 1
        moment = moments[steps]
        moment.state, reward, outcome = world.step(world.params, state, action, split(key, steps))
        moment.action, total = action, total + reward
    game.steps[0], game.outcome[0], game.reward[0] = steps, outcome, total


def evaluate(task: Task, policy: Policy, seed: int, episodes: int) -> Evaluation:
    limit = min(task.world.max_steps, MOST_STEPS)
    endings = task.env.endings if limit == task.world.max_steps else (CUT_OFF, *task.env.outcomes)
    key, steps, outcome = np.zeros((3, 1), np.int64)
    game = Game(task.world, policy, limit, key, steps, outcome, np.zeros(1))
    games, moments = Records([game]), Records([Moment(0, task.state)] * (limit + 1))
    rows, trails = [], []
    for number in range(1 if task.env.deterministic else episodes):
        key[0] = split(split(split(0, seed), STREAM), number)
        try:
            call(play, games, moments)
        except (CompileError, CompiledCodeError) as error:  # a rule may never have called the agent's `greedy`
            raise InputError(f"the greedy policy cannot be played: {error}") from None
        if not 0 <= outcome[0] < len(endings):
            raise InputError("a greedy episode had an action or an outcome that the environment does not have")
        rows.append((endings[outcome[0]], steps[0], game.reward[0]))
        if number < TRAILS:
            words = moments.words[: steps[0] + 1]
            states = [_state(task.state, each) for each in words[:, 1:].tolist()]
            trails.append(Trail(states, words[1:, 0].tolist(), endings[outcome[0]]))
    return Evaluation(pd.DataFrame(rows, columns=["ending", "steps", "return"]), trails)


def _state(example: Any, words: list[int]) -> Any:
    leaves = zip(flattened(example), words, strict=True)
    return shaped_like(
        example, [from_bits(word) if isinstance(leaf, float | np.floating) else word for leaf, word in leaves]
    )
