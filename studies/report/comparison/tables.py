"""Means and intervals over seeds, laid out as defenses by attacks."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from ....core.errors import InputError, suggest
from ...sweeps.format import TableLayout
from .cells import Cell, Collection
from .marks import MEANINGS, marks, spell
from .metrics import USUAL, Metric, metric_named

SEED = "seed"


@dataclass(frozen=True)
class Entry:
    """One setting over its seeds.

    Attributes:
        values: Of the seeds that have one.
        diverged: A seed has no value because its model diverged. A mean over the others would
            flatter the defense, so there is none.
    """

    values: tuple[float, ...]
    marks: str
    diverged: bool = False
    published: float | None = None

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values and not self.diverged else None

    @property
    def interval(self) -> float | None:
        """Half the width of the 95% interval."""
        return None if self.mean is None else half_width(self.values)

    @property
    def difference(self) -> float | None:
        return None if self.mean is None or self.published is None else self.mean - self.published

    def words(self, metric: Metric) -> tuple[str, str, str]:
        """The mean or why there is none; the interval; and the published value and difference."""
        gaps = {
            "diverged": self.diverged,
            "failed": "x" in self.marks,
            "missing": "m" in self.marks,
        }
        why = next((word for word, applies in gaps.items() if applies), "n/a")
        paper = "" if self.published is None else metric.text(self.published)
        return (
            why if self.mean is None else metric.text(self.mean),
            "" if self.interval is None else metric.text(self.interval),
            paper if self.difference is None else f"{paper}, {metric.text(self.difference, '+')}",
        )


@dataclass(frozen=True)
class Panel:
    """The cells that share a value on every axis but the rows, the columns and the seed."""

    fixed: dict[str, str]
    row_axis: str
    column_axis: str
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], list[Cell]]

    @property
    def where(self) -> str:
        return ", ".join(f"{axis}={value}" for axis, value in self.fixed.items())


@dataclass(frozen=True)
class Grid:
    """One metric over one panel. A pair that the sweep left out has no entry."""

    metric: Metric
    panel: Panel
    entries: dict[tuple[str, str], Entry]

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.metric.heading, self.panel.where]))

    @property
    def has_worst(self) -> bool:
        return bool(self.metric.better) and len(self.panel.columns) > 1

    def worst(self, row: str) -> tuple[str, Entry] | None:
        """The row's worst column. It is marked as missing seeds if any column is."""
        found = {c: entry for c in self.panel.columns if (entry := self.entries.get((row, c)))}
        scores = {
            column: -math.inf if entry.mean is None else entry.mean * self.metric.better
            for column, entry in found.items()
            if entry.mean is not None or entry.diverged
        }
        if not scores:
            return None
        column = min(scores, key=scores.__getitem__)
        gaps = {letter for entry in found.values() for letter in entry.marks} & {"m", "x"}
        letters = spell({*found[column].marks, *gaps})
        return column, replace(found[column], marks=letters, published=None)

    def notes(self) -> list[str]:
        """What the entries are, and the meaning of each mark that appears."""
        entries = self.entries.values()
        counts = sorted({len(entry.values) for entry in entries if entry.mean is not None})
        found = []
        if counts == [1]:
            found.append("One run in each entry, so there is no interval.")
        elif counts:
            seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            found.append(f"Mean and 95% interval (Student's t) over {seeds} seeds.")
        if any(entry.published is not None for entry in entries):
            found.append("In brackets: the published value, and ours minus it.")
        if any(entry.words(self.metric)[0] == "n/a" for entry in entries):
            found.append("n/a: the metric does not apply.")
        used = spell({letter for entry in entries for letter in entry.marks})
        return found + [f"({letter}) {MEANINGS[letter]}." for letter in used]


def half_width(values: Sequence[float]) -> float | None:
    if len(values) < 2:
        return None
    return _student(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))


def panels(collection: Collection, rows: str | None, columns: str | None) -> list[Panel]:
    axes = collection.axes
    rows, columns = _choose_axes(axes, rows, columns)
    others = [a for a in axes if a not in (rows, columns, SEED) and len(axes[a]) > 1]
    groups: dict[tuple[str, ...], dict[tuple[str, str], list[Cell]]] = defaultdict(dict)
    for cell in collection.cells:
        place = cell.labels.get(rows, "all"), cell.labels.get(columns, "all")
        groups[tuple(cell.labels[axis] for axis in others)].setdefault(place, []).append(cell)

    def present(axis: str, used: set[str]) -> list[str]:
        return [value for value in axes.get(axis, ["all"]) if value in used]

    return [
        Panel(
            dict(zip(others, fixed, strict=True)),
            rows,
            columns,
            present(rows, {row for row, _ in cells}),
            present(columns, {column for _, column in cells}),
            cells,
        )
        for fixed, cells in groups.items()
    ]


def tabulate(collection: Collection, asked: TableLayout) -> list[Grid]:
    """A grid for each metric and panel. What `asked` leaves open, the sweep's file decides."""
    own = collection.layout
    rows = asked.rows or (own.rows if own.rows != asked.columns else None)
    columns = asked.columns or (own.columns if own.columns != rows else None)
    found = panels(collection, rows, columns)
    return [
        Grid(metric, panel, {place: _entry(cells, metric) for place, cells in panel.cells.items()})
        for metric in map(metric_named, _choose_metrics(collection, asked.metrics, own.metrics))
        for panel in found
    ]


def figures(cell: Cell) -> dict[str, float | None]:
    """A summary's numbers. Those of a nested table are named as in `outcomes.late`."""
    flat = dict(cell.summary)
    for name, table in cell.summary.items():
        if isinstance(table, dict):
            flat |= {f"{name}.{key}": value for key, value in table.items()}
    return {k: v for k, v in flat.items() if v is None or isinstance(v, int | float)}


def _entry(cells: list[Cell], metric: Metric) -> Entry:
    found = [(figures(cell).get(metric.name), cell.summary) for cell in cells if cell.summary]
    return Entry(
        tuple(float(value) for value, _ in found if value is not None),
        spell({letter for cell in cells for letter in marks(cell, metric)}),
        bool(metric.curve) and any(v is None and s["diverged_rounds"] for v, s in found),
        cells[0].published.get(metric.name),
    )


def _choose_axes(axes: dict[str, list[str]], rows: str | None, columns: str | None) -> list[str]:
    for given in filter(None, (rows, columns)):
        if given not in axes:
            raise InputError(f"these results have no axis '{given}'. {suggest(given, axes)}")
    if rows and rows == columns:
        raise InputError(f"'{rows}' cannot be both the rows and the columns. Name another axis.")
    chosen = [rows or "", columns or ""]
    free = sorted((a for a in axes if a not in (*chosen, SEED)), key=lambda a: len(axes[a]) == 1)
    for prefixes in (("defense", "attack"), ("", "")):
        for place, prefix in enumerate(prefixes):
            fitting = [axis for axis in free if axis.startswith(prefix)]
            if not chosen[place] and fitting and (len(axes[fitting[0]]) > 1 or not prefix):
                chosen[place] = fitting[0]
                free.remove(fitting[0])
    return chosen


def _choose_metrics(
    collection: Collection, asked: Sequence[str], own: Sequence[str]
) -> Sequence[str]:
    found = [figures(cell) for cell in collection.cells if cell.summary]
    known = {name: None for one in found for name in one}
    for name in asked if found else ():
        if name not in known:
            raise InputError(f"these results have no metric '{name}'. {suggest(name, known)}")
    if asked or own:
        return list(dict.fromkeys(asked or own))
    usual = [*USUAL, *(name for name in known if name.startswith("task_"))]
    return [n for n in usual if any(one.get(n) is not None for one in found)] or ["accuracy"]


@cache
def _student(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
