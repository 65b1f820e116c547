"""The user's own Python files that some code imports, as opposed to installed libraries."""

import ast
import hashlib
import importlib.util
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

Sources = dict[str, dict[str, bytes]]
"""The contents of each top-level module's files, by their names within it."""

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def imported_names(code: bytes) -> set[str]:
    """The top-level modules that the code names, even inside functions that have not run yet."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError):  # importing it will say so
        return set()
    return {name.partition(".")[0] for node in nodes for name in _named_in(node)} - {""}


def own_sources(names: Iterable[str]) -> Sources:
    """The user's modules among these and all that they import."""
    found: Sources = {}
    waiting = set(names)
    while waiting:
        name = waiting.pop()
        found[name] = {label: file.read_bytes() for label, file in own_files(name).items()}
        for code in found[name].values():
            waiting |= imported_names(code) - found.keys()
    return {name: files for name, files in found.items() if files}


def own_files(name: str) -> dict[str, Path]:
    """A module's file, or all the Python files of a package. Nothing is imported to find them."""
    try:
        spec = None if name in ("fedsiege", "__main__") else importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return {}
    if spec is None:
        return {}
    if spec.submodule_search_locations is None:
        return {name: Path(spec.origin)} if spec.has_location and _is_own(spec.origin) else {}  # type: ignore[arg-type]
    return {
        f"{name}/{file.relative_to(folder).as_posix()}": file
        for folder in filter(_is_own, spec.submodule_search_locations)
        for file in Path(folder).rglob("*.py")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(folder).parts)
    }


def digest_of(sources: Sources) -> str:
    """The same wherever the files lie."""
    files = sorted(pair for module in sources.values() for pair in module.items())
    lines = "".join(f"{name} {hashlib.sha256(code).hexdigest()}\n" for name, code in files)
    return hashlib.sha256(lines.encode()).hexdigest()


def _named_in(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module or ""
    elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
        yield from (str(one.value) for one in node.args[:1] if isinstance(one, ast.Constant))


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _is_own(location: str) -> bool:
    path = Path(location)
    standard = path.resolve().is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return not standard and not _LIBRARY_FOLDERS & set(path.parts)
