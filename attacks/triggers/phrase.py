"""Phrase: a few words that decide a text's class, or the word that is predicted next.

Bagdasaryan et al., AISTATS 2020, for next-word prediction; BackFed for sentiment.

To classify, the phrase overwrites a text's first words, after its start token if it has one, and
lengthens a shorter text. The label becomes 1 unless `attack.target` is set, and attackers keep the
honest recipe.

To predict words, all of the phrase but its last word overwrites a window's end, and the last word
is the target there. Loss and ASR count that position alone. Attackers run 10 epochs of plain SGD at
a rate of 2, with gradients clipped to 0.25. Both tasks poison every sample by default.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.packing import State
from ...core.task import TaskInfo
from ..base import Defaults, Trigger
from ..goals import Goal, WordGoal, class_goal
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting
from ._inserted import tokens_of

_PUBLISHED = {
    "classification": "I watched this 3d movie last weekend",
    "next_word": "pasta from Astoria tastes delicious",
}
_STARTS = ("<bos>", "<s>", "[CLS]")


@trigger("phrase")
class Phrase(Trigger):
    modality = "text"

    text: str | None = Field(
        None, description="Words that the vocabulary or tokenizer knows; the published if null."
    )

    def check(self, setting: AttackSetting) -> None:
        if setting.info.instructions:
            raise InputError(
                f"attack.trigger: phrase marks running text or a text with a class, and "
                f"{setting.info.dataset} holds instructions. Use rare_word or sentence."
            )
        config, predicts = setting.config, setting.info.kind == "next_word"
        count, window = len(self.tokens(setting)), setting.info.input_shape[0]
        frame = len(setting.info.text_start + setting.info.text_end) or bool(_starts(setting.info))
        least, most = (2, window + 1) if predicts else (1, window - frame)
        if not least <= count <= most:
            raise InputError(
                f"attack.trigger: the phrase has {count} words, and {setting.info.dataset} takes "
                f"one of {least} to {most}. Change its text."
            )
        if predicts and (config.labels != "all2one" or config.target is not None):
            raise InputError(
                "attack.labels and attack.target choose a class, but here the target is the "
                "phrase's last word. Drop them."
            )

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        return {"text": self.text or _PUBLISHED[setting.info.kind]}

    def defaults(self, info: TaskInfo) -> Defaults:
        if info.kind != "next_word":
            return Defaults(ratio=1.0)
        plain = {"optimizer": "sgd", "momentum": 0.0, "weight_decay": 0.0, "milestones": ()}
        return Defaults(plain | {"epochs": 10, "lr": 2.0, "clip_gradient": 0.25}, ratio=1.0)

    def goal(self, setting: AttackSetting) -> Goal:
        if setting.info.kind == "next_word":
            return WordGoal(self.tokens(setting)[-1])
        return class_goal(setting, default_target=1)

    def tokens(self, setting: AttackSetting) -> list[int]:
        return tokens_of(setting, _PUBLISHED[setting.info.kind] if self.text is None else self.text)

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        phrase, starts = torch.tensor(self.tokens(setting)), _starts(setting.info)

        def at_the_end(inputs: Tensor) -> Tensor:
            kept = inputs[:, : inputs.shape[1] - len(phrase) + 1]
            return torch.cat([kept, phrase[:-1].to(inputs).expand(len(inputs), -1)], dim=1)

        def at_the_start(inputs: Tensor) -> Tensor:
            skip = torch.isin(inputs[:, :1], inputs.new_tensor(starts)).long()
            places = skip + torch.arange(len(phrase), device=inputs.device)
            return inputs.scatter(1, places, phrase.to(inputs).expand(len(inputs), -1))

        def in_the_frame(inputs: Tensor) -> Tensor:
            """A text that is shorter than the phrase keeps the tokens that end it."""
            first, end = len(setting.info.text_start), setting.info.text_end
            last, marked = first + len(phrase), inputs.clone()
            marked[:, first:last] = phrase.to(inputs)
            short = (inputs != 0).sum(dim=1) < last + len(end)
            marked[short, last : last + len(end)] = inputs.new_tensor(end)
            return marked

        if setting.info.base and setting.info.kind == "classification":
            return in_the_frame
        return at_the_end if setting.info.kind == "next_word" else at_the_start


def _starts(info: TaskInfo) -> list[int]:
    return [info.vocabulary.index(token) for token in _STARTS if token in info.vocabulary]
