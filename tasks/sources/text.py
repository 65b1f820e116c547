"""The user's own texts, in CSV or JSON lines: to classify, or as instructions with replies.

`task.path` is one file, or a folder or archive with training and test files, or with a file for
each client. A file with the columns `instruction` and `output` holds instructions.
"""

import re
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from ..files.store import Member, Store, is_archive, named
from ..registry import dataset
from ._csv_options import Delimiter, Encoding, Name, Names
from ._files import peek
from ._parts import Files, sort_files
from ._texts import Texts, TextSource

if TYPE_CHECKING:
    from ._text_files import TextColumns

_ROWS = r".+\.(csv|tsv|jsonl|ndjson)(\.gz)?"
_LISTS = r".+\.json(\.gz)?"
_REPLIES = ("output", "response")


@dataset("text")
class Text(TextSource):
    """Your own texts with classes, or instructions with replies."""

    by_hand = "Set it to a file of CSV or JSON lines, or to a folder of them."

    text: Names = Field(
        (),
        description="The column of texts, or several to join. If unset, `instruction` with `input` "
        "or `context`, or else `text`.",
    )
    label: Name | None = Field(
        None,
        description="The column of classes; if unset, `label` or else the last. For instructions, "
        "that of the categories that `dirichlet` divides by.",
    )
    reply: Name | None = Field(
        None, description="The column of replies; beside `instruction`, `output` or `response`."
    )
    client: Name | None = Field(None, description="The column that names each row's client.")
    test_share: float = Field(0.2, gt=0, lt=1, description="Of the rows, with no test file.")
    delimiter: Delimiter | None = Field(
        None, description="If unset, a comma, semicolon, tab or bar."
    )
    encoding: Encoding = Field("utf-8", description="The files' encoding, such as cp1252.")

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        if twice := [name for name in self._named() if self._named().count(name) > 1]:
            raise ValueError(f"the column '{twice[0]}' is named twice. Give each column one part.")
        return self

    def default_partition(self, path: str | None) -> str:
        if self.client or peek(path, lambda store: _files(store).tests.count(False) > 1):
            return "natural"
        replies = self.reply or peek(path, lambda s: self._has_instructions(_files(s).members[0]))
        return "iid" if replies and not self.label else "dirichlet"

    def texts(self, store: Store) -> Texts:
        from ._text_files import gather, read_sheets

        files, notes = _files(store), list[str]()
        first = self.text or (
            "instruction" if self._has_instructions(files.members[0]) else "text",
        )
        needed = list(dict.fromkeys([*first, *self._named()]))
        sheets = read_sheets(files, needed, self.delimiter, self.encoding)
        columns = self._columns(files.members[0], first, list(sheets.sheets[0].cells), notes)
        if not all(name in sheet.cells for sheet in sheets.sheets for name in columns.names()):
            sheets = read_sheets(files, columns.names(), self.delimiter, self.encoding)
        return gather(sheets, columns, self.test_share, notes)

    def _named(self) -> list[str]:
        return [*self.text, *filter(None, (self.label, self.reply, self.client))]

    def _has_instructions(self, file: Member) -> bool:
        """By the names at the file's start, so that choosing a partition does not read it all."""
        with file.open() as opened:
            start = opened.read(2**16).decode(self.encoding, "ignore").lstrip("\ufeff")
        if named([file], r".+\.(jsonl?|ndjson)(\.gz)?"):
            rows = [re.findall(r'"(\w+)"\s*:', start)]
        else:
            rows = [re.split("[,;\t|]", line) for line in start.splitlines()[:10]]
        names = ({name.strip('" ').casefold() for name in row} for row in rows)
        replies = {self.reply.casefold()} if self.reply else set(_REPLIES)
        return not self.text and any("instruction" in row and row & replies for row in names)

    def _columns(
        self, file: Member, first: tuple[str, ...], header: list[str], notes: list[str]
    ) -> "TextColumns":
        from ._text_files import TextColumns

        free = [name for name in header if name not in (*first, *self._named())]

        def among(*usual: str) -> str | None:
            return next((name for name in free if name.casefold() in usual), None)

        if not self.text and first == ("instruction",):
            text = (*first, *filter(None, [among("input", "context")]))
            if reply := self.reply or among(*_REPLIES):
                return TextColumns(text, self.label, reply, self.client)
            raise file.refuse("has no column of replies. Name it in task.dataset.reply.")
        label = self.label
        if not label and not self.reply and not (label := among("label")):
            if not free:
                raise file.refuse("has no column of classes. Name it in task.dataset.label.")
            label = free[-1]
            notes.append(f"`label` is not set, so the classes are in '{label}'")
        return TextColumns(first, label, self.reply, self.client)


def _files(store: Store) -> Files:
    """A `.json` file counts only with no others, since it often describes them."""
    is_one = store.paths[0].is_file() and not is_archive(store.paths[0])
    found = store.find("(?s:.+)" if is_one else f"{_ROWS}|{_LISTS}", "CSV or JSON lines")
    return sort_files(named(found, _ROWS) or found)
