"""Writing a run directory."""

import fcntl
import json
import math
import os
import platform
import secrets
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import torch

from ...core.errors import InputError
from ...core.files import replace_file
from ...server.checkpoint import Checkpoint
from ..config.experiment import Experiment
from ..config.manifest import FORMAT_VERSION
from ..config.releases import revisions
from ..config.yaml_text import dump_yaml
from .stored import Row, StoredRun

ROUND_LOGS = ("rounds", "updates")


class Records:
    """Holds the directory's lock, so that two servers never write to one run.

    Attributes:
        key: Derives the workers' secrets. It is saved before anyone can join.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = Checkpoint(path / "checkpoint")
        self._made = not path.exists()
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise InputError(
                f"another server is running in {path}. Stop it, or give --out another directory."
            ) from None
        except OSError as error:
            raise InputError(f"--out: cannot use {path}: {error.strerror}.") from None
        self.key = b""
        self.manifest: Row = {}
        self._fresh = False

    @property
    def holds_run(self) -> bool:
        return (self.path / "manifest.json").exists()

    def create(self, experiment: Experiment) -> None:
        # A volume may bring lost+found, and a kill at the very start leaves our own first files.
        found = {entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")}
        begun = {"checkpoint", "experiment.yaml"} if self._key_file.exists() else set()
        if found - {"lost+found", *begun}:
            raise InputError(f"{self.path} is not empty. Give --out a new or empty directory.")
        self._fresh = True
        self._key_file.parent.mkdir(exist_ok=True)
        self.key = secrets.token_bytes(32)
        replace_file(self._key_file, self.key, 0o600)
        facts = {"created": _now(), **_machine(), "revisions": revisions(experiment.tree())}
        self.describe(experiment, format_version=FORMAT_VERSION, **facts)

    def reopen(self) -> None:
        self.manifest = StoredRun(self.path).manifest
        self._key_file.parent.mkdir(exist_ok=True)
        if not self._key_file.exists():  # a shared copy of a run need not hold it
            replace_file(self._key_file, secrets.token_bytes(32), 0o600)
        self.key = self._key_file.read_bytes()
        with open(self._log("events"), "ab+") as events:  # a kill may have cut its last line
            events.seek(0)
            events.truncate(events.read().rfind(b"\n") + 1)

    def describe(self, experiment: Experiment, **facts: Any) -> None:
        """While a finished run is extended, the manifest keeps the rounds of its results."""
        tree = experiment.tree()
        replace_file(self.path / "experiment.yaml", dump_yaml(tree).encode())
        if (self.path / "summary.json").exists():
            tree["rounds"] = StoredRun(self.path).summary["rounds"]
        self.manifest |= facts | {"experiment": tree}
        self.write_json("manifest.json", self.manifest)

    def replace_summary(self, summary: Row) -> None:
        """For a run that was extended."""
        self.write_json("summary.json", summary)
        self.manifest["experiment"]["rounds"] = summary["rounds"]
        self.write_json("manifest.json", self.manifest)

    def write_json(self, name: str, value: Row) -> None:
        replace_file(self.path / name, (_dumps(value, indent=1) + "\n").encode())

    def append(self, log: str, rows: Iterable[Row]) -> None:
        with open(self._log(log), "a", encoding="ascii") as file:
            file.write("".join(_dumps(row) + "\n" for row in rows))

    def event(self, kind: str, **details: Any) -> None:
        self.append("events", [{"time": _now(), "event": kind, **details}])

    def lengths(self) -> dict[str, int]:
        return {log: self._log(log).stat().st_size for log in ROUND_LOGS}

    def sync(self) -> None:
        """A checkpoint names the logs' lengths, so they must reach the disk before it does."""
        for log in ROUND_LOGS:
            with open(self._log(log), "ab") as file:
                os.fsync(file.fileno())

    def rewind(self, lengths: Mapping[str, int]) -> None:
        """Drop what was written after the checkpoint, since those rounds will be run again."""
        for log in ROUND_LOGS:
            self._log(log).touch()
            if self._log(log).stat().st_size < lengths.get(log, 0):
                raise InputError(
                    f"{self._log(log)} is shorter than when it was checkpointed. Restore it from "
                    "a copy, or start a new run."
                )
        for log in ROUND_LOGS:
            os.truncate(self._log(log), lengths.get(log, 0))

    def discard_if_unused(self) -> None:
        """A run that failed before its first round leaves nothing to block the next attempt."""
        rounds = self._log("rounds")
        if self._fresh and not (rounds.exists() and rounds.stat().st_size):
            shutil.rmtree(self.path / "checkpoint", ignore_errors=True)
            logs = map(self._log, (*ROUND_LOGS, "events"))
            others = ("manifest.json", "experiment.yaml", "costs.json")
            for path in (*logs, *(self.path / name for name in others)):
                path.unlink(missing_ok=True)
        if self._made:
            with suppress(OSError):
                self.path.rmdir()

    def forget_key(self) -> None:
        """No worker rejoins a finished run, and people share those."""
        self._key_file.unlink(missing_ok=True)

    def close(self) -> None:
        os.close(self._lock)

    @property
    def _key_file(self) -> Path:
        return self.path / "checkpoint" / "key"

    def _log(self, name: str) -> Path:
        return self.path / f"{name}.jsonl"


def _dumps(value: Any, indent: int | None = None) -> str:
    try:
        return json.dumps(value, allow_nan=False, indent=indent)
    except ValueError:
        return json.dumps(_finite(value), allow_nan=False, indent=indent)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _machine() -> Row:
    packages = {name: version(name) for name in ("fedsiege", "grpcio", "numpy")}
    hardware = {
        "system": platform.platform(),
        "cpu": torch.backends.cpu.get_cpu_capability(),
        "cores": os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
    }
    versions = {"python": platform.python_version(), "torch": str(torch.__version__), **packages}
    return {"versions": versions, "hardware": hardware}
