"""Columns of text to numbers, whether they are written 1,234.5 or 1.234,5."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .sheet import Sheet

_GROUPERS = " '\u2019\u00a0\u202f"
_OTHER = {".": ",", ",": "."}
_LARGEST = 1e30  # sums of these still fit in float32


def numbers(
    sheet: Sheet, columns: Sequence[str], decimal: str | None = None
) -> NDArray[np.float64]:
    """Rows by columns, with NaN for a blank cell. The file decides `decimal` if it is None."""
    texts = {
        name: sheet.cells[name].mask(sheet.blank(name), "").str.replace("\u2212", "-")
        for name in columns
    }
    fits = {
        name: {mark: text.str.fullmatch(_pattern(mark)) for mark in decimal or ".,"}
        for name, text in texts.items()
    }
    marks = {name: [mark for mark, fit in fits[name].items() if fit.all()] for name in columns}
    for name in columns:
        if not marks[name]:
            mark = max(fits[name], key=lambda mark: fits[name][mark].sum())
            raise sheet.refuse(
                name,
                ~fits[name][mark],
                f"is not a number with '{mark}' as its decimal mark. Mend or empty the cell, or "
                "name the column in `ignore`, or in `time` or `categories` if it holds those.",
            )
    proven = {found[0] for found in marks.values() if len(found) == 1}
    table = np.empty((len(sheet.cells), len(columns)))
    for place, (name, text) in enumerate(texts.items()):
        mark = marks[name][0] if len(marks[name]) == 1 else _settle(sheet, name, proven)
        plain = text.str.replace(f"[{_GROUPERS}{_OTHER[mark]}]", "", regex=True)
        plain = plain.str.replace(",", ".").mask(text == "", "nan")
        table[:, place] = plain.to_numpy(dtype=object).astype(np.float64)
        if (huge := np.abs(table[:, place]) > _LARGEST).any():
            faulty = pd.Series(huge, index=text.index)
            raise sheet.refuse(name, faulty, f"is beyond {_LARGEST:g}. Empty the cell.")
    return table


def _pattern(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_GROUPERS}{_OTHER[mark]}][0-9]{{3}})+"
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return f"(?:[-+]?{digits}(?:[eE][-+]?[0-9]+)?)?"


def _settle(sheet: Sheet, column: str, proven: set[str]) -> str:
    """The decimal mark of a column that reads both ways."""
    text = sheet.cells[column]
    marked = text.str.contains("[.,]")
    if len(proven) == 1:
        return next(iter(proven))
    if not marked.any() or (sheet.delimiter == "," and not text.str.contains(",").any()):
        return "."
    raise sheet.refuse(
        column,
        marked,
        "is ambiguous: its mark may be a decimal one or may group thousands. Name the decimal "
        "mark, as in task.dataset.decimal=',' or task.dataset.decimal='.'.",
    )
