"""Users' own methods: the files that the operator names, and installed packages' entry points.

Nothing in a config, a brief or a run directory can make a process load code.
"""

import hashlib
import importlib.metadata
import importlib.util
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from . import user_modules
from .errors import InputError
from .options import Method

VARIABLE = "FEDSIEGE_PLUGIN"
"""Plugin files, separated as in PATH. Child processes inherit them through it."""

ENTRY_POINTS = "fedsiege.plugins"


@dataclass(frozen=True)
class Plugin:
    """`source` is a file's path or a package's name and version."""

    name: str
    source: str
    sha256: str


_loaded: dict[str, Plugin] = {}  # by top-level module
_digests: dict[str, str] = {}  # of a top-level module that may define methods
_begun: set[object] = set()
_lock = threading.RLock()


def add(files: Iterable[str | os.PathLike[str]]) -> None:
    """Name plugin files for this process and its children. They load at the first look-up."""
    paths = [Path(file).expanduser().absolute() for file in (*named(), *files)]
    for path in paths:
        if not path.is_file() or path.suffix != ".py" or os.pathsep in str(path):
            raise InputError(
                f"--plugin: {path} is not a Python file. Give a .py file with no '{os.pathsep}' "
                "in its path, or install a package that has an entry point."
            )
    if paths:
        os.environ[VARIABLE] = os.pathsep.join(dict.fromkeys(map(str, paths)))


def load() -> None:
    """Import each plugin that is not loaded yet. A plugin may itself look methods up."""
    with _lock:
        for source in (ENTRY_POINTS, *map(Path, named())):
            if source not in _begun:
                _begun.add(source)
                try:
                    _import_file(source) if isinstance(source, Path) else _import_packages()
                except BaseException:
                    _begun.remove(source)
                    raise


def hashes(*settings: Any) -> dict[str, str]:
    """The hash of the code behind each of the user's own methods in these settings."""
    found = {}
    for method in _methods(settings):
        homes = dict.fromkeys(base.__module__.partition(".")[0] for base in type(method).__mro__)
        if digests := [_digests[home] for home in homes if home in _digests]:
            found[f"{type(method).__name__} ({method.name})"] = "+".join(digests)
    return found


def require(expected: Mapping[str, str], *settings: Any, holder: str) -> None:
    """Refuse to go on with other code than `holder`, such as "the server", has."""
    ours = hashes(*settings)
    for method in sorted({*expected, *ours}):
        # The first release stored no hash of what a plugin imports.
        files_alone = re.sub(r"\w+:", "", ours[method]) if method in ours else None
        if expected.get(method) not in (ours.get(method), files_alone):
            raise InputError(
                f"the plugin behind {method} is not the one that {holder} has: its SHA-256, with "
                "that of your own modules that it imports, is "
                f"{ours.get(method, 'none'):.12} here and {expected.get(method, 'none'):.12} "
                "there. Use the same version of it in both, or start a new run."
            )


def record(*settings: Any) -> dict[str, Any]:
    """What a manifest says of the plugins that were loaded, and of the methods that were used."""
    return {
        "plugins": [vars(plugin) for plugin in _loaded.values()],
        "plugin_methods": hashes(*settings),
    }


def named() -> list[str]:
    return [name for name in os.environ.get(VARIABLE, "").split(os.pathsep) if name]


def _import_file(path: Path) -> None:
    try:
        code = path.read_bytes()
    except OSError as error:
        raise InputError(f"plugin {path}: {error.strerror}. Check {VARIABLE}.") from None
    digest = hashlib.sha256(code).hexdigest()
    name = f"fedsiege_plugin_{digest[:16]}"
    if name in _loaded:
        return
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # last, so that no file there hides a library
    _check_neighbours(path, code)
    # Another plugin may import this one, and its methods must be registered only once.
    importable = user_modules.own_files(path.stem) == {path.stem: path}
    if importable and path.stem in sys.modules:
        _loaded[name] = Plugin(path.name, str(path), digest)
        return
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:  # the bytes that were hashed are the ones that run, which a cached .pyc need not be
        exec(compile(code, path, "exec"), vars(module))  # noqa: S102
    except Exception as error:  # noqa: BLE001 - whatever a user's code raises
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise InputError(f"plugin {path}{line}: {_why(error)}") from None
    if importable:
        module.__spec__ = importlib.util.find_spec(path.stem)
        sys.modules[path.stem] = module
    held = [part.__spec__ for part in vars(module).values() if isinstance(part, ModuleType)]
    imports = user_modules.imported_names(code) | {s.name.partition(".")[0] for s in held if s}
    _note(name, Plugin(path.name, str(path), digest), imports)


def _check_neighbours(path: Path, code: bytes) -> None:
    for name in sorted(user_modules.imported_names(code)):
        beside, found = path.with_name(f"{name}.py"), user_modules.own_files(name).get(name)
        if found and beside.is_file() and beside.read_bytes() != found.read_bytes():
            raise InputError(
                f"plugin {path}: `import {name}` would give {found}, and not the {beside.name} "
                "beside it. Rename one of the two."
            )


def _note(home: str, plugin: Plugin, imports: set[str]) -> None:
    sources = user_modules.own_sources(imports - {home})
    for name, files in sources.items():
        code = b"".join(files[label] for label in sorted(files))
        others = {k: v for k, v in user_modules.own_sources([name]).items() if k != name}
        _digests.setdefault(name, _with_imports(hashlib.sha256(code).hexdigest(), others))
    _digests[home], _loaded[home] = _with_imports(plugin.sha256, sources), plugin


def _with_imports(digest: str, sources: user_modules.Sources) -> str:
    return f"{user_modules.digest_of(sources)}:{digest}" if sources else digest


def _import_packages() -> None:
    for entry in importlib.metadata.entry_points(group=ENTRY_POINTS):
        source = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
        try:
            entry.load()
        except Exception as error:  # noqa: BLE001 - whatever a user's code raises
            raise InputError(
                f"the installed plugin {source} cannot be imported: {_why(error)} "
                "Repair it, or uninstall it."
            ) from None
        top = sys.modules[entry.module.partition(".")[0]]
        files = [f for folder in getattr(top, "__path__", ()) for f in Path(folder).rglob("*.py")]
        codes = [file.read_bytes() for file in sorted(files) or [Path(str(top.__file__))]]
        plugin = Plugin(entry.name, source, hashlib.sha256(b"".join(codes)).hexdigest())
        _note(top.__name__, plugin, set().union(*map(user_modules.imported_names, codes)))


def _why(error: Exception) -> str:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return text.rstrip(".") + "."


def _methods(value: Any) -> Iterator[Method]:
    if isinstance(value, Method):
        yield value
    if isinstance(value, BaseModel):
        value = [part for _, part in value]
    if isinstance(value, list | tuple):
        for part in value:
            yield from _methods(part)
