"""Reddit comments, for predicting the next word.

Reads LEAF's JSON (Caldas et al., arXiv 1812.01097), a file for each author (Bagdasaryan et al.,
AISTATS 2020), or parquet. An owner's comments are joined in order and cut into windows.
"""

import json
from array import array
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from ...core.options import Neutral
from ...core.task import IGNORED, Shard, TaskInfo
from ..base import Samples
from ..files.store import Member, Store, named
from ..formats.leaf import JSON, read_users
from ..formats.parquet import PARQUET, as_texts, read_columns
from ..formats.words import Corpus, words
from ..registry import dataset
from ._files import FileSource
from ._groups import hold_back, published_parts, require

_START, _END = "<bos>", "<eos>"
_AUTHORS = "shard_by_author"
_EXPECTED = f"LEAF's JSON files, parquet files or a folder named {_AUTHORS}"


@dataset("reddit")
class Reddit(FileSource):
    """Comments, by author or subreddit, in which to predict each next word."""

    by_hand = (
        "Reddit is on Google Drive, which needs a browser. Fetch one of these, and put it in "
        "{folder} or set task.path to it. The preset backfed-reddit needs the 83,293 authors of "
        "https://drive.google.com/file/d/1yAmEbx7ZCeL45hYj5iEOvNv7k9UoX3vp (Bagdasaryan et al.). "
        "LEAF's small copy, https://drive.google.com/file/d/1ISzp69JmaIJqBpQCX-JJ8-kVyUns8M7o, "
        "suits a smaller clients.population."
    )

    by: Literal["author", "subreddit"] = Field("author", description="Who owns a comment.")
    length: int = Field(64, ge=2, le=4096, description="Tokens in a window.")
    tokens_per_owner: Annotated[int | None, Neutral(None)] = Field(
        None, ge=2, description="Only so many of each owner's first tokens are read; all if unset."
    )
    vocabulary: int = Field(50_000, ge=32, description="Most different tokens.")
    keep_words: str = Field(
        "pasta from Astoria tastes delicious",
        description="Words that are in the vocabulary however rare, such as a trigger's.",
    )

    def default_model(self) -> str:
        return "lstm"

    def default_partition(self, path: str | None) -> str:
        return "natural"

    def parse(self, store: Store) -> Samples:
        train_files, test_files = self._files(store)
        corpus, known, rows = Corpus(), dict[str, int](), array("q")
        for is_test, files in enumerate([require(store, train_files, "train"), test_files]):
            taken, most = Counter[str](), self.tokens_per_owner
            for file in sorted(files, key=lambda file: file.position):
                for owner, comment in self._comments(file):
                    tokens = [_START, *comment, _END][: most and most - taken[owner]]
                    if comment and tokens:
                        corpus.add(tokens)
                        taken[owner] += len(tokens)
                        rows.extend((known.setdefault(owner, len(known)), is_test))
        owners, tested = torch.from_numpy(np.array(rows)).view(-1, 2).T.contiguous()
        held = (tested.bool() if test_files else hold_back(owners, 0.1)).numpy()
        reserved = [_START, _END, *words(self.keep_words)]
        vocabulary, ids = corpus.encode(~held, self.vocabulary, reserved)
        info = TaskInfo(
            dataset=self.name,
            kind="next_word",
            modality="text",
            input_shape=(self.length,),
            target_shape=(self.length,),
            classes=len(vocabulary),
            vocabulary=vocabulary,
        )
        lengths = corpus.lengths
        del corpus
        comments = np.stack([owners.numpy(), lengths.cumsum() - lengths, lengths.cumsum()], axis=1)
        train, test = (self._windows(ids, comments[part]) for part in (~held, held))
        return Samples(info, train, test)

    def _files(self, store: Store) -> tuple[list[Member], list[Member]]:
        inside = store.paths[0].name == _AUTHORS
        files = store.find(
            ".+",
            _EXPECTED,
            keep=lambda file: (
                inside or _AUTHORS in file.path.parts or bool(named([file], f"{JSON}|{PARQUET}"))
            ),
        )
        if authors := [file for file in files if inside or _AUTHORS in file.path.parts]:
            return authors, []
        return published_parts(named(files, PARQUET) or files)

    def _comments(self, file: Member) -> Iterator[tuple[str, list[str]]]:
        if named([file], PARQUET):
            owners, texts = read_columns(file, [self.by], ["body", "text", "content"])
            yield from zip(as_texts(file, owners), map(words, as_texts(file, texts)), strict=True)
        elif named([file], JSON) and _AUTHORS not in file.where:
            with file.parsing("LEAF's Reddit"):
                for author, comments, details in read_users(file):
                    for chunks, detail in zip(comments, details, strict=True):
                        if not all(isinstance(chunk, list) for chunk in chunks):
                            raise ValueError("a comment is not a list of lists of words")
                        tokens = (str(token).lower() for chunk in chunks for token in chunk)
                        owner = author if self.by == "author" else str(detail["subreddit"])
                        yield owner, [t for t in tokens if t not in (_START, _END, "<pad>")]
        elif self.by != "author":
            raise file.refuse("names no subreddits. Set the dataset's `by` to author.")
        else:
            with file.parsing("UTF-8 text with a comment on each line"):
                for line in file.read().decode().split("\n"):
                    yield file.name, words(_unquoted(line))

    def _windows(self, ids: NDArray[np.int32], comments: NDArray[np.int64]) -> Shard:
        """Each owner's text in windows, of which the last is padded.

        A row of `comments` is an owner, and where a comment starts and ends in `ids`.
        """
        comments = comments[np.argsort(comments[:, 0], kind="stable")]
        groups, firsts = np.unique(comments[:, 0], return_index=True)
        sizes = np.add.reduceat(comments[:, 2] - comments[:, 1], firsts) - 1
        counts = -(-sizes // self.length)
        inputs = np.zeros(counts.sum() * self.length, dtype=np.int32)
        targets = np.full_like(inputs, IGNORED)
        starts = (counts.cumsum() - counts) * self.length
        for own, start, size in zip(np.split(comments, firsts)[1:], starts, sizes, strict=True):
            text = np.concatenate([ids[first:end] for _, first, end in own.tolist()])
            inputs[start : start + size], targets[start : start + size] = text[:-1], text[1:]
        return Shard(
            torch.from_numpy(inputs).view(-1, self.length),
            torch.from_numpy(targets).view(-1, self.length),
            torch.from_numpy(groups.repeat(counts)),
        )


def _unquoted(line: str) -> str:
    """A line is a JSON string, or plain text, which may start with a quote too."""
    try:
        return str(json.loads(line)) if line.startswith('"') else line
    except ValueError:
        return line
