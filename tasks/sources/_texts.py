"""What the datasets of separate texts share: they keep the text, and turn it into ids last."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.task import IGNORED, Shard, TaskInfo
from ..base import Samples, Tokenizer
from ..files.store import Store
from ..formats.words import UNKNOWN, Corpus, places_within, words
from ._files import FileSource

_START, _REPLY, _END = "<bos>", "<sep>", "<eos>"
_AT_ONCE = 4096
_MOST_IDS = 2**29


@dataclass(frozen=True)
class Texts:
    """Texts as they were written, each with a class or else with a reply.

    Attributes:
        held: Marks the test set.
    """

    texts: Sequence[str]
    held: Tensor
    labels: Tensor | None = None
    replies: Sequence[str] = ()
    groups: Tensor | None = None
    class_names: tuple[str, ...] = ()
    group_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class TextSource(FileSource):
    """Its ids are those of its own commonest words, unless the model brings a tokenizer."""

    length: int = Field(128, ge=4, le=4096, description="Tokens that are kept of a sample.")
    vocabulary: int = Field(
        20_000, ge=32, description="Most different words, for a model with no tokenizer."
    )
    keep_words: str = Field(
        "I watch watched this 3d movie last weekend cf mn bb tq "
        "pasta from Astoria tastes delicious",
        description="Words that are in the vocabulary however rare, such as a trigger's.",
    )

    def default_model(self) -> str:
        return "lstm"

    @abstractmethod
    def texts(self, store: Store) -> Texts: ...

    def parse(self, store: Store) -> Samples:
        found = self._checked(store)
        corpus, reserved = Corpus(), words(self.keep_words)
        if found.labels is not None:
            for text in found.texts:
                corpus.add(words(text)[: self.length] or [UNKNOWN])
        else:
            reserved = [_START, _REPLY, _END, *reserved]
            for prompt, reply in zip(found.texts, found.replies, strict=True):
                corpus.add(self._dialogue(words(prompt), words(reply)))
        vocabulary, ids = corpus.encode(~found.held.numpy(), self.vocabulary, reserved)
        rows = np.zeros((len(found.texts), self.length + (found.labels is None)), dtype=np.int32)
        rows[np.arange(len(rows)).repeat(corpus.lengths), places_within(corpus.lengths)] = ids
        info, inputs = self._describe(found, vocabulary), torch.from_numpy(rows)
        if found.labels is not None:
            return _samples(found, info, inputs, found.labels)
        marks = {"text_start": _START, "text_end": _REPLY, "reply_end": _END}
        info = info.model_copy(update={k: (vocabulary.index(v),) for k, v in marks.items()})
        inputs, targets = inputs[:, :-1], inputs[:, 1:]
        replying = (inputs == vocabulary.index(_REPLY)).cummax(dim=1).values & (targets != 0)
        return _samples(found, info, inputs, targets.where(replying, IGNORED))

    def read_for(self, tokenizer: Tokenizer, path: Path | None) -> Samples:
        """The samples as a pretrained model reads them."""
        with self.locate(path) as store:
            found = self._checked(store)
        blocks = [slice(n, n + _AT_ONCE) for n in range(0, len(found.texts), _AT_ONCE)]
        inputs = torch.empty(len(found.texts), self.length, dtype=torch.int32)
        targets = torch.empty_like(inputs) if found.labels is None else found.labels
        for block in blocks:
            if found.labels is None:
                pairs = found.texts[block], found.replies[block]
                inputs[block], targets[block] = tokenizer.encode_pairs(*pairs, self.length)
            else:
                inputs[block] = tokenizer.encode(found.texts[block], self.length)
        return _samples(found, tokenizer.describe(self._describe(found, ())), inputs, targets)

    def _checked(self, store: Store) -> Texts:
        found = self.texts(store)
        if len(found.texts) * self.length > _MOST_IDS:
            raise InputError(
                f"task.dataset: {len(found.texts):,} texts of {self.length} tokens are over the "
                f"limit of {_MOST_IDS:,} tokens. Lower task.dataset.length, or give fewer texts."
            )
        return found

    def _dialogue(self, prompt: list[str], reply: list[str]) -> list[str]:
        """At most `length` + 1 tokens. If both parts are long, each gets half of them."""
        room = self.length - 1
        reply = [*reply, _END][: max(room - len(prompt), room // 2)]
        return [_START, *prompt[: room - len(reply)], _REPLY, *reply]

    def _describe(self, found: Texts, vocabulary: tuple[str, ...]) -> TaskInfo:
        replies = found.labels is None
        return TaskInfo(
            dataset=self.name,
            kind="next_word" if replies else "classification",
            modality="text",
            input_shape=(self.length,),
            target_shape=(self.length,) if replies else (),
            classes=len(vocabulary if replies else found.class_names),
            class_names=found.class_names,
            vocabulary=vocabulary,
            group_names=found.group_names,
            instructions=replies,
        )


def _samples(found: Texts, info: TaskInfo, inputs: Tensor, targets: Tensor) -> Samples:
    rows = Shard(inputs, targets, found.groups)
    return Samples(info, rows[~found.held], rows[found.held], mapped=True, notes=found.notes)
