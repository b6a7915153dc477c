"""These rules pause training and try the greedy policy: does it reach the goal, and by a shortest way?"""

import math
from typing import NamedTuple

from rlcore.contracts import (
    RUNNING,
    Count,
    Discrete,
    Episode,
    Floats,
    Key,
    Policy,
    Rule,
    Share,
    Task,
    World,
    buffer,
)
from rlcore.primitives import same
from rlcore.randomness import split
from rlcore.rules.moving import CLEAR_ERRORS, CLEAR_FRACTION
from rlcore.search import shortest_actions
from rlcore.tasks import MisfitError

NEXT_CHECK, LENGTH, PASSED = range(3)


class OptimalParams(NamedTuple):
    every: Count = 1  # checks are at least this many episodes apart,
    spacing: Share = 0.01  # and at least this share of the episodes so far


class GoalParams(NamedTuple):
    every: Count = 1
    spacing: Share = 0.01
    trials: Count = 100  # episodes in a check; one, where the environment is deterministic
    level: Share = 0.95  # the share of them that must succeed


class Check(NamedTuple):
    every: int
    spacing: float
    trials: int
    level: float
    longest: int  # steps that a success may take
    deterministic: bool


class Memory(NamedTuple):
    notes: Floats


def prepare_goal(params: GoalParams, task: Task) -> Check:
    trials = 1 if task.env.deterministic else params.trials
    return Check(params.every, params.spacing, trials, params.level, task.world.max_steps, task.env.deterministic)


def prepare_optimal(params: OptimalParams, task: Task) -> Check:
    if task.env.restart or not isinstance(task.world.space, Discrete):
        raise MisfitError("greedy-optimal searches an environment with discrete actions and without `restart`")
    return Check(params.every, params.spacing, 1, 1.0, len(shortest_actions(task.world, task.state)), True)


def memory(check: Check, task: Task) -> Memory:
    return Memory(buffer((3,)))


def steps_to_succeed(check: Check, world: World, policy: Policy, last_state: object, limit: int, key: Key) -> int:
    """Returns 0 if the policy has not succeeded within the limit."""
    state, steps, outcome = world.restart(world.params, last_state, split(key, 0)), 0, RUNNING
    landmark = state
    while outcome == RUNNING and steps < limit:
        steps += 1
        action, _ = world.admit(world, policy.choose(policy.params, policy.memory, world, state))
        state, _, outcome = world.step(world.params, state, action, split(key, steps))
        if check.deterministic and outcome == RUNNING and same(state, landmark):  # it will circle until the limit
            steps = limit
        landmark = landmark if steps & (steps - 1) else state  # Brent's way to notice a circle of any length
    return steps if outcome == world.success else 0


def judge(check: Check, memory: Memory, episode: Episode, world: World, policy: Policy, key: Key) -> bool:
    if episode.number < max(check.every, memory.notes[NEXT_CHECK]) and not episode.last:
        return False
    memory.notes[NEXT_CHECK] = episode.number + max(check.every, int(check.spacing * episode.number))
    # A check ends as soon as it must fail, except the last, which also measures a policy that falls short.
    limit = world.max_steps if episode.last else check.longest
    finished, steps, failures = 0, 0, 0
    for trial in range(check.trials):
        length = steps_to_succeed(check, world, policy, episode.state, limit, split(key, trial))
        finished, steps = finished + (length > 0), steps + length
        failures += not 0 < length <= check.longest
        if (check.trials - failures) / check.trials < check.level and not episode.last:
            break
    memory.notes[LENGTH] = steps / finished if finished else 0.0
    memory.notes[PASSED] = (check.trials - failures) / check.trials
    return bool(memory.notes[PASSED] >= check.level)


def relapsed(check: Check, memory: Memory) -> bool:
    passed = memory.notes[PASSED]
    error = 0.0 if check.deterministic else math.sqrt(check.level * (1 - check.level) / check.trials)
    return bool(passed < check.level - max(CLEAR_ERRORS * error, CLEAR_FRACTION * check.level))


def measure(check: Check, memory: Memory) -> tuple[float]:
    return (memory.notes[LENGTH] if memory.notes[LENGTH] else math.nan,)


def describe_goal(params: GoalParams, level: str, percentage: str) -> str:
    return f"once its greedy policy reaches the goal in at least {percentage} of its trials"


def describe_optimal(params: OptimalParams, level: str, percentage: str) -> str:
    return "once its greedy policy reaches the goal by a shortest way"


greedy_goal = Rule(
    params=GoalParams,
    prepare=prepare_goal,
    describe=describe_goal,
    memory=memory,
    judge=judge,
    relapsed=relapsed,
    plays_policy=True,
    metrics=("policy_length",),
    measure=measure,
    revision=1,
)
greedy_optimal = Rule(
    params=OptimalParams,
    prepare=prepare_optimal,
    describe=describe_optimal,
    memory=memory,
    judge=judge,
    relapsed=relapsed,
    plays_policy=True,
    needs=("discrete states", "a deterministic model"),
    metrics=("policy_length",),
    measure=measure,
    revision=1,
)
