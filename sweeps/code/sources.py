"""A user's Python file together with the modules beside it that it imports, as text."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import decode_source, resolve_name
from pathlib import Path

from sweeps.errors import InputError


@dataclass(frozen=True)
class Sources:
    root: str  # the folder from which the modules import each other
    files: tuple[tuple[str, str], ...]  # path from the root, with forward slashes, and text

    @property
    def digests(self) -> dict[str, str]:
        return {path: program_digest(text) for path, text in self.files}

    @property
    def names(self) -> set[str]:
        """Returns the names of the modules and packages at the top."""
        return {path.partition("/")[0].removesuffix(".py") for path, _ in self.files}

    @cached_property
    def digest(self) -> str:
        """Returns a hash of the very text."""
        return short_hash(repr(self.files))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@lru_cache(maxsize=1024)
def program_digest(text: str) -> str:
    """Hashes a module without its comments, its formatting and, unless it computes with them, its docstrings."""
    nodes = list(ast.walk(tree := ast.parse(text)))
    help_texts = {node.value for node in nodes if isinstance(node, ast.keyword)}  # as in description=__doc__
    names = (getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes if node not in help_texts)
    if "__doc__" not in names:
        for node in nodes:
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [each for each in body if not does_nothing(each)]
    return short_hash(ast.unparse(tree))


def does_nothing(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)


def collect(root: Path, path: str, within: str = "") -> Sources:
    """Follows every import, also those inside functions, that leads to a file under root/within."""
    files: dict[str, str] = {}
    waiting = [path, *files_of(root, ".".join(path.split("/")[:-1]))]
    while waiting:
        if (path := waiting.pop()) not in files and path.startswith(within):
            try:
                files[path] = decode_source((root / path).read_bytes())  # so that CRLF retrains nothing
                tree = ast.parse(files[path], root / path)
            except (OSError, SyntaxError, ValueError) as error:
                raise InputError(f"cannot read {root / path}: {error}") from None
            waiting += [found for name in _imports(tree, path) for found in files_of(root, name)]
            waiting += _imported_by_computed_name(tree, root)
    return Sources(str(root), tuple(sorted(files.items())))


def files_of(root: Path, module: str) -> list[str]:
    """Returns the files under the root that importing this module would run: its packages' and its own."""
    names = module.split(".")
    if len(module) > 200 or not all(name.isidentifier() for name in names):
        return []
    stems = ["/".join(names[: count + 1]) for count in range(len(names))]
    return [path for stem in stems for path in (f"{stem}/__init__.py", f"{stem}.py") if (root / path).is_file()]


def imported_names(sources: Sources) -> list[str]:
    return [name for path, text in sources.files for name in _imports(ast.parse(text), path)]


def _imported_by_computed_name(tree: ast.AST, root: Path) -> Iterator[str]:
    """Yields the files that a call such as import_module(f"models.{name}") might import."""
    for node in ast.walk(tree):
        is_import = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__"))
        if isinstance(node, ast.Call) and is_import and node.args and not isinstance(node.args[0], ast.Constant):
            start = node.args[0].values[0] if isinstance(node.args[0], ast.JoinedStr) else None
            prefix = str(start.value).strip(".").replace(".", "/") if isinstance(start, ast.Constant) else ""
            files = (*root.glob(f"{prefix}*.py"), *root.glob(f"{prefix}*/*.py"))
            yield from (file.relative_to(root).as_posix() for file in files)


def _imports(tree: ast.AST, path: str) -> Iterator[str]:
    package = ".".join(["top", *path.split("/")[:-1]])  # so that `from . import x` also works in the root
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + 1:
            module = resolve_name("." * node.level + (node.module or ""), package)
            prefix = f"{module}.".removeprefix("top." if node.level else "")
            yield from (prefix.rstrip("."), *(prefix + alias.name for alias in node.names))
        elif isinstance(node, ast.Call):  # import_module("helper"), or entry_point="helper:Env"
            for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
                    called = ast.unparse(node.func)
                    if "import" in called or ":" in argument.value[:-1]:
                        yield argument.value.partition(":")[0]
