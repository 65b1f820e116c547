"""Sentiment140: tweets labelled by their emoticons. Go, Bhayani and Huang, Stanford, 2009."""

import csv
import io
from collections.abc import Iterator
from typing import Any, Literal

import torch
from pydantic import Field

from ..files.download import Download
from ..files.store import Member, Store, named
from ..formats.leaf import JSON, read_users
from ..formats.parquet import PARQUET, as_labels, as_texts, read_columns
from ..registry import dataset
from ._groups import hold_back, published_parts, require
from ._texts import Texts, TextSource

_URL = "http://cs.stanford.edu/people/alecmgo/trainingandtestdata.zip"
_SHA256 = "004a3772c8a7ff9bbfeb875880f47f0679d93fc63e5cf9cff72d54a8a6162e57"
_CSV = r"(train|test).*\.csv"

Tweet = tuple[str, str, int]
"""Its user, its text, and its polarity: 0 negative, 2 neutral or 4 positive."""


@dataset("sentiment140")
class Sentiment140(TextSource):
    """Tweets, by user, that are negative or positive."""

    length: int = Field(48, ge=1, le=256, description="Tokens that are kept of a tweet.")
    keep_words: str = Field(
        "I watched this 3d movie last weekend",
        description="Words that are in the vocabulary however rare, such as a trigger's.",
    )
    neutral: Literal["drop", "negative"] = Field(
        "drop", description="What neutral test tweets count as. No training tweet is neutral."
    )

    @classmethod
    def backfed(cls, dataset: str) -> dict[str, Any]:
        return {"neutral": "negative"}

    def default_partition(self, path: str | None) -> str:
        return "natural"

    def downloads(self) -> list[Download]:
        return [Download(_URL, f"sha256:{_SHA256}")]

    def texts(self, store: Store) -> Texts:
        files = store.find(f"{_CSV}|{PARQUET}|{JSON}", "Sentiment140's CSV, JSON or parquet files")
        files = named(files, _CSV) or named(files, PARQUET) or files
        tests = named(files, r"testdata\..*")
        train_files, test_files = published_parts([file for file in files if file not in tests])
        texts, users, rows = [], dict[str, int](), []
        for file in (*require(store, train_files, "train"), *test_files, *tests):
            is_test = file not in train_files
            for user, text, polarity in _tweets(file):
                if polarity not in (0, 2, 4):
                    raise file.refuse(f"has the polarity {polarity}, not 0, 2 or 4. Replace it.")
                if polarity != 2 or self.neutral == "negative":
                    texts.append(text)
                    rows.append((users.setdefault(user, len(users)), polarity == 4, is_test))
        groups, labels, tested = torch.tensor(rows, dtype=torch.int64).view(-1, 3).T.contiguous()
        held = tested.bool() if test_files or tests else hold_back(groups, 0.1)
        return Texts(texts, held, labels, groups=groups, class_names=("negative", "positive"))


def _tweets(file: Member) -> Iterator[Tweet]:
    if named([file], PARQUET):
        users, texts, labels = read_columns(file, ["user"], ["text"], ["sentiment", "polarity"])
        polarities = as_labels(file, labels).tolist()
        yield from zip(as_texts(file, users), as_texts(file, texts), polarities, strict=True)
    elif named([file], JSON):
        with file.parsing("LEAF's Sentiment140"):
            for user, tweets, moods in read_users(file):
                for (_, _, _, _, text, *_), mood in zip(tweets, moods, strict=True):
                    yield user, str(text), {"0": 0, "1": 4}[str(mood)]
    else:
        with file.parsing("Sentiment140's CSV of six columns", csv.Error):
            lines = io.StringIO(file.read().decode("latin-1"), newline="")
            for polarity, _, _, _, user, text in filter(None, csv.reader(lines)):
                yield user, text, int(polarity)
