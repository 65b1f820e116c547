"""Delimited text, as programs and spreadsheets write it, to columns of text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd

from ...core.errors import InputError, suggest
from ..files.store import Member

LARGEST_SHEET = 2**29
_DELIMITERS = "\t;|,"  # the comma is last, since it also turns up inside numbers
_LOOK_AHEAD = 100
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "–", "—")


@dataclass(frozen=True)
class Sheet:
    """Cells as stripped text, under their column names and indexed by their line in the file."""

    where: str
    delimiter: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()

    def blank(self, column: str) -> pd.Series:
        return self.cells[column].str.lower().isin(_BLANKS)

    def without(self, codes: Sequence[str], columns: Sequence[str]) -> "Sheet":
        """With each of these codes emptied in these columns. -200 also stands for -200,0."""
        if not codes:
            return self
        pattern, cells = "|".join(map(_spellings, codes)), self.cells.copy()
        for name in columns:
            cells[name] = cells[name].mask(cells[name].str.fullmatch(f"(?i:{pattern})"), "")
        return replace(self, cells=cells)

    def refuse(self, column: str, faulty: pd.Series, problem: str) -> InputError:
        """An error about the first cell that `faulty` marks."""
        line = faulty.idxmax()
        found = self.cells[column].loc[[line]].iloc[0][:60]  # JSON may hold many rows on a line
        return InputError(f"{self.where}, line {line}, column '{column}': {found!r} {problem}")


def read_sheet(
    file: Member, needed: Sequence[str], delimiter: str | None = None, encoding: str = "utf-8"
) -> Sheet:
    """The table under the header that names the `needed` columns. Titles above it are skipped."""
    text = read_text(file, encoding)
    delimiter, start, header = _header(file, text, needed, delimiter)
    notes = []
    if _has_row_names(text, delimiter, start, header):
        header = ["", *header]
        notes.append("the first cell of each row has no heading, and is taken for the row's name")
    kept = [place for place, name in enumerate(header) if name]
    frames = []
    rows = _records(file, text, delimiter, start, header)
    while block := dict(islice(rows, 50_000)):
        frame = pd.DataFrame(list(block.values()), index=list(block), dtype="string[pyarrow]")
        frames.append(frame.iloc[:, kept])
    if not frames:
        raise file.refuse("has a header and no rows. Give a file with data.")
    cells = pd.concat(frames).set_axis([header[place] for place in kept], axis=1)
    last = cells.iloc[-1, 0]
    if _SUMMARY.fullmatch(last) and (cells.iloc[:, 0] == last).sum() == 1:
        raise file.refuse(f"ends with a summary on line {cells.index[-1]}. Delete that line.")
    return Sheet(file.where, delimiter, cells, tuple(notes))


def read_text(file: Member, encoding: str) -> str:
    try:
        text = file.read(LARGEST_SHEET).decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise file.refuse(
            f"is not {encoding} text. Save it in UTF-8, or name its encoding, as in "
            "task.dataset.encoding=cp1252 or task.dataset.encoding=utf-16."
        )
    return unicodedata.normalize("NFC", text)  # some programs write é as an e and an accent


def _spellings(code: str) -> str:
    """A pattern for the ways to write a code."""
    if not (number := re.fullmatch(r"([-+]?)([0-9]+)(?:[.,]([0-9]*?)0*)?", code)):
        return re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", code)
    sign = "[-\u2212]" if number[1] == "-" else "[+]?"
    return sign + number[2] + (f"[.,]{number[3]}0*" if number[3] else "(?:[.,]0*)?")


def _has_row_names(text: str, delimiter: str, start: int, header: list[str]) -> bool:
    """R starts each row with a name of its own, and gives the header no cell for that."""
    head = text[: 2**22]
    rows = [row for row in islice(_rows(head, delimiter), _LOOK_AHEAD) if row[0] > start]
    if not rows or not all(header) or any(len(cells) != len(header) + 1 for _, cells in rows):
        return False
    names = {cells[0] for _, cells in rows}
    if len(names) < len(rows) or not any(cells[-1] for _, cells in rows):
        return False
    lines = list(islice(io.StringIO(head, newline=""), rows[-1][0]))
    is_quoted = all(lines[line - 1].startswith('"') for line in (start, *dict(rows)))
    # Between bare commas, a decimal comma would add a cell to each row too.
    return is_quoted or (delimiter != "," and all(map(str.isdecimal, names)))


def _rows(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line that it starts on."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise csv.Error(f"line {line}: {error}") from None


def _header(
    file: Member, text: str, needed: Sequence[str], given: str | None
) -> tuple[str, int, list[str]]:
    """The delimiter, and the header's line and names."""
    candidates = []
    spaced = " " * bool(re.match(r'"[^"\r\n]*" "', text))  # as R's write.table saves it
    for delimiter in given or spaced or _DELIMITERS:
        rows = list(islice(_rows(text[: 2**22], delimiter), _LOOK_AHEAD))
        if not rows:
            continue
        width, agreeing = Counter(len(cells) for _, cells in rows).most_common(1)[0]
        # Titles are narrower than the table, or padded with empty cells.
        filled = max(sum(map(bool, cells)) for _, cells in rows if len(cells) == width)
        line, names = max(rows, key=lambda row: _likeness(row[1], needed, filled))
        found = len(set(_spelled(names, needed)) & set(needed))
        candidates.append(((found, len(names) > 1, agreeing), delimiter, line, names))
    if not candidates:
        raise file.refuse("is empty. Give a file with a header and rows.")
    _, delimiter, line, names = max(candidates, key=lambda candidate: candidate[0])
    names = _spelled(names, needed)
    if not needed and any(re.fullmatch(r"[-+]?\d[-\d.,:/ T]*", name) for name in names):
        raise file.refuse(
            f"has values on line {line}, where the column names should be. Add a header, or if "
            "those are the names, list them in `targets`."
        )
    for name in needed:
        if name not in names:
            choices = [name[:40] for name in names[:30] if name]
            raise file.refuse(f"has no column '{name}' on line {line}. {suggest(name, choices)}")
    counts = Counter(name for name in names if name)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise file.refuse(f"has two columns named '{twice[0]}' on line {line}. Rename one.")
    return delimiter, line, names


def _likeness(cells: list[str], needed: Sequence[str], filled: int) -> tuple[int, bool]:
    """How much a row looks like the header. Of equal rows, the first one is."""
    is_wide = sum(map(bool, cells)) >= max(filled - 1, min(filled, 2))
    return len(set(_spelled(cells, needed)) & set(needed)), is_wide


def _spelled(names: list[str], needed: Sequence[str]) -> list[str]:
    """The names, with any that differs from a needed one only by case spelled as that one."""
    absent = {name.casefold(): name for name in needed if name not in names}
    return [name if name in needed else absent.get(name.casefold(), name) for name in names]


def _records(
    file: Member, text: str, delimiter: str, start: int, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = max(place for place, name in enumerate(header, start=1) if name)
    # An unnamed first column is the row number that pandas and R write.
    unnamed = [place for place in range(1, width) if not header[place]]
    written = None
    try:
        for line, cells in _rows(text, delimiter, strict=True):
            if line == start:
                written = cells
            if line <= start or cells == written:  # files joined end to end repeat the header
                continue
            if len(cells) < width or any(cells[width:]) or any(cells[place] for place in unnamed):
                raise file.refuse(
                    f"has {len(cells)} cells on line {line}, which do not line up with the "
                    f"{sum(map(bool, header))} column names on line {start}. Mend or delete the "
                    f"line, name every column (one of row names too), and quote the values "
                    f"that hold {delimiter!r}."
                )
            yield line, cells[:width]
    except csv.Error as error:
        raise file.refuse(f"is not valid CSV at {error}. Check the quotes there.") from None
