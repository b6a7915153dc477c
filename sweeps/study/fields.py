"""Checks names and values, as people type them, against the fields of a NamedTuple."""

import difflib
import json
from collections.abc import Collection, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from sweeps.errors import InputError, about

Section = TypeVar("Section")
REQUIRED: Any = object()
_decode = json.JSONDecoder(object_hook=lambda table: None if is_none(table) else table).decode


def plain(name: str) -> str:
    """Returns what is left of a name when letter case and the choice between - and _ are ignored."""
    return name.strip().casefold().replace("-", "_").removesuffix("_")


def spelled(name: str, known: Collection[str]) -> str | None:
    return name if name in known else next((each for each in known if plain(each) == plain(name)), None)


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    close = difflib.get_close_matches(plain(name), known, n=1)
    hint = f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(known)}" if known else "there are none"
    return InputError(f'unknown {kind} "{name}"; {hint}')


def recognise(kind: str, name: str, known: Collection[str]) -> str:
    if (found := spelled(name, known)) is None:
        raise unknown(kind, name, known)
    return found


def as_table(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise InputError(f"expected a table of keys and values, but got {shown(value)}")
    return dict(value)


def respelled(table: object, known: Collection[str], *, others: bool = False) -> dict[str, Any]:
    """Returns the table with its keys as they are known. Other keys are an error, unless `others` lets them stay."""
    result: dict[str, Any] = {}
    for typed, value in as_table(table).items():
        key = (spelled(typed, known) or typed) if others else recognise("key", typed, known)
        if key in result:
            raise InputError(f'"{key}" is given twice, once as "{typed}"')
        result[key] = value
    return result


def is_none(value: object) -> bool:
    """TOML has no None, so a study writes { none = true }."""
    return isinstance(value, Mapping) and len(value) == 1 and value.get("none", value.get("None")) is True


def for_toml(value: object) -> Any:
    if isinstance(value, Mapping):
        return {key: for_toml(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(for_toml, value))
    return {"none": True} if value is None else value


def shown(value: object) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) < 80 else f"{text[:76]} ..."


class Field(NamedTuple):
    annotation: Any = Any
    default: Any = REQUIRED

    @property
    def required(self) -> Any:
        """Returns the annotation without its `| None`, if it has one."""
        is_union = get_origin(self.annotation) in (Union, UnionType)
        others = [each for each in get_args(self.annotation) if each is not NoneType]
        return others[0] if is_union and len(others) == 1 else self.annotation

    @property
    def kind(self) -> Any:
        """Returns int, float, bool, str, tuple, Literal or Any."""
        bare = get_args(self.required)[0] if get_origin(self.required) is Annotated else self.required
        return get_origin(bare) or bare

    @property
    def limits(self) -> tuple[float, ...]:
        """Returns the lowest and the highest value allowed, of those that it has."""
        notes = getattr(self.required, "__metadata__", ())
        return tuple(end for note in notes for side in ("ge", "le") if (end := getattr(note, side, None)) is not None)

    def check(self, value: Any) -> Any:
        """Returns the value in its canonical form: 1 becomes 1.0 for a float, and 2e4 becomes 20000 for a count."""
        value = _as_data(value)
        if self.kind is Literal and isinstance(value, str):
            value = recognise("value", value, [str(each) for each in get_args(self.required)])
        if self.kind is tuple and not isinstance(value, list | None):
            value = [value]
        if self.kind in (int, float) and isinstance(value, bool):
            raise InputError(f"expected a number, but got {shown(value)}")
        try:
            value = _adapter(self.annotation).validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{problem['msg'].removeprefix('Input ')}, but is {shown(problem['input'])}") from None
        if isinstance(value, int) and abs(value) >= 2**63:
            raise InputError(f"{value} does not fit in 64 bits")
        return value + 0.0 if isinstance(value, float) else value  # -0.0 is 0.0


def _as_data(value: object) -> Any:
    """Configs are stored and identified as JSON. NumPy values, from the Python API, become plain ones."""
    if isinstance(value, str | int):
        return value
    try:
        return _decode(json.dumps(value, allow_nan=False, default=lambda array: array.tolist()))
    except ValueError:
        raise InputError(f"must be finite, but is {shown(value)}") from None
    except (AttributeError, TypeError):
        raise InputError(f"expected numbers, text, true or false, or lists of them, but got {value!r}") from None


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))


@cache
def fields_of(cls: type[Any]) -> dict[str, Field]:
    """Returns them by the names that a study uses: `lambda_`, which avoids Python's keyword, is `lambda`."""
    hints = get_type_hints(cls, include_extras=True)
    fields = {name.removesuffix("_"): Field(hints.get(name, Any)) for name in cls._fields}
    for name, default in cls._field_defaults.items():
        field = fields[name.removesuffix("_")]
        # Built-ins are known to be canonical, and checking costs a tenth of a millisecond for each field.
        with about(f"the default of {name}"):
            checked = default if cls.__module__.startswith(("rlcore.", "sweeps.")) else field.check(default)
        fields[name.removesuffix("_")] = field._replace(default=checked)
    return fields


def section(cls: type[Section], name: str, table: object) -> Section:
    """Returns an instance of the NamedTuple, from a table of a study."""
    fields = fields_of(cls)  # type: ignore[arg-type]
    with about(name):
        given = respelled(table, fields)
    for key, value in given.items():
        with about(f"{name}.{key}"):
            given[key] = fields[key].check(value)
    return cls(**given)
