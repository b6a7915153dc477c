"""A function takes any parameter, so a key in the wrong table would reach it and do nothing. These are refused."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from sweeps.errors import InputError, about
from sweeps.study.fields import as_table, plain, spelled
from sweeps.study.nested import is_table, walk, with_value
from sweeps.study.ranges import AXIS_KEYS, Sampler

PASSTHROUGH = "passthrough"  # the table in [trainer] whose keys go to the function, whatever they are called
TRAINER_KEYS = ("function", "cpus", "gpus", "vectorize")
MISTAKES = {
    r"(n_|num_)?seeds|seed": "the study's seeds are `seeds`, at the top of the file, above the first [table]",
    r"timeout(_s|_secs?|_seconds)?": "a run's time limit is `timeout`, at the top of the file, above the first [table]",
    r"ignore_changes": "`ignore_changes` belongs at the top of the file, above the first [table]",
    r"(n_|num_)?gpus?(_per_(run|trial))?": "a run's GPUs are `gpus`, in [trainer]",
    r"(n_|num_)?cpus?(_per_(run|trial))?": "a run's cores are `cpus`, in [trainer]",
}


def mistake(key: str, value: object = None) -> str | None:
    """Says what the key was probably meant to be, if it looks like one of the study's own."""
    if plain(key) == "sampler" and isinstance(value, str) and spelled(value, get_args(Sampler)):
        return "the study's sampler belongs in [search]"
    return next((advice for pattern, advice in MISTAKES.items() if re.fullmatch(pattern, plain(key))), None)


def check_axis_name(typed: str, given: object = None) -> None:
    if advice := mistake(typed, given):
        raise InputError(f"{advice}. If it is the function's own parameter, write trainer.{typed}")


def function_parameters(table: Mapping[str, Any], passthrough: object) -> dict[str, Any]:
    """Returns the fixed parameters of [trainer] and [trainer.passthrough] as one nested table."""
    for key, value in table.items():
        if advice := _advice(key, value):
            raise InputError(
                f"trainer.{key}: {advice}. If it is the function's own parameter, move it to [trainer.{PASSTHROUGH}]"
            )
    with about(f"trainer.{PASSTHROUGH}"):
        given = [*table.items(), *as_table(passthrough).items()]
    parameters: dict[str, Any] = {}
    for key, value in sorted(given, key=lambda item: item[0].count(".")):  # a table, before what reaches into it
        with about(f"trainer.{key}"):
            if key in (dict(walk(parameters)) if "." in key else parameters):
                raise InputError("is given twice")
            parameters = with_value(parameters, key, value)
    return parameters


def written(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the parameters as [trainer] holds them."""
    own = (*TRAINER_KEYS, PASSTHROUGH)
    passed = {key: value for key, value in parameters.items() if spelled(key, own) or _advice(key, value)}
    others = {key: value for key, value in parameters.items() if key not in passed}
    return others | ({PASSTHROUGH: passed} if passed else {})


def _advice(key: str, value: object) -> str | None:
    for inner, item in walk({key: value}):
        if is_table(item) and {"from", "to"} <= {plain(str(each)) for each in item} <= set(AXIS_KEYS):
            return f"a range is swept only in [space], as {inner} = {{ from = ..., to = ... }}"
    return mistake(key, value)
