"""Rows of the user's sheets as samples to classify."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ...core.errors import InputError
from ...core.task import Shard, TaskInfo
from ..base import Samples
from ._columns import Sheets, left_out, lookalikes
from ._groups import hold_back

if TYPE_CHECKING:
    from .csv import Csv

_MOST_CLASSES = 1000
_MOST_CATEGORIES = 100
_MOST_VALUES = 2**29


def classify(source: "Csv", sheets: Sheets, target: str, tests: list[bool] | None) -> Samples:
    """`tests` says which sheets are the test set. Without it, a share of each class is."""
    labels, classes = _labels(sheets, target)
    known = labels >= 0
    notes = [] if source.targets else [f"`targets` is not set, so the classes are in '{target}'"]
    if not known.all():
        notes.append(f"{(~known).sum():,} rows with no '{target}' are left out")
    notes += lookalikes("classes", classes)
    if tests is None:
        held = hold_back(torch.from_numpy(labels), source.test_share).numpy()
    else:
        held = np.array(tests)[sheets.sheet_of_rows()]
    train, test = known & ~held, known & held
    if not train.any():
        raise InputError(f"task.path: no training row has a '{target}'. Fill that column in.")
    table, names = _features(source, sheets, train, notes)
    seen = np.ma.masked_invalid(table[train])
    mean, varies = seen.mean(axis=0).filled(0), (seen.ptp(axis=0) > 0).filled(False)
    if gaps := int(np.isnan(table[known]).sum()):
        notes.append(f"{gaps:,} empty cells take their column's mean over the training rows")
    table = np.where(np.isnan(table), mean, table)
    owners, clients = sheets.owners(source.client)
    notes += lookalikes("clients", clients)
    has_owners = source.client is not None or len(np.unique(owners[train])) > 1
    info = TaskInfo(
        dataset=source.name,
        kind="classification",
        modality="table",
        input_shape=(len(names),),
        classes=len(classes),
        class_names=classes,
        mean=mean.tolist(),
        std=np.where(varies, table[train].std(axis=0).clip(min=1e-30), 1).tolist(),
        feature_names=tuple(names),
        group_names=clients if has_owners else (),
    )
    groups = torch.tensor(owners) if has_owners else None
    rows = Shard(torch.from_numpy(table).float(), torch.from_numpy(labels), groups)
    return Samples(info, rows[torch.tensor(train)], rows[torch.tensor(test)], notes=tuple(notes))


def _labels(sheets: Sheets, target: str) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each row's class, or -1, and the classes in order. `1` and `1.0` are one class."""
    text = sheets.text(target)
    blank = pd.concat([sheet.blank(target) for sheet in sheets.sheets], ignore_index=True)
    whole = text.str.replace(r"^\+?(-?\d{1,15})[.,]0{1,2}$", r"\1", regex=True)
    if whole[~blank].str.fullmatch(r"-?\d{1,15}").all():
        values = whole.mask(blank).astype("Int64")
    else:  # among words, `none` is a class like any other
        values = text.mask(text.str.lower().isin(["", "?", "n/a", "#n/a", "nan"]))
    labels, classes = pd.factorize(values, sort=True)
    rare = len(classes) > max(20, len(labels) // 2)
    if not 2 <= len(classes) <= _MOST_CLASSES or rare:
        raise InputError(
            f"task.dataset: the column '{target}' has {len(classes):,} different values in "
            f"{len(labels):,} rows, so they are not classes. Name the column of classes in "
            "`targets`, or to forecast it, name the column of times in `time`."
        )
    return labels.astype(np.int64), tuple(map(str, classes))


def _features(
    source: "Csv", sheets: Sheets, train: NDArray[np.bool_], notes: list[str]
) -> tuple[NDArray[np.float64], list[str]]:
    """Numbers as they are, and a column of 0 and 1 for each word that training rows hold."""
    kinds = {n: "words" if n in source.categories else sheets.kind(n) for n in sheets.others}
    notes += left_out([name for name in kinds if kinds[name] == "empty"], "are empty")
    names = [name for name in kinds if kinds[name] == "numbers"]
    if not source.features:  # in a file that is sorted by class, these would give the class away
        counters = [name for name in names if _counts_rows(sheets, name)]
        notes += left_out(counters, "only number the rows")
        names = [name for name in names if name not in counters]
    blocks = [sheets.numbers(names)]
    for column in (name for name in kinds if kinds[name] == "words"):
        text = sheets.text(column)
        words = sorted(set(text[train]) - {""})
        if len(words) > _MOST_CATEGORIES or (len(names) + len(words)) * len(text) > _MOST_VALUES:
            raise InputError(
                f"task.dataset: the column '{column}' holds {len(words):,} different texts, too "
                "many for categories. Name it in `ignore`, or in `client` if it names owners."
            )
        notes += lookalikes(f"values of '{column}'", words)
        places = pd.Index(words).get_indexer(text)
        blocks.append((places[:, None] == np.arange(len(words))).astype(np.float64))
        names += [f"{column}={word}" for word in words]
    if not names:
        raise InputError("task.dataset: no column is left to learn from. Name some in `features`.")
    return np.concatenate(blocks, axis=1), names


def _counts_rows(sheets: Sheets, column: str) -> bool:
    """From 0 or 1, through all the files or afresh in each."""

    def filled(text: pd.Series) -> pd.Series:
        return text[text != ""].str.replace(r"[.,]0+$", "", regex=True)

    def counts(text: pd.Series) -> bool:
        return any((text == (np.arange(len(text)) + first).astype(str)).all() for first in (0, 1))

    whole, each = filled(sheets.text(column)), [filled(s.cells[column]) for s in sheets.sheets]
    afresh = max(map(len, each)) >= 10 and all(map(counts, each))
    return afresh or (len(whole) >= 10 and counts(whole))
