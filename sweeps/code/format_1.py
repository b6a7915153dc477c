"""The identity that format 1 gave to a user's code, by which a study finds its runs in such a folder.

It hashed the very text of the code, and that of rlcore's modules, whose hashes are kept here as they were then.
"""

import copyreg
import pickle
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from types import CodeType
from typing import Any

from rlcore.catalogue import BUILT_INS
from rlcore.contracts import Agent, Environment
from sweeps.code.dependencies import follow, revisions
from sweeps.code.hashing import ContentHasher
from sweeps.code.sources import Sources, imported_names, short_hash

OF_BUILT_INS = {
    **dict.fromkeys(("envs.cart_pole", "envs.cliff_walking", "envs.jeep", "envs.jeep2d", "envs.mountain_car"), "[1]"),
    **dict.fromkeys(("envs.truck", "agents.neural_td", "agents.td_value", "rules.plateau", "rules.threshold"), "[1]"),
    **dict.fromkeys(("agents.linear_td", "rules.greedy"), "[1, 1]"),
}
OF_MODULES = OF_BUILT_INS | {
    "agents": "16ac14ae1222302f",
    "catalogue": "03c611a9d0a767cc",
    "envs": "64aa6cdd772e818e",
    "gym_export": "0e18ade7a5699eae",
    "gym_import": "1",
    "network": "8d74dff083427559",
    "numbering": "b70ea5edd4f7ea55",
    "rules": "f64e98c1d85105bd",
    "rules.moving": "309c93beddec29ef",
    "rules.series": "1651804cfad3e744",
    "search": "1d8393ef1011a548",
    "tiles": "12342c8c5f12125b",
    "traces": "ae35a72c2b4754bc",
}
MOVED = {"rlcore.envs.jeep.line": "rlcore.envs.jeep", "rlcore.envs.jeep.surface": "rlcore.envs.jeep2d"}
FIELDS = {
    Environment: "params reset step actions outcomes success observe available duration deterministic prepare revision "
    "truncation specialise close",
    Agent: "params memory start step greedy stages initialise needs metrics measure prepare revision",
}


class NotOfFormat1(Exception):
    """The code uses something that was not there then, or that gives other results now."""


def identity_of_file(name: str, label: str, sources: Sources, loaded: object) -> str | None:
    with suppress(NotOfFormat1):
        dependencies = _digests(imported_names(sources), sources.names)
        dependencies[f"a value that {name} takes on import"] = _digest(loaded, sources.root)
        text = short_hash(repr(sorted(_texts(sources).items())))
        return f"{label}#{short_hash(repr((text, [digest for _, digest in sorted(dependencies.items())])))}"
    return None


def identity_of_object(name: str, value: object) -> str | None:
    with suppress(NotOfFormat1, pickle.PicklingError, TypeError, AttributeError, ValueError):
        return f"{name}#{_digest(value, None)}"
    return None


class _Hasher(ContentHasher):
    def code(self, code: CodeType) -> Any:
        return [code.co_code + b".", list(code.co_consts), list(code.co_names), list(code.co_varnames)]

    def home(self, module: str) -> str:
        return MOVED.get(module, module)

    def imports(self, modules: list[str]) -> Any:
        return sorted(_digests(modules).items())

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Environment | Agent):
            return NotImplemented
        names = FIELDS[Environment if isinstance(value, Environment) else Agent].split()
        added = (each for each in fields(value) if each.name not in names)
        if not value.revision and any(getattr(value, each.name) is not each.default for each in added):
            raise NotOfFormat1
        state = {name: getattr(value, name, None) for name in names}
        return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]


def _digest(value: object, root: str | None) -> str:
    hasher = _Hasher(value, root)
    hasher.dump(sorted(_revisions(hasher.libraries).items()))
    return hasher.digest


def _texts(sources: Sources) -> dict[str, str]:
    return {path: short_hash(text) for path, text in sources.files}


def _digests(modules: Iterable[str], own: Iterable[str] = ()) -> dict[str, str]:
    followed, modules = follow(modules, own)
    return {path: digest for each in followed for path, digest in _texts(each).items()} | _revisions(modules)


def _revisions(modules: Iterable[str]) -> dict[str, str]:
    used = {name for name in modules if name.partition(".")[0] == "rlcore"}
    names = {MOVED.get(name, name).removeprefix("rlcore.") for name in used}
    if names & {"catalogue", "gym_export"}:
        roles = BUILT_INS.values() if "catalogue" in names else [BUILT_INS["env"]]
        used |= {f"rlcore.{module}" for role in roles for module in role.values()}
        names |= OF_BUILT_INS.keys()
    if set(revisions(used).values()) - {"1"}:
        raise NotOfFormat1
    found = {f"rlcore.{name}": OF_MODULES[name] for name in names & OF_MODULES.keys()}
    return found | {"the training loop": "1"} if used else {}
