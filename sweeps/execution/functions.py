"""Runs of a user's own training function."""

import json
import math
import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.design import RUN_COLUMNS
from rlcore.curves import open_edges
from rlcore.rules.series import judge_series
from sweeps.code.references import Code, users_traceback
from sweeps.execution.batches import CONVERGED, COUNTS, DIVERGED, EXHAUSTED, UNKNOWN, Batch, Outcomes, failure
from sweeps.execution.compiled import one_by_one, params_of

# What a function may return for each episode, and the column of the learning curve that it becomes.
SERIES = {"returns": "return", "successes": "share_success", "lengths": "steps"}
Series = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class FunctionProgram:
    function: Code
    rule: Code | None

    def inspect(self, settings: str) -> tuple[Hashable, int]:
        if self.rule:
            self.rule.load().prepare(self._rule_params(json.loads(settings)), None)
        return None, 1

    def warm_up(self, settings: Sequence[str]) -> None:
        self.function.load()
        if self.rule:
            judge_series(self.rule.load(), self._rule_params(json.loads(settings[0])), [], [])

    def execute(self, batch: Batch) -> list[Outcomes]:
        self.function.load()  # first, so that what it imports is seeded too
        return one_by_one(batch, lambda choice, seed: self._run(json.loads(batch.settings[choice]), seed))

    def _rule_params(self, settings: dict[str, Any]) -> Any:
        assert self.rule
        return params_of(self.rule.load(), settings["convergence"][1])

    def _run(self, settings: dict[str, Any], seed: int) -> Outcomes:
        began = time.perf_counter()
        try:
            returned = self.function.load()(settings["trainer"][1], seed)
            return self._interpret(returned, settings, time.perf_counter() - began)
        except BaseException as error:
            return failure(users_traceback(error), time.perf_counter() - began)

    def _interpret(self, returned: Any, settings: dict[str, Any], seconds: float) -> Outcomes:
        if not isinstance(returned, Mapping):
            raise TypeError(
                f'the function must return a dict such as {{"converged": True}}, but returned {returned!r:.80}'
            )
        values = {key: value for key, value in returned.items() if value is not None}
        series = _series({key: values.pop(key) for key in SERIES if key in values})
        values = _totals(series) | values
        if self.rule:
            values = self._verdict(series, self._rule_params(settings), values) | values
        if "converged" not in values:
            raise ValueError('the function must return "converged", or a learning curve for a [convergence] rule')
        converged, diverged = (
            _flag("converged", values.pop("converged")),
            _flag("diverged", values.pop("diverged", False)),
        )
        diverged |= not all(np.isfinite(each).all() for each in series.values())
        status = DIVERGED if diverged else CONVERGED if converged else EXHAUSTED
        given = [values.pop(name, None) for name in COUNTS]
        given[:2] = given[:2] if status == CONVERGED else (None, None)
        counts = [_count(name, value) for name, value in zip(COUNTS, given, strict=True)]
        metrics = {name: np.array([_metric(name, value)]) for name, value in values.items()}
        curves = _binned(series)
        bins = np.array([len(curves.get("episode", ()))])
        return Outcomes(np.array([status], np.int8), np.array([counts]), np.array([seconds]), {}, metrics, bins, curves)

    def _verdict(self, series: Series, params: Any, values: dict[str, Any]) -> dict[str, Any]:
        assert self.rule
        needed = "returns" if getattr(params, "metric", None) == "return" else "successes"
        if needed not in series or "converged" in values:
            raise ValueError(
                f'[convergence] judges this study, so return "{needed}", one for each episode, and no "converged"'
            )
        episode, metrics = judge_series(self.rule.load(), params, series[needed], series[needed] > 0)
        steps = series["lengths"][:episode].sum() if "lengths" in series else None
        return {"converged": episode > 0, "converged_at": episode, "converged_steps": steps, **metrics}


def _series(given: dict[str, Any]) -> Series:
    series = {key: np.asarray(value, np.float64) for key, value in given.items()}
    if any(each.ndim != 1 for each in series.values()) or len({len(each) for each in series.values()}) > 1:
        raise ValueError(f"{', '.join(series)} must have one number for each episode")
    if not np.isin(series.get("successes", ()), (0, 1)).all():
        raise ValueError("successes must be True or False for each episode")
    return series


def _totals(series: Series) -> dict[str, Any]:
    totals = {"episodes": max(map(len, series.values()), default=None)}
    return totals | ({"steps": series["lengths"].sum()} if "lengths" in series else {})


def _binned(series: Series) -> dict[str, NDArray[Any]]:
    if not (episodes := max(map(len, series.values()), default=0)):
        return {}
    edges = open_edges(episodes)
    starts = np.append(0, edges[:-1])
    sizes = np.minimum(edges, episodes) - starts
    means = {SERIES[key]: (np.add.reduceat(each, starts) / sizes).astype(np.float32) for key, each in series.items()}
    return {"episode": edges, **means}


def _number(name: str, value: Any) -> float:
    number = value.item() if hasattr(value, "item") else value  # NumPy's and PyTorch's scalars
    if not isinstance(number, Real):
        raise TypeError(f'"{name}" must be a number, but is {value!r:.80}')
    return float(number)


def _flag(name: str, value: Any) -> bool:
    if _number(name, value) not in (0, 1):
        raise ValueError(f'"{name}" must be True or False, but is {value!r}')
    return bool(value)


def _count(name: str, value: Any) -> int:
    if value is None or math.isnan(number := _number(name, value)):
        return UNKNOWN
    if not (number.is_integer() and 0 <= number < 2**63):
        raise ValueError(f'"{name}" must be a whole number from 0 up, but is {value!r}')
    return int(number)


def _metric(name: Any, value: Any) -> float:
    if not isinstance(name, str) or name in RUN_COLUMNS:
        raise ValueError(f"{name!r} cannot be the name of a metric: it must be text, and not one of {RUN_COLUMNS}")
    return _number(name, value)
