"""Finds the files that code may hand to libraries which open them natively, where no audit hook sees it.

A file counts if its path can be put together from the code's strings and the run's parameters and seed.
"""

import ast
import os
import pickletools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import cache
from pathlib import Path

PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[sdifg]")
NO_DATA = ("", ".py", ".log", ".out")  # Python's reads are seen, and a log may be where the sweep itself prints
MOST_CHARACTERS, MOST_DEPTH = 255, 8


def strings_in_modules(texts: Iterable[str], entry: str) -> set[str]:
    """Leaves out what only `if __name__ == "__main__"` uses, since that often reads the sweep's own results."""
    statements = [each for text in texts for each in ast.parse(text).body]
    guarded = [each for each in statements if isinstance(each, ast.If) and "__name__" in ast.unparse(each.test)]
    of_main = _reached(guarded, statements)
    roots = [each for each in statements if each not in of_main or entry in _defined_by(each)]
    return {string for each in _reached(roots, statements) for string in _strings(each)}


def _reached(roots: Iterable[ast.stmt], statements: list[ast.stmt]) -> set[ast.stmt]:
    """Returns the roots and the definitions that they use, going by names alone."""
    waiting, definitions = list(roots), defaultdict[str, list[ast.stmt]](list)
    for statement in statements:
        for name in _defined_by(statement):
            definitions[name].append(statement)
    for statement in waiting:  # grows
        for node in ast.walk(statement):
            waiting += definitions.pop(_referred_to(node), ())
    return set(waiting)


def strings_in_script(text: bytes) -> set[str]:
    with suppress(SyntaxError, ValueError):
        return _strings(ast.parse(text))
    return set()


def strings_in_pickle(content: bytes) -> set[str]:
    return {value for _, value, _ in pickletools.genops(content) if isinstance(value, str)}


def _strings(tree: ast.AST) -> set[str]:
    return {each.value for each in ast.walk(tree) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def _referred_to(node: ast.AST) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)) | ast.alias(name, str()):
            return name.rpartition(":")[2]  # as in an entry point
    return ""


def _defined_by(statement: ast.stmt) -> list[str]:
    """Returns the names without which the statement has no effect. A decorator may register what it decorates."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [] if statement.decorator_list else [statement.name]
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    parts = [part for each in targets for part in (each.elts if isinstance(each, ast.Tuple) else [each])]
    names = [each.id for each in parts if isinstance(each, ast.Name)]
    return names if len(names) == len(parts) else []


class DataFiles:
    """Each folder is indexed once, so that a run pays only for looking up its own values."""

    def __init__(self, strings: Iterable[str], folders: Iterable[Path]) -> None:
        pieces = {piece for each in strings if len(each) <= MOST_CHARACTERS for piece in PLACEHOLDER.split(each)}
        self._folders = set(folders)
        self._words, self._roots = {"", *_parts(pieces)}, self._folders | self._far_folders(pieces)
        self._index = cache(self._make_index)

    def of_run(self, values: Set[str]) -> set[Path]:
        roots, words = self._roots | self._far_folders(values), {"", *_parts(values)}
        return {file for root in roots for file in self._under(root, words, MOST_DEPTH)}

    def _under(self, folder: Path, values: Set[str], depth: int) -> Iterator[Path]:
        index = self._index(folder) if depth else {}
        for path in {path for value in values & index.keys() for path in index[value]}:
            if path.is_dir():
                yield from self._under(path, values, depth - 1)
            elif path.suffix not in NO_DATA:
                yield path

    def _make_index(self, folder: Path) -> dict[str, set[Path]]:
        """Returns the entries by what their names need between two of the code's words, which may be nothing."""
        index = defaultdict(set)
        with suppress(OSError):
            for name in os.listdir(folder):  # noqa: PTH208
                starts = [cut for cut in range(len(name) + 1) if name[:cut] in self._words]
                ends = [cut for cut in range(len(name) + 1) if name[cut:] in self._words]
                for middle in (name[start:end] for start in starts for end in ends if start <= end):
                    index["" if middle in self._words else middle].add(folder / name)
        return index

    def _far_folders(self, strings: Iterable[str]) -> set[Path]:
        """Returns the folders that these strings lead to and that no walk downwards would find."""
        far = {os.path.expanduser(each) for each in strings if each.startswith(("/", "~/", ".."))}  # noqa: PTH111
        paths = {Path(os.path.normpath(folder / each)) for folder in self._folders for each in far}
        return {each for path in paths for each in (path, path.parent) if each.name and os.path.isdir(each)}  # noqa: PTH112


def _parts(strings: Iterable[str]) -> Iterator[str]:
    return (part for each in strings for part in each.split("/"))
