"""Seeds the global generators of `random`, NumPy and PyTorch, whenever a run comes to import PyTorch."""

import importlib.util
import random
import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy.random

from sweeps.code.tracer.sitecustomize import log_file


class _OnTorchImport:
    """A finder that only adds to what loading PyTorch does."""

    seed = 0
    is_finding = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self.is_finding:
            return None
        self.is_finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def load(torch: Any) -> None:
                execute(torch)
                _seed_torch(torch, self.seed)
                if hasattr(torch, "save"):
                    torch.save = _traced(torch.save)

            spec.loader.exec_module = load  # type: ignore[method-assign, assignment]
        return spec


_finder = _OnTorchImport()


def seed_globals(seed: int) -> None:
    random.seed(seed)
    numpy.random.seed(seed)  # noqa: NPY002
    _finder.seed = seed
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _seed_torch(sys.modules.get("torch"), seed)


def _seed_torch(torch: ModuleType | None, seed: int) -> None:
    if torch and hasattr(torch, "manual_seed"):
        torch.manual_seed(seed)


def _traced(save: Callable[..., None]) -> Callable[..., None]:
    """PyTorch writes from C++, unseen, so a checkpoint that a run loads and replaces would be taken for an input."""

    @wraps(save)
    def traced(obj: object, f: object, *arguments: Any, **keywords: Any) -> None:
        log_file("write", f)
        save(obj, f, *arguments, **keywords)

    return traced
