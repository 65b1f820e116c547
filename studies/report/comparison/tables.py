"""Means and intervals over seeds, laid out as defenses by attacks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....core.errors import InputError, suggest
from ...sweeps.format import TableLayout
from .cells import SEED, Cell, Collection
from .controls import figures
from .entries import Entry, entry_of
from .marks import spell
from .metrics import USUAL, Metric, metric_named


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
    """One metric over one panel. A pair that the sweep left out has no entry.

    With a `baseline`, the entries are differences from it.
    """

    metric: Metric
    panel: Panel
    entries: dict[tuple[str, str], Entry]
    baseline: str | None = None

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

    def heat(self, entry: Entry) -> float | None:
        """From 0 to 1, higher being worse for the defender. Shares keep their whole scale."""
        if entry.diverged:
            return 1.0
        if entry.mean is None or not self.metric.better:
            return None
        share = min(1.0, max(0.0, entry.mean))
        if self.metric.unit != "%":
            means = [math.log(e.mean) for e in self.entries.values() if e.mean and e.mean > 0]
            span = max(max(means) - min(means), math.log(2)) if means else 1
            share = (math.log(entry.mean) - min(means)) / span if entry.mean > 0 else 0
        return 1 - share if self.metric.better > 0 else share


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
        Grid(metric, panel, {at: entry_of(cells, metric) for at, cells in panel.cells.items()})
        for metric in map(metric_named, _choose_metrics(collection, asked.metrics, own.metrics))
        for panel in found
    ]


def versus(grids: Sequence[Grid], baseline: str) -> list[Grid]:
    """Each entry minus the baseline's, which is one of the rows or of the columns."""
    sides = [
        {row: None for grid in grids for row in grid.panel.rows},
        {column: None for grid in grids for column in grid.panel.columns},
    ]
    side = next((side for side, names in enumerate(sides) if baseline in names), None)
    if side is None:
        raise InputError(
            f"--versus: '{baseline}' is no row or column of these tables. "
            f"{suggest(baseline, sides[0] | sides[1])}"
        )
    if len(sides[side]) < 2:
        raise InputError(f"--versus: there is nothing to compare with '{baseline}'. Add runs.")

    def twin(place: tuple[str, str]) -> tuple[str, str]:
        return (place[0], baseline) if side else (baseline, place[1])

    found, others = [], dict[int, Panel]()
    for grid in grids:
        cells = {at: cells for at, cells in grid.panel.cells.items() if at[side] != baseline}
        rows = [row for row in grid.panel.rows if any(row == at[0] for at in cells)]
        columns = [column for column in grid.panel.columns if any(column == at[1] for at in cells)]
        panel = replace(grid.panel, rows=rows, columns=columns, cells=cells)
        metric = grid.metric.minus(baseline)
        absent = Entry(metric, marks="m")
        entries = {
            at: grid.entries[at].minus(grid.entries.get(twin(at), absent), metric) for at in cells
        }
        if cells:
            found.append(Grid(metric, others.setdefault(id(grid.panel), panel), entries, baseline))
    return found


def measured(collection: Collection) -> list[str]:
    """The names of the figures that some run has a value for."""
    found = (figures(cell).items() for cell in collection.cells)
    return list({name: None for pairs in found for name, value in pairs if value is not None})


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
    present = measured(collection)
    usual = [*USUAL, *(name for name in present if name.startswith("task_"))]
    return [name for name in usual if name in present] or ["accuracy"]
