"""A moving mean of success or of return reaches a level, and stays there."""

from typing import Literal, NamedTuple

from rlcore.contracts import Count, Episode, Ints, Key, Policy, Rule, Task, World, buffer
from rlcore.rules import moving


class Params(NamedTuple):
    metric: Literal["success", "return"] = "success"
    level: float = 0.9  # the mean is at least this
    window: moving.Window = 100  # episodes in the mean
    hold: Count = 100  # after this many episodes in a row


class Threshold(NamedTuple):
    on_return: bool
    level: float
    window: int
    hold: int


class Memory(NamedTuple):
    series: moving.Moving
    held: Ints


def prepare(params: Params, task: Task) -> Threshold:
    return Threshold(params.metric == "return", params.level, params.window, params.hold)


def memory(threshold: Threshold, task: Task) -> Memory:
    return Memory(moving.moving(threshold.window), buffer((1,), "int64"))


def judge(threshold: Threshold, memory: Memory, episode: Episode, world: World, policy: Policy, key: Key) -> bool:
    if not episode.finished:
        return False
    value = episode.reward if threshold.on_return else 1.0 if episode.success else 0.0
    moving.add(memory.series, value, threshold.level)
    memory.held[0] = memory.held[0] + 1 if moving.level(memory.series) >= threshold.level else 0
    return bool(memory.held[0] >= threshold.hold)


def relapsed(threshold: Threshold, memory: Memory) -> bool:
    return moving.clearly_below(memory.series, threshold.level)


def measure(threshold: Threshold, memory: Memory) -> tuple[float, float]:
    return moving.level(memory.series), moving.peak(memory.series)


def describe(params: Params, level: str, percentage: str) -> str:
    what, reach = ("mean return", level) if params.metric == "return" else ("share of successes", percentage)
    window = f"{params.window:,} episodes" if params.window > 1 else "1 episode"
    held = f", {params.hold:,} times in a row" if params.hold > 1 else ""
    return f"once its {what} over {window} is at least {reach}{held}"


threshold = Rule(
    params=Params,
    prepare=prepare,
    memory=memory,
    judge=judge,
    relapsed=relapsed,
    least_episodes=lambda params: params.window + params.hold - 1,
    describe=describe,
    metrics=("level", "peak_level"),
    measure=measure,
    revision=1,
)
