"""The training loop, for any environment, agent and rule.

Several runs are in progress at once, each in a lane. Their environments take a step together, which the compiler
turns into vector instructions; then each agent learns from its own step. A lane whose run ends takes the next one.
No lane reads another, so a run's result does not depend on its company.

This file runs only compiled: `job`, `settings` and `lanes` are records (see `rlcore.native.layout`).
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from rlcore.contracts import DIVERGED, RUNNING, Episode, Policy, Transition, World, nothing
from rlcore.randomness import split

REVISION = 1  # raised by every change to this file, or to what all environments share, that changes a result
IDLE = -1
# Columns of job.totals and job.curves. After RETURN come the episodes of each ending.
FAULT, EPISODES, STEPS, CONVERGED_AT, CONVERGED_STEPS = range(5)
DURATION, RETURN, ENDINGS = range(3)
BAD_ACTION, BAD_OUTCOME = -3, -4
# A run's separate streams of keys. Starts are indexed by episode, so runs with one seed meet the same starts.
STARTS, DYNAMICS, FIRST_ACTIONS, ACTIONS, WEIGHTS, EVALUATION = range(6)


class Code(NamedTuple):
    initialise: Callable[..., Any]
    start: Callable[..., int]
    stages: Callable[..., Any]
    step: Callable[..., int]
    greedy: Callable[..., int]
    measure_agent: Callable[..., Any]
    judge: Callable[..., bool]
    measure_rule: Callable[..., Any]
    duration: Callable[..., int]


class Job(NamedTuple):
    code: Code
    lanes: int
    budget: int
    stop: bool
    edges: Any  # the last episode of each bin of the learning curve
    settings: Any  # by run: its place in `settings`
    seeds: Any
    totals: Any  # by run, like the metrics
    metrics: Any
    curves: Any  # a row for each bin of each run
    started: Any  # how many runs, in an array of one
    closed: Any  # likewise: another thread sets it to stop lanes from being refilled


class Setting(NamedTuple):
    world: World
    agent: Any
    rule: Any


class Lane(NamedTuple):
    world: World
    agent: Any
    rule: Any
    memory: Any
    rule_memory: Any
    scratch: Any  # the bytes of both memories that are zeroed for each run
    doubles: Any  # the agent's arrays of floats among them, which are watched for a NaN that it does not report
    singles: Any
    state: Any
    next_state: Any
    action: int = 0
    reward: float = 0.0
    outcome: int = 0
    last: bool = False
    agent_key: int = 0
    run: int = IDLE
    key: int = 0
    dynamics_key: int = 0
    actions_key: int = 0
    steps: int = 0
    episodes: int = 0
    episode_steps: int = 0
    episode_reward: float = 0.0
    bin: int = 0


def train_all(job: Any, settings: Any, lanes: Any) -> None:
    busy = 0
    for index in range(job.lanes):
        busy += advance(job, settings, lanes[index], 0)
    while busy:
        # An idle lane repeats its last step, which is cheaper than leaving it out. Its counts no longer matter.
        for index in range(job.lanes):
            lane = lanes[index]
            world, key = lane.world, split(lane.dynamics_key, lane.steps)
            lane.next_state, lane.reward, lane.outcome = world.step(world.params, lane.state, lane.action, key)
            lane.steps += 1
            lane.episode_steps += 1
            lane.episode_reward += lane.reward
            lane.last = (lane.outcome != RUNNING) | (lane.episode_steps >= world.max_steps)
            lane.agent_key = split(lane.actions_key, lane.steps)
        job.code.stages(job, lanes)
        for index in range(job.lanes):
            lane = lanes[index]
            if lane.run != IDLE:
                answer, last = learn(job, lane)
                if last or answer < 0:
                    busy -= not advance(job, settings, lane, min(answer, 0))


def transition_of(lane: Any) -> Transition:
    return Transition(lane.state, lane.action, lane.reward, lane.next_state, lane.outcome, lane.last)


@cache
def in_turn(stages: tuple[Callable[..., None], ...]) -> Callable[..., Any]:
    """A function that takes all lanes through the first stage, then all through the second, and so on."""
    if not stages:
        return nothing
    first, rest = stages[0], in_turn(stages[1:])

    def run_stages(job: Any, lanes: Any) -> None:
        for index in range(job.lanes):
            lane = lanes[index]
            if lane.run != IDLE:
                first(lane.agent, lane.memory, lane.world, transition_of(lane))
        rest(job, lanes)

    return run_stages


def learn(job: Any, lane: Any) -> tuple[int, bool]:
    """Returns the agent's next action or a fault, and whether the episode is over."""
    transition = transition_of(lane)
    answer = job.code.step(lane.agent, lane.memory, lane.world, transition, lane.agent_key)
    return (answer if transition.last else take(lane, lane.next_state, answer)), transition.last


def take(lane: Any, state: Any, action: int) -> int:
    """Makes this the lane's next step, if it is a valid one."""
    if action >= lane.world.actions:
        return BAD_ACTION
    if action >= 0:
        lane.state, lane.action = state, action
    return action


def advance(job: Any, settings: Any, lane: Any, fault: int) -> bool:
    """Moves a lane on to its next episode, of this run or the next. False if no run is left."""
    while True:
        if lane.run != IDLE:
            fault = fault or record_episode(job, lane)
            over = fault != 0 or judge_episode(job, lane)
            if not fault and (over or not lane.episodes & (lane.episodes - 1)):  # at the end, and at each doubling
                fault = DIVERGED if any_nan(lane.doubles) or any_nan(lane.singles) else 0
            if fault or over:
                finish_run(job, lane, fault)
        if lane.run == IDLE:
            if job.started[0] == len(job.seeds) or (job.closed[0] and job.started[0] >= job.lanes):
                return False
            start_run(job, settings, lane)
        fault = start_episode(job, lane)
        if not fault:
            return True


def start_run(job: Any, settings: Any, lane: Any) -> None:
    lane.run = job.started[0]
    job.started[0] += 1
    setting = settings[job.settings[lane.run]]
    lane.world, lane.agent, lane.rule = setting.world, setting.agent, setting.rule
    lane.key = split(0, job.seeds[lane.run])
    lane.dynamics_key, lane.actions_key = split(lane.key, DYNAMICS), split(lane.key, ACTIONS)
    lane.steps = lane.episodes = lane.bin = 0
    scratch = lane.scratch
    for index in range(len(scratch)):
        scratch[index] = 0
    job.code.initialise(lane.agent, lane.memory, split(lane.key, WEIGHTS))


def episode_key(lane: Any, stream: int) -> int:
    return split(split(lane.key, stream), lane.episodes)


def start_episode(job: Any, lane: Any) -> int:
    lane.episode_steps, lane.episode_reward = 0, 0.0
    lane.state, lane.action = lane.world.reset(lane.world.params, episode_key(lane, STARTS)), 0
    action = job.code.start(lane.agent, lane.memory, lane.world, lane.state, episode_key(lane, FIRST_ACTIONS))
    return min(take(lane, lane.state, action), 0)


def any_nan(arrays: Any) -> bool:
    found = False
    for array in arrays:
        for index in range(len(array)):
            found |= math.isnan(array[index])
    return found


def record_episode(job: Any, lane: Any) -> int:
    if not math.isfinite(lane.episode_reward):
        return DIVERGED
    if not 0 <= lane.outcome < job.curves.shape[1] - ENDINGS:
        return BAD_OUTCOME
    lane.episodes += 1
    lane.bin += lane.episodes > job.edges[lane.bin]
    row = lane.run * len(job.edges) + lane.bin
    job.curves[row, DURATION] += job.code.duration(lane.world.params, lane.episode_steps, lane.outcome)
    job.curves[row, RETURN] += lane.episode_reward
    job.curves[row, ENDINGS + lane.outcome] += 1
    return 0


def judge_episode(job: Any, lane: Any) -> bool:
    """Whether the run is over."""
    episode = Episode(
        lane.episodes, lane.episode_reward, lane.outcome == lane.world.success, lane.episodes == job.budget
    )
    policy = Policy(job.code.greedy, lane.agent, lane.memory)
    converged = job.code.judge(lane.rule, lane.rule_memory, episode, lane.world, policy, episode_key(lane, EVALUATION))
    if converged and not job.totals[lane.run, CONVERGED_AT]:
        job.totals[lane.run, CONVERGED_AT], job.totals[lane.run, CONVERGED_STEPS] = lane.episodes, lane.steps
    return bool(episode.last or (converged and job.stop))


def finish_run(job: Any, lane: Any, fault: int) -> None:
    job.totals[lane.run, FAULT] = fault
    job.totals[lane.run, EPISODES], job.totals[lane.run, STEPS] = lane.episodes, lane.steps
    of_rule = job.code.measure_rule(lane.rule, lane.rule_memory)
    of_agent = job.code.measure_agent(lane.agent, lane.memory)
    metrics = (0.0,) + of_rule + of_agent  # noqa: RUF005  (the 0.0 gives the tuple a type where there is no metric)
    for index in range(1, len(metrics)):
        job.metrics[lane.run, index - 1] = metrics[index]
    lane.run = IDLE
