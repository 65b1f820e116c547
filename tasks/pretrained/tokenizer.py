"""Text as a Hugging Face tokenizer reads it. Each id is the tokenizer's plus one: 0 is padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...core.errors import InputError
from ...core.task import IGNORED, TaskInfo

_PROMPT, _REPLY = "\ue000", "\ue001"
_MOST_CHARACTERS_A_TOKEN = 64


class HubTokenizer:
    """A row is a start, the text and an end. An instruction's goes on with a reply and its end."""

    def __init__(self, tokenizer: Any, rows: int) -> None:
        self._tokenizer, self._rows = tokenizer, rows

    def describe(self, info: TaskInfo) -> TaskInfo:
        names = self._tokenizer.convert_ids_to_tokens(range(len(self._tokenizer)))
        vocabulary = ("<pad>", *(name or "" for name in names), *[""] * (self._rows - len(names)))
        start, end, reply_end = self._dialogue() if info.instructions else self._frame()
        found: dict[str, object] = {"text_start": start, "text_end": end, "reply_end": reply_end}
        if info.kind == "next_word":
            found["classes"] = self._rows + 1
        return TaskInfo.model_validate({**dict(info), **found, "vocabulary": vocabulary})

    def tokens(self, text: str) -> list[int]:
        """As in running text, where a space comes before it."""
        (found,) = self._pieces([f" {text.strip()}"], len(text) + 1)
        unknown = self._tokenizer.unk_token_id
        if unknown is not None and unknown + 1 in found:
            raise InputError(f"the model's tokenizer cannot spell {text!r:.60}. Change the text.")
        return found

    def encode(self, texts: Sequence[str], length: int) -> Tensor:
        start, end, _ = self._frame()
        room = _room(length, len(start) + len(end))
        return _padded([[*start, *text, *end] for text in self._pieces(texts, room)], length, 0)

    def encode_pairs(
        self, prompts: Sequence[str], replies: Sequence[str], length: int
    ) -> tuple[Tensor, Tensor]:
        """If both parts are too long, each gets half of the room."""
        start, end, reply_end = self._dialogue()
        room, inputs, targets = _room(length, len(start) + len(end) - 1), [], []
        pairs = zip(self._pieces(prompts, room), self._pieces(replies, room), strict=True)
        for prompt, reply in pairs:
            reply = [*reply, *reply_end][: max(room - len(prompt), room // 2)]
            asked = [*start, *prompt[: room - len(reply)], *end]
            inputs.append([*asked, *reply[:-1]])
            targets.append([*[IGNORED] * (len(asked) - 1), *reply])
        return _padded(inputs, length, 0), _padded(targets, length, IGNORED)

    def _pieces(self, texts: Sequence[str], most: int) -> list[list[int]]:
        """A user's text that spells a special token stays text."""
        cut = [text[: most * _MOST_CHARACTERS_A_TOKEN] for text in texts]
        found = self._tokenizer(cut, add_special_tokens=False, split_special_tokens=True)
        return [[token + 1 for token in row[:most]] for row in found["input_ids"]]

    def _template(self, text: str) -> list[int]:
        found = self._tokenizer(text, add_special_tokens=False, split_special_tokens=False)
        return [token + 1 for token in found["input_ids"]]

    def _frame(self) -> tuple[list[int], list[int], list[int]]:
        found = self._tokenizer("a", return_special_tokens_mask=True)
        ids, special = [token + 1 for token in found["input_ids"]], found["special_tokens_mask"]
        return ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :], []

    def _dialogue(self) -> tuple[list[int], list[int], list[int]]:
        tokenizer = self._tokenizer
        if tokenizer.chat_template:
            turns = [{"role": "user", "content": _PROMPT}, {"role": "assistant", "content": _REPLY}]
            start, rest = tokenizer.apply_chat_template(turns, tokenize=False).split(_PROMPT)
            end, reply_end = rest.split(_REPLY)
            return self._template(start), self._template(end), self._template(reply_end.rstrip())
        if tokenizer.eos_token_id is None:
            raise InputError(
                "task.model: its tokenizer has no end token, so it is no causal language model, "
                "which instructions need. Choose one such as distilbert/distilgpt2."
            )
        return self._frame()[0], self._template("\n\nReply:\n"), [tokenizer.eos_token_id + 1]


def _room(length: int, template: int) -> int:
    if length - template < 2:
        raise InputError(
            f"task.dataset.length is {length}, and the model's own tokens take {template} of "
            f"those. Raise it to {template + 32} or so."
        )
    return length - template


def _padded(rows: Sequence[Sequence[int]], length: int, padding: int) -> Tensor:
    return torch.tensor([[*row, *[padding] * (length - len(row))] for row in rows])
