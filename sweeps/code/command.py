"""A command line with {placeholders}, which is run without a shell."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from sweeps.errors import InputError

PLACEHOLDER = re.compile(r"\{(\{[\w.-]+\})\}|\{([\w.-]+)\}")  # doubled braces stand for single ones
OPERATOR = re.compile(r"(?:^|\s)(\d?[|&;<>]+)")
QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")


def words_of(given: object) -> tuple[str, ...]:
    """Splits a line as a shell would. A list is taken as it is."""
    if isinstance(given, str):
        line = re.sub(r"\\\r?\n", " ", given)
        if operator := OPERATOR.search(QUOTED.sub("q", line)):
            raise InputError(f'there is no shell, so "{operator[1]}" would do nothing; put the line into a script')
        try:
            given = shlex.split(line)
        except ValueError as error:
            raise InputError(f"cannot be split into words: {str(error).lower()}") from None
    if not (given and isinstance(given, list | tuple) and all(isinstance(each, str | os.PathLike) for each in given)):
        raise InputError('should be a line such as "python train.py --seed {seed}", or a list of its words')
    return tuple(map(os.fspath, given))


def placeholders(words: tuple[str, ...]) -> list[str]:
    return [match[2] for word in words for match in PLACEHOLDER.finditer(word) if match[2]]


def filled(words: tuple[str, ...], values: Mapping[str, object]) -> list[str]:
    """No value is ever split or expanded. One that is lacking takes its word away, and the option before it."""
    arguments: list[str] = []
    for before, word in zip(("", *words), words, strict=False):
        names = placeholders((word,))
        is_whole = len(names) == 1 and word == f"{{{names[0]}}}"
        if any(name not in values for name in names):
            if before.startswith("-") and not (word.startswith("-") or "=" in before + word or placeholders((before,))):
                arguments.pop()
        elif is_whole and isinstance(items := values[names[0]], list):
            arguments += map(_text, items)
        else:
            word = os.path.expanduser(word) if word.startswith("~/") else word  # noqa: PTH111
            arguments.append(PLACEHOLDER.sub(lambda match: match[1] or _text(values[match[2]]), word))
    return arguments


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":")) if isinstance(value, list | dict) else str(value)


def check_program(program: str, folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}, in which the command runs")
    if placeholders((program,)) or shutil.which(folder / Path(program).expanduser() if "/" in program else program):
        return
    advice = "; to set a variable, begin with `env`" if "=" in program else ""
    place = f"executable file {program} in {folder}" if "/" in program else f'program "{program}" on the PATH'
    raise InputError(f"there is no {place}{advice}")
