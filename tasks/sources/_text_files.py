"""Rows of the user's CSV or JSON lines as texts with classes, or as prompts with replies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..files.store import named
from ..formats.json_lines import JSON_LINES, read_objects
from ..formats.sheet import Sheet, read_sheet
from ._columns import Sheets, lookalikes
from ._groups import hold_back
from ._parts import Files
from ._table import class_labels
from ._texts import Texts


@dataclass(frozen=True)
class TextColumns:
    """Attributes:
    text: Those that are joined into a sample's text or prompt.
    label: That of the classes. Beside a reply, it gives the categories to divide clients by.
    """

    text: tuple[str, ...]
    label: str | None = None
    reply: str | None = None
    client: str | None = None

    def names(self) -> list[str]:
        return [*self.text, *filter(None, (self.label, self.reply, self.client))]


def read_sheets(
    files: Files, needed: Sequence[str], delimiter: str | None = None, encoding: str = "utf-8"
) -> Sheets:
    sheets: list[Sheet] = [
        read_objects(file, needed, encoding)
        if named([file], JSON_LINES)
        else read_sheet(file, needed, delimiter, encoding)
        for file in files.members
    ]
    return Sheets(sheets, files, [], None)


def gather(sheets: Sheets, columns: TextColumns, test_share: float, notes: list[str]) -> Texts:
    """With no test files, a share of each class, or else of each group, is the test set."""
    notes = [*sheets.notes(), *notes]
    parts = (sheets.text(name).tolist() for name in columns.text)
    texts = [
        "\n\n".join(filter(None, row)).replace("\r\n", "\n") for row in zip(*parts, strict=True)
    ]
    kept = np.array([bool(text) for text in texts])
    replies = sheets.text(columns.reply).tolist() if columns.reply else []
    if replies:
        kept &= np.array([bool(reply) for reply in replies])
    if not kept.all():
        notes.append(
            f"{(~kept).sum():,} rows with no text{' or reply' * bool(replies)} are left out"
        )
    held = sheets.test_rows()
    groups, group_names = sheets.owners(columns.client)
    has_groups = columns.client is not None or len(np.unique(groups[~held])) > 1
    notes += lookalikes("clients", group_names)
    strata, classes = groups, tuple[str, ...]()
    if columns.label:
        advice = "Name the column of classes in task.dataset.label."
        strata, classes = class_labels(sheets, columns.label, False, notes, advice)
        kept &= strata >= 0
        if replies and not has_groups:
            groups, group_names, has_groups = strata, classes, True
    places = np.flatnonzero(kept)
    labels = torch.from_numpy(strata[places])
    return Texts(
        texts=[texts[place] for place in places],
        held=torch.from_numpy(held[places]) if held.any() else hold_back(labels, test_share),
        labels=None if replies else labels,
        replies=[replies[place].replace("\r\n", "\n") for place in places] if replies else (),
        groups=torch.from_numpy(groups[places]) if has_groups else None,
        class_names=() if replies else classes,
        group_names=group_names if has_groups else (),
        notes=tuple(notes),
    )
