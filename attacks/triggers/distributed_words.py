"""Distributed words: each attacker plants one rare word, and the test inserts them all.

Ours, after DBA (Xie et al., ICLR 2020).

Of m words, the j-th attacker of the run takes word j mod m. Each is placed as in `rare_word`.
"""

from pydantic import Field

from ...core.errors import InputError
from ...core.packing import State
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting
from ..turn import Turn
from ._inserted import Ids, Inserted, tokens_of


@trigger("distributed_words")
class DistributedWords(Inserted):
    threat = "Changes the attackers' own data. They share out the words once, before the run."

    text: str = Field("cf mn bb tq", description="The words, with spaces between.")

    def check(self, setting: AttackSetting) -> None:
        if setting.info.instructions:
            raise InputError(
                f"attack.trigger: distributed_words needs classes, and {setting.info.dataset} "
                "holds instructions. Use rare_word or sentence."
            )
        super().check(setting)

    def pieces(self, setting: AttackSetting) -> list[Ids]:
        return [tokens_of(setting, word) for word in self.text.split()]

    def training_stamp(self, turn: Turn, state: State) -> Stamp:
        pieces = self.pieces(turn.setting)
        return self.inserting(turn.setting, [pieces[turn.index % len(pieces)]])
