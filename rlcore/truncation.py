"""For an environment that has a time limit of its own: the outcome that says so ends the episode, but reaches the agent
as RUNNING, like every time-out, so that the last state keeps its value."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from rlcore.contracts import RUNNING, Agent, Environment, Transition, World


@cache
def hearing_timeouts(agent: Agent, env: Environment) -> Agent:
    if env.truncation is None:
        return agent
    truncated, learn = env.endings.index(env.truncation), agent.step

    def heard(transition: Transition) -> Transition:
        state, action, reward, next_state, outcome, last = transition
        return Transition(state, action, reward, next_state, RUNNING if outcome == truncated else outcome, last)

    def step(params: Any, memory: Any, world: World, transition: Transition, key: int) -> int:
        return learn(params, memory, world, heard(transition), key)

    def staged(stage: Callable[..., None]) -> Callable[..., None]:
        return lambda params, memory, world, transition: stage(params, memory, world, heard(transition))

    return replace(agent, step=step, stages=tuple(map(staged, agent.stages)))
