"""The code that a study names: how it is identified, and how it reaches a worker."""

from importlib.util import find_spec
from pathlib import Path

# Python looks beside a script first, and ours is a common name.
if (_spec := find_spec("analysis")) and _spec.origin and not Path(_spec.origin).with_name("design.py").exists():
    raise ImportError(f"{_spec.origin} hides rlsweep's package `analysis`: rename it, or use the `rlsweep` command")
