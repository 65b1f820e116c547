"""What a report is made of.

Each module in `MODULES` has `section(run: Reported) -> Section | None`. What the records do not
hold comes from the run's exhibits, so that a report never needs the dataset.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING

from ...lab.records.checks import summarised
from ...lab.records.stored import Row, StoredRun

if TYPE_CHECKING:  # a sweep's page needs no torch
    from ...core.packing import State
    from ...lab.config.experiment import Experiment

MODULES = (
    "learning",
    "attack",
    "defense",
    "explanations",
    "fairness",
    "latency",
    "admission",
    "asynchronous",
    "timeline",
    "outcomes",
)


@dataclass(frozen=True)
class Picture:
    """An image as a data URI, which keeps the page whole and any text in it inert."""

    uri: str
    caption: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


@dataclass(frozen=True)
class Shaded:
    """A table's entry over seeds, in parts that each format sets in its own way.

    Attributes:
        beside: The figures that must be read with it.
        name: For a worst case, its column.
        heat: From 0 to 1, higher being worse for the defender.
    """

    text: str
    interval: str = ""
    marks: str = ""
    published: str = ""
    beside: str = ""
    seeds: str = ""
    name: str = ""
    heat: float | None = None
    best: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Section:
    """Plain strings are paragraphs. All text is escaped."""

    title: str
    blocks: Sequence[str | Picture | Table | Code] = field(default_factory=list)


@dataclass(frozen=True)
class Reported:
    """A run as the sections see it."""

    stored: StoredRun
    summary: Row

    @cached_property
    def experiment(self) -> Experiment:
        from ...lab.records.provenance import stored_experiment

        return stored_experiment(self.stored)

    @cached_property
    def rounds(self) -> list[Row]:
        return summarised(self.stored.rows("rounds"), self.summary)

    @cached_property
    def attacked(self) -> list[int]:
        """The rounds in which attackers acted."""
        return [row["round"] for row in self.rounds if row["attackers"]]

    @cached_property
    def updates(self) -> list[Row]:
        return summarised(self.stored.rows("updates"), self.summary)

    @cached_property
    def exhibits(self) -> State:
        """By module name. An unfinished run has none."""
        from ...core.packing import unpack

        path = self.stored.path / "exhibits.safetensors"
        return dict(unpack(path.read_bytes())) if path.exists() else {}


def modules() -> dict[str, ModuleType]:
    return {name: importlib.import_module(f".{name}", __package__) for name in MODULES}
