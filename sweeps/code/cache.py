"""Keeps compiled code on disk, so that a machine compiles each combination of environment, agent and rule once."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import llvmlite

import rlcore
from analysis.cache import cached
from rlcore.native.calls import use_code_cache


def use_disk_cache(log: Callable[[str], None] = lambda message: None) -> None:
    use_code_cache(partial(_keep, log))


@cache
def fingerprint(*packages: str) -> str:
    """Returns a hash of the source of these packages of ours."""
    root = Path(rlcore.__file__).parents[1]
    files = sorted(file for package in packages for file in (root / package).rglob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def _keep(log: Callable[[str], None], key: str, build: Callable[[], bytes]) -> bytes:
    # The key covers the code being compiled. The compiler is rlcore.native and Numba, with its llvmlite.
    compiler = f"{fingerprint('rlcore/native')} {version('numba')} {llvmlite.__version__}"
    name = hashlib.sha256(f"{key} {compiler}".encode()).hexdigest()[:32]
    return cached(f"{name}.code", build, log, "Compiling for this machine, which takes a few seconds, once.")
