"""JSON objects, one to a line or in one list, to columns of text."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from ...core.errors import suggest
from ..files.store import Member
from .sheet import Sheet, read_text

JSON_LINES = r".+\.(jsonl?|ndjson)(\.gz)?"
_BETWEEN = re.compile(r"[\s,\[\]]*")
_MOST_KEYS = 1000


def read_objects(file: Member, needed: Sequence[str], encoding: str = "utf-8") -> Sheet:
    """A column for each key that holds plain values. Keys that differ only in case are one."""
    spelled = {name.casefold(): name for name in needed}
    lines, rows, keys = [], [], dict[str, None]()
    for line, record in _objects(file, read_text(file, encoding)):
        row = {}
        for key, value in record.items():
            name = key if key in needed else spelled.get(key.strip().casefold(), _valid(key))
            if not isinstance(value, list | dict):
                row[name] = _as_text(value)
            elif name in needed:
                raise file.refuse(
                    f"has a list or an object under '{name}' on line {line}. Give plain text."
                )
        keys |= dict.fromkeys(row)
        if len(keys) > _MOST_KEYS:
            raise file.refuse(f"has over {_MOST_KEYS:,} keys. Give an object for each sample.")
        lines.append(line)
        rows.append(row)
    if not rows:
        raise file.refuse("is empty. Give a file with an object on each line.")
    for name in needed:
        if name not in keys:
            choices = [key[:40] for key in keys][:30]
            raise file.refuse(f"has no key '{name}'. {suggest(name, choices)}")
    cells = pd.DataFrame(rows, index=lines, dtype="string[pyarrow]")
    return Sheet(file.where, ",", cells.fillna(""))


def _objects(file: Member, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large a value")
            raise file.refuse(f"is not valid JSON from line {line} ({reason}). Mend it.") from None
        if not isinstance(record, dict):
            raise file.refuse(f'has no object on line {line}. Write each as in {{"text": "..."}}.')
        yield line, record


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return _valid(value).strip()
    return "" if value is None else json.dumps(value)


def _valid(text: str) -> str:
    """JSON can spell half of a surrogate pair, as where a tweet was cut within an emoji."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())
