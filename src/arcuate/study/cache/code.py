"""The version of a module's method: its code, the code that it imports, and the libraries that those use.

So nobody has to remember to raise a number, and an edit elsewhere, or to a comment, costs nothing.
"""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from arcuate.study.cache.store import Cache

READERS = "arcuate.api.reading"
_ROOT = Path(__file__).parents[3]
# What a reader gives is part of a key by its contents, so the reader's own code need not be.
_NOT_FOLLOWED = ("arcuate.data.formats.", READERS)
_FOLLOWED_ALL_THE_SAME = ("arcuate.data.formats.files", "arcuate.data.formats.records")
_ONLY_TALK = ("arcuate.errors", "arcuate.progress")
#: Those whose versions can change a number, by the name under which they are imported.
_LIBRARIES = {
    **{
        name: [name]
        for name in ("numpy", "scipy", "pandas", "xarray", "torch", "wordfreq", "nibabel", "pyarrow")
    },
    "transformers": ["transformers", "tokenizers", "torch"],
}


@cache
def code_version(module: str) -> str:
    """A digest, which is empty if there is no such module."""
    known = _known_files()
    before, digests, waiting = dict(known), {}, [module]
    libraries: set[str] = set()
    while waiting:
        name = waiting.pop()
        libraries.update(_LIBRARIES.get(name.partition(".")[0], ()))
        if (
            name not in digests
            and (name == module or _is_followed(name, module))
            and (path := _file_of(name))
        ):
            digests[name], imported = _read(path, known)
            waiting += imported
    if known != before:
        Cache().note(_known_files_key(), known)
    versions = [_version(library) for library in sorted(libraries)]
    return (
        hashlib.sha256(json.dumps([sorted(digests.items()), versions]).encode()).hexdigest()[:12]
        if digests
        else ""
    )


def _is_followed(name: str, root: str) -> bool:
    is_reader = name.startswith(_NOT_FOLLOWED) and name not in _FOLLOWED_ALL_THE_SAME
    return name.startswith("arcuate.") and name not in _ONLY_TALK and (root == READERS or not is_reader)


@cache
def _version(library: str) -> str | None:
    return next((found.version for found in distributions(name=library)), None)


def _file_of(module: str) -> Path | None:
    if not module.startswith("arcuate."):
        file = getattr(sys.modules.get(module), "__file__", None)
        return Path(file) if file else None
    base = _ROOT.joinpath(*module.split("."))
    return next((path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()), None)


def _known_files_key() -> str:
    return hashlib.sha1(f"{_ROOT} {sys.version}".encode(), usedforsecurity=False).hexdigest()


@cache
def _known_files() -> dict[str, Any]:
    """What `_read` found earlier, by the digest of each file's bytes. Parsing them all takes a second."""
    return Cache().recall(_known_files_key()) or {}


def _read(path: Path, known: dict[str, Any]) -> tuple[str, list[str]]:
    """A digest of the code without its comments and docstrings, and the names that it may import."""
    source = path.read_bytes()
    if (name := hashlib.sha256(source).hexdigest()) not in known:
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [statement for statement in body if not _never_runs(statement)]
        known[name] = hashlib.sha256(ast.dump(tree).encode()).hexdigest(), sorted(set(_imports(tree)))
    return known[name]


def _never_runs(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
            return True
    return False


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            # What is imported from a package may be a module.
            yield from (
                node.module,
                *(f"{node.module}.{alias.name}" for alias in node.names if alias.name.islower()),
            )
