"""Cells: points of a study's space, each identified by the content of its settings."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rlcore import loop
from rlcore.native.calls import CompileError
from sweeps.code.references import users_traceback
from sweeps.errors import InputError
from sweeps.execution.batches import Program
from sweeps.execution.compiled import CompiledProgram
from sweeps.execution.functions import FunctionProgram
from sweeps.study.model import Study
from sweeps.study.parts import Part
from sweeps.study.ranges import label

Point = Sequence[Any]  # a value for each of the study's axes
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Kind(NamedTuple):
    """What the runs of a batch have in common."""

    program: Program
    shape: Hashable
    lanes: int


class Cell(NamedTuple):
    id: str
    settings: str  # JSON: all that, with a seed, decides a run
    point: Point  # None on an axis that the cell's agent does not have
    origin: str
    kind: int


def identify(settings: str) -> str:
    return hashlib.sha256(settings.encode()).hexdigest()[:16]


class Cells(list[Cell]):
    """The cells of a study, in the order in which its sampler found them."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.kinds: list[Kind] = []
        self._kind_numbers: dict[Kind, int] = {}
        self._places: dict[str, int] = {}
        self._program = lru_cache(None)(self._make_program)
        self._fixed = {
            (role, part.code.name): _Fixed(study, part) for role, parts in study.parts.items() for part in parts
        }
        self._choosers = {axis.role: index for index, axis in enumerate(study.axes) if axis.key is None}

    def add(self, point: Point, origin: str = "planned") -> int:
        """The place of the point's cell, which is checked and appended if it is new."""
        names = tuple(
            point[self._choosers[role]] if role in self._choosers else parts[0].code.name
            for role, parts in self.study.parts.items()
        )
        chosen = [self._fixed[each] for each in zip(self.study.parts, names, strict=True)]
        content: dict[str, Any] = {each.part.role: each.settings(point) for each in chosen}
        if "env" in content:
            content |= {"episodes": self.study.episodes, "stop": self.study.stop, "loop": loop.REVISION}
        settings = _canonical(content)
        place = self._places.setdefault(cell_id := identify(settings), len(self))
        if place == len(self):
            used = {*self._choosers.values(), *(index for each in chosen for index in each.swept.values())}
            point = tuple(value if index in used else None for index, value in enumerate(point))
            self.append(Cell(cell_id, settings, point, origin, self._kind(self._program(names), settings, point)))
        return place

    def _make_program(self, names: tuple[str, ...]) -> Program:
        code = {role: self._fixed[role, name].part.code for role, name in zip(self.study.parts, names, strict=True)}
        if "trainer" in code:
            return FunctionProgram(code["trainer"], code.get("convergence"))
        assert self.study.episodes
        return CompiledProgram(code["env"], code["agent"], code["convergence"], self.study.episodes, self.study.stop)

    def _kind(self, program: Program, settings: str, point: Point) -> int:
        try:
            kind = Kind(program, *program.inspect(settings))
        except Exception as error:
            values = [f"{a.name} = {label(v)}" for a, v in zip(self.study.axes, point, strict=True) if v is not None]
            cause = str(error) if isinstance(error, ValueError | CompileError) else users_traceback(error)
            place = f"at {', '.join(values)}: " if values else ""
            raise InputError(f"{self.study.origin}: {place}{cause}") from None
        if (number := self._kind_numbers.setdefault(kind, len(self.kinds))) == len(self.kinds):
            self.kinds.append(kind)
        return number


class _Fixed:
    """All about one part's settings that is the same for every point."""

    def __init__(self, study: Study, part: Part) -> None:
        self.part, self.identity, self.defaults = part, part.code.identity, part.defaults
        own = [(index, axis.key) for index, axis in enumerate(study.axes) if axis.role == part.role and axis.key]
        self.swept = {key: index for index, key in own if part.knows(key)}

    def settings(self, point: Point) -> tuple[str, dict[str, Any]]:
        """Defaults count as code. Leaving them out here lets a release add a parameter and retrain nothing."""
        values = self.part.fixed | {key: point[index] for key, index in self.swept.items()}
        defaults = self.defaults
        return self.identity, {
            key: value for key, value in values.items() if key not in defaults or value != defaults[key]
        }
