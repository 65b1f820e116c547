"""What a node of a Ray cluster does for a batch.

A Ray worker has threads and gRPC, so it cannot fork. It keeps one child that has loaded torch and
does the forking, and itself passes only bytes.
"""

import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ...core import process
from ...core.errors import InputError, RunError
from .executor import WorkerPool, in_own_process

_PACKAGE = Path(__file__).parents[2]


@dataclass(frozen=True)
class Requirements:
    """What a node must have in common with the machine that gives the work.

    Attributes:
        lock: A file in the output directory, which that machine has locked.
        inputs: The user's data and starting models.
    """

    code: str
    lock: Path | None = None
    inputs: Sequence[Path] = ()


@dataclass(frozen=True)
class Plugins:
    """The code of plugin files by their paths, and of own modules by their relative names."""

    files: dict[str, bytes]
    modules: dict[str, bytes]


@functools.cache
def code_digest() -> str:
    """Of the package's source. A run is named by the code of the machine that asks for it."""
    rooms = [file.parent for file in _PACKAGE.glob("*/__init__.py")]
    files = sorted(file for room in rooms for file in room.rglob("*.py"))
    codes = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"".join(codes)).hexdigest()


def check(required: Requirements) -> None:
    node = f"--cluster: the node {os.uname().nodename}"
    if required.code != code_digest():
        raise InputError(
            f"{node} has other code of fedsiege than this machine, in {_PACKAGE}. Install the same "
            "on every node, and start Ray again."
        )
    for path in required.inputs:
        if not path.exists():
            raise InputError(f"{node} has no {path}. Put it on storage that all nodes mount there.")
    if required.lock is None:
        return
    out = required.lock.parents[1]
    advice = "Give --out on storage that every node mounts at that path, with working flock."
    if not required.lock.exists():
        raise InputError(f"{node} does not see this machine's {out}. {advice}")
    try:
        with tempfile.TemporaryFile(dir=out), FileLock(required.lock, blocking=False):
            raise InputError(f"{node} does not see this machine's locks in {out}. {advice}")
    except Timeout:
        pass
    except OSError as error:
        raise InputError(f"{node} cannot write in {out}: {error.strerror}. {advice}") from None


def call(required: Requirements, plugins: Plugins, folder: str, gpu: bool, work: bytes) -> bytes:
    """`work` is a pickled function of no arguments, and its result comes back pickled."""
    check(required)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "") if gpu else ""
    with tempfile.TemporaryDirectory(prefix="fedsiege-plugins-") as copies:
        arguments = plugins, Path(copies), folder, visible, work
        try:
            return bytes(_forking_child().submit(in_own_process, _call, *arguments).result())
        except BrokenExecutor:
            _forking_child.cache_clear()
            raise RunError("the process that starts runs on its node was ended.") from None


@functools.cache
def _forking_child() -> WorkerPool:
    pool = WorkerPool([None], "spawn")
    pool.submit(_load)
    return pool


def _load() -> None:
    process.tune()
    from ...lab.engines.processes.worker import preload
    from . import cell  # noqa: F401

    preload()


def _call(plugins: Plugins, copies: Path, folder: str, gpus: str, work: bytes) -> bytes:
    from ...core.plugins import VARIABLE

    if os.path.isdir(folder):
        os.chdir(folder)
    os.environ["CUDA_VISIBLE_DEVICES"] = gpus
    os.environ[VARIABLE] = os.pathsep.join(map(str, _place(plugins, copies)))
    return pickle.dumps(pickle.loads(work)())


def _place(plugins: Plugins, copies: Path) -> list[Path]:
    """A plugin that this node sees loads from its own folder, so that it finds its data files."""
    files = {copies / name: code for name, code in plugins.modules.items()}
    paths = []
    for number, (name, code) in enumerate(plugins.files.items()):
        path = Path(name)
        if not (path.is_file() and path.read_bytes() == code):
            taken = files.get(copies / path.name, code) != code
            path = (copies / str(number) if taken else copies) / path.name
            files[path] = code
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        paths.append(path)
    for path, code in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(code)
    sys.path.append(str(copies))
    return paths
