"""A user's own fleet: a CSV with a row for each device."""

import hashlib
import math
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any

from ...core.errors import InputError, suggest
from ...tasks.files.store import Member
from ...tasks.formats.numbers import numbers
from ...tasks.formats.sheet import read_sheet

_LABELS = ("name", "id", "device")
_DATASETS_ADVICE = re.compile(r"(, or name (the column|its encoding)|\. Name the decimal mark).*")


def file_digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"cannot read the devices in {path}: {error.strerror}.") from None


def read_fleet(path: Path, traits: Collection[str]) -> dict[int, dict[str, Any]]:
    """Each device's filled cells and its `name`, by line."""
    file = Member(PurePosixPath(path.name), str(path), lambda: path.open("rb"))
    try:
        sheet = read_sheet(file, ["slowdown"])
        headings = {heading.lower(): heading for heading in sheet.cells.columns}
        if len(headings) < len(sheet.cells.columns):
            raise file.refuse("has two columns whose names differ only in case. Rename one.")
        for heading in headings:
            if heading not in (*traits, *_LABELS):
                choices = suggest(heading, ["name", *traits])
                raise file.refuse(f"has the unknown column '{heading:.40}'. {choices}")
        given = [trait for trait in traits if trait in headings]
        values = numbers(sheet, [headings[trait] for trait in given]).tolist()
    except InputError as error:
        raise InputError(_DATASETS_ADVICE.sub(".", str(error))) from None
    label = next((headings[name] for name in _LABELS if name in headings), None)
    names = sheet.cells[label].tolist() if label else [""] * len(values)
    return {
        line: {"name": name, **{t: v for t, v in zip(given, row, strict=True) if not math.isnan(v)}}
        for line, name, row in zip(sheet.cells.index, names, values, strict=True)
        if name or not all(map(math.isnan, row))
    }
