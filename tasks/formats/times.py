"""Columns of dates and times to seconds. A date that can be read two ways is refused."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .numbers import numbers
from .sheet import Sheet

_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_YEAR_LAST = r"^(?:[A-Za-z]+,? )?(\d{1,2})([-./]) ?(\d{1,2})[-./] ?(\d{4}|\d{2})(?!\d)[,T]?(.*)$"
_HAS_DATE = r"^\d{4}[-./]\d|[A-Za-z]{3}.*\d\d|\d.*[A-Za-z]{3}.*\d"
_CLOCK = r"\d{1,2}(?::\d\d)+(?:[.,]\d+)?(?: ?[-+]\d\d:?\d\d)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# What the columns of a time in several may be called, from the longest unit to the shortest.
_UNITS = (
    "years?|yr|yyyy",
    "months?|mon?|mnth",
    "days?|dy|dd|date",
    "hours?|hr|hh|time",
    "minutes?|min",
    "seconds?|sec|ss",
)


def seconds(sheet: Sheet, columns: Sequence[str], layout: str | None) -> NDArray[np.float64]:
    """Each row's time, from one column or several read as one. Plain numbers stay as they are.

    `layout` is in the notation of `strptime`. If it is None, the cells decide.
    """
    name = " ".join(columns)
    for column in columns:
        if (blank := sheet.blank(column)).any():
            raise sheet.refuse(column, blank, "is no time. Fill it in, or delete the line.")
    text = sheet.cells[name] if len(columns) == 1 else _joined(sheet, columns, layout)
    sheet = replace(sheet, cells=pd.DataFrame({name: text}))
    text = text.str.replace("[\\s\u00a0\u202f]+", " ", regex=True)
    ends = r"((?::00){1,2})$" if layout is None or not layout.endswith("%H") else "()$"
    earlier, text = text, text.str.replace(f" 24{ends}", r" 00\1", regex=True)
    text = text.str.replace(f"T24{ends}", r"T00\1", regex=True)
    midnight = text != earlier
    if layout is None and text.str.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?").all():
        layout = _COMPACT.get(len(text.iloc[0]))
        if not (layout and text.str.match("(?:19|20)").all() and _read(text, layout).notna().all()):
            return numbers(sheet, [name], "," if text.str.contains(",").any() else ".")[:, 0]
    times = _read(text, layout) if layout else _recognise(sheet, name, text)
    if times.isna().any():
        problem = f"does not match '{layout}'." if layout else "is not a date that can be read."
        raise sheet.refuse(name, times.isna(), f"{problem} Mend the cell. {_hint('Or give')}")
    times = _in_one_century(times)
    micros = times.dt.tz_localize(None).to_numpy().astype("datetime64[us]").astype(np.int64)
    return np.asarray(micros / 1e6 + 86_400 * midnight.to_numpy(dtype=bool))


def _hint(verb: str = "Give", example: str = "%d/%m/%Y %H:%M") -> str:
    return f"{verb} the format, as in task.dataset.time_format='{example}'."


def _joined(sheet: Sheet, columns: Sequence[str], layout: str | None) -> pd.Series:
    """Several columns as one text. With no layout, their names say which unit each holds."""
    cells = [sheet.cells[name].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True) for name in columns]
    is_bare = [bool(cell.str.fullmatch(r"\d{1,4}").all()) for cell in cells]
    if layout is None:
        units = [_unit(name) for name in columns]
        if 0 not in units and not is_bare[0]:  # a whole date, and then the time of day
            units[0] = 2
        by_unit, first = dict(zip(units, cells, strict=True)), min(units)
        if first in (0, 2) and sorted(units) == list(range(first, first + len(units))):
            if first == 0 and (short := ~by_unit[0].str.fullmatch(r"\d{4}")).any():
                example = " ".join("%" + "ymdHMS"[unit] for unit in units)
                problem = f"is no year of four digits. {_hint(example=example)}"
                raise sheet.refuse(columns[units.index(0)], short, problem)
            if first == 0 or not is_bare[units.index(2)]:
                return _assembled(by_unit)
        if all(is_bare) or (len(cells) > 2 and any(is_bare)):
            example = " ".join(f"%{code}" for code in "YmdHMS"[: len(cells)])
            problem = f"is a part of the time, but which is unclear. {_hint(example=example)}"
            place = is_bare.index(True)
            raise sheet.refuse(columns[place], cells[place] != "", problem)
    if layout is None or ":%M" in layout:
        cells[-1] = _with_minutes(cells[-1])
    return reduce(lambda text, cell: text + " " + cell, cells)


def _unit(name: str) -> int:
    found = (n for n, unit in enumerate(_UNITS) if re.fullmatch(unit, name, re.IGNORECASE))
    return next(found, -1)


def _assembled(units: dict[int, pd.Series]) -> pd.Series:
    if 0 in units:
        month = units[1].str.lower()
        for number, name in enumerate(_MONTHS, start=1):
            month = month.str.replace(f"^{name}[a-z]*$", str(number), regex=True)
        day = units[2].str.zfill(2) if 2 in units else "01"
        text = units[0] + "-" + month.str.zfill(2) + "-" + day
    else:
        text = units[2]
    if 3 in units:
        text = text + " " + (units[3].str.zfill(2) if 4 in units else _with_minutes(units[3]))
    for unit in sorted(units.keys() & {4, 5}):
        text = text + ":" + units[unit].str.zfill(2)
    return text


def _with_minutes(hours: pd.Series) -> pd.Series:
    return hours.str.replace(r"^(\d{1,2})$", r"\1:00", regex=True)


def _in_one_century(times: pd.Series) -> pd.Series:
    """Years of two digits are read as 1969 to 2068, which tears a series that passes 68."""
    years = set(times.dt.year.unique())
    if not {1969, 2068} <= years or years >= set(range(1969, 2069)):
        return times
    last = max(set(range(1969, 2069)) - years)
    return times.mask(times.dt.year > last, times - pd.DateOffset(years=100))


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
        date = text.str.replace(_CLOCK, " ", regex=True)
        named = text.str.contains("|".join(_MONTHS), case=False) & text.str.contains(r"\d")
        if (partial := named & ~date.str.contains(r"\d{4}|\d\D+\d")).any():
            hint = _hint(example=_month_and_year(text[partial].iloc[0]))
            problem = f"is ambiguous: its number may be a day or a year. {hint}"
            raise sheet.refuse(name, partial, problem)
        times = _read(text.where(dated, ""), "mixed")
    return times


def _month_and_year(text: str) -> str:
    """A format for Jan-05, with the number as the year, or for Jan 05 10:00, as the day."""
    layout = re.sub(r"\d{1,2}:\d\d(:\d\d)?", lambda at: "%H:%M" + ":%S" * bool(at[1]), text[:40])
    layout = re.sub(r"(?<!%)[A-Za-z]{3,}", lambda at: "%b" if len(at[0]) == 3 else "%B", layout)
    return re.sub(r"\d+", "%d" if "%H" in layout else "%y", layout.replace("'", ""))


def _is_day_first(sheet: Sheet, name: str, parts: pd.DataFrame) -> bool:
    first, second, year = (parts[place].astype(int) for place in (0, 2, 3))
    day_first, month_first = first > 12, second > 12
    if day_first.any() and month_first.any():
        rarer = day_first if day_first.sum() < month_first.sum() else month_first
        problem = "has its day and month in the other order than other lines do. Use one order."
        raise sheet.refuse(name, rarer, problem)
    if (year < 100).all() and year.nunique() > max(first.nunique(), second.nunique()):
        raise sheet.refuse(
            name, year < 100, f"is ambiguous: which is the year? {_hint(example='%y/%m/%d')}"
        )
    if day_first.any() or month_first.any():
        return bool(day_first.any())
    if (parts[1] != ".").any() and (first != second).any():  # with dots, the day is always first
        problem = f"is ambiguous: the day or the month may come first. {_hint()}"
        raise sheet.refuse(name, first != second, problem)
    return True
