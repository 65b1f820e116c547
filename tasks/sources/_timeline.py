"""Rows of the user's sheets as evenly spaced series, one for each client."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError
from ..formats.times import seconds
from ..series import Rows, Series
from ._columns import Sheets, left_out, lookalikes

if TYPE_CHECKING:
    from .csv import Csv

# How far from a whole number of steps two rows may lie. It allows for jitter, and for months.
_SLACK = 0.25
_LONG_GAP = 4


def read_series(source: "Csv", sheets: Sheets) -> Series:
    kinds = {name: "numbers" if source.features else sheets.kind(name) for name in sheets.others}
    columns = [*source.targets, *(name for name in kinds if kinds[name] == "numbers")]
    notes = left_out([name for name in kinds if name not in columns], "hold no numbers")
    if not columns:
        raise InputError("task.dataset: no column holds numbers. Name some in `targets`.")
    table = sheets.numbers(columns)
    if blanks := int(np.isnan(table).sum()):
        notes.append(f"{blanks:,} cells are empty, and count as gaps")
    owners, names = sheets.owners(source.client)
    notes += lookalikes("clients", names)
    times = np.arange(len(table), dtype=np.float64)
    if source.time:
        times = np.concatenate([seconds(s, source.time, source.time_format) for s in sheets.sheets])
    order = np.lexsort((times, owners))
    rows = np.split(order, np.bincount(owners).cumsum()[:-1])
    if source.time:
        sites = _space_evenly(source, sheets, table, times, rows, notes)
    else:
        sites = [table[own] for own in rows]
    targets = source.targets or tuple(columns)
    return Series(tuple(columns), targets, dict(zip(names, sites, strict=True)), tuple(notes))


def _space_evenly(
    source: "Csv",
    sheets: Sheets,
    table: Rows,
    times: Rows,
    rows: list[NDArray[np.int64]],
    notes: list[str],
) -> list[Rows]:
    column = source.time[-1]
    rows = [_without_repeats(sheets, column, table, times, own, notes) for own in rows]
    waits = [np.diff(times[own]) for own in rows]
    step = _usual(np.concatenate(waits))
    sites, missing = [], 0
    for own, wait in zip(rows, waits, strict=True):
        steps = wait / step
        whole = steps.round().clip(min=1)
        uneven = (np.abs(steps - whole) > _SLACK) & (steps < _LONG_GAP)
        if len(wait) >= 10 and _usual(steps) > 1 + _SLACK:  # this client has a rhythm of its own
            uneven |= steps == _usual(steps)
        if uneven.any():
            place = int(uneven.argmax())
            raise sheets.refuse(
                own[place + 1],
                column,
                f"comes {steps[place]:.3g} times the usual interval after the row before. "
                "Resample every client's rows to one interval.",
            )
        missing += int((whole - 1).sum())
        # A gap that is too long to fill ends every window, so its true length does not matter.
        places = np.concatenate([[0], whole.clip(max=source.fill + 2).cumsum()]).astype(int)
        sites.append(np.full((places[-1] + 1, table.shape[1]), np.nan))
        sites[-1][places] = table[own]
    if missing:
        notes.append(f"{missing:,} times have no row, and count as gaps")
    return sites


def _without_repeats(
    sheets: Sheets, column: str, table: Rows, times: Rows, own: NDArray[np.int64], notes: list[str]
) -> NDArray[np.int64]:
    """One row for each time. A time with different rows, as when clocks go back, is a gap."""
    again = np.flatnonzero(np.diff(times[own]) == 0)
    same = np.isclose(table[own[again]], table[own[again + 1]], 0, 0, equal_nan=True).all(axis=1)
    clashes = again[~same]
    if len(clashes) > max(1, len(own) // 100):
        raise sheets.refuse(
            own[clashes[0] + 1],
            column,
            f"is the time of another row with other values, as are {len(clashes) - 1:,} more. "
            "If the rows are of several sites, name the column that tells them apart in `client`. "
            "If the date and the hour are two columns, list both in `time`.",
        )
    note = "some times have two different rows, and count as gaps"
    if len(clashes) and note not in notes:
        notes.append(note)
    table[own[np.isin(times[own], times[own[clashes]])]] = np.nan
    return np.delete(own, again + 1)


def _usual(waits: Rows) -> float:
    return float(np.quantile(waits, 0.5, method="lower")) if len(waits) else 1.0
