"""Columns of dates and times to seconds. A date that can be read two ways is refused."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .numbers import numbers
from .sheet import Sheet

_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_YEAR_LAST = r"^(?:[A-Za-z]+,? )?(\d{1,2})([-./]) ?(\d{1,2})[-./] ?(\d{4}|\d{2})(?!\d)[,T]?(.*)$"
_HAS_DATE = r"^\d{4}[-./]\d|[A-Za-z]{3}.*\d\d|\d.*[A-Za-z]{3}.*\d"
_FORMAT_HINT = "Set the dataset's `time_format`, for example to '%d/%m/%Y %H:%M'."


def seconds(sheet: Sheet, columns: Sequence[str], layout: str | None) -> NDArray[np.float64]:
    """Each row's time, from one column or several read as one. Plain numbers stay as they are.

    `layout` is in the notation of `strptime`. If it is None, the cells decide.
    """
    name = " ".join(columns)
    text = sheet.cells[columns[0]]
    for column in columns[1:]:
        text = text + " " + sheet.cells[column].str.replace(r"^(\d{1,2})$", r"\1:00", regex=True)
    sheet = replace(sheet, cells=pd.DataFrame({name: text}))
    if (blank := sheet.blank(name)).any():
        raise sheet.refuse(name, blank, "is no time. Fill it in, or delete the line.")
    text = text.str.replace("[\\s\u00a0\u202f]+", " ", regex=True)
    midnight = text.str.contains(r"[ T]24:00(?::00)?$")
    text = text.str.replace(r"([ T])24(:00(?::00)?)$", r"\g<1>00\2", regex=True)
    if layout is None and text.str.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?").all():
        layout = _COMPACT.get(len(text.iloc[0]))
        if not (layout and text.str.match("19|20").all() and _read(text, layout).notna().all()):
            return numbers(sheet, [name], "," if text.str.contains(",").any() else ".")[:, 0]
    times = _read(text, layout) if layout else _recognise(sheet, name, text)
    if times.isna().any():
        problem = f"does not match '{layout}'." if layout else "is not a date that can be read."
        raise sheet.refuse(name, times.isna(), f"{problem} Mend the cell. Or: {_FORMAT_HINT}")
    micros = times.dt.tz_localize(None).to_numpy().astype("datetime64[us]").astype(np.int64)
    return np.asarray(micros / 1e6 + 86_400 * midnight.to_numpy(dtype=bool))


def _read(text: pd.Series, layout: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format=layout, errors="coerce", utc=True)


def _recognise(sheet: Sheet, name: str, text: pd.Series) -> pd.Series:
    parts = text.str.extract(_YEAR_LAST).dropna()
    if len(parts):
        first, _, second, year, rest = (parts[place] for place in range(5))
        day, month = (first, second) if _is_day_first(sheet, name, parts) else (second, first)
        century = (year.astype(int) < 69).map({True: "20", False: "19"})
        year = year.where(year.str.len() == 4, century + year)
        text = text.copy()
        text[parts.index] = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + rest
    times = _read(text, "ISO8601")
    if times.isna().any():
        # This reader is slow and would take nearly anything, so it gets only what holds a date.
        dated = text.str.contains(_HAS_DATE) & ~text.str.contains(r"^\d{4}[-./](?:1[3-9]|[2-9]\d)")
        times = _read(text.where(dated, ""), "mixed")
    return times


def _is_day_first(sheet: Sheet, name: str, parts: pd.DataFrame) -> bool:
    first, second, year = (parts[place].astype(int) for place in (0, 2, 3))
    day_first, month_first = first > 12, second > 12
    if day_first.any() and month_first.any():
        rarer = day_first if day_first.sum() < month_first.sum() else month_first
        problem = "has its day and month in the other order than other lines do. Use one order."
        raise sheet.refuse(name, rarer, problem)
    if (year < 100).all() and year.nunique() > max(first.nunique(), second.nunique()):
        raise sheet.refuse(name, year < 100, f"is ambiguous: which is the year? {_FORMAT_HINT}")
    if day_first.any() or month_first.any():
        return bool(day_first.any())
    if (parts[1] != ".").any() and (first != second).any():  # with dots, the day is always first
        problem = f"is ambiguous: the day or the month may come first. {_FORMAT_HINT}"
        raise sheet.refuse(name, first != second, problem)
    return True
