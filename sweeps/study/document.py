"""Finds and reads a study file."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from sweeps.errors import InputError, about

BUNDLED = Path(__file__).parents[1] / "studies"
TEMPLATE = Path(__file__).with_name("template.toml")
MOST_BYTES = 16 * 2**20


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def description(path: Path) -> str:
    """A bundled study says what it is in its first line."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def locate(study: str | Path) -> Path:
    from sweeps.study.fields import recognise

    path = Path(study).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) != 1:
        raise InputError(f"{path}: " + ("this is a folder, not a study file" if path.is_dir() else "no such file"))
    if path.with_suffix(".toml").is_file():
        return path.with_suffix(".toml")
    return bundled()[recognise("file or bundled study", path.name, bundled())]


def read_text(path: Path, most_bytes: int) -> str:
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"the file may have at most {most_bytes:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None


def read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        raise InputError(f"a study is TOML, not {path.suffix[1:].upper()}; `rlsweep new NAME` writes one to start from")
    text = read_text(path, MOST_BYTES) + "\n"  # so that every error has a line
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}{_quoted_line(text, str(error))}") from None


def _quoted_line(text: str, message: str) -> str:
    if not (place := re.search(r"at line (\d+), column (\d+)", message)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    found = line[int(place[2]) - 1 :][:1]  # a word processor's quotes and spaces look like the right ones
    hint = "" if found.isascii() else f"\nThe character there is a {unicodedata.name(found, repr(found))}; retype it."
    if re.match(r"(?i)(none|null)\b", line[int(place[2]) - 1 :]):
        hint = "\nNone is written { none = true }."
    if message.startswith("Cannot") and (role := re.match(r"\s*(agent|env)\s*[.=]", line)):
        hint = f"\nBeside other keys that start with {role[1]}, its names are written {role[1]}.name = [...]."
    return f"\n    {line[:200]}{hint}"


def parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    with about(f"--set {text}"):
        if not equals or not key.strip():
            raise InputError("expected KEY=VALUE, such as seeds=100 or agent.alpha=0.1")
        if not value.strip():  # as from a shell variable that is not set
            raise InputError(f"has no value; empty text is written '{key}=\"\"'")
        return key.strip().replace('"', ""), parse_value(value.strip())


def parse_value(text: str) -> Any:
    """Reads a value that is TOML, or else text that needs no quotes."""
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,30})", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(e[-+]?[0-9]+)?|[-+]?(nan|inf)", text, re.IGNORECASE):
        return float(text)
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith("{"):
            raise InputError("a range is written { from = 0, to = 1, step = 0.1 }") from None
        if text.startswith("["):  # a shell has taken the quotes off its names, or split it at a space
            if not text.endswith("]"):
                raise InputError("the list has no closing ]; put quotes around the whole of it") from None
            return [parse_value(item) for item in map(str.strip, _items(text[1:-1])) if item]
        if re.fullmatch(r"[-+.\de]+(\s*,\s*[-+.\de]+)+", text):
            raise InputError("write a list as [0.1, 0.2], and a fraction with a point") from None
        return None if text in ("None", "null") else {"true": True, "false": False}.get(text.lower(), text)


def _items(text: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return items
