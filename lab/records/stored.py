"""Reading a run directory, finished or not."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config.manifest import json_object, read_manifest, stored_settings

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]


class StoredRun:
    """Importing this does not import torch, and pandas is loaded only for the two frames."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.manifest: Row = read_manifest(self.path)

    @cached_property
    def summary(self) -> Row:
        """Empty until the run has finished."""
        return self._read("summary.json") if (self.path / "summary.json").exists() else {}

    @cached_property
    def config(self) -> Row:
        """The values in force, as plain values. Reading them needs none of the run's plugins."""
        return stored_settings(self.path, self.manifest)

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        return self._frame("rounds")

    @cached_property
    def updates(self) -> "pd.DataFrame":
        """Nested values become columns such as `self_reported.cpu_s`."""
        return self._frame("updates")

    def rows(self, name: str) -> Iterator[Row]:
        """The lines of `rounds`, `updates` or `events`. One that is being written is left out."""
        path = self.path / f"{name}.jsonl"
        if path.exists():
            with path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if line.endswith(b"\n"):
                        yield json_object(line, f"{path}, line {number},")

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.json_normalize(list(self.rows(name)))

    def _read(self, name: str) -> Row:
        return json_object((self.path / name).read_bytes(), str(self.path / name))

    def __repr__(self) -> str:
        return f"<run in {self.path}>"
