"""The user's sheets, and the part that each of their columns plays."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..formats.numbers import numbers
from ..formats.sheet import Sheet
from ._parts import Files

# With a sign, a currency or a unit too: such a column is refused, and never taken for categories.
_STARTS_AS_NUMBER = r"(?:[A-Z]{3} )?[^\w]{0,4}\d"
# Among words, `none` and `-` are words like any other.
_NO_WORD = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")


@dataclass(frozen=True)
class Sheets:
    """Attributes:
    files: The file of each sheet.
    others: The columns that are neither target, time nor client, and are not ignored.
    """

    sheets: list[Sheet]
    files: Files
    others: list[str]
    decimal: str | None

    def text(self, column: str) -> pd.Series:
        return pd.concat([sheet.cells[column] for sheet in self.sheets], ignore_index=True)

    def words(self, column: str, as_written: bool = False) -> pd.Series:
        """The text, empty where it stands for a missing value."""
        text = self.text(column)
        return text if as_written else text.mask(text.str.lower().isin(_NO_WORD), "")

    def numbers(self, columns: list[str]) -> NDArray[np.float64]:
        """Each sheet has its own decimal mark."""
        return np.concatenate([numbers(sheet, columns, self.decimal) for sheet in self.sheets])

    def kind(self, column: str) -> str:
        """`empty`, `numbers` or `words`."""
        filled = pd.concat([sheet.cells[column][~sheet.blank(column)] for sheet in self.sheets])
        if not len(filled):
            return "empty"
        return "numbers" if filled.str.match(_STARTS_AS_NUMBER).mean() >= 0.1 else "words"

    def sheet_of_rows(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.sheets)), [len(s.cells) for s in self.sheets])

    def test_rows(self) -> NDArray[np.bool_]:
        return np.array(self.files.tests)[self.sheet_of_rows()]

    def counts_rows(self, column: str, owners: NDArray[np.int64]) -> bool:
        """Whether it numbers the rows, through all the files or afresh for each file or client."""
        text = self.text(column)
        filled = (text != "").to_numpy(dtype=bool)
        if not text[filled].str.fullmatch(r"\d{1,15}(?:[.,]0{1,2})?").all():
            return False
        values = text[filled].str.replace(r"[.,]0+$", "", regex=True).astype("int64")
        for runs in (np.zeros_like(owners), self.sheet_of_rows(), owners):
            found = values.groupby(runs[filled]).agg(["min", "max", "size", "nunique"])
            spans = found["max"] - found["min"] + 1
            if spans.max() >= 10 and ((spans == found["size"]) & (spans == found["nunique"])).all():
                return True
        return False

    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.files.notes, *(n for s in self.sheets for n in s.notes)]))

    def owners(self, column: str | None) -> tuple[NDArray[np.int64], tuple[str, ...]]:
        """Each row's client, from a column or else from its file, and the clients' names."""
        if column is None:
            places, names = pd.factorize(pd.Series(self.files.sites), sort=True)
            return places[self.sheet_of_rows()], tuple(names)
        for sheet in self.sheets:
            if (empty := sheet.cells[column] == "").any():
                raise sheet.refuse(column, empty, "names no client. Fill it in on every line.")
        places, names = pd.factorize(self.text(column), sort=True)
        return places, tuple(names)

    def refuse(self, row: int, column: str, problem: str) -> Exception:
        """An error about a cell, by its row among all the sheets'."""
        sheets = self.sheet_of_rows()
        sheet = self.sheets[int(sheets[row])]
        place = row - np.searchsorted(sheets, sheets[row])
        marks = pd.Series(np.arange(len(sheet.cells)) == place, index=sheet.cells.index)
        return sheet.refuse(column, marks, problem)


def left_out(columns: list[str], why: str) -> list[str]:
    listed = ", ".join(f"'{name:.40}'" for name in columns[:8]) + ", ..." * (len(columns) > 8)
    return [f"columns that {why} are left out: {listed}"] if columns else []


def lookalikes(what: str, names: Iterable[str]) -> list[str]:
    """A note on the first two names that may be one, typed two ways. They may as well be two."""
    seen: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"\s+", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip(".")
        if (first := seen.setdefault(plain, name)) != name:
            pair = f"{first[:40]!a} and {name[:40]!a}"
            return [f"{pair} count as different {what}. If they are one, spell them alike"]
    return []
