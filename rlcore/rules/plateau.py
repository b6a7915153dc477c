"""By the truck paper's criterion, the moving share of successes is high, and has been flat for a while."""

from typing import Annotated, NamedTuple

from annotated_types import Interval

from rlcore.contracts import Episode, Ints, Key, Policy, Positive, Rule, Share, Task, World, buffer
from rlcore.rules import moving


class Params(NamedTuple):
    window: moving.Window = 500  # episodes in the moving share
    span: Annotated[int, Interval(ge=2, le=10**6)] = 500  # episodes over which its range and slope are taken
    level: Share = 0.95  # the share is above this,
    range: Positive = 0.01  # its range below this,
    slope: Positive = 1e-6  # and its least-squares slope per episode below this, in either direction


class Memory(NamedTuple):
    successes: moving.Moving
    counts: Ints  # the last `span` moving counts, in a ring that is written twice so that they can be read in a row


def memory(params: Params, task: Task) -> Memory:
    return Memory(moving.moving(params.window), buffer((2 * params.span,), "int32"))


def least_episodes(params: Params) -> int:
    return params.window + params.span - 1


def judge(params: Params, memory: Memory, episode: Episode, world: World, policy: Policy, key: Key) -> bool:
    if not episode.finished:
        return False
    span, oldest = params.span, episode.number % params.span
    count = int(moving.add(memory.successes, 1.0 if episode.success else 0.0, params.level))
    memory.counts[(oldest - 1) % span] = memory.counts[(oldest - 1) % span + span] = count
    if episode.number < least_episodes(params) or count / params.window <= params.level:
        return False
    counts = memory.counts[oldest : oldest + span]
    low, high, moment = count, count, 0
    for index in range(span):
        low, high = min(low, int(counts[index])), max(high, int(counts[index]))
        moment += (2 * index - span + 1) * int(counts[index])
    slope = 6 * (moment / params.window) / (span * (span * span - 1))
    return (high - low) / params.window < params.range and abs(slope) < params.slope


def relapsed(params: Params, memory: Memory) -> bool:
    return moving.clearly_below(memory.successes, params.level)


def measure(params: Params, memory: Memory) -> tuple[float, float]:
    return moving.level(memory.successes), moving.peak(memory.successes)


def describe(params: Params, level: str, percentage: str) -> str:
    flat = f"and has been flat for {params.span:,} episodes"
    return f"once its share of successes over {params.window:,} episodes is above {percentage}, {flat}"


plateau: Rule[Params, Params, Memory] = Rule(
    params=Params,
    memory=memory,
    judge=judge,
    relapsed=relapsed,
    least_episodes=least_episodes,
    describe=describe,
    metrics=("level", "peak_level"),
    measure=measure,
    revision=1,
)
