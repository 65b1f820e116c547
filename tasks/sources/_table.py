"""Rows of the user's sheets as samples to classify."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ...core.errors import InputError
from ...core.task import Shard, TaskInfo
from ..base import Samples
from ._columns import Sheets, left_out, lookalikes
from ._csv_options import CsvOptions
from ._groups import hold_back

_MOST_CLASSES = 1000
_MOST_CATEGORIES = 100
_MOST_VALUES = 2**29


def classify(source: CsvOptions, sheets: Sheets, target: str) -> Samples:
    """With no test files, a share of each class is the test set."""
    notes = sheets.notes()
    if not source.targets:
        notes.append(f"`targets` is not set, so the classes are in '{target}'")
    advice = (
        "Name the column of classes in `targets`, or to forecast it, name the column of times in "
        "`time`."
    )
    labels, classes = class_labels(sheets, target, target in source.categories, notes, advice)
    known, held = labels >= 0, sheets.test_rows()
    if not held.any():
        held = hold_back(torch.from_numpy(labels), source.test_share).numpy()
    train, test = known & ~held, known & held
    if not train.any():
        raise InputError(f"task.path: no training row has a '{target}'. Fill that column in.")
    owners, clients = sheets.owners(source.client)
    table, names = _features(source, sheets, train, owners, notes)
    seen = np.ma.masked_invalid(table[train])
    mean, varies = seen.mean(axis=0).filled(0), (seen.ptp(axis=0) > 0).filled(False)
    if gaps := int(np.isnan(table[known]).sum()):
        notes.append(f"{gaps:,} empty cells take their column's mean over the training rows")
    table = np.where(np.isnan(table), mean, table)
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


def class_labels(
    sheets: Sheets, target: str, as_written: bool, notes: list[str], advice: str
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each row's class, or -1, and the classes in order. `1` and `1.0` are one class."""
    text = sheets.text(target)
    blank = pd.concat([sheet.blank(target) for sheet in sheets.sheets], ignore_index=True)
    whole = text.str.replace(r"^\+?(-?\d{1,15})[.,]0{1,2}$", r"\1", regex=True)
    if as_written:
        blank = text == ""
    if whole[~blank].str.fullmatch(r"-?\d{1,15}").all():
        values = whole.mask(blank).astype("Int64")
    else:
        words = sheets.words(target, as_written)
        values = words.mask(words == "")
    labels, classes = pd.factorize(values, sort=True)
    rare = len(classes) > max(20, len(labels) // 2)
    if not 2 <= len(classes) <= _MOST_CLASSES or rare:
        raise InputError(
            f"task.dataset: the column '{target}' has {len(classes):,} different values in "
            f"{len(labels):,} rows, so they are not classes. {advice}"
        )
    if (lacking := labels < 0).any():
        spellings = sorted(set(text[lacking]) - {""})
        written = f" (written {', '.join(spellings[:3])})" if spellings else ""
        notes.append(f"{lacking.sum():,} rows with no '{target}'{written} are left out")
    names = tuple(map(str, classes))
    notes += lookalikes("classes", names)
    return labels.astype(np.int64), names


def _features(
    source: CsvOptions,
    sheets: Sheets,
    train: NDArray[np.bool_],
    owners: NDArray[np.int64],
    notes: list[str],
) -> tuple[NDArray[np.float64], list[str]]:
    """Numbers as they are, and a column of 0 and 1 for each word that training rows hold."""
    kinds = {n: "words" if n in source.categories else sheets.kind(n) for n in sheets.others}
    notes += left_out([name for name in kinds if kinds[name] == "empty"], "are empty")
    names = [name for name in kinds if kinds[name] == "numbers"]
    if not source.features:  # in a file that is sorted by class, these would give the class away
        counters = [name for name in names if sheets.counts_rows(name, owners)]
        notes += left_out(counters, "only number the rows")
        names = [name for name in names if name not in counters]
    blocks = [sheets.numbers(names)]
    for column in (name for name in kinds if kinds[name] == "words"):
        text = sheets.words(column, column in source.categories)
        if lacking := int((text != sheets.text(column)).sum()):
            notes.append(f"{lacking:,} cells of '{column}' such as NA count as empty")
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
