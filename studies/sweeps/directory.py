"""A sweep's directory. Several shards may write to one at the same time."""

import itertools
import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...core.files import replace_file
from ...lab.config.manifest import FORMAT_VERSION
from ...lab.records.damage import find_damage
from ...lab.records.stored import Row, StoredRun
from .locks import holding

INDEX = "sweep.json"


@dataclass(frozen=True)
class SweepDirectory:
    """A `folder` is a run directory's path within it, such as `cells/median-clean-seed0-1f3a`."""

    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / INDEX).is_file()

    def check_usable(self) -> None:
        if self.path.exists() and not self.exists:
            if not self.path.is_dir():
                raise InputError(f"--out: {self.path} is a file. Give a directory.")
            names = {entry.name for entry in self.path.iterdir() if entry.name[0] != "."}
            if names - {"lost+found", "logs"} and not self.exists:
                raise InputError(
                    f"{self.path} is not empty, and holds no sweep. Give --out a new directory."
                )

    def prepare(self) -> None:
        try:
            (self.path / "logs").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out: cannot use {self.path}: {error.strerror}.") from None

    def describe(self, index: Row) -> None:
        """The index lists the newest grid. Runs that it no longer needs stay where they are."""
        text = json.dumps({"format_version": FORMAT_VERSION, **index}, indent=1)
        self.prepare()
        try:
            with self.turn():
                replace_file(self.path / INDEX, text.encode())
        except OSError as error:
            raise InputError(f"--out: cannot use {self.path}: {error.strerror}.") from None

    def index(self) -> Row:
        try:
            index = dict(json.loads((self.path / INDEX).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(
                f"{self.path / INDEX} is damaged. Run the sweep again to write it anew."
            ) from None
        if index.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {index.get('format_version')}, and this fedsiege "
                f"reads version {FORMAT_VERSION}. Open it with the fedsiege that wrote it."
            )
        return index

    def turn(self) -> AbstractContextManager[None]:
        """Keeps other shards from writing the index or the report meanwhile."""
        return holding(self.lock("sweep"))

    def is_finished(self, folder: str) -> bool:
        """Whether it holds whole results."""
        path = self.path / folder
        whole = (path / "summary.json").exists() and not find_damage(path)
        return whole and not self.was_cut_off(folder)

    def was_cut_off(self, folder: str) -> bool:
        """The first release let `admission.timeout` drop clients from a run with no deadline."""
        run = StoredRun(self.path / folder)
        rules = ("deadline", "keep_fastest", "earliest", "lottery")
        if "revisions" in run.manifest or any(run.config["admission"][key] for key in rules):
            return False
        return any(row.get("outcomes", {}).get("late") for row in run.rows("rounds"))

    def set_aside(self, folder: str) -> Path:
        """Make room for a run to begin again. Returns where what is left of it has gone."""
        stem = self.path / "damaged" / folder.replace("/", "-")
        stem.parent.mkdir(exist_ok=True)
        places = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(1))
        return (self.path / folder).rename(next(path for path in places if not path.exists()))

    def log(self, folder: str) -> Path:
        return self._beside(folder, "log")

    def lock(self, folder: str) -> Path:
        return self._beside(folder, "lock")

    def failure(self, folder: str) -> str | None:
        path = self._beside(folder, "failed")
        return path.read_text("utf-8", "replace") if path.exists() else None

    def fail(self, folder: str, reason: str) -> None:
        self._beside(folder, "failed").write_text(reason, "utf-8", "replace")

    def clear_failure(self, folder: str) -> None:
        self._beside(folder, "failed").unlink(missing_ok=True)

    def _beside(self, folder: str, suffix: str) -> Path:
        return self.path / "logs" / f"{folder.replace('/', '-')}.{suffix}"
