"""Reading a run directory, finished or not."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import InputError
from ..config.yaml_text import read_yaml

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1

Row = dict[str, Any]


class StoredRun:
    """Importing this does not import torch, and pandas is loaded only for the two frames."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not (self.path / "manifest.json").is_file():
            raise InputError(f"{self.path} is not a run directory: it has no manifest.json.")
        self.manifest: Row = self._read("manifest.json")
        version = self.manifest.get("format_version")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this fedsiege reads version "
                f"{FORMAT_VERSION}. Open it with the fedsiege that wrote it, or a later one."
            )

    @cached_property
    def summary(self) -> Row:
        """Empty until the run has finished."""
        return self._read("summary.json") if (self.path / "summary.json").exists() else {}

    @cached_property
    def config(self) -> Row:
        """The values in force, as plain values. Reading them needs none of the run's plugins.

        They come from the manifest, so an edit to experiment.yaml relabels nothing.
        """
        tree = self.manifest.get("experiment") or read_yaml(self.path / "experiment.yaml")
        if not isinstance(tree, dict) or not {"seed", "attack", "defense"} <= tree.keys():
            raise InputError(f"{self.path / 'experiment.yaml'} is damaged. Restore it from a copy.")
        return tree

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
                        yield _parse(line, f"{path}, line {number},")

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.json_normalize(list(self.rows(name)))

    def _read(self, name: str) -> Row:
        return _parse((self.path / name).read_bytes(), str(self.path / name))

    def __repr__(self) -> str:
        return f"<run in {self.path}>"


def _parse(data: bytes, where: str) -> Row:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        raise InputError(f"{where} is damaged: it is not a JSON object.") from None
