"""Applies a rule to episodes that were played elsewhere."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlcore.contracts import Episode, Rule
from rlcore.native.buffers import allocate
from rlcore.native.calls import call
from rlcore.native.layout import Records


class Series(NamedTuple):
    judge: Callable[..., bool]
    params: Any
    memory: Any
    returns: Any
    successes: Any
    converged_at: Any


def judge_series(rule: Rule, params: Any, returns: ArrayLike, successes: ArrayLike) -> tuple[int, dict[str, float]]:
    """The first episode at which the rule holds, or 0, and its metrics. The rule must not look at task or policy."""
    no_task: Any = None
    prepared, converged_at = rule.prepare(params, no_task), np.zeros(1, np.int64)
    memory = allocate(rule.memory(prepared, no_task))
    episodes = np.ascontiguousarray(returns, np.float64), np.ascontiguousarray(successes, np.bool_)
    call(_judge_all, Records([Series(rule.judge, prepared, memory, *episodes, converged_at)]))
    return int(converged_at[0]), dict(zip(rule.metrics, map(float, rule.measure(prepared, memory)), strict=True))


def _judge_all(series: Series) -> None:
    for index in range(len(series.returns)):
        episode = Episode(index + 1, series.returns[index], series.successes[index], index + 1 == len(series.returns))
        if series.judge(series.params, series.memory, episode, 0, 0, 0) and not series.converged_at[0]:
            series.converged_at[0] = episode.number
