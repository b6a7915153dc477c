"""Finds the libraries that can be imported once for all runs, with the same effect as in each run.

They are read from the code's text and not learned from earlier runs, so that a worker's first run is like any other.
"""

import ast
import inspect
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FunctionType
from typing import NamedTuple

from sweeps.code.hashing import ContentHasher, is_users
from sweeps.code.libraries import is_library, place_of
from sweeps.code.sources import Sources, does_nothing

# These take long to import and change no other library, so they are loaded even if only some runs need them.
HEAVY = {"gymnasium", "jax", "matplotlib", "numba", "pandas", "scipy", "sklearn", "stable_baselines3", "torch"}
ON_FIRST_USE = {"torch": "torch._dynamo"}  # which every optimiser imports, and which is as slow as PyTorch itself
SETTERS = ("environ.update", "environ.setdefault", "environ.pop", "putenv", "load_dotenv", "path.insert")


class Import(NamedTuple):
    module: str
    names: tuple[str, ...] = ()  # as in `from module import names`
    variables: tuple[tuple[str, str, bool], ...] = ()  # set before it: the name, the value, and whether as a default

    def perform(self) -> None:
        """Imports the module if it is a library's. The variables are for the code itself to set in the end."""
        top, before = self.module.partition(".")[0], {name: os.environ.get(name) for name, _, _ in self.variables}
        if top in sys.stdlib_module_names or not is_library(place_of(top) or ""):
            return
        for name, value, is_default in self.variables:
            if not is_default or name not in os.environ:
                os.environ[name] = value
        __import__(self.module, fromlist=self.names)
        for name, old in before.items():
            os.environ.pop(name, None) if old is None else os.environ.update({name: old})


class Preloads(NamedTuple):
    after_loading: tuple[Import, ...] = ()  # what functions import
    without_loading: tuple[Import, ...] = ()  # for when each run must import the user's module itself


def preloads_of_sources(sources: Sources, path: str, function: str) -> Preloads:
    trees = {name: ast.parse(text) for name, text in sources.files}
    definitions = (each for tree in (trees[path], *trees.values()) for each in tree.body)
    body = next((each.body for each in definitions if isinstance(each, ast.FunctionDef) and each.name == function), [])
    return _preloads(trees[path].body, body, list(trees.values()), sources.names)


def preloads_of_object(hasher: ContentHasher, followed: list[Sources]) -> Preloads:
    functions = [each for each in hasher.seen if isinstance(each, FunctionType) and is_users(each.__module__)]
    trees: list[ast.Module] = []
    for function in functions:
        with suppress(OSError, SyntaxError):  # as for the methods that a dataclass makes
            trees.append(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    first = trees[0].body[0] if trees and next(iter(hasher.seen)) is functions[0] else None
    top = [ast.Import([ast.alias(name)]) for name in sorted(hasher.libraries)]
    trees += [ast.parse(text) for sources in followed for _, text in sources.files]
    return _preloads([*top], first.body if isinstance(first, ast.FunctionDef) else [], trees, set())


def _preloads(top: list[ast.stmt], body: list[ast.stmt], trees: list[ast.Module], own: set[str]) -> Preloads:
    """`top` is what runs on import, and `body` is the training function."""
    setters = {node for tree in trees for node in ast.walk(tree) if _sets_environment(node)}
    on_import = {
        node for each in top if not isinstance(each, ast.FunctionDef | ast.ClassDef) for node in ast.walk(each)
    }
    early, early_done = _opening(top, own, setters)
    late, late_done = _opening(body, own, setters)
    anywhere = (node for tree in trees for node in ast.walk(tree))
    heavy = [each for each in _imports(anywhere, own) if each.module.partition(".")[0] in HEAVY]
    if not setters - on_import - late_done:
        late += [each._replace(variables=_variables(late_done)) for each in (*_imports(body, own), *heavy)]
    if not setters - early_done - late_done:
        early += [each._replace(variables=_variables(early_done)) for each in _imports(top, own)]
        early += [each._replace(variables=_variables(early_done) + each.variables) for each in late]
    return Preloads(*(tuple(dict.fromkeys(_with_lazy_parts(each))) for each in (late, early)))


def _opening(body: list[ast.stmt], own: set[str], setters: set[ast.AST]) -> tuple[list[Import], set[ast.AST]]:
    """Returns the imports that come before anything that could affect them, and the variables' setters among them."""
    imports, done = list[Import](), set[ast.AST]()
    for statement in body:
        nodes = set(ast.walk(statement))
        if isinstance(statement, ast.Import | ast.ImportFrom):
            if len(found := list(_imports([statement], own))) < len(list(_imports([statement], set()))) or not found:
                break
            imports += [each._replace(variables=_variables(done)) for each in found]
        elif _constant_variable(statement):
            done |= nodes
        elif not does_nothing(statement) and any(isinstance(each, ast.Call) or each in setters for each in nodes):
            break
    return imports, done


def _imports(nodes: Iterable[ast.AST], own: set[str]) -> Iterator[Import]:
    for node in nodes:
        found = [Import(alias.name) for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found = [Import(node.module, tuple(alias.name for alias in node.names))]
        yield from (each for each in found if each.module.partition(".")[0] not in own)


def _with_lazy_parts(imports: list[Import]) -> Iterator[Import]:
    yield from imports
    lazy = ((ON_FIRST_USE.get(each.module.partition(".")[0]), each.variables) for each in imports)
    yield from (Import(module, (), variables) for module, variables in lazy if module)


def _sets_environment(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return ast.unparse(node.func).endswith(SETTERS)
    is_target = isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load)
    return is_target and "environ" in ast.unparse(node).partition("[")[0].split(".")


def _constant_variable(statement: ast.AST) -> tuple[str, str, bool] | None:
    match statement:
        case ast.Assign([ast.Subscript(table, ast.Constant(str(name)))], ast.Constant(str(value))):
            return (name, value, False) if ast.unparse(table).endswith("environ") else None
        case ast.Expr(ast.Call(called, [ast.Constant(str(name)), ast.Constant(str(value))])):
            return (name, value, True) if ast.unparse(called).endswith("environ.setdefault") else None
    return None


def _variables(nodes: set[ast.AST]) -> tuple[tuple[str, str, bool], ...]:
    statements = sorted((each for each in nodes if isinstance(each, ast.stmt)), key=lambda s: (s.lineno, s.col_offset))
    return tuple(filter(None, map(_constant_variable, statements)))
