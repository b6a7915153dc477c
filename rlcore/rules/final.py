"""A run has converged if one of its metrics reaches a level. This is judged from its record, after it has ended."""

from typing import Literal, NamedTuple


class Params(NamedTuple):
    level: float
    metric: str = "return_final"
    direction: Literal["auto", "maximize", "minimize"] = "auto"  # minimize: the metric is at most the level


class FinalRule(NamedTuple):
    params: type[Params] = Params
    revision: int = 1

    def describe(self, params: Params, level: str, percentage: str) -> str:
        return f"if its {params.metric} is at {'most' if params.direction == 'minimize' else 'least'} {level}"


final = FinalRule()
