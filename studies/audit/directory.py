"""An audit's directory: audit.json, the search's log, the winning attacks and every trial."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import replace_file
from ...lab.records.stored import Row
from ..sweeps.locks import holding

FORMAT_VERSION = 1
RESULTS, SETTING, LOG = "audit.json", "setting.json", "search.jsonl"


@dataclass(frozen=True)
class AuditDirectory:
    path: Path

    @property
    def exists(self) -> bool:
        return any((self.path / name).is_file() for name in (RESULTS, SETTING))

    @property
    def trials(self) -> Path:
        return self.path / "trials"

    def setting(self) -> Row | None:
        """What its audits have in common."""
        return self._read(SETTING) if (self.path / SETTING).is_file() else None

    def check_usable(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out: {self.path} is a file. Give a directory.")
        if self.path.exists() and not (self.path / SETTING).is_file():
            names = {entry.name for entry in self.path.iterdir() if entry.name[0] != "."}
            if names - {"lost+found"}:
                raise InputError(
                    f"{self.path} is not empty, and holds no audit to continue. Give --out a new "
                    "directory."
                )

    def begin(self, setting: Row) -> None:
        self._write(SETTING, _text(setting))

    def results(self) -> Row:
        if not (self.path / RESULTS).is_file():
            raise InputError(
                f"the audit in {self.path} has finished no defense. The same command continues it."
            )
        found = self._read(RESULTS)
        if found.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {found.get('format_version')}, and this fedsiege "
                f"reads version {FORMAT_VERSION}. Open it with the fedsiege that wrote it."
            )
        if not isinstance(found.get("defenses"), dict):
            raise InputError(f"{self.path / RESULTS} is damaged. Run the audit again to mend it.")
        return found

    def log(self) -> list[Row]:
        """The trials of tuning and of the search. No held-out run is among them."""
        path = self.path / LOG
        lines = path.read_bytes().splitlines() if path.is_file() else []
        try:
            return [dict(json.loads(line)) for line in lines]
        except (ValueError, TypeError):
            raise InputError(f"{path} is damaged. Delete it, and run the audit again.") from None

    def store(self, name: str, about: Row, entry: Row | None, log: list[Row]) -> None:
        """Replace one defense's results, or with no `entry` remove them. The others stay."""
        with holding(self.path / ".lock"):
            try:
                defenses = self.results()["defenses"]
            except InputError:
                defenses = {}
            rows = [row for row in self.log() if row["defense"] != name] + log
            self._write(LOG, "".join(json.dumps(row) + "\n" for row in rows))
            if entry:
                defenses[name] = entry
            elif defenses.pop(name, None) is None:
                return
            self._write(
                RESULTS, _text({"format_version": FORMAT_VERSION, **about, "defenses": defenses})
            )

    def store_attack(self, name: str, suffix: str, text: str) -> str:
        """Returns the file's relative path."""
        stem = re.sub(r"[^\w+.=-]+", "_", name, flags=re.ASCII).strip("_")[:150]
        self._write(path := f"attacks/{stem}{suffix}.yaml", text)
        return path

    def _write(self, name: str, text: str) -> None:
        try:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(self.path / name, text.encode())
        except OSError as error:
            raise InputError(f"--out: cannot write {self.path / name}: {error.strerror}.") from None

    def _read(self, name: str) -> Row:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(
                f"{self.path / name} is damaged: it is not a JSON object. Restore it from a copy."
            ) from None


def _text(value: Any) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"
