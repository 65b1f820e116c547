"""Rows of the user's sheets as evenly spaced series, one for each client."""

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError
from ..formats.times import seconds
from ..series import Rows, Series
from ._columns import Sheets, left_out, lookalikes
from ._csv_options import CsvOptions

# How far from a whole number of steps two rows may lie. It allows for jitter, and for months.
_SLACK = 0.25
_LONG_GAP = 4


def read_series(source: CsvOptions, sheets: Sheets) -> Series:
    owners, names = sheets.owners(source.client)
    notes = sheets.notes()
    columns = _columns(source, sheets, owners, notes)
    table = sheets.numbers(columns)
    if blanks := int(np.isnan(table).sum()):
        notes.append(f"{blanks:,} cells are empty, and count as gaps")
    notes += lookalikes("clients", names)
    times = np.arange(len(table), dtype=np.float64)
    if source.time:
        times = np.concatenate([seconds(s, source.time, source.time_format) for s in sheets.sheets])
    order = np.lexsort((times, owners))
    rows = np.split(order, np.bincount(owners).cumsum()[:-1])
    tests = _test_rows(source, sheets, times, rows)
    table = np.column_stack([table, tests])  # so that the marks move with their rows
    if source.time:
        sites = _space_evenly(source, sheets, table, times, rows, notes)
    else:  # nothing says that a test file carries on from the file before it
        files, gap = sheets.sheet_of_rows(), source.fill + 1
        borders = (np.flatnonzero(np.diff(files[own]) * tests[own[1:]]) + 1 for own in rows)
        sites = [
            np.insert(table[own], border.repeat(gap), np.nan, axis=0)
            for own, border in zip(rows, borders, strict=True)
        ]
    named = dict(zip(names, sites, strict=True))
    return Series(
        tuple(columns),
        source.targets or tuple(columns),
        {name: site[:, :-1] for name, site in named.items()},
        tuple(notes),
        {name: source.bridge(s[:, -1:])[:, 0] == 1 for name, s in named.items() if 1 in s[:, -1]},
    )


def _columns(
    source: CsvOptions, sheets: Sheets, owners: NDArray[np.int64], notes: list[str]
) -> list[str]:
    others = sheets.others
    if not source.features:
        numeric = [name for name in others if sheets.kind(name) == "numbers"]
        counters = [name for name in numeric if sheets.counts_rows(name, owners)]
        notes += left_out([name for name in others if name not in numeric], "hold no numbers")
        notes += left_out(counters, "only number the rows")
        others = [name for name in numeric if name not in counters]
    if not (columns := [*source.targets, *others]):
        raise InputError("task.dataset: no column holds readings. Name some in `targets`.")
    return columns


def _test_rows(
    source: CsvOptions, sheets: Sheets, times: Rows, rows: list[NDArray[np.int64]]
) -> NDArray[np.bool_]:
    """The rows of test files, and those of training files that have the same site and time."""
    tests = sheets.test_rows()
    for own in rows:
        if tests[own].all() and not source.client:
            raise sheets.files.members[sheets.sheet_of_rows()[own[0]]].refuse(
                "is named as a test file, and no training file is of its site. Name it as that "
                "site's file with _test added. If it is a site of its own, rename it."
            )
        tests[own] = np.isin(times[own], times[own[tests[own]]])
    return tests


def _space_evenly(
    source: CsvOptions,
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
