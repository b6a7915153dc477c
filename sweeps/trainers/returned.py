"""Turns what a training function has returned and reported into a record. No shape of result is refused."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count as counting
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from analysis.arrays import Floats
from analysis.text import printable
from rlcore.training.curves import Points
from sweeps.store.pruning import Cutoff
from sweeps.store.record import COUNTS, UNKNOWN, Records, Status, Verdict
from sweeps.store.reports import Curve
from sweeps.trainers.context import Run
from sweeps.trainers.values import count, flattened, number, numbers

# The lists with a value for each episode that rules can judge, and the curves that they become.
EPISODE_LISTS = {"returns": "return", "successes": "success", "lengths": "length"}
RESULT = "result"  # the name of what a function returns in place of a dict
LONGEST_JSON = 10_000  # characters in a table's cell; a longer value gets a file


def record_of(returned: object, reported: dict[str, Curve], run: Run, seconds: float) -> Records:
    returned = returned._asdict() if hasattr(returned, "_asdict") else returned
    values = flattened(returned if isinstance(returned, Mapping) else {RESULT: returned})
    converged, diverged = (_take(values, name, most=1) for name in ("converged", "diverged"))
    given = {name: found for name in COUNTS if (found := _take(values, name)) is not None}
    metrics, lists, texts = {}, {}, {}
    for name, value in values.items():
        array, is_list = numbers(value), name in EPISODE_LISTS or isinstance(value, list | tuple)
        if array is not None and array.ndim and array.size == len(array) and (is_list or array.size != 1):
            lists[name if EPISODE_LISTS.get(name) in lists else EPISODE_LISTS.get(name, name)] = array.ravel()
        elif array is not None and array.size == 1:
            metrics[name] = array.ravel()
        else:
            texts[name] = np.array([printable(_text(name, value, run))], object)
    totals = {
        "episodes": max((len(lists[name]) for name in lists.keys() & EPISODE_LISTS.values()), default=None),
        "steps": count(lists["length"].sum()) if "length" in lists else _last_step(reported),
    }
    diverged = diverged or not all(np.isfinite(lists.get(name, 0)).all() for name in EPISODE_LISTS.values())
    verdict = (
        Verdict.NONE if converged is None or diverged else Verdict.CONVERGED if converged else Verdict.NOT_CONVERGED
    )
    counts = [UNKNOWN if (found := (totals | given).get(name)) is None else found for name in COUNTS]
    counts[:2] = counts[:2] if verdict == Verdict.CONVERGED else (UNKNOWN, UNKNOWN)
    return Records(
        np.array([Status.DIVERGED if diverged else Status.COMPLETED], np.int8),
        np.array([verdict], np.int8),
        np.array([counts]),
        np.array([seconds]),
        metrics=metrics,
        texts=texts,
        curves=points_of(lists, reported) if lists or reported else None,
    )


def pruned_record(reported: dict[str, Curve], cutoff: Cutoff | None, seconds: float) -> Records | None:
    """Returns None unless the run has reached its cut-off.

    It may have gone on for a while, as a command does until it is noticed. That is left out, being a matter of timing.
    """
    steps = reported[cutoff.curve].steps.tolist() if cutoff and cutoff.curve in reported else []
    if not cutoff or (end := next(filter(cutoff.ends, steps), None)) is None:
        return None
    kept = {name: Curve(*(each[curve.steps <= end] for each in curve)) for name, curve in reported.items()}
    status, verdict = np.array([[Status.PRUNED], [Verdict.NONE]], np.int8)
    counts = np.array([[end if name == "steps" else UNKNOWN for name in COUNTS]])
    curves = points_of({}, {name: curve for name, curve in kept.items() if len(curve.steps)})
    return Records(status, verdict, counts, np.array([seconds]), curves=curves)


def points_of(lists: dict[str, Floats], reported: dict[str, Curve]) -> Points:
    """Returns a point for each episode of the lists, and then one for each step that has a report."""
    episodes = max(map(len, lists.values()), default=0)
    steps = np.unique(np.concatenate([np.zeros(0, np.int64), *(each.steps for each in reported.values())]))
    size = episodes + len(steps)

    def placed(values: Any, places: Any) -> Any:
        if len(values) == size:
            return values
        column = np.ma.array(np.zeros(size, values.dtype), mask=True)
        column[places] = values
        return column

    elapsed = np.cumsum(lists.get("length", ()))
    elapsed = elapsed[np.isfinite(elapsed)].round().astype(np.int64)
    curves = {name: placed(values, slice(len(values))) for name, values in lists.items()}
    for name, curve in reported.items():
        places = episodes + np.searchsorted(steps, curve.steps)
        curves[f"{name}_reported" if name in lists else name] = placed(curve.values, places)
    step = placed(np.append(elapsed, steps), np.r_[: len(elapsed), episodes:size])
    return Points(np.array([size]), placed(np.arange(1, episodes + 1), slice(episodes)), step, curves)


def _last_step(reported: dict[str, Curve]) -> int | None:
    return max((int(each.steps[-1]) for each in reported.values()), default=None)


def _take(values: dict[str, Any], name: str, most: float = np.inf) -> int | None:
    """Removes a whole number that has a meaning of its own. Anything else stays, to be kept as it is."""
    found = count(value := values.get(name))
    if found is not None and found <= most:
        del values[name]
        return found
    if np.isnan(number(value) or 0):  # as for the time of a run that did not converge
        del values[name]
    return None


def _text(name: str, value: object, run: Run) -> str:
    """Returns the value as text or, if it has none of a handy size, the path of a file that holds it."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    with suppress(Exception):
        if (array := numbers(value)) is not None and array.size > LONGEST_JSON // 20:
            np.save(path := _free_path(run.dir, name, ".npy"), value if isinstance(value, np.ndarray) else array)
            return str(path)
        if len(text := json.dumps(value, default=_plain, ensure_ascii=False)) <= LONGEST_JSON:
            return text
    with suppress(Exception):
        content = cloudpickle.dumps(value)
        (path := _free_path(run.dir, name, ".pkl")).write_bytes(content)
        return str(path)
    with suppress(Exception):
        return repr(value)
    return object.__repr__(value)


def _plain(value: Any) -> Any:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else value.tolist()


def _free_path(folder: Path, name: str, suffix: str) -> Path:
    stem = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:100].lstrip(".") or RESULT
    paths = (folder / f"{stem}{f'-{number}' if number else ''}{suffix}" for number in counting())
    return next(path for path in paths if not os.path.lexists(path))
