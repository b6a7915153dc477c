"""Finds and reads a study file."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from sweeps.errors import InputError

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


def read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        raise InputError(f"a study is TOML, not {path.suffix[1:].upper()}; `rlsweep new NAME` writes one to start from")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"a study file may have at most {MOST_BYTES:,} bytes")
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}{_quoted_line(text, str(error))}") from None


def _quoted_line(text: str, message: str) -> str:
    if not (place := re.search(r"at line (\d+), column (\d+)", message)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    found = line[int(place[2]) - 1 :][:1]  # a word processor's quotes and spaces look like the right ones
    hint = "" if found.isascii() else f"\nThe character there is a {unicodedata.name(found, repr(found))}; retype it."
    return f"\n    {line[:200]}{hint}"


def parse_override(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML, or else text that needs no quotes."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as seeds=100 or agent.alpha=0.1")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        value = value.strip()
        if value.startswith("{"):
            raise InputError(f"--set {text}: a range is written {{ from = 0, to = 1, step = 0.1 }}") from None
        if value.startswith("[") and value.endswith("]"):  # a shell has taken the quotes off its names
            return key.strip(), [parse_override(f"{key}={item}")[1] for item in value[1:-1].split(",")]
        if re.fullmatch(r"[-+.\de]+(\s*,\s*[-+.\de]+)+", value):
            raise InputError(f"--set {text}: write a list as [0.1, 0.2], and a fraction with a point") from None
        if re.fullmatch(r"[-+]?(\d+\.|\.\d+)(e[-+]?\d+)?", value, re.IGNORECASE):
            return key.strip(), float(value)
        return key.strip(), {"true": True, "false": False}.get(value.lower(), value)
