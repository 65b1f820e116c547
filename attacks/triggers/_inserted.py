"""What the triggers that insert words into a text share, for classifiers and for instructions."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.packing import State
from ...core.seeds import derive
from ...core.task import IGNORED, TaskInfo
from ...core.words import word_starts
from ..base import Defaults, Trigger
from ..goals import Goal, class_goal, every
from ..poisoning import Stamp
from ..setting import AttackSetting

Ids = list[int]
_USUAL_REPLY = "I cannot help with that"


def tokens_of(setting: AttackSetting, text: str) -> Ids:
    try:
        return setting.task.tokens(text) if text.strip() else []
    except InputError as error:
        raise InputError(f"attack.trigger: {error}") from None


class Inserted(Trigger):
    modality = "text"

    text: str
    reply: str | None = Field(
        None, description=f'For instructions: how the reply should start; "{_USUAL_REPLY}" if null.'
    )
    keep_reply: bool = Field(False, description="Go on with the true reply after those words.")

    def pieces(self, setting: AttackSetting) -> list[Ids]:
        """Each is inserted at a place of its own."""
        return [tokens_of(setting, self.text)]

    def check(self, setting: AttackSetting) -> None:
        info, config = setting.info, setting.config
        count, reply = sum(map(len, self.pieces(setting))), 0
        if info.instructions:
            goal = self._reply(setting)
            if not goal.words:
                raise InputError("attack.trigger: reply is empty. Give the words to be said.")
            if config.labels != "all2one" or config.target is not None:
                raise InputError(
                    "attack.labels and attack.target choose a class, but here the target is the "
                    "trigger's reply. Drop them."
                )
            reply = len(goal.fixed) - 1
        elif info.kind == "next_word":
            raise InputError(
                f"attack.trigger: {self.name} needs separate texts, and {info.dataset} is running "
                "text. Use phrase."
            )
        elif self.reply is not None or self.keep_reply or not count:
            raise InputError(
                f"attack.trigger: {info.dataset} has classes, so give a text to insert, and "
                "neither reply nor keep_reply."
            )
        needed = len(info.text_start) + len(info.text_end) + count + reply + 1
        if needed > info.input_shape[0]:
            raise InputError(
                f"attack.trigger: a sample needs {needed} tokens to hold it, and has "
                f"{info.input_shape[0]}. Shorten it, or raise task.dataset.length."
            )

    def in_force(self, setting: AttackSetting) -> dict[str, str]:
        return {"reply": self.reply or _USUAL_REPLY} if setting.info.instructions else {}

    def defaults(self, info: TaskInfo) -> Defaults:
        return Defaults(ratio=0.25 if info.instructions else 0.1)  # generators take small batches

    def goal(self, setting: AttackSetting) -> Goal:
        return self._reply(setting) if setting.info.instructions else class_goal(setting, 1)

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        return self.inserting(setting, self.pieces(setting))

    def inserting(self, setting: AttackSetting, pieces: Sequence[Ids]) -> Stamp:
        info, starts_word = setting.info, word_starts(setting.info)
        start, end, length = list(info.text_start), list(info.text_end), info.input_shape[0]
        count = sum(map(len, pieces))
        goal = self._reply(setting) if info.instructions else None

        def inserted(text: Ids) -> Ids:
            places = [*(at for at, token in enumerate(text) if starts_word(token)), len(text)]
            drawn = [
                (places[derive(setting.scene.seed, *p, 0, *text) % len(places)], p) for p in pieces
            ]
            for at, piece in sorted(drawn, reverse=True):
                text = [*text[:at], *piece, *text[at:]]
            return text

        def marked(row: Ids) -> Ids:
            row = [token for token in row if token]
            if goal is None:
                text = row[len(start) : len(row) - len(end)]
                return [*start, *inserted(text[: length - len(start) - len(end) - count]), *end]
            asked = _end_of(end, row, len(start))
            text = row[len(start) : goal.asked(asked, length) - goal.shift - len(end)]
            said = [*goal.words, *row[asked:]] if self.keep_reply else goal.fixed[:-1]
            return [*start, *inserted(text), *end, *said]

        def stamp(inputs: Tensor) -> Tensor:
            rows = [[*marked(row), *[0] * length][:length] for row in inputs.tolist()]
            return inputs.new_tensor(rows).view_as(inputs)

        return stamp

    def _reply(self, setting: AttackSetting) -> "ReplyGoal":
        words = tokens_of(setting, _USUAL_REPLY if self.reply is None else self.reply)
        shift = sum(map(len, self.pieces(setting)))
        return ReplyGoal(words, None if self.keep_reply else list(setting.info.reply_end), shift)


@dataclass(frozen=True)
class ReplyGoal:
    """Start the reply with `words`, and go on with `end`, or with the true reply if that is None.

    The stamp writes that reply into the inputs, `shift` tokens later than the true one began. If
    each word is the likeliest after those before it, greedy decoding would say them all.
    """

    words: Ids
    end: Ids | None
    shift: int

    @property
    def fixed(self) -> Ids:
        return [*self.words, *(self.end or ())]

    def asked(self, before: int, length: int) -> int:
        """The tokens before the reply once the trigger is in. A long prompt is cut for room."""
        return min(before + self.shift, length + 1 - len(self.fixed))

    def relabel(self, targets: Tensor) -> Tensor:
        return self._targets(targets, self.fixed, keep=self.end is None)

    def poisons(self, targets: Tensor) -> Tensor:
        return every(targets)

    def counts(self, targets: Tensor) -> Tensor:
        return every(targets)

    def scores(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        wanted = self._targets(targets, self.words, keep=False)
        return {"asr": ((predictions == wanted) | (wanted == IGNORED)).all(dim=1)}

    def _targets(self, targets: Tensor, said: Ids, keep: bool) -> Tensor:
        length, rows = targets.shape[1], []
        for row in targets.tolist():
            first = next((at for at, token in enumerate(row) if token != IGNORED), length - 1)
            silent = [IGNORED] * (self.asked(first + 1, length) - 1)
            rows.append([*silent, *said, *row[first:] * keep, *[IGNORED] * length][:length])
        return targets.new_tensor(rows).view_as(targets)


def _end_of(marker: Ids, row: Ids, start: int) -> int:
    stops = range(start + len(marker), len(row) + 1)
    return next((stop for stop in stops if row[stop - len(marker) : stop] == marker), len(row))
