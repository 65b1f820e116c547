"""What a report shows, as pandas frames."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ....core.errors import InputError
from ....lab.records.stored import Row
from ...sweeps.format import TableLayout
from .cells import Cell, Collection
from .controls import figures, flags
from .entries import Entry
from .marks import marks, spell
from .tables import Grid, tabulate
from .tables import versus as differences

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """Every frame starts with a column for each axis. Shares are in [0, 1], times in seconds."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    @cached_property
    def cells(self) -> "pd.DataFrame":
        """A row for each run: its `status`, `marks` and `flags`, its figures and its `path`."""
        return self._frame(list(cell_records(self._collection)))

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        return self._log("rounds")

    @cached_property
    def updates(self) -> "pd.DataFrame":
        return self._log("updates")

    @property
    def summary(self) -> Row:
        """Of a single run. It is empty until the run has finished."""
        if len(cells := self._collection.cells) > 1:
            raise InputError(f"these are {len(cells)} runs. `cells` has a row for each.")
        return cells[0].summary

    def table(self, *metrics: str, versus: str | None = None) -> "pd.DataFrame":
        """A row for each metric and setting: `mean`, its interval's `low` and `high`, and so on.

        With `versus`, each is the difference from that defense, paired by seed.
        """
        grids = tabulate(self._collection, TableLayout(metrics=metrics))
        grids = grids if versus is None else differences(grids, versus)
        return self._frame([record for grid in grids for record in entry_records(grid)])

    def worst(self, *metrics: str) -> "pd.DataFrame":
        """Those rows of `table` that are a defense's worst case."""
        grids = tabulate(self._collection, TableLayout(metrics=metrics))
        return self._frame([record for grid in grids for record in worst_records(grid)])

    def _log(self, name: str) -> "pd.DataFrame":
        runs = [(cell.labels, cell.run) for cell in self._collection.cells if cell.run]
        return self._frame(
            [_labelled(labels, row) for labels, run in runs for row in run.rows(name)]
        )

    def _frame(self, records: list[Row]) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.json_normalize(records)
        for axis in self._collection.axes.keys() & set(frame.columns):
            numbers = pd.to_numeric(frame[axis], errors="coerce")
            if numbers.notna().all():
                frame[axis] = numbers
        return frame

    def __repr__(self) -> str:
        return f"<results of {self._collection.title}: {len(self._collection.cells)} runs>"


def cell_records(collection: Collection) -> Iterator[Row]:
    def record(cell: Cell) -> Row:
        state = {"status": cell.status, "marks": spell(marks(cell)), "flags": " ".join(flags(cell))}
        path = str(cell.run.path) if cell.run else None
        failure = cell.failure if cell.status == "failed" else None
        return state | figures(cell) | {"failure": failure, "path": path}

    return (_labelled(cell.labels, record(cell)) for cell in collection.cells)


def entry_records(grid: Grid) -> Iterator[Row]:
    for row in grid.panel.rows:
        for column in grid.panel.columns:
            if entry := grid.entries.get((row, column)):
                yield _record(grid, row, column, entry)


def worst_records(grid: Grid) -> Iterator[Row]:
    for row in grid.panel.rows if grid.metric.better else ():
        if found := grid.worst(row):
            yield _record(grid, row, *found)


def _record(grid: Grid, row: str, column: str, entry: Entry) -> Row:
    panel = grid.panel
    labels = {**panel.fixed, panel.row_axis: row, panel.column_axis: column}
    labels.pop("", None)
    interval = entry.interval
    values = {
        "metric": grid.metric.name,
        "mean": entry.mean,
        "ci95": (interval.high - interval.low) / 2 if interval else None,
        "seeds": len(entry.values),
        "marks": entry.marks,
        "flags": " ".join(entry.flags),
        "low": interval.low if interval else None,
        "high": interval.high if interval else None,
    }
    if grid.baseline:
        values["versus"] = grid.baseline
    if any(one.published is not None for one in grid.entries.values()):
        values |= {"published": entry.published, "difference": entry.difference}
    return _labelled(labels, values)


def _labelled(labels: dict[str, str], values: Row) -> Row:
    """An axis may have the name of a figure, as `rounds` does. The figure then gets a `_`."""
    return labels | {key + "_" * (key in labels): value for key, value in values.items()}
